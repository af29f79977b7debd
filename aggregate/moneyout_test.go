package aggregate_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

const seller = "acct_1"

func moneyOut(kind events.Kind, reference string, amount events.Amount) events.Intent {
	intent := change(kind, reference, amount)
	intent.Account, intent.Currency = oneStep, "EUR"
	if kind == events.KindTransfer {
		intent.Destination = seller
	}
	return intent
}

func reversalOf(transfer events.OperationID, reference string, amount events.Amount) events.Intent {
	intent := change(events.KindTransferReversal, reference, amount)
	intent.Transfer = transfer
	return intent
}

func ofMoneyOut(kind events.Kind, id events.OperationID, ref events.Reference, status events.Status, amount events.Amount) events.Finding {
	return worth(events.Finding{Kind: kind, Status: status, Operation: id, Reference: ref}, amount)
}

// transferred returns a transfer that the provider knows as T.
func (w *world) transferred(amount events.Amount) events.OperationID {
	id := w.submit(moneyOut(events.KindTransfer, "share", amount))
	w.attempt(id, answer(ofMoneyOut(events.KindTransfer, id, "T", events.StatusSucceeded, amount)))
	return id
}

func TestRule12HoldsForATransferAndItsReversals(t *testing.T) {
	t.Parallel()
	for seed := range uint64(40) {
		w := newWorld(t)
		transfer := w.transferred(5000)
		ours, lost := w.submit(reversalOf(transfer, "ours", 1000)), w.submit(reversalOf(transfer, "lost", 700))
		w.attempt(ours, ambiguous, ambiguous, ambiguous)
		w.attempt(lost, ambiguous, ambiguous, ambiguous)
		total := func(reversed events.Amount) events.Finding {
			f := ofMoneyOut(events.KindTransfer, transfer, "T", events.StatusSucceeded, 5000)
			f.Reversed = reversed
			return f
		}
		byRefund := ofMoneyOut(events.KindTransferReversal, "", "R3", events.StatusSucceeded, 300)
		byRefund.Reason = events.ReasonByRefund
		all := []events.Finding{
			total(1000), total(1550), byRefund,
			ofMoneyOut(events.KindTransferReversal, ours, "R1", events.StatusSucceeded, 1000),
			ofMoneyOut(events.KindTransferReversal, "", "R2", events.StatusSucceeded, 200),
		}
		random := rand.New(rand.NewPCG(seed, 0))
		for i, at := range append(random.Perm(len(all)), random.Perm(len(all))...) {
			w.hear([]events.OperationID{transfer, ours, lost}[random.IntN(3)], events.ReceiptID(fmt.Sprint(i)), all[at])
		}
		// No event has listed the last 0.50.
		require.Equal(t, events.MoneyOut{Transferred: 5000, TransfersReversed: 1550, Reversing: 700}, w.order.Summary().MoneyOut)
		require.Equal(t, []events.State{events.StateSucceeded, events.StateUnknown}, []events.State{w.op(ours).State, w.op(lost).State})
		require.Equal(t, []events.DiscrepancyKind{events.DiscrepancyOutside}, w.discrepancies(transfer))
		w.refuses(aggregate.Submit{Intent: reversalOf(transfer, "rest", 2751)}, aggregate.CodeAmountExceeded)
		w.submit(reversalOf(transfer, "rest", 2750))
		require.Nil(t, w.order.Fulfilment)
	}
}

func TestRule12HoldsForAPayoutThatComesBack(t *testing.T) {
	t.Parallel()
	statuses := []events.Status{events.StatusProcessing, events.StatusSucceeded, events.StatusUndone}
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		w := newWorld(t)
		id := w.submit(moneyOut(events.KindPayout, "", 1000))
		w.attempt(id, ambiguous, ambiguous, ambiguous)
		for _, i := range order {
			w.hear(id, events.ReceiptID(statuses[i]), ofMoneyOut(events.KindPayout, id, "O", statuses[i], 1000))
		}
		assert.Equal(t, events.StateReversed, w.op(id).State, order)
		assert.Zero(t, w.op(id).MoneyOut, order)
		assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyReversal}, w.discrepancies(id), order)
	}
}

func TestMoneyOutThatTheLedgerNeverAskedForIsFlagged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.transferred(1000)
	again := ofMoneyOut(events.KindTransfer, id, "T2", events.StatusSucceeded, 1000)
	again.Destination = "acct_2"
	w.hear(id, "again", again)
	assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyAmount, events.DiscrepancyDuplicateCharge}, w.discrepancies(id))
	assert.EqualValues(t, 2000, w.op(id).MoneyOut.Transferred)
}

func TestALateTransferThatOverdrawsItsPaymentIsFlagged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	paid := w.paid(events.CaptureAutomatic)
	late := w.submit(moneyOut(events.KindTransfer, "late", 6000))
	w.attempt(late, refused)
	w.transferred(6000)
	w.hear(late, "late", ofMoneyOut(events.KindTransfer, late, "T2", events.StatusSucceeded, 6000))
	assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyLateSuccess}, w.discrepancies(late))
	assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyOverLimit}, w.discrepancies(paid))
}

