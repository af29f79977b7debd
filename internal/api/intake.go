package api

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

const (
	// intakeWorkers share their appends' syncs; intakeWindow bounds the intents held at once.
	intakeWorkers = 128
	intakeWindow  = 512
	// redeliverAfter is how long an intent that cannot be recorded yet stays in its queue.
	redeliverAfter = 2 * time.Second
	overloadPause  = 30 * time.Second
	// orphanDeliveries is how often a change looks for its payment, which another ledger may be recording.
	orphanDeliveries = 3
	// overtakingDeliveries replaces it while an earlier intent is unanswered, to outlast a dead or overloaded ledger.
	overtakingDeliveries = 60
	// outcomeWait is how long an intent waits for the provider's word on an earlier one.
	outcomeWait = time.Hour
)

type delivery struct {
	streams.Published
	intent events.Intent
	err    error
}

// takeIntents records published intents. One order's go to one worker, in the order published.
func (s *Service) takeIntents(ctx context.Context) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	queues := make([]chan *delivery, intakeWorkers)
	for i := range queues {
		queues[i] = make(chan *delivery, intakeWindow)
		defer close(queues[i])
		workers.Go(func() {
			for d := range queues[i] {
				s.takeIntent(context.WithoutCancel(ctx), *d)
			}
		})
	}
	seed := maphash.MakeSeed()
	return s.Log.Intents(ctx, intakeWindow, func(published streams.Published) {
		intent, _, err := request.Intent(published.Data)
		queues[maphash.Comparable(seed, intent.OrderID)%intakeWorkers] <- &delivery{published, intent, err}
	})
}

// takeIntent acknowledges an intent only once it, or its refusal, is in the log.
// An acknowledgement that is lost brings it back as a harmless repeat.
func (s *Service) takeIntent(ctx context.Context, d delivery) {
	source := strings.ToValidUTF8(d.Source[:min(len(d.Source), 255)], "_")
	caller := ledger.Caller{Actor: events.Actor("intents:" + source), Trace: request.Trace(d.Trace), Background: true, PublishedAt: d.At}
	err := d.err
	if err == nil {
		_, err = recovering(func() (ledger.View, error) { return s.Engine.Accept(ctx, caller, d.intent, 0) })
	}
	if refusal, ok := errors.AsType[*aggregate.RefusalError](err); ok && !s.tooEarly(ctx, d, refusal) {
		ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
		defer cancel()
		err = s.Engine.Refuse(ctx, caller, events.IntentRefused{
			Source: source, MessageID: strings.ToValidUTF8(d.MessageID[:min(len(d.MessageID), 255)], "_"),
			Sequence: d.Sequence, BodyDigest: events.Sum(d.Data), OrderID: d.intent.OrderID,
			Code: string(refusal.Code), Field: refusal.Field, Message: refusal.Message,
		})
	}
	switch {
	case err == nil:
		_ = d.Ack()
	case errors.Is(err, engine.ErrOverloaded), errors.Is(err, streams.ErrDamaged):
		_ = d.Retry(overloadPause)
	default:
		_ = d.Retry(redeliverAfter)
	}
}

// tooEarly reports whether an intent was refused only because one published
// before it is still under way, as when both waited out an outage.
func (s *Service) tooEarly(ctx context.Context, d delivery, refusal *aggregate.RefusalError) bool {
	var awaited []events.Kind
	switch code := refusal.Code; {
	case code == aggregate.CodeNotFound:
		return d.Deliveries < orphanDeliveries || (d.Deliveries < overtakingDeliveries && s.mayHaveOvertaken(ctx, d))
	case code == aggregate.CodeInvalidState:
		awaited = []events.Kind{events.KindPayment, events.KindCapture, events.KindCancel}
	case code == aggregate.CodeNotSupersedable:
		awaited = []events.Kind{events.KindCancel}
	case code == aggregate.CodeAmountExceeded && d.intent.Type == events.KindRefund:
		awaited = []events.Kind{events.KindCapture}
	default:
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	order, err := s.Engine.Order(ctx, d.intent.OrderID)
	if err != nil {
		return ledger.Transient(err)
	}
	return slices.ContainsFunc(order.Operations, func(op *aggregate.Operation) bool {
		return slices.Contains(awaited, op.Type) && underWay(op, s.Engine.Now())
	})
}

// mayHaveOvertaken reports whether a change's payment may still be in the queue, or has just left it.
func (s *Service) mayHaveOvertaken(ctx context.Context, d delivery) bool {
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	if queued, err := s.Log.QueuedBefore(ctx, d.Sequence); queued || err != nil {
		return true
	}
	_, err := s.Engine.Order(ctx, d.intent.OrderID)
	return err == nil || ledger.Transient(err)
}

func underWay(op *aggregate.Operation, now time.Time) bool {
	switch age := now.Sub(op.Since).Abs(); op.State {
	case events.StatePending:
		return true
	case events.StateProcessing, events.StateUnknown:
		return age < outcomeWait
	default:
		// What changed a moment ago may have been open when the intent was judged.
		return age < time.Second
	}
}
