package reports_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

// checkout opens one, at which the shopper tries some methods.
func (s *shop) checkout(order string, methods ...string) client.Operation {
	intent := s.intent(order)
	intent.Flow, intent.PaymentMethod, intent.ReturnURL = events.FlowHosted, "", "https://shop.example/thanks"
	op := s.SubmitAndWait(intent)
	for _, method := range methods {
		require.NoError(s.t, s.Sandbox.PayAtCheckout(string(op.ID), method))
	}
	return op
}

func TestCheckoutsReconcileWithNoBreakAndNoWebhook(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		paid := s.checkout("paid", "pm_declined", "pm_card")
		s.checkout("declined", "pm_declined")
		s.checkout("left")
		s.gather()
		s.gatherAgain()
		require.Empty(t, s.UntilState(paid.ID, events.StateSucceeded).Discrepancies)
		summary, breaks := s.reconcile()
		require.Empty(t, breaks)
		require.Equal(t, tally(1), summary.Ours[0].Matched)
	})
}

func TestAWithdrawnPeriodNamesTheCheckoutsThatItEnded(t *testing.T) {
	t.Parallel()
	s := newShop(t).at(sandbox.Adyen)
	s.pay("unrelated")
	left := s.checkout("left")
	s.gather()
	s.UntilState(left.ID, events.StateProcessing)
	s.gatherAgain()
	s.UntilState(left.ID, events.StateCanceled)
	withdrawn, err := during(importOf(s.importer, s.account), s.opened, s.opened.Add(day)).Withdraw(t.Context(), "the file was filtered")
	require.NoError(t, err)
	require.Equal(t, []events.OperationID{left.ID}, withdrawn.Verdicts)
}
