package aggregate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

func charged(id events.OperationID, ref events.Reference) aggregate.Resolve {
	return aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictCharged, Reason: "seen", ProviderReference: ref}}
}

// unconfirmed returns a two-step payment, known as P, whose confirmation is unknown.
func (w *world) unconfirmed() events.OperationID {
	id := w.submit(payment(twoStep))
	w.attempt(id, answer(ofPayment(id, "P", events.StatusCreated)), ambiguous, ambiguous, ambiguous)
	require.Equal(w.t, events.StateUnknown, w.op(id).State)
	return id
}

func TestAVerdictsReferenceIsCheckedAndUsed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.unconfirmed()
	assert.Equal(t, "provider_reference", w.refuses(charged(id, "another"), aggregate.CodeInvalidRequest).Field)
	w.do(charged(id, "P"))

	w = newWorld(t)
	id = w.unknown()
	taken := charged(id, "Q")
	taken.ReferenceOf = "op_of_another_order"
	w.refuses(taken, aggregate.CodeInvalidRequest)
	w.do(charged(id, "P"))
	assert.EqualValues(t, "P", w.op(id).ProviderReference())

	w.tell(id, worth(ofChange(events.KindRefund, "", "X", events.StatusSucceeded), 500))
	refund := w.submit(change(events.KindRefund, "r", 2000))
	w.attempt(refund, ambiguous, ambiguous, ambiguous)
	w.refuses(charged(refund, "X"), aggregate.CodeInvalidRequest)
	w.refuses(charged(refund, "P"), aggregate.CodeInvalidRequest)
}

func TestAVerdictIsHeldAgainstTheProvidersAnswer(t *testing.T) {
	t.Parallel()
	for shown, want := range map[events.Status]events.State{events.StatusCreated: events.StateUnknown, events.StatusSucceeded: events.StateSucceeded} {
		w := newWorld(t)
		id := w.unconfirmed()
		w.do(charged(id, ""))
		require.Equal(t, aggregate.WorkQuery, w.next(id).Kind, "the ledger checks it by itself")
		w.do(aggregate.RecordQuery{Operation: id, Answer: events.StatusQueried{Result: events.QueryFound, Findings: []events.Finding{ofPayment(id, "P", shown)}}})
		require.Equal(t, want, w.op(id).State)
		if want == events.StateSucceeded {
			assert.Empty(t, w.discrepancies(id))
			assert.Equal(t, aggregate.WorkNone, w.next(id).Kind)
			continue
		}
		assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyContradiction}, w.discrepancies(id))
		assert.Zero(t, w.op(id).Totals.Captured)
	}
}

func TestTheProvidersReferenceReplacesAPersons(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.unknown()
	w.do(charged(id, "mistyped"))
	w.tell(id, ofPayment(id, "P", events.StatusAuthorized))
	assert.EqualValues(t, "P", w.op(id).ProviderReference())
	assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyContradiction}, w.discrepancies(id))
}

func TestASecondVerdictIsKeptOrRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.unknown()
	w.actor = "first"
	w.do(charged(id, "mistyped"))
	w.do(charged(id, "mistyped"))
	require.Equal(t, 1, count[events.OperationResolved](w), "a repeat adds nothing")

	w.actor = "second"
	w.do(charged(id, "P"))
	assert.EqualValues(t, "P", w.op(id).ProviderReference())
	assert.False(t, w.op(id).KnownAs("mistyped"))
	w.actor = "third"
	w.do(charged(id, ""))
	assert.EqualValues(t, "P", w.op(id).ProviderReference())
	assert.Equal(t, 3, count[events.OperationResolved](w))

	w.submit(change(events.KindRefund, "r", 100))
	w.refuses(charged(id, "Q"), aggregate.CodeInvalidState)
}

func TestOperatorsWhoDisagreeDecideNothingAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.unknown()
	w.actor = "first"
	w.do(aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictNotCharged}, Override: true})
	w.actor = "second"
	opposite := charged(id, "")
	w.refuses(opposite, aggregate.CodeInvalidState)
	opposite.Override = true
	w.do(opposite)
	w.refuses(opposite, aggregate.CodeForbidden)
	require.Equal(t, events.StateUnknown, w.op(id).State)
	w.actor = "first"
	w.do(opposite)
	require.Equal(t, events.StateSucceeded, w.op(id).State)
}
