package api

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/health"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/memory"
	"github.com/opledger/opledger/streams"
)

const (
	// intakeWorkers share their appends' syncs; intakeWindow bounds the intents held at once.
	intakeWorkers = 128
	intakeWindow  = 512
	// intentBytes is what the largest intent takes while it is recorded. With little memory the window is smaller.
	intentBytes = 512 << 10
	// redeliverAfter is how long an intent that cannot be recorded yet stays in its queue.
	redeliverAfter = 2 * time.Second
	overloadPause  = 30 * time.Second
	// orphanDeliveries is how often a change looks for its payment, which a request under way may be recording.
	orphanDeliveries = 3
	// turnPause is the first wait of an intent for an earlier one of its order. It doubles, up to overloadPause.
	turnPause = 50 * time.Millisecond
)

type delivery struct {
	streams.Published
	intent events.Intent
	err    error
}

// takeIntents records published intents, one order's in the order published. None stays in the queue
// for an earlier one's outcome: once recorded, it waits as an operation.
func (s *Service) takeIntents(ctx context.Context) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	line, loop := newLine(s.Log), s.Engine.Health().RemoteLoop("recording intents")
	queues := make([]chan *delivery, intakeWorkers)
	for i := range queues {
		queues[i] = make(chan *delivery, intakeWindow)
		defer close(queues[i])
		workers.Go(func() {
			for d := range queues[i] {
				s.takeIntent(context.WithoutCancel(ctx), line, loop, *d)
			}
		})
	}
	return s.Log.Intents(ctx, int(memory.Share(8, intakeWindow*intentBytes)/intentBytes), func(published streams.Published) {
		intent, _, err := request.Intent(published.Data)
		line.delivered(intent.OrderID, published.Sequence)
		queues[line.hash(intent.OrderID)%intakeWorkers] <- &delivery{published, intent, err}
	})
}

// takeIntent acknowledges an intent only once it, or its refusal, is in the log.
// An acknowledgement that is lost brings it back as a harmless repeat.
func (s *Service) takeIntent(ctx context.Context, line *line, loop *health.Loop, d delivery) {
	if !hasTurn(ctx, line, d) {
		_ = d.Retry(min(turnPause<<min(d.Deliveries-1, 16), overloadPause))
		return
	}
	source := strings.ToValidUTF8(d.Source[:min(len(d.Source), 255)], "_")
	caller := ledger.Caller{Actor: events.Actor("intents:" + source), Trace: request.Trace(d.Trace), Background: true, PublishedAt: d.At}
	err := d.err
	if err == nil {
		err = s.allowPublished(caller, d.intent.Type)
	}
	if err == nil {
		_, err = recovering(func() (ledger.View, error) { return s.Engine.Accept(ctx, caller, d.intent, 0) })
	}
	if refusal, ok := errors.AsType[*aggregate.RefusalError](err); ok && (refusal.Code != aggregate.CodeNotFound || d.Deliveries >= orphanDeliveries) {
		ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
		defer cancel()
		err = s.Engine.Refuse(ctx, caller, ledger.RefusedMessage{
			Source: source, MessageID: strings.ToValidUTF8(d.MessageID[:min(len(d.MessageID), 255)], "_"),
			Sequence: d.Sequence, OrderID: d.intent.OrderID, Body: d.Data,
		}, refusal)
	}
	switch {
	case err == nil:
		line.answered(d.intent.OrderID, d.Sequence)
		loop.Report(nil)
		_ = d.Ack()
	case errors.Is(err, engine.ErrOverloaded), errors.Is(err, streams.ErrDamaged):
		_ = d.Retry(overloadPause)
	default:
		if _, orphan := errors.AsType[*aggregate.RefusalError](err); !orphan {
			loop.Report(err)
		}
		_ = d.Retry(redeliverAfter)
	}
}

// hasTurn reports whether an order's earlier intents have left the queue. A first payment depends on none.
func hasTurn(ctx context.Context, line *line, d delivery) bool {
	if d.err != nil || (d.intent.Type == events.KindPayment && d.intent.Supersedes == "") {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	first, _ := line.first(ctx, d.intent.OrderID, d.Sequence) // A reading that fails goes on from there next time.
	return first
}
