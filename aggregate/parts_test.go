package aggregate_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// part is a part of an order of 100.00.
func part(account events.AccountName, reference string, amount events.Amount) events.Intent {
	intent := payment(account)
	intent.Reference, intent.Amount, intent.OrderAmount = reference, amount, 10000
	return intent
}

func (w *world) paidPart(reference string, amount events.Amount) events.OperationID {
	id := w.submit(part(oneStep, reference, amount))
	w.attempt(id, answer(ofPayment(id, events.Reference(reference), events.StatusAuthorized)))
	return id
}

func changeOf(id events.OperationID, kind events.Kind, reference string, amount events.Amount) events.Intent {
	intent := change(kind, reference, amount)
	intent.PaymentID = id
	return intent
}

func TestRule13AnOrderInPartsIsFulfilledOnceWhenTheyReachItsAmount(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.paidPart("deposit", 3000)
	require.Nil(t, w.order.Fulfilment)
	require.EqualValues(t, 7000, w.order.Outstanding())
	balance := w.paidPart("balance", 7000)
	require.Equal(t, events.Money{Amount: 10000, Currency: "EUR"}, w.order.Fulfilment.Money)
	require.Equal(t, balance, w.order.Fulfilment.Operation)
	require.Equal(t, 1, count[events.FulfilmentDecided](w))
}

func TestRule2APartsKeyDoesNotDependOnWhichCameFirst(t *testing.T) {
	t.Parallel()
	a, b := newWorld(t), newWorld(t)
	first := a.submit(part(oneStep, "deposit", 3000))
	b.submit(part(oneStep, "balance", 7000))
	assert.Equal(t, first, b.submit(part(oneStep, "deposit", 3000)))
	assert.Equal(t, aggregate.RootID(namespace, "A-1"), a.order.Root().ID, "parts have the guard of a plain payment")
}

func TestRule11PartsNeverExceedTheOrder(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.refuses(aggregate.Submit{Intent: part(oneStep, "all", 10001)}, aggregate.CodeAmountExceeded)
	doubtful := w.submit(part(oneStep, "first", 6000))
	w.attempt(doubtful, ambiguous, ambiguous, ambiguous)
	w.refuses(aggregate.Submit{Intent: part(twoStep, "second", 4001)}, aggregate.CodeAmountExceeded)

	w.tell(doubtful, ofPayment(doubtful, "P", events.StatusFailed))
	require.True(t, w.order.MayPayAgain(w.op(doubtful)))
	second := w.paidPart("second", 10000)
	require.False(t, w.order.MayPayAgain(w.op(doubtful)))
	again := part(oneStep, "first", 1)
	again.Supersedes = doubtful
	w.refuses(aggregate.Submit{Intent: again}, aggregate.CodeAmountExceeded)

	w.tell(doubtful, ofPayment(doubtful, "P", events.StatusAuthorized))
	assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyOverLimit}, w.discrepancies(second))
}

func TestADeclinedPartThatCanBeTriedAgainKeepsItsShare(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.submit(part(twoStep, "card", 10000))
	w.attempt(id, answer(ofPayment(id, "P", events.StatusCreated)), answer(ofPayment(id, "P", events.StatusFailed)))
	assert.Contains(t, w.refuses(aggregate.Submit{Intent: part(oneStep, "other", 1)}, aggregate.CodeAmountExceeded).Message, "supersede or cancel")
	next := part(oneStep, "card", 10000)
	next.Supersedes = id
	w.do(aggregate.Submit{Intent: next})
	w.attempt(id, answer(ofPayment(id, "P", events.StatusCanceled)))
	w.submit(next)
}

func TestAnOrderHasAPlainPaymentOrPartsAndOneAmount(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.submit(payment(oneStep))
	w.refuses(aggregate.Submit{Intent: part(oneStep, "deposit", 3000)}, aggregate.CodeInvalidState)

	w = newWorld(t)
	w.submit(part(oneStep, "deposit", 3000))
	w.refuses(aggregate.Submit{Intent: payment(oneStep)}, aggregate.CodeInvalidState)
	for _, reference := range []string{"deposit", "balance"} {
		larger := part(oneStep, reference, 3000)
		larger.OrderAmount++
		assert.Equal(t, "order_amount", w.refuses(aggregate.Submit{Intent: larger}, aggregate.CodeParametersChanged).Field)
	}
	dollars := part(oneStep, "balance", 3000)
	dollars.Currency = "USD"
	w.refuses(aggregate.Submit{Intent: dollars}, aggregate.CodeInvalidRequest)
}

