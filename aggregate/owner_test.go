package aggregate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

func idOf(intent events.Intent) events.OperationID {
	return events.NewOperationID(namespace, intent.OrderID, intent.Type, intent.Reference, 0)
}

// mixedUp is an order in which a refund of the part "balance", Q at its provider, has come back for the part "deposit".
type mixedUp struct {
	*world
	deposit, balance, refund events.OperationID
}

func newMixedUp(t *testing.T, depositAt events.AccountName) mixedUp {
	t.Helper()
	m := mixedUp{world: newWorld(t), balance: idOf(part(oneStep, "balance", 4000))}
	m.deposit = m.submit(part(depositAt, "deposit", 3000))
	m.hear(m.deposit, "deposit", worth(ofPayment(m.deposit, "P", events.StatusSucceeded), 3000))
	m.lose(time.Hour)
	m.refund = m.submit(changeOf(m.deposit, events.KindRefund, "r", 1000))
	return m
}

func (m mixedUp) paid() events.Finding {
	return worth(ofPayment(m.balance, "Q", events.StatusSucceeded), 4000)
}

func (m mixedUp) refunded(status events.Status) events.Finding {
	f := worth(ofChange(events.KindRefund, m.refund, "R", status), 1000)
	f.Payment = "Q"
	return f
}

func (m mixedUp) requireSortedOut() {
	require.Equal(m.t, events.Totals{Authorized: 3000, Captured: 3000}, m.op(m.deposit).Totals)
	require.Equal(m.t, events.Totals{Authorized: 4000, Captured: 4000, Refunded: 1000}, m.op(m.balance).Totals)
	require.Equal(m.t, []any{events.StateSucceeded, m.balance, oneStep}, []any{m.op(m.refund).State, m.op(m.refund).Payment, m.op(m.refund).Account})
	require.Empty(m.t, append(m.discrepancies(m.deposit), m.discrepancies(m.balance)...))
	require.Equal(m.t, []events.DiscrepancyKind{events.DiscrepancyOtherPayment}, m.discrepancies(m.refund))
	require.False(m.t, m.op(m.deposit).KnownAs("Q"))
	require.Zero(m.t, m.op(m.balance).Attempts())
}

func TestAFindingIsWeighedWithThePaymentThatItNames(t *testing.T) {
	t.Parallel()
	t.Run("the payment is back first", func(t *testing.T) {
		t.Parallel()
		m := newMixedUp(t, oneStep)
		m.submit(part(oneStep, "balance", 4000))
		m.hear(m.refund, "lines", m.paid(), m.refunded(events.StatusSucceeded))
		m.requireSortedOut()
	})
	t.Run("the payment comes back long after", func(t *testing.T) {
		t.Parallel()
		m := newMixedUp(t, oneStep)
		m.hear(m.refund, "lines", m.paid(), m.refunded(events.StatusSucceeded))
		m.endRecovery()
		require.Equal(t, []any{events.StateUnknown, events.ReasonOtherPayment}, []any{m.op(m.refund).State, m.op(m.refund).Reason})
		require.Equal(t, aggregate.WorkNone, m.next(m.refund).Kind)
		m.submit(part(oneStep, "balance", 4000))
		m.requireSortedOut()
	})
	t.Run("the payment comes back with another account", func(t *testing.T) {
		t.Parallel()
		m := newMixedUp(t, oneStep)
		m.submit(part(twoStep, "balance", 4000))
		m.hear(m.refund, "lines", m.paid(), m.refunded(events.StatusSucceeded))
		m.do(keptFor(m.balance, oneStep, m.paid(), m.refunded(events.StatusSucceeded)))
		m.requireSortedOut()
	})
	t.Run("the refund comes back with another account", func(t *testing.T) {
		t.Parallel()
		m := newMixedUp(t, twoStep)
		m.attempt(m.refund, notSent)
		recall := keptFor(m.refund, oneStep, m.refunded(events.StatusSucceeded))
		m.do(recall)
		require.Equal(t, events.StateUnknown, m.op(m.refund).State)
		m.do(recall, keptFor(m.balance, oneStep, m.paid()), aggregate.Submit{Intent: part(oneStep, "balance", 4000)})
		m.requireSortedOut()
	})
	t.Run("the provider replays its answer under the refund's key", func(t *testing.T) {
		t.Parallel()
		m := newMixedUp(t, oneStep)
		m.attempt(m.refund, answer(m.refunded(events.StatusProcessing)))
		m.hear(m.refund, "refund", m.refunded(events.StatusSucceeded))
		m.do(keptFor(m.balance, oneStep, m.paid()), aggregate.Submit{Intent: part(oneStep, "balance", 4000)})
		m.requireSortedOut()
	})
}

