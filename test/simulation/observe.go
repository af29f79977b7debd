package simulation

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// The checker never asks the aggregate. It notes what the ledger announces and
// what it sends, and holds both against what the providers did.

type order struct {
	id         events.OrderID
	amount     events.Amount
	currency   events.Currency
	operations []*operation
	old        *oldPayment
	inParts    bool

	announced     events.Totals
	announcedOut  events.MoneyOut
	fulfilledBy   *operation
	fulfilledAt   instant
	discrepancies []events.DiscrepancyKind
	// undone means that the provider failed a capture or refund after its
	// success, and recovered that it then made a capture good.
	undone, recovered bool
	// audited is the auditor's copy. No other check reads it.
	audited aggregate.Order
}

// operation is what the outside has seen of one.
type operation struct {
	id      events.OperationID
	order   *order
	intent  events.Intent
	payment *operation
	drawnOn events.OperationID

	createdAt instant
	state     events.State
	totals    events.Totals
	moneyOut  events.MoneyOut
	// calledVoid is the first state that told callers that no money had moved.
	calledVoid events.State
	voidAt     instant
	flagged    bool
	// committed is what its payment's captures, or refunds, added up to once it was accepted.
	committed events.Amount

	sentAt, lookedAt instant
	// exposed means that the shopper's browser can confirm it, and tried that our own confirm has run.
	exposed, tried bool
	// closing means that the ledger has begun to close it.
	closing bool
	// confirms counts the browser's tries.
	confirms          int
	revived, disputed bool
	// inReview means that the ledger has heard of its risk review, and inReviewAtFulfilment that it had by then.
	inReview, inReviewAtFulfilment bool
	// late means that its deadline has passed, and blindCancelArrived that Adyen took a technical cancel of it.
	late, blindCancelArrived bool
	// cancelMetNothing means that Adyen lacked the payment when the latest technical cancel of it, or by this cancel, arrived.
	cancelMetNothing bool
	// givenUp means that it was rejected only because sending had to stop.
	givenUp bool
	// unaided is its state before any person or report had helped.
	unaided events.State
}

func (op *operation) String() string { return fmt.Sprintf("%s %s", op.intent.Type, op.id[:12]) }

func (op *operation) ended() bool { return op.state.Void() || op.state == events.StateReversed }

// key is an idempotency key, as recorded and as sent.
type key struct {
	op              *operation
	step            events.Step
	attempts, sends int
	url, body       string
	// account is the connected account in whose name it was sent.
	account   string
	arrivedAt instant
}

// keyLifetimes are the providers' promises, not the adapters' idea of them.
var keyLifetimes = map[events.AccountName]time.Duration{stripeAccount: day, adyenAccount: 7 * day}

func (w *world) orderOf(id events.OperationID) *order {
	if op := w.operations[id]; op != nil {
		return op.order
	}
	return nil
}

func (w *world) orderNamed(id events.OrderID) *order {
	named := func(o *order) bool { return o.id == id }
	if i := slices.IndexFunc(w.orders, named); i >= 0 {
		return w.orders[i]
	}
	return w.adopting[slices.IndexFunc(w.adopting, named)]
}

// observe takes in a record as it becomes durable.
func (w *world) observe(record *events.Record) {
	id := events.OperationID(record.Entity)
	op := w.operations[id]
	for _, event := range record.Events {
		switch event := event.(type) {
		case events.OperationRequested:
			op = w.observeRequest(id, event)
		case events.RequestFrozen:
			if w.keys[event.Key] != nil {
				w.fail(op.order, CheckSameBytes, "the key %s was given to a second request", event.Key)
			}
			w.keys[event.Key] = &key{op: op, step: event.Step}
		case events.AttemptStarted:
			w.keys[id.Key(event.CallID)].attempts++
			op.sentAt = w.now
		case events.StateChanged:
			w.observeState(op, event)
		case events.ClosingRequested:
			op.closing = true
		case events.CheckoutCovered:
			w.tally.Checkouts.Covered++
		case events.DeadlinePassed:
			op.late = true
			w.tally.Deadlines++
		case events.TotalsChanged:
			op.totals = event.Totals
		case events.OrderChanged:
			o := w.orderNamed(event.OrderID)
			o.announced, o.announcedOut = event.Totals, event.MoneyOut
		case events.MoneyOutChanged:
			op.moneyOut = event.MoneyOut
		case events.OperationResolved:
			if event.Verdict != events.VerdictReviewed {
				w.tally.Resolved++
			}
		case events.FulfilmentDecided:
			payer := w.operations[event.Operation]
			if payer.order.fulfilledBy != nil {
				w.fail(payer.order, CheckOneFulfilment, "the order was fulfilled a second time")
			}
			payer.order.fulfilledBy, payer.order.fulfilledAt, payer.inReviewAtFulfilment = payer, w.now, payer.inReview
		case events.DiscrepancyRaised:
			w.tally.Discrepancies++
			op.flagged, op.order.discrepancies = true, append(op.order.discrepancies, event.Kind)
			w.maybe(0.6, 2*day, func() { w.review(op) })
		default:
		}
		if slices.ContainsFunc(events.FindingsOf(event), func(f events.Finding) bool { return f.Status == events.StatusInReview }) && op != nil {
			op.payment.inReview = true
		}
		if op != nil && w.losses != nil {
			w.observeLosses(op, event)
		}
		if op != nil && w.tracing(op.order) {
			w.noteEvent(op, event)
		}
	}
}

