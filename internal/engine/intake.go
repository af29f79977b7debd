package engine

import (
	"context"
	"errors"
	"hash/maphash"
	"strings"
	"sync"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/request"
	"github.com/opledger/opledger/streams"
)

const (
	// intakeWorkers share their appends' syncs; intakeWindow bounds the intents held at once.
	intakeWorkers = 128
	intakeWindow  = 512
	// redeliverAfter is how long an intent that cannot be recorded yet stays in its queue.
	redeliverAfter = 2 * time.Second
	overloadPause  = 30 * time.Second
)

type delivery struct {
	streams.Published
	intent events.Intent
	err    error
}

// takeIntents records published intents. One order's go to one worker, in the order published.
func (e *Engine) takeIntents(ctx context.Context) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	queues := make([]chan delivery, intakeWorkers)
	for i := range queues {
		queues[i] = make(chan delivery, intakeWindow)
		defer close(queues[i])
		workers.Go(func() {
			for d := range queues[i] {
				e.takeIntent(d)
			}
		})
	}
	seed := maphash.MakeSeed()
	return e.options.Log.Intents(ctx, intakeWindow, func(published streams.Published) {
		intent, _, err := request.Intent(published.Data)
		queues[maphash.Comparable(seed, intent.OrderID)%intakeWorkers] <- delivery{published, intent, err}
	})
}

// takeIntent acknowledges an intent only once it, or its refusal, is in the log.
// An acknowledgement that is lost brings it back as a harmless repeat.
func (e *Engine) takeIntent(d delivery) {
	source := strings.ToValidUTF8(d.Source[:min(len(d.Source), 255)], "_")
	caller := ledger.Caller{Actor: events.Actor("intents:" + source), Trace: request.Trace(d.Trace), Background: true}
	err := d.err
	if err == nil {
		_, err = e.Accept(e.working, caller, d.intent, 0)
	}
	if refusal, ok := errors.AsType[*aggregate.RefusalError](err); ok && !e.tooEarly(d.intent, refusal) {
		ctx, cancel := context.WithTimeout(e.working, LogTimeout)
		defer cancel()
		err = e.Refuse(ctx, caller, events.IntentRefused{
			Source: source, MessageID: strings.ToValidUTF8(d.MessageID[:min(len(d.MessageID), 255)], "_"),
			Sequence: d.Sequence, BodyDigest: events.Sum(d.Data), OrderID: d.intent.OrderID,
			Code: string(refusal.Code), Field: refusal.Field, Message: refusal.Message,
		})
	}
	switch {
	case err == nil:
		_ = d.Ack()
	case errors.Is(err, ErrOverloaded), errors.Is(err, streams.ErrDamaged):
		_ = d.Retry(overloadPause)
	default:
		_ = d.Retry(redeliverAfter)
	}
}

// tooEarly reports whether an intent was refused only because one published
// before it is still being sent, as when both waited out an outage.
func (e *Engine) tooEarly(intent events.Intent, refusal *aggregate.RefusalError) bool {
	if refusal.Code != aggregate.CodeInvalidState {
		return false
	}
	ctx, cancel := context.WithTimeout(e.working, LogTimeout)
	defer cancel()
	order, err := e.Order(ctx, intent.OrderID)
	if err != nil {
		return true
	}
	for _, op := range order.Operations {
		// What changed a moment ago may have been pending when the intent was judged.
		if op.State == events.StatePending || e.options.Clock.Now().Sub(op.Since).Abs() < time.Second {
			return true
		}
	}
	return false
}
