package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// RuleTooLate classifies an attempt that this process, having stalled, dared not send.
const RuleTooLate events.Rule = "ledger.too_late_to_send"

const (
	// A result is offered to an unavailable log for a few minutes. After that it
	// counts as lost, and a resend under the same key fetches it again.
	maxResultTries = 60
	resultPause    = time.Second
)

// Attempt is the right to send one request once. Only the writer whose
// attempt.started was stored holds it (rule 4).
type Attempt struct {
	order *aggregate.Order
	op    *aggregate.Operation
	call  calls.Call
	// request is the call's, decrypted.
	request events.Request
}

// Perform sends an attempt and records its result. If that makes the
// operation's next call due, and the pacer allows, it goes on to that one.
func (l *Ledger) Perform(ctx context.Context, attempt *Attempt, pacer Pacer) (View, error) {
	for {
		view, next, err := l.record(ctx, attempt, l.send(ctx, attempt), once(pacer))
		if next == nil || err != nil {
			return view, err
		}
		// Every round is a recorded attempt, and the aggregate bounds those.
		attempt = next
	}
}

func (l *Ledger) send(ctx context.Context, attempt *Attempt) events.Classification {
	op, call := attempt.op, &attempt.call
	account := l.config.Accounts[op.Account]
	outgoing := account.Provider.Address(attempt.request, call.Key)
	if op.Trace != "" {
		outgoing.Header.Set("Traceparent", op.Trace)
	}
	// The process may have been frozen since the append, so rule 8 and the deadline are checked again.
	now := l.now()
	if !now.Before(call.Deadline) || !now.Before(call.SendBefore(account.Policy.Limits)) || op.Overdue(account.Policy, now) {
		return events.Classification{Class: events.ClassNotSent, Rule: RuleTooLate}
	}
	sending, cancel := context.WithTimeout(ctx, call.Deadline.Sub(now))
	defer cancel()
	reply := account.Transport.Send(sending, outgoing)
	result := account.Provider.Classify(providers.Call{Target: target(attempt.order, op), Step: call.Step, Sent: attempt.request.Body}, reply)
	// An error that is replayed under one key says nothing of the account.
	if result.Trouble = account.troubleOf(reply, result); !result.Replayed || result.Cause == "" {
		account.observe(ctx, op.ID, now, result.Trouble)
	}
	return result
}

// record repeats the append for as long as it must, but never the call.
func (l *Ledger) record(ctx context.Context, attempt *Attempt, result events.Classification, pacer Pacer) (View, *Attempt, error) {
	op, number := attempt.op, attempt.call.Attempts()
	classify := aggregate.Classify{Operation: op.ID, Call: attempt.call.CallID, Attempt: number}
	if !result.Class.Answered() {
		classify.Backoff = l.backoff(op.Account, &attempt.call)
	}
	var next *Attempt
	decide := func(d *aggregate.Decision) error {
		next = nil
		classify.Classification = result
		if err := l.encrypt(ctx, op.OrderID, &classify.Classification); err != nil {
			return err
		}
		if err := d.Decide(classify); err != nil {
			return err
		}
		// The reply is stored even if the next call cannot be prepared. That call's timer reports why.
		next, _ = l.startIf(ctx, d, d.Order().Find(op.ID), pacer)
		return nil
	}
	for try := 1; ; try++ {
		s, err := l.transact(ctx, attempt.order.Root().ID, Caller{Actor: events.ActorLedger, Trace: op.Trace}, decide)
		if err == nil {
			return s.view(op.ID), next, nil
		}
		if !Transient(err) || try == maxResultTries || l.config.Clock.Sleep(ctx, l.jitter(resultPause)) != nil {
			return View{}, nil, err
		}
	}
}

// Transient reports whether an error may go away if the request is repeated.
func Transient(err error) bool {
	return errors.Is(err, streams.ErrUnavailable) || errors.Is(err, streams.ErrOverloaded) || errors.Is(err, streams.ErrFull) ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// Quarantined reports whether an error is that of a damaged history.
func Quarantined(err error) bool { return errors.Is(err, streams.ErrDamaged) }

// backoff returns the wait after a call's latest attempt. It is rebuilt from the
// call's attempts and age each time, so it survives a restart (rule 7).
func (l *Ledger) backoff(name events.AccountName, call *calls.Call) time.Duration {
	account := l.config.Accounts[name]
	schedule := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(account.InitialBackoff), backoff.WithMaxInterval(account.MaxBackoff),
		backoff.WithMultiplier(2), backoff.WithMaxElapsedTime(0),
		// The library's jitter cannot be seeded, and a simulation must replay.
		backoff.WithRandomizationFactor(0))
	var wait time.Duration
	for range call.Attempts() {
		wait = schedule.NextBackOff()
	}
	return l.jitter(max(wait, call.SlowWait(account.Policy.Limits, l.now()))).Round(time.Millisecond)
}

// jitter returns a duration between half of d and d.
func (l *Ledger) jitter(d time.Duration) time.Duration {
	return d - time.Duration(l.config.Random()%uint64(d/2+1))
}