func TestAPaymentThatAPersonVouchedForAtTheWrongAccountMoves(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	id := w.submit(payment(oneStep))
	w.submit(change(events.KindCancel, "", 0))
	w.do(aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictCharged, ProviderReference: "P"}})
	refund := w.submit(change(events.KindRefund, "a", 1000))
	w.do(keptFor(id, twoStep, ofPayment(id, "P", events.StatusSucceeded)))
	require.Equal(t, []any{twoStep, twoStep}, []any{w.op(id).Account, w.op(refund).Account})
	require.Empty(t, w.discrepancies(id))
}

func TestAReversalThatComesBackForAnotherTransferCountsWhereItRan(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ran := w.transferred(5000)
	w.lose(time.Hour)
	named := w.submit(moneyOut(events.KindTransfer, "other", 2000))
	reversal := reversalOf(named, "back", 1000)
	w.hear(ran, "reversed", ofMoneyOut(events.KindTransferReversal, idOf(reversal), "V", events.StatusSucceeded, 1000))
	id := w.submit(reversal)
	require.Equal(t, events.StateSucceeded, w.op(id).State)
	require.Equal(t, []events.DiscrepancyKind{events.DiscrepancyOtherPayment}, w.discrepancies(id))
	require.Equal(t, events.MoneyOut{Transferred: 5000, TransfersReversed: 1000}, w.op(ran).MoneyOut)
	require.Equal(t, events.MoneyOut{Transferring: 2000}, w.op(named).MoneyOut)
}

func TestASupersededRefundIsClosedThoughAQueryToldItOfItsPayment(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	paid := w.submit(payment(twoStep))
	w.hear(paid, "paid", ofPayment(paid, "P", events.StatusSucceeded))
	w.lose(time.Hour)
	id := w.submit(change(events.KindRefund, "a", 1000))
	w.do(aggregate.Recall{Kept: map[events.OperationID]aggregate.Kept{id: {Superseded: true}}})
	w.do(aggregate.RecordQuery{Operation: id, Answer: events.StatusQueried{Result: events.QueryFound, Findings: []events.Finding{ofPayment(paid, "P", events.StatusSucceeded)}}})
	w.endRecovery()
	require.Equal(t, events.StateCanceled, w.op(id).State)
}

func TestAQueryOfTheWrongPaymentRefutesNoVerdict(t *testing.T) {
	t.Parallel()
	m := newMixedUp(t, twoStep)
	m.do(keptFor(m.refund, oneStep, m.refunded(events.StatusSucceeded)))
	m.do(aggregate.Resolve{Operation: m.refund, Resolution: events.Resolution{Verdict: events.VerdictCharged}})
	m.do(aggregate.RecordQuery{Operation: m.refund, Answer: events.StatusQueried{Result: events.QueryFound}})
	require.Equal(t, events.StateSucceeded, m.op(m.refund).State)
}

func TestAnOperationThatItsProviderShowsIsNeverSent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(30 * 24 * time.Hour)
	id := w.submit(payment(oneStep))
	w.hear(id, "refund", ofChange(events.KindRefund, id, "R", events.StatusFailed))
	w.endRecovery()
	w.do(aggregate.Freeze{Operation: id, Request: events.Request{Path: "/execute"}})
	frozen := w.order.Clone()
	w.do(aggregate.StartAttempt{Operation: id})
	require.Equal(t, []any{0, events.StateUnknown}, []any{w.op(id).Attempts(), w.op(id).State})

	sent := frozen.Find(id).MainCall().Start(w.policy.Limits, w.now)
	violations := frozen.Audit(namespace, []events.Record{{Entity: id.Entity(), Time: w.now, Events: []events.Event{sent}}})
	require.Len(t, violations, 1)
	require.Contains(t, violations[0].Message, "already shows it")
}

func TestAnAuditRefusesAMoveWithoutEvidence(t *testing.T) {
	t.Parallel()
	m := newMixedUp(t, oneStep)
	m.submit(part(oneStep, "balance", 4000))
	refund, root := m.op(m.refund), m.order.Root()
	violations := m.order.Audit(namespace, []events.Record{
		{Entity: refund.ID.Entity(), Events: []events.Event{events.PaymentFound{Payment: m.balance, Account: oneStep}}},
		{Entity: root.ID.Entity(), Events: []events.Event{events.OperationLinked{Operation: refund.ID, Kind: refund.Type, Version: refund.Version + 1, State: refund.State}}},
	})
	require.Len(t, violations, 1)
	require.Contains(t, violations[0].Message, "no evidence shows it there")
}

