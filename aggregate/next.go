package aggregate

import (
	"time"

	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
)

// WorkKind is something that the ledger does by itself.
type WorkKind string

// The kinds of work, each with the command that records it.
const (
	// WorkNone waits for news or for a person.
	WorkNone WorkKind = ""
	// WorkPrepare builds a call's request, for Freeze.
	WorkPrepare WorkKind = "prepare"
	// WorkSend is a call's next attempt, for StartAttempt.
	WorkSend WorkKind = "send"
	// WorkAwait is an attempt under way. Once due, its result counts as lost, for Classify.
	WorkAwait WorkKind = "await"
	// WorkQuery asks the provider, for RecordQuery.
	WorkQuery WorkKind = "query"
	// WorkClose gives up on a payment, for Close.
	WorkClose WorkKind = "close"
	// WorkExpire is a payment's deadline, for Expire.
	WorkExpire WorkKind = "expire"
)

// overdueFactor is how much longer than an unknown operation one that is
// expected to be slow waits for its first query.
const overdueFactor = 12

// slowActionLimit is how long a voucher or a bank transfer is waited for. The longest vouchers last 60 days.
const slowActionLimit = 70 * 24 * time.Hour

// Work is the next thing to do for an operation.
type Work struct {
	Kind WorkKind
	At   time.Time
	Call events.CallID
}

// Next returns the operation's next work. It depends on no other operation, so
// a record's Watch stays right until the operation's next record.
func (op *Operation) Next(policy Policy) Work {
	if !op.admitted() {
		return Work{}
	}
	if call := op.Calls.First((*calls.Call).InFlight); call != nil {
		return Work{Kind: WorkAwait, At: call.Deadline, Call: call.CallID}
	}
	var expiry Work
	if deadline := op.Deadline(policy); !deadline.IsZero() {
		expiry = Work{Kind: WorkExpire, At: deadline}
	}
	return sooner(expiry, op.unlessKeyDead(op.nextCall(policy)))
}

// sooner prefers a, unless b comes strictly before it.
func sooner(a, b Work) Work {
	if a.Kind == WorkNone || (b.Kind != WorkNone && b.At.Before(a.At)) {
		return b
	}
	return a
}

func (op *Operation) nextCall(policy Policy) Work {
	if call := op.Calls.First((*calls.Call).Sendable); call != nil {
		send := Work{Kind: WorkSend, At: call.RetryAt, Call: call.CallID}
		if !call.Resting() || call.Step == events.StepCreate || call.Step == events.StepClose || !policy.Queryable {
			return send
		}
		// Where the provider can be asked, a slow resend follows a look.
		if op.QueriedAt.Before(call.RetryAt) {
			send = Work{Kind: WorkQuery, At: call.RetryAt}
		}
		return sooner(send, op.nextQuery(policy))
	}
	if op.State == events.StatePending && !op.late() {
		step := events.StepExecute
		if len(op.Calls) == 0 || op.hosted() {
			step = op.rules().firstStep(policy)
		}
		return Work{Kind: WorkPrepare, At: op.CreatedAt, Call: events.CallID{Step: step}}
	}
	return sooner(op.nextClosing(policy), op.nextQuery(policy))
}

func (op *Operation) nextClosing(policy Policy) Work {
	if op.hosted() {
		return op.nextAtCheckout(policy)
	}
	if !op.twoStep() {
		return op.nextBlindCancel(policy)
	}
	if op.closing != nil {
		return op.nextCloseRound(policy)
	}
	// Still unknown after the provider showed it means that it is unconfirmed.
	seenUnconfirmed := op.LastQuery == events.QueryFound && !op.QueriedAt.Before(op.Since)
	switch {
	case op.State == events.StateUnknown && op.late() && op.providerReference != "" && op.QueriedAt.Before(op.lateSince):
		// The provider may have accepted it after all.
		return Work{Kind: WorkQuery, At: op.lateSince}
	case op.State == events.StateUnknown && op.late():
		return Work{Kind: WorkClose, At: op.lateSince}
	case op.State == events.StateRequiresAction:
		return op.abandonment(policy)
	case op.State == events.StateUnknown && (op.providerReference == "" || seenUnconfirmed):
		return Work{Kind: WorkClose, At: op.Since.Add(policy.CancelAfter)}
	default:
		return Work{}
	}
}

