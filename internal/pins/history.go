package pins

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// window is how many records are read at a time, going back from the log's end.
const window = 4096

// history is what the log shows of an account whose pin is damaged, or that format 1 never pinned.
type history struct {
	afterDamage bool
	// scope is that of its last frozen request.
	scope string
	// payment is its last payment that the provider named.
	payment providers.Payment
}

func readHistory(ctx context.Context, log *streams.Log, account events.AccountName, queryable, afterDamage bool) (*history, error) {
	found := &history{afterDamage: afterDamage}
	origin, err := log.Origin(ctx)
	if err != nil {
		return nil, err
	}
	if origin.Format != 0 && !afterDamage {
		return found, nil
	}
	through, err := log.Last(ctx)
	for err == nil && through > 0 && (found.scope == "" || queryable && found.payment.Reference == "") {
		earlier := history{afterDamage: afterDamage}
		after := through - min(through, window)
		err = log.Read(ctx, after, through, func(records []streams.Stored) error {
			for i := range records {
				earlier.note(&records[i].Record, account)
			}
			return nil
		})
		if found.scope == "" {
			found.scope = earlier.scope
		}
		if queryable && found.payment.Reference == "" {
			found.payment = earlier.payment
		}
		through = after
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (h *history) note(record *events.Record, account events.AccountName) {
	// Later records were written under the settings in question, and so cannot vouch for them.
	if record.Revision > 1 && !h.afterDamage {
		return
	}
	for _, event := range record.Events {
		if frozen, ok := event.(events.RequestFrozen); ok && record.Watch != nil && record.Watch.Account == account {
			h.scope = frozen.Scope
		}
		if learned, ok := event.(events.ReferenceLearned); ok && learned.Account == account && learned.Kind == events.KindPayment {
			h.payment = providers.Payment{
				Operation: events.OperationID(record.Entity), Intent: events.Intent{Type: events.KindPayment}, Reference: learned.Reference,
			}
		}
	}
}

// readPayment fails unless the provider shows the stored payment, if there is one.
func (h *history) readPayment(ctx context.Context, provider providers.Provider, transport providers.Transport) error {
	payment := h.payment
	if payment.Reference == "" {
		return nil
	}
	target := providers.Target{Operation: payment.Operation, Intent: payment.Intent, Reference: payment.Reference, Payment: payment}
	if answer := provider.Query(ctx, transport, target); answer.Result != events.QueryFound {
		return fmt.Errorf("the key cannot read the stored payment %s (%s)", payment.Reference, answer.Rule)
	}
	return nil
}