func TestAForgottenChangeIsNotFlaggedAsMadeOutside(t *testing.T) {
	t.Parallel()
	for _, kind := range []events.Kind{events.KindCapture, events.KindRefund} {
		w := newWorld(t)
		paid := w.paid(map[events.Kind]events.CaptureMode{events.KindCapture: events.CaptureManual, events.KindRefund: events.CaptureAutomatic}[kind])
		w.lose(time.Hour)
		intent := change(kind, "a", 3000)
		w.hear(paid, "change", worth(ofChange(kind, idOf(intent), "C", events.StatusSucceeded), 3000))
		w.endRecovery()
		require.Equal(t, events.StateSucceeded, w.op(w.submit(intent)).State)
		require.Empty(t, w.discrepancies(paid))

		w.hear(paid, "theirs", worth(ofChange(kind, "", "D", events.StatusSucceeded), 1000))
		require.Equal(t, []events.DiscrepancyKind{events.DiscrepancyOutside}, w.discrepancies(paid))
	}
}

func TestWithoutALossAnIdThatTheOrderLacksIsNoExcuse(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	paid := w.paid(events.CaptureAutomatic)
	w.hear(paid, "refund", worth(ofChange(events.KindRefund, idOf(change(events.KindRefund, "a", 0)), "R", events.StatusSucceeded), 3000))
	require.Equal(t, []events.DiscrepancyKind{events.DiscrepancyOutside}, w.discrepancies(paid))
}

func TestARefusedSuccessorMeetsItsEffectAtAnotherAccount(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	first := w.submit(payment(oneStep))
	next := w.submit(successor(first, twoStep))
	w.endRecovery()
	w.attempt(first, ambiguous, ambiguous, ambiguous)
	require.Equal(t, events.StateRejected, w.op(next).State)
	w.do(keptFor(next, oneStep, ofPayment(next, "P", events.StatusAuthorized)))
	require.Equal(t, []any{events.StateSucceeded, oneStep}, []any{w.op(next).State, w.op(next).Account})
}

func TestAPaymentThatWasCancelledAsNeverSentMeetsItsEffectAtAnotherAccount(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	w.endRecovery()
	intent := payment(twoStep)
	intent.Capture = events.CaptureManual
	id := w.submit(intent)
	cancel, next := w.submit(change(events.KindCancel, "", 0)), w.submit(successor(id, twoStep))
	w.do(keptFor(id, oneStep, ofPayment(id, "P", events.StatusAuthorized)))
	require.Equal(t, []any{events.StateAuthorized, oneStep}, []any{w.op(id).State, w.op(id).Account})
	require.Equal(t, []any{aggregate.WorkPrepare, oneStep}, []any{w.next(cancel).Kind, w.op(cancel).Account})
	require.Equal(t, events.StateCanceled, w.op(next).State)
}

func TestAForgottenPaymentIsNotOfferedToItsShopperUntilEveryAccountHasRecovered(t *testing.T) {
	t.Parallel()
	for _, flow := range []events.Flow{"", events.FlowHosted} {
		for _, superseded := range []bool{false, true} {
			w := newWorld(t)
			w.policy.Recovery = aggregate.Recovery{HadLoss: true, Elsewhere: true, From: w.now.Add(-30 * time.Hour)}
			intent := payment(twoStep)
			intent.PaymentMethod, intent.Flow = "", flow
			id, created := idOf(intent), ofPayment(idOf(intent), "P", events.StatusCreated)
			if flow == events.FlowHosted {
				created.Reference, created.Checkout = "", events.Checkout{ID: "cs", Status: events.CheckoutOpen}
			}
			w.do(keptFor(id, twoStep, created), aggregate.Submit{Intent: intent})
			require.Equal(t, events.StatePending, w.op(id).State)

			w.do(aggregate.Recall{Kept: map[events.OperationID]aggregate.Kept{id: {Superseded: superseded}}})
			require.False(t, w.op(id).OffersAction())
			w.policy.Recovery.Elsewhere = false
			w.endRecovery()
			require.Equal(t, !superseded, w.op(id).OffersAction())
			require.Equal(t, superseded, w.next(id).Call.Step == events.StepClose)
		}
	}
}