func TestAChangeToAnOrderInPartsNamesItsPart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	deposit, balance := w.paidPart("deposit", 3000), w.paidPart("balance", 7000)
	assert.Equal(t, "payment_id", w.refuses(aggregate.Submit{Intent: change(events.KindRefund, "r", 100)}, aggregate.CodeInvalidRequest).Field)
	assert.Equal(t, "reference", w.refuses(aggregate.Submit{Intent: changeOf(deposit, events.KindCancel, "", 0)}, aggregate.CodeInvalidRequest).Field)
	w.refuses(aggregate.Submit{Intent: changeOf(w.order.Root().ID, events.KindRefund, "r", 100)}, aggregate.CodeNotFound)
	w.refuses(aggregate.Submit{Intent: changeOf(deposit, events.KindRefund, "r", 3001)}, aggregate.CodeAmountExceeded)
	refund := w.submit(changeOf(deposit, events.KindRefund, "r", 3000))
	assert.Equal(t, deposit, w.op(refund).Payment)
	w.refuses(aggregate.Submit{Intent: changeOf(balance, events.KindRefund, "r", 3000)}, aggregate.CodeParametersChanged)
}

func TestARefundedDepositIsOwedAgainUntilTheOrderIsFulfilled(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	deposit := w.paidPart("deposit", 3000)
	refund := w.submit(changeOf(deposit, events.KindRefund, "r", 3000))
	w.paidPart("balance", 7000)
	require.Nil(t, w.order.Fulfilment)
	done := ofChange(events.KindRefund, refund, "R", events.StatusSucceeded)
	done.Payment = "deposit"
	w.attempt(refund, answer(done))
	w.paidPart("again", 3000)
	require.NotNil(t, w.order.Fulfilment)
	require.Zero(t, w.order.Outstanding())
}

func TestAnAuditFindsPartsAndTotalsThatWereTamperedWith(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.paidPart("deposit", 3000)
	w.paidPart("balance", 7000)
	for want, tamper := range map[string]func(events.Event) events.Event{
		"not announced as they stand": func(event events.Event) events.Event {
			if changed, ok := event.(events.OrderChanged); ok {
				changed.Refunded++
				return changed
			}
			return event
		},
		"is left, counting the parts": func(event events.Event) events.Event {
			if requested, ok := event.(events.OperationRequested); ok && requested.Reference == "balance" {
				requested.Amount++
				requested.Fingerprint = requested.Intent.Fingerprint()
				return requested
			}
			return event
		},
		"not the guard of a new order": func(event events.Event) events.Event {
			if _, ok := event.(events.OrderOpened); ok {
				return events.OrderOpened{OrderID: "another"}
			}
			return event
		},
	} {
		var order aggregate.Order
		var decision []events.Record
		var violations []aggregate.Violation
		for _, record := range w.log {
			record.Events = slices.Clone(record.Events)
			for i, event := range record.Events {
				record.Events[i] = tamper(event)
			}
			if decision = append(decision, record); !record.Continued && len(violations) == 0 {
				violations, decision = order.Audit(namespace, decision), nil
			}
		}
		assert.Contains(t, fmt.Sprint(violations), want)
	}
}

func TestRule13APartCountsForNoMoreThanItsAmount(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	intent := part(oneStep, "half", 5000)
	intent.Capture = events.CaptureManual
	id := w.submit(intent)
	w.attempt(id, answer(ofPayment(id, "P", events.StatusAuthorized)))
	w.tell(id, ofChange(events.KindCapture, id, "C1", events.StatusSucceeded), ofChange(events.KindCapture, id, "C2", events.StatusSucceeded))
	require.EqualValues(t, 10000, w.op(id).Totals.Captured)
	require.Nil(t, w.order.Fulfilment)
}

func TestRule13APartThatWasPaidTwiceCountsOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.submit(part(oneStep, "deposit", 5000))
	w.attempt(first, answer(ofPayment(first, "P1", events.StatusFailed)))
	again := part(oneStep, "deposit", 5000)
	again.Supersedes = first
	second := w.submit(again)
	w.attempt(second, answer(ofPayment(second, "P2", events.StatusAuthorized)))

	w.tell(first, ofPayment(first, "P1", events.StatusAuthorized))
	require.Contains(t, w.discrepancies(first), events.DiscrepancyDuplicateCharge)
	require.Nil(t, w.order.Fulfilment)
	require.EqualValues(t, 5000, w.order.Outstanding())

	balance := w.paidPart("balance", 5000)
	require.Equal(t, balance, w.order.Fulfilment.Operation)
}
