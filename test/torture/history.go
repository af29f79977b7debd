//go:build linux

package torture

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// history is what the log says. It is folded here, apart from the ledger's own rules.
type history struct {
	log     *streams.Log
	faults  *findings
	through streams.Sequence

	operations  map[events.OperationID]*operation
	attempts    map[events.Key]int
	webhooks    map[events.ReceiptID]bool
	fulfilments map[events.OrderID]int
	// outcomes holds the feed message that each change of state calls for.
	outcomes map[outcome]bool
	// paused holds the accounts that the ledger has paused for lost intents.
	paused map[events.AccountName]bool
	// lostResults counts the attempts whose process never recorded a result.
	lostResults int
}

type operation struct {
	events.Intent
	state events.State
}

type outcome struct {
	id      events.OperationID
	version int
}

func newHistory(log *streams.Log, faults *findings) *history {
	return &history{
		log: log, faults: faults, operations: map[events.OperationID]*operation{}, attempts: map[events.Key]int{},
		webhooks: map[events.ReceiptID]bool{}, fulfilments: map[events.OrderID]int{}, outcomes: map[outcome]bool{},
		paused: map[events.AccountName]bool{},
	}
}

func (h *history) catchUp(ctx context.Context) error {
	last, err := h.log.Last(ctx)
	if err != nil {
		return err
	}
	return h.log.Read(ctx, h.through, last, func(batch []streams.Stored) error {
		for _, stored := range batch {
			if h.through = stored.Sequence; stored.Damage != nil {
				h.faults.add("damaged record", "%v", stored.Damage)
			}
			for i, event := range stored.Record.Events {
				h.apply(events.OperationID(stored.Record.Entity), stored.Record.Version+i, event)
			}
		}
		return nil
	})
}

func (h *history) apply(id events.OperationID, version int, event events.Event) {
	switch event := event.(type) {
	case events.OperationRequested:
		h.operations[id] = &operation{Intent: event.Intent, state: events.StatePending}
	case events.AttemptStarted:
		h.attempts[id.Key(event.CallID)]++
	case events.AttemptClassified:
		if event.Rule == events.RuleResultLost {
			h.lostResults++
		}
	case events.StateChanged:
		if op, ok := h.operations[id]; ok {
			op.state = event.To
		}
		h.outcomes[outcome{id, version}] = true
	case events.WebhookReceived:
		h.webhooks[event.ID] = true
	case events.FulfilmentDecided:
		h.fulfilments[event.OrderID]++
	case events.AccountPaused:
		h.paused[event.Account] = true
	case events.AccountResumed:
		delete(h.paused, event.Account)
	case events.LossRecorded:
		h.faults.add("loss", "%s", event.Detail)
	case events.IntentRefused:
		h.faults.add("refused intent", "%s: %s", event.OrderID, event.Message)
	case events.DiscrepancyRaised:
		h.faults.add("discrepancy", "%s: %s: %s", id, event.Kind, event.Detail)
	default:
	}
}

// ended fails while an operation's outcome is still to come.
func (h *history) ended() error {
	open, example := 0, events.OperationID("")
	for id, op := range h.operations {
		if op.state.Open() {
			open, example = open+1, id
		}
	}
	if open > 0 {
		return fmt.Errorf("%d operations are open, such as %s, which is %s", open, example, h.operations[example].state)
	}
	return nil
}
