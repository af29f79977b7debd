package scenarios

import (
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

func TestForgottenMoneyOutMeetsItsOwnEffectAMonthLater(t *testing.T) {
	eachWayOut(t, func(s *shop, way wayOut) {
		// A reversal's transfer is older than anything that the recovery lists by its date.
		intent := way.intent(orderID)
		s.Advance(5 * day)
		s.complete(s.paymentFor("since"))
		var op client.Operation
		s.forgetting(2*day, func() { op = s.expect(intent, way.taken) })
		s.recover()
		s.operate("resume")
		s.Advance(30 * day)

		if intent.Transfer == "" {
			elsewhere := intent
			elsewhere.Destination = "acct_other"
			s.Equal("destination", s.refuses(elsewhere, client.ErrParametersChanged).Field)
		}
		s.Equal(op.ID, s.start(intent).ID)
		s.Zero(s.UntilState(op.ID, events.StateSucceeded).Attempts)
		s.sentOut(op, 1)
		s.Empty(logged[events.DiscrepancyRaised](s))
	})
}

func TestAForgottenOrderWithMoneyOutComesBackInAnyOrder(t *testing.T) {
	s := open(t, stripe)
	var intents []events.Intent
	s.forgetting(3*day, func() {
		s.complete(s.payment())
		s.Script(sandbox.Fault{Call: sandbox.CallTransfer, Kind: sandbox.StoredRejection})
		second := after(s.expect(transfer("share", 3000), events.StateRejected), transfer("share", 3000))
		back := reversal(s.expect(second, events.StateSucceeded), "back", 500)
		s.expect(back, events.StateSucceeded)
		intents = []events.Intent{s.payment(), transfer("share", 3000), second, back}
	})
	s.recover()
	s.operate("resume")
	for _, intent := range reversed(intents[2:]) {
		s.True(s.start(intent).Waiting)
	}
	s.True(s.start(intents[1]).Waiting, "it must not take its payment's place")
	paid := s.start(intents[0])
	s.await("the order to come back", func() bool {
		return s.order().Totals.MoneyOut == events.MoneyOut{Transferred: 3000, TransfersReversed: 500} && len(s.order().Operations) == 4
	})
	s.paidOnce(paid)
	totals := s.Sandbox.Totals()
	s.Equal([]int{1, 1}, []int{totals.Transfers, totals.TransferReversals})
}

func TestNewMoneyOutWaitsForTheRecovery(t *testing.T) {
	s := open(t, stripe)
	s.forgetting(time.Minute, func() { s.complete(s.paymentFor("forgotten")) })
	op := s.start(payout(seller, 1000))
	s.True(op.Waiting)
	s.recover()
	s.operate("resume")
	s.Until(op.ID, func(op client.Operation) bool { return op.ProviderReference != "" })
	s.sentOut(op, 1)
}