func (op *Operation) nextCloseRound(policy Policy) Work {
	rounds, latest := op.Calls.Rounds(events.StepClose)
	if !op.confirmable() || rounds >= maxCloseRounds {
		return Work{}
	}
	at := op.CreatedAt
	if latest != nil {
		// A fresh key, as the last one may be stuck on a stored error. Cancelling twice is harmless.
		at = latest.EndedAt.Add(doubled(policy.FirstQuery, rounds))
	}
	return Work{Kind: WorkPrepare, At: at, Call: events.CallID{Step: events.StepClose, Round: rounds + 1}}
}

// abandonment closes a payment whose shopper has left, after a last look: they may have begun a step that takes days.
func (op *Operation) abandonment(policy Policy) Work {
	at := op.Since.Add(policy.AbandonAfter)
	if op.awaitsSlowAction() {
		at = later(at, op.Since.Add(slowActionLimit))
	}
	if op.QueriedAt.Before(at) {
		return Work{Kind: WorkQuery, At: at}
	}
	return Work{Kind: WorkClose, At: at}
}

func (op *Operation) nextQuery(policy Policy) Work {
	if !policy.Queryable || op.queries >= maxQueries {
		return Work{}
	}
	if _, latest := op.Calls.Rounds(events.StepClose); latest != nil && op.confirmable() && op.QueriedAt.Before(latest.EndedAt) {
		return Work{Kind: WorkQuery, At: latest.EndedAt}
	}
	if op.unconfirmed && op.LastQuery == "" {
		return Work{Kind: WorkQuery, At: op.CreatedAt}
	}
	from, first := op.Since, policy.FirstQuery*overdueFactor
	_, inReview := op.OpenReview()
	switch expiry := op.HoldExpiresAt(policy); {
	case op.State == events.StateUnknown, op.unconfirmed, op.paid() && op.vouched() && op.verdict.unchecked, op.hosted() && op.State == events.StateProcessing:
		first = policy.FirstQuery
	case op.State == events.StateProcessing, op.State == events.StateRequiresAction, inReview:
	case !expiry.IsZero():
		from = expiry
	case !op.lastLookAt().IsZero():
		from = op.lastLookAt()
	default:
		return Work{}
	}
	if op.queries > 0 && op.QueriedAt.After(from) {
		from = op.QueriedAt
	}
	return Work{Kind: WorkQuery, At: from.Add(doubled(first, op.queries))}
}

func doubled(interval time.Duration, times int) time.Duration {
	for ; times > 0 && interval < maxQueryInterval; times-- {
		interval *= 2
	}
	return min(interval, maxQueryInterval)
}

// watch summarises the operation for timers and gauges, or is nil if it needs no attention.
func (op *Operation) watch(policy Policy) *events.Watch {
	work := op.Next(policy)
	watch := events.Watch{Account: op.Account, State: op.State, Since: op.Since, Due: work.At, InFlight: work.Kind == WorkAwait}
	if watch.Doubted = op.Doubted(); !watch.InFlight {
		watch.Held, watch.Deadline = op.Held, op.Deadline(policy)
	}
	for _, discrepancy := range op.Discrepancies {
		if !discrepancy.Reviewed {
			watch.Discrepancies++
			watch.DuplicateCharge = watch.DuplicateCharge || discrepancy.Kind == events.DiscrepancyDuplicateCharge
		}
	}
	if call := op.MainCall(); call != nil && op.State.Open() && !call.Answered {
		watch.SendBefore = call.SendBefore(policy.Limits)
	}
	if op.State.Open() {
		_, end := op.CheckoutLife()
		watch.CheckoutExpiresAt, watch.RunsOut = op.Checkout().ExpiresAt, !end.IsZero()
	}
	watch.HoldExpiresAt = op.HoldExpiresAt(policy)
	if _, inReview := op.OpenReview(); work.Kind == WorkNone && !op.State.Open() && watch.Discrepancies == 0 && watch.HoldExpiresAt.IsZero() && !inReview {
		return nil
	}
	return &watch
}