func TestAnotherAccountsPayoutIsNoEvidence(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	paid := w.unknown()
	payout := w.submit(moneyOut(events.KindPayout, "", 1000))
	w.attempt(payout, ambiguous, ambiguous, ambiguous)
	for _, id := range []events.OperationID{paid, payout} {
		forged := ofMoneyOut(events.KindPayout, id, "O", events.StatusUndone, 1000)
		forged.Destination = seller
		w.hear(id, "forged", forged)
		assert.Equal(t, events.StateUnknown, w.op(id).State)
		assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyForeignWebhook}, w.discrepancies(id))
	}
}

func TestRule16APayoutThatCameBackWithAnotherDestinationIsNeverSent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.transferred(1000)
	w.policy.Recovery = aggregate.Recovery{HadLoss: true, UnderWay: true, From: w.now}
	id := w.submit(moneyOut(events.KindPayout, "", 1000))
	first := ofMoneyOut(events.KindPayout, id, "O", events.StatusSucceeded, 1000)
	first.Destination = seller
	w.do(aggregate.MatchReport{Account: oneStep, Receipt: events.Receipt{ID: "listed", Operation: id, Findings: []events.Finding{first}}})
	w.policy.Recovery.UnderWay = false
	w.do(aggregate.Recall{})
	assert.Equal(t, events.StateUnknown, w.op(id).State)
	assert.Equal(t, aggregate.WorkNone, w.next(id).Kind)
	assert.Contains(t, w.discrepancies(id), events.DiscrepancyDuplicateCharge)

	w.do(charged(id, ""), aggregate.RecordQuery{Operation: id, Answer: events.StatusQueried{Result: events.QueryNotFound}})
	assert.Equal(t, events.StateSucceeded, w.op(id).State, "the list is of the balance from which it was not made")
}

func TestRule9AVerdictOnMoneyOutNeedsProof(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.submit(moneyOut(events.KindTransfer, "share", 1000))
	w.attempt(id, ambiguous, ambiguous, ambiguous)
	w.refuses(aggregate.Resolve{
		Operation: id, Resolution: events.Resolution{Verdict: events.VerdictNotCharged}, CoveredUntil: w.now.AddDate(1, 0, 0),
	}, aggregate.CodeInvalidState)

	w.do(aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictCharged}})
	assert.EqualValues(t, 1000, w.op(id).MoneyOut.Transferred)
	w.refuses(aggregate.Submit{Intent: reversalOf(id, "", 0)}, aggregate.CodeInvalidState)
	w.do(aggregate.RecordQuery{Operation: id, Answer: events.StatusQueried{Result: events.QueryNotFound}})
	assert.Equal(t, events.StateUnknown, w.op(id).State)
	assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyContradiction}, w.discrepancies(id))
}

func TestPublishedMoneyOutWaitsForWhatItDrawsOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	paid := w.submit(payment(oneStep))
	publish := func(intent events.Intent) events.OperationID {
		w.do(aggregate.Submit{Intent: intent, InOrder: true})
		require.True(t, w.order.Match(intent).Waits())
		return w.order.Match(intent).ID
	}
	transfer, excess := publish(moneyOut(events.KindTransfer, "share", 6000)), publish(moneyOut(events.KindTransfer, "excess", 6000))
	back := publish(reversalOf(transfer, "", 0))

	w.attempt(paid, answer(ofPayment(paid, "P", events.StatusAuthorized)))
	assert.Equal(t, paid, w.op(transfer).DrawnOn)
	assert.Equal(t, events.StateRejected, w.op(excess).State)
	assert.True(t, w.op(back).Waits())
	w.attempt(transfer, answer(ofMoneyOut(events.KindTransfer, transfer, "T", events.StatusSucceeded, 6000)))
	assert.Equal(t, events.MoneyOut{Transferred: 6000, Reversing: 6000}, w.order.Summary().MoneyOut)
}

func TestSalvagedMoneyOutIsNeverSentAndIsLookedForFromTheStart(t *testing.T) {
	t.Parallel()
	old := newWorld(t)
	transfer := old.transferred(1000)
	back := old.submit(reversalOf(transfer, "", 400))
	d := aggregate.NewDecision(&aggregate.Order{}, aggregate.Env{Namespace: namespace, Now: epoch, Policy: old.policyOf})
	require.NoError(t, d.Decide(aggregate.Salvage{Requests: []events.OperationRequested{old.op(transfer).OperationRequested, old.op(back).OperationRequested}}))
	assert.Equal(t, aggregate.RootID(namespace, "A-1"), d.Order().Root().ID)
	for _, id := range []events.OperationID{transfer, back} {
		assert.Equal(t, events.StateUnknown, d.Order().Find(id).State)
		assert.Zero(t, d.Order().Find(id).SentSince())
	}
}

