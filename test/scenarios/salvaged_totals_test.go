package scenarios

import (
	"bytes"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

func (s *shop) salvage() {
	s.t.Helper()
	for _, operator := range []string{"operator1", "operator2"} {
		_, err := s.as(operator).Salvage(s.t.Context(), orderID, "ticket 881", "one charge")
		s.NoError(err)
	}
}

// hideForgotten damages the record that put a forgotten change into its payment's totals.
func (s *shop) hideForgotten(payment client.Operation, change events.Intent) {
	s.t.Helper()
	s.deliver()
	s.forgetting(time.Minute, func() { s.complete(change) })
	s.recover()
	for _, operator := range []string{"operator1", "operator2"} {
		s.NoError(s.as(operator).Call(s.t.Context(), "resume", map[string]any{"account": s.account, "reason": "recovered", "override": true}, &struct{}{}))
	}
	s.SubmitAndWait(s.paymentFor("B"))
	s.damage(bytes.LastIndex, payment)
}

func TestASalvageRestoresWhatAForgottenRefundTook(t *testing.T) {
	onBoth(t, func(s *shop) {
		paid := s.complete(s.payment())
		s.hideForgotten(paid, refund("forgotten", 1700))
		s.salvage()
		s.EqualValues(1700, s.order().Totals.Refunded)

		if s.account == adyen {
			// Nothing can be asked, so a person must have looked.
			s.Contains(s.refuses(refund("new", 100), client.ErrUnavailable).Message, "--outcome reviewed")
			s.must(s.as("operator1").Resolve(t.Context(), paid.ID, events.Resolution{Verdict: events.VerdictReviewed, Reason: "as in the portal"}, false))
		}
		s.refuses(refund("new", 2600), client.ErrAmountExceeded)
		s.complete(refund("new", 2500))
		s.EqualValues(4200, s.moved(sandbox.EffectRefund))
		s.audited(nil)
	}, withRoles)
}

func TestASalvageAsksTheProviderAtOnce(t *testing.T) {
	s := open(t, stripe, withRoles)
	held := s.expect(s.hold(), events.StateAuthorized)
	s.expect(s.paymentFor("B"), events.StateSucceeded)
	s.damage(bytes.LastIndex, held)
	s.salvage()
	// The hold has lapsed while the order was quarantined, and no webhook has said so.
	s.Equal(events.StateCanceled, s.must(s.Get(t.Context(), held.ID)).State)
}

func TestNoMoneyMovesOnSalvagedTotalsUntilTheProviderAnswers(t *testing.T) {
	s := open(t, stripe, withRoles)
	paid := s.expect(s.payment(), events.StateSucceeded)
	s.expect(refund("before", 100), events.StateSucceeded)
	s.expect(s.paymentFor("B"), events.StateSucceeded)
	s.damage(bytes.LastIndex, paid)
	s.Script(sandbox.Fault{Provider: sandbox.Stripe, Call: sandbox.CallQuery, Kind: sandbox.BadGateway, Times: 1000})
	s.salvage()
	s.Equal(events.StateSucceeded, s.must(s.Get(t.Context(), paid.ID)).State)
	s.refuses(refund("new", 100), client.ErrUnavailable)
	s.EqualValues(100, s.moved(sandbox.EffectRefund))

	s.Sandbox.ClearFaults()
	s.Advance(day)
	s.await("the ledger to ask again", func() bool {
		_, err := s.Submit(t.Context(), refund("new", 100), 0)
		return err == nil
	})
	s.await("the refund", func() bool { return s.moved(sandbox.EffectRefund) == 200 })
}