func (w *world) observeState(op *operation, event events.StateChanged) {
	if op.state = event.To; op.state.Void() && op.calledVoid == "" {
		op.calledVoid, op.voidAt = op.state, w.now
	}
	op.givenUp = op.state == events.StateRejected && (event.Reason == events.ReasonBudgetSpent || event.Reason == events.ReasonKeyExpired)
	if op.state == events.StateUnknown {
		w.tally.Unknown++
	}
	w.observeCheckout(op)
	w.react(op)
}

func (w *world) noteEvent(op *operation, event events.Event) {
	switch event := event.(type) {
	case events.OperationLinked, events.RequestFrozen:
	case events.StateChanged:
		w.note(op.order, "%s is %s %s", op, event.To, event.Reason)
	default:
		data, err := json.Marshal(event)
		must(err)
		w.note(op.order, "%s %s %s", op, events.TypeOf(event), digests.ReplaceAll(data, nil))
	}
}

func (w *world) observeRequest(id events.OperationID, event events.OperationRequested) *operation {
	o := w.orderNamed(event.OrderID)
	op := &operation{id: id, order: o, intent: w.dataKeys.inClear(event.Intent), createdAt: w.now, state: events.StatePending, committed: event.Amount}
	if op.payment = w.operations[event.Payment]; event.Type.IsMoneyOut() {
		w.observeMoneyOut(op, event)
	} else if op.payment == nil {
		op.payment = op
		w.observePart(op)
	}
	for _, other := range o.operations {
		if other.intent.Type != event.Type {
			continue
		}
		if other.intent.Reference == event.Reference && other.intent.Supersedes == event.Supersedes {
			w.fail(o, CheckOneEffect, "%s and %s have one intent", other, op)
		}
		if other.intent.Reference == event.Reference && !other.ended() {
			w.fail(o, CheckOnePayer, "%s was accepted while %s was %s", op, other, other.state)
		}
		if other.payment == op.payment && !other.ended() {
			op.committed += other.intent.Amount
		}
	}
	w.operations[id], o.operations = op, append(o.operations, op)
	w.react(op)
	return op
}

// observeAnswer checks a submission that the ledger acknowledged.
func (w *world) observeAnswer(o *order, asked events.Intent, id events.OperationID) {
	op := w.operations[id]
	if op == nil {
		w.fail(o, CheckWriteThenSend, "%s was acknowledged and is not in the log", id)
		return
	}
	if asked.Type != events.KindPayment {
		asked.Account, asked.Currency = op.intent.Account, op.intent.Currency
	}
	if asked.SendWithin = op.intent.SendWithin; asked != op.intent {
		w.fail(o, CheckSameBytes, "a repeat of %s with other parameters was accepted: %+v", op, asked)
	}
}

// observeSend checks a request as it leaves. It returns nil for a query.
func (w *world) observeSend(o *order, request providers.Outgoing) *key {
	if request.Method == http.MethodGet {
		return nil
	}
	k := w.keys[events.Key(request.Header.Get("Idempotency-Key"))]
	if k == nil || k.sends >= k.attempts {
		w.fail(o, CheckWriteThenSend, "%s was sent with no recorded attempt of its own", request.URL)
		return nil
	}
	if k.sends++; k.sends > 1 && (k.url != request.URL || k.body != request.Body || k.account != request.Header.Get("Stripe-Account")) {
		w.fail(o, CheckSameBytes, "%s sent %s %s, and under the same key %s %s", k.op, k.url, k.body, request.URL, request.Body)
	}
	k.url, k.body, k.account = request.URL, request.Body, request.Header.Get("Stripe-Account")
	within, charges := time.Duration(k.op.intent.SendWithin), k.step == events.StepCreate || k.step == events.StepExecute
	if charges && within > 0 && w.now > k.op.createdAt+within+2*w.weather.skew {
		w.fail(o, CheckDeadline, "%s was sent %s after it was submitted", k.op, w.now-k.op.createdAt)
	}
	return k
}

func (w *world) observeArrival(k *key, status int) {
	if k.arrivedAt == 0 {
		k.arrivedAt = w.now
	}
	if age := w.now - k.arrivedAt; age >= keyLifetimes[k.op.intent.Account] {
		w.fail(k.op.order, CheckLivingKey, "a key of %s arrived again after %s", k.op, age)
	}
	if strings.HasSuffix(k.url, "/v72/cancels") && status == http.StatusCreated {
		lacks := !w.sandbox.HasPayment(string(k.op.payment.id))
		k.op.payment.blindCancelArrived, k.op.payment.cancelMetNothing, k.op.cancelMetNothing = true, lacks, lacks
		if w.losses != nil && lacks && w.misledByClocks() {
			w.losses.overtaken[k.op.payment.id] = true
		}
	}
	k.op.tried = k.op.tried || (k.step == events.StepExecute && (status == http.StatusOK || status == http.StatusPaymentRequired))
}

// observeTimer checks that a job did not put off the work that its record calls
// for. The next restart would hide that from the final checks. now is by the job's own clock.
func (w *world) observeTimer(entity events.EntityID, from streams.Sequence, next, now time.Time) {
	op, last := w.operations[events.OperationID(entity)], w.log.histories[entity].last()
	if op != nil && w.losses == nil && last.Sequence == from && (next.IsZero() || next.After(now) && next.After(last.Record.Watch.Due.Add(takeoverGrace))) {
		w.fail(op.order, CheckEnded, "%s has work due at %s, and its timer was dropped", op, last.Record.Watch.Due.Sub(epoch))
	}
}