func TestTheAuditCatchesMoneyOutBeyondItsLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.paid(events.CaptureAutomatic)
	transfer := w.transferred(6000)
	for _, intent := range []events.Intent{moneyOut(events.KindTransfer, "rest", 4000), reversalOf(transfer, "all", 6000)} {
		before, earlier := w.order.Clone(), len(w.log)
		w.submit(intent)
		requested := w.log[earlier].Events[0].(events.OperationRequested)
		requested.Amount++
		requested.Fingerprint = requested.Intent.Fingerprint()
		w.log[earlier].Events[0] = requested
		violations := before.Audit(namespace, w.log[earlier:])
		require.Len(t, violations, 1)
		assert.Contains(t, violations[0].Message, "is left to")
	}
}

func TestAReversalThatComesBackForARefusedTransferMeetsItsEffect(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.paid(events.CaptureAutomatic)
	ran := w.transferred(5000)
	w.lose(time.Hour)
	named := w.submit(moneyOut(events.KindTransfer, "too much", 9000))
	id := w.submit(reversalOf(named, "back", 1000))
	w.endRecovery()
	require.Equal(t, events.StateRejected, w.op(named).State)

	w.hear(ran, "reversed", ofMoneyOut(events.KindTransferReversal, id, "V", events.StatusSucceeded, 1000))
	require.Equal(t, events.StateSucceeded, w.op(id).State)
	require.Contains(t, w.discrepancies(id), events.DiscrepancyOtherPayment)
	require.Equal(t, events.MoneyOut{Transferred: 5000, TransfersReversed: 1000}, w.op(ran).MoneyOut)
}

func (w *world) deny(id events.OperationID) {
	for _, w.actor = range []events.Actor{"operator1", "operator2"} {
		w.do(aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictNotCharged}, Override: true})
	}
	w.actor = events.ActorLedger
}

func TestAPayoutThatIsUnderWayOutweighsAVerdictThatDidNotKnowOfIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	intent := moneyOut(events.KindPayout, "", 1000)
	id := w.submit(intent)
	w.attempt(id, ambiguous, ambiguous, ambiguous)
	w.deny(id)
	intent.Supersedes = id
	next, underWay := w.submit(intent), ofMoneyOut(events.KindPayout, id, "O", events.StatusProcessing, 1000)

	w.hear(id, "created", underWay)
	require.Equal(t, []events.State{events.StateProcessing, events.StateCanceled}, []events.State{w.op(id).State, w.op(next).State})
	require.Contains(t, w.discrepancies(id), events.DiscrepancyContradiction)

	w.deny(id)
	w.hear(id, "updated", underWay)
	require.Equal(t, events.StateFailed, w.op(id).State, "the operators knew of that, and a webhook may be stale")
	w.do(aggregate.RecordQuery{Operation: id, Answer: events.StatusQueried{Result: events.QueryFound, Findings: []events.Finding{underWay}}})
	require.Equal(t, events.StateProcessing, w.op(id).State)
}

func TestAnUnsentTransferIsCancelledOnceItsMoneyIsGone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		happens func(w *world, paid events.OperationID)
		sent    bool
	}{
		"a dispute":          {func(w *world, paid events.OperationID) { w.hear(paid, "1", ofDispute("D", 10000, events.StatusLost)) }, false},
		"a dispute of a bit": {func(w *world, paid events.OperationID) { w.hear(paid, "1", ofDispute("D", 1000, events.StatusLost)) }, true},
		"a refund from outside": {func(w *world, paid events.OperationID) {
			w.hear(paid, "1", worth(ofChange(events.KindRefund, "", "R", events.StatusSucceeded), 1001))
		}, false},
		"a refund that was submitted after it": {func(w *world, _ events.OperationID) { w.submit(change(events.KindRefund, "", 10000)) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			paid := w.paid(events.CaptureAutomatic)
			transfer := w.submit(moneyOut(events.KindTransfer, "share", 9000))
			c.happens(w, paid)
			w.start(transfer)
			require.Equal(t, c.sent, w.op(transfer).Attempts() == 1)
			require.Equal(t, !c.sent, w.op(transfer).State == events.StateCanceled)
		})
	}
}

func TestAFullPayoutRunHasRoomForSuccessors(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	intent := moneyOut(events.KindPayout, "first", 1000)
	intent.Supersedes = w.submit(intent)
	w.attempt(intent.Supersedes, refused)
	d := aggregate.NewDecision(w.order, aggregate.Env{Namespace: namespace, Now: w.now, Policy: w.policyOf})
	for i := range 249 {
		require.NoError(t, d.Decide(aggregate.Submit{Intent: moneyOut(events.KindPayout, fmt.Sprint(i), 1000)}))
	}
	d.Records()
	w.order = d.Order()
	w.refuses(aggregate.Submit{Intent: moneyOut(events.KindPayout, "one more", 1000)}, aggregate.CodeInvalidState)
	require.Equal(t, w.submit(intent), w.op(intent.Supersedes).SupersededBy)
}