// The order records no evidence of another account, so the audit finds none for this admission.
func TestAWaitingPayoutThatAnotherAccountHasIsAdmittedAndNeverSent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	w.submit(payment(oneStep))
	intent := events.Intent{OrderID: "A-1", Type: events.KindPayout, Reference: "may", Account: oneStep, Amount: 1000, Currency: "EUR"}
	intent.Supersedes = w.submit(intent)
	next := w.submit(intent)
	require.True(t, w.op(next).Waits())
	w.do(keptFor(next, twoStep, events.Finding{Kind: events.KindPayout, Status: events.StatusSucceeded, Operation: next, Reference: "po"}))
	w.endRecovery()
	require.Equal(t, []any{events.StateUnknown, events.ReasonOtherAccount}, []any{w.op(next).State, w.op(next).Reason})
	require.Equal(t, aggregate.WorkNone, w.next(next).Kind)
}

func TestAChangeDoesNotHoldUpTheCancelThatItsPaymentWaitsFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(30 * time.Hour)
	intent := payment(oneStep)
	intent.SendWithin = events.Duration(time.Second)
	first := w.submit(intent)
	w.now = w.now.Add(time.Minute)
	w.do(aggregate.Expire{Operation: first})
	for _, published := range []events.Intent{change(events.KindCapture, "", 0), change(events.KindCancel, "", 0), successor(first, oneStep)} {
		w.do(aggregate.Submit{Intent: published, InOrder: true})
	}
	w.endRecovery()
	require.Equal(t, events.StateSucceeded, w.order.Match(change(events.KindCancel, "", 0)).State)
	require.Equal(t, aggregate.WorkPrepare, w.next(w.op(first).SupersededBy).Kind)
}

func TestAWaitingPaymentWhoseDeadlinePassedInARecoveryIsClosed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(30 * time.Hour)
	first := w.submit(payment(oneStep))
	w.submit(change(events.KindCancel, "", 0))
	intent := successor(first, oneStep)
	intent.SendWithin = events.Duration(time.Second)
	next := w.submit(intent)
	w.now = w.now.Add(time.Minute)
	w.do(aggregate.Expire{Operation: next})
	w.endRecovery()
	require.Equal(t, []any{events.StateCanceled, events.ReasonDeadlinePassed}, []any{w.op(next).State, w.op(next).Reason})
}

func TestAForgottenRefundThatFailedIsNotFlaggedAsUndone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	paid := w.paid(events.CaptureAutomatic)
	w.lose(time.Hour)
	w.hear(paid, "failed", worth(ofChange(events.KindRefund, idOf(change(events.KindRefund, "a", 0)), "R", events.StatusUndone), 600))
	w.endRecovery()
	require.Equal(t, events.StateFailed, w.op(w.submit(change(events.KindRefund, "a", 600))).State)
	require.Empty(t, w.discrepancies(paid))
}

func TestARefundWaitsWhileAnotherAccountOfItsOrderIsRecovering(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	deposit := w.submit(part(twoStep, "deposit", 3000))
	w.hear(deposit, "deposit", worth(ofPayment(deposit, "P", events.StatusSucceeded), 3000))
	balance := w.paidPart("balance", 7000)
	w.lose(time.Hour)
	refund := w.submit(changeOf(balance, events.KindRefund, "r", 1000))
	require.True(t, w.op(refund).Waits())
	w.endRecovery()
	require.Equal(t, aggregate.WorkPrepare, w.next(refund).Kind)
}

func TestAQueryOfTheWrongPaymentDoesNotRejectAChangeThatRanOnAnother(t *testing.T) {
	t.Parallel()
	m := newMixedUp(t, twoStep)
	m.do(keptFor(m.refund, oneStep, m.refunded(events.StatusSucceeded)))
	precluded := ofChange(events.KindRefund, m.refund, "", events.StatusPrecluded)
	m.do(aggregate.RecordQuery{Operation: m.refund, Answer: events.StatusQueried{Result: events.QueryFound, Findings: []events.Finding{precluded}}})
	require.Equal(t, events.StateUnknown, m.op(m.refund).State)
}

func TestAChangeThatIsAboutToMoveIsNotFlaggedAsMadeOutside(t *testing.T) {
	t.Parallel()
	m := newMixedUp(t, oneStep)
	m.submit(part(oneStep, "balance", 4000))
	m.attempt(m.balance, ambiguous, ambiguous, ambiguous)
	m.hear(m.refund, "refund", m.refunded(events.StatusSucceeded))
	m.do(charged(m.balance, "Q"))
	m.do(aggregate.Recall{})
	require.Equal(t, m.balance, m.op(m.refund).Payment)
	require.Empty(t, m.discrepancies(m.balance))
}
