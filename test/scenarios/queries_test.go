package scenarios

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
)

func (s *shop) awaitQuery(op client.Operation) {
	s.t.Helper()
	s.await("a status query", func() bool { return len(s.eventsOf(op, "status.queried")) > 0 })
}

func TestStatusQuerySettlesAnUnknown(t *testing.T) {
	s := open(t, stripe)
	op := s.lose(s.payment(), sandbox.DisconnectAfter)
	s.Script(sandbox.Fault{Call: sandbox.CallQuery, Kind: sandbox.BadGateway})
	s.restart()
	s.Advance(61 * time.Minute)
	s.awaitQuery(op)
	next := s.is(op, events.StateUnknown).NextStep.At
	s.Equal(2*time.Hour, next.Sub(s.eventsOf(op, "status.queried")[0].Time), "the wait doubles")

	s.Advance(121 * time.Minute)
	s.UntilState(op.ID, events.StateSucceeded)
	s.Len(s.sends(), attempts)
	s.paidOnce(op)
}

func TestOverduePaymentIsQueried(t *testing.T) {
	s := open(t, stripe)
	op := s.expect(s.paymentBy("pm_slow"), events.StateProcessing)
	s.Advance(7 * time.Hour)
	s.paidOnce(s.UntilState(op.ID, events.StateSucceeded))
}

func TestUnknownRefundIsFoundOnALaterPage(t *testing.T) {
	s := open(t, stripe)
	s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{StripePageSize: 2}))
	s.complete(s.payment())
	op := s.lose(refund("lost", 100), sandbox.DisconnectAfter)
	for i := range 5 {
		s.expect(refund(fmt.Sprint("later-", i), 100), events.StateSucceeded)
	}
	s.in(s.must(s.Refresh(t.Context(), op.ID)), events.StateSucceeded)
	s.EqualValues(600, s.order().Totals.Refunded)
	s.EqualValues(600, s.moved(sandbox.EffectRefund))
}

func TestEmptySearchIsNoEvidence(t *testing.T) {
	s := open(t, stripe)
	s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{SearchLag: 10 * time.Minute}))
	s.Script(sandbox.Fault{Call: sandbox.CallCreate, Kind: sandbox.DisconnectAfter, Times: attempts})
	intent := s.payment()
	intent.Customer = ""
	op := s.expect(intent, events.StateUnknown)
	s.Contains(s.in(s.must(s.Refresh(t.Context(), op.ID)), events.StateUnknown).Notice, "no proof")

	s.Advance(11 * time.Minute)
	s.NotEmpty(s.must(s.Refresh(t.Context(), op.ID)).ProviderReference)
	s.Len(s.sends(sandbox.CallCreate), attempts)
	s.Empty(s.sends(), "looking never charges")
	s.charged(0)
}

func TestRefreshWorksInAnyStateAndOnlyReads(t *testing.T) {
	s := open(t, stripe)
	op := s.expect(s.payment(), events.StateSucceeded)
	_, err := s.Sandbox.RefundOutside(string(op.ID), 700)
	s.NoError(err)
	before := s.Sandbox.Totals().Requests
	s.in(s.must(s.Refresh(t.Context(), op.ID)), events.StateSucceeded)
	s.EqualValues(3500, s.order().Totals.Refundable)
	s.Len(s.sends(sandbox.CallQuery), s.Sandbox.Totals().Requests-before)
	s.paidOnce(op)
}

func TestRefreshesOfOneOperationAreASecondApart(t *testing.T) {
	const callers = 20
	s := open(t, stripe)
	op := s.expect(s.payment(), events.StateSucceeded)
	s.must(s.Refresh(t.Context(), op.ID))
	var asking sync.WaitGroup
	failures := make([]error, callers)
	for i := range callers {
		asking.Go(func() { _, failures[i] = s.Refresh(t.Context(), op.ID) })
	}
	asking.Wait()
	s.NoError(errors.Join(failures...))
	queries := s.eventsOf(op, "status.queried")
	for i := 1; i < len(queries); i++ {
		s.GreaterOrEqual(queries[i].Time.Sub(queries[i-1].Time), time.Second)
	}
	s.Less(len(queries), callers)
	s.paidOnce(op)
}

func TestRefreshesLeaveMostOfTheRateToPayments(t *testing.T) {
	const orders = 25
	s := open(t, stripe)
	var ids []events.OperationID
	for i := range orders {
		ids = append(ids, s.expect(s.paymentFor(events.OrderID(fmt.Sprint("A-", i))), events.StateSucceeded).ID)
	}
	eachAccount(func(a *config.Account) { a.Rate = 10 })(&s.Config)
	s.restart()
	var asking sync.WaitGroup
	failures := make([]error, orders)
	for i, id := range ids {
		asking.Go(func() { _, failures[i] = s.Refresh(t.Context(), id) })
	}
	asking.Wait()
	s.refusal(errors.Join(failures...), client.ErrOverloaded)
	s.charged(orders)
}

func TestStripePaymentThatNeverRanIsCancelled(t *testing.T) {
	s := open(t, stripe)
	op := s.lose(s.payment(), sandbox.DisconnectBefore)
	s.Advance(61 * time.Minute)
	s.awaitQuery(op)
	s.False(s.is(op, events.StateUnknown).MayPayAgain)

	s.Advance(time.Hour)
	canceled := s.UntilState(op.ID, events.StateCanceled)
	s.Equal(events.ReasonNeverRan, canceled.Reason)
	s.True(canceled.MayPayAgain)
	s.ErrorIs(s.Sandbox.ConfirmInBrowser(string(op.ID), "pm_card"), sandbox.ErrState)
	s.paidOnce(s.expect(s.successor(op), events.StateSucceeded))
}

func TestStripePaymentThatRunsJustBeforeItsCancelSucceeds(t *testing.T) {
	s := open(t, stripe)
	op := s.lose(s.payment(), sandbox.DisconnectBefore)
	s.Advance(61 * time.Minute)
	s.awaitQuery(op)
	s.NoError(s.Sandbox.ConfirmInBrowser(string(op.ID), "pm_card"))
	s.Advance(time.Hour)
	s.UntilState(op.ID, events.StateSucceeded)
	s.NotContains(s.states(op), events.StateCanceled)
	s.paidOnce(op)
}

func TestAdyenUnknownOutlastsTimeAndRefreshSaysWhy(t *testing.T) {
	s := open(t, adyen)
	op := s.lose(s.payment(), sandbox.DisconnectBefore)
	notice := s.must(s.Refresh(t.Context(), op.ID)).Notice
	s.Contains(notice, "no status query")
	s.Contains(notice, "technical cancel")

	s.Advance(90 * day)
	s.restart()
	late := s.in(s.must(s.Refresh(t.Context(), op.ID)), events.StateUnknown)
	s.NotContains(late.Notice, "submit a cancel", "it would be refused")
	s.refuses(cancel(), client.ErrInvalidState)
	s.Equal(attempts, s.Sandbox.Totals().Requests)
	s.charged(0)
}

func TestAdyenTechnicalCancelEndsAnUnknown(t *testing.T) {
	s := open(t, adyen)
	op := s.lose(s.hold(), sandbox.DisconnectAfter)
	authorisation := s.Sandbox.DueWebhooks()
	canceling := s.expect(cancel(), events.StateProcessing)
	s.Equal("/v72/cancels", s.sends(sandbox.CallCancel)[0].Path)
	s.False(s.is(op, events.StateUnknown).MayPayAgain)

	s.deliver()
	s.accept(authorisation...)
	s.is(canceling, events.StateSucceeded)
	s.True(s.is(op, events.StateCanceled).MayPayAgain)
	s.Zero(s.moved(sandbox.EffectAuthorisation))
	s.fulfilledBy(s.complete(s.successor(op)))
	s.EqualValues(4200, s.moved(sandbox.EffectCharge))
}

func TestAdyenTechnicalCancelThatFailsProvesNothing(t *testing.T) {
	s := open(t, adyen)
	op := s.lose(s.payment(), sandbox.DisconnectBefore)
	canceling := s.expect(cancel(), events.StateProcessing)
	s.deliver()
	s.is(canceling, events.StateFailed)
	s.False(s.is(op, events.StateUnknown).MayPayAgain)
	s.charged(0)
}

func TestStripePaymentWhoseIntentWasNeverHeardOfIsClosed(t *testing.T) {
	t.Parallel()
	for _, fault := range []sandbox.FaultKind{sandbox.DisconnectBefore, sandbox.DisconnectAfter} {
		t.Run(string(fault), func(t *testing.T) {
			s := open(t, stripe)
			s.Script(sandbox.Fault{Call: sandbox.CallCreate, Kind: fault, Times: attempts})
			op := s.expect(s.payment(), events.StateUnknown)
			s.Advance(61 * time.Minute)
			s.awaitQuery(op)
			s.Advance(time.Hour)
			s.True(s.UntilState(op.ID, events.StateCanceled).MayPayAgain)
			s.paidOnce(s.complete(s.successor(op)))
		})
	}
}

func TestStripeCancelThatHitsAStoredErrorIsTriedAgain(t *testing.T) {
	s := open(t, stripe, func(c *config.Config) {
		c.Retry.FirstQuery, c.Retry.CancelAfter = config.For(20*time.Millisecond), config.For(100*time.Millisecond)
	})
	s.Script(sandbox.Fault{Call: sandbox.CallCancel, Kind: sandbox.StoredErrorBefore})
	s.failCharge(sandbox.StoredErrorBefore)
	op := s.UntilState(s.start(s.payment()).ID, events.StateCanceled)
	s.Len(s.sends(sandbox.CallCancel), 2)
	s.ErrorIs(s.Sandbox.ConfirmInBrowser(string(op.ID), "pm_card"), sandbox.ErrState)
	s.charged(0)
}

func TestAccountThatIsNoLongerConfigured(t *testing.T) {
	onBoth(t, func(s *shop) {
		paid := s.complete(s.payment())
		op := s.lose(s.paymentFor("B"), sandbox.DisconnectAfter)
		s.Stop()
		removed := s.Config.Accounts[s.account]
		s.Config.Accounts = maps.Clone(s.Config.Accounts)
		delete(s.Config.Accounts, s.account)
		s.Start()
		requests := s.Sandbox.Totals().Requests
		s.Equal(paid.ID, s.expect(s.payment(), events.StateSucceeded).ID)
		s.Equal("account", s.refuses(refund("return", 100), client.ErrInvalidRequest).Field)
		s.Contains(s.in(s.must(s.Refresh(s.t.Context(), op.ID)), events.StateUnknown).Notice, "not configured")
		_, err := s.Resend(s.t.Context(), op.ID, "why not")
		s.refusal(err, client.ErrInvalidState)
		s.Equal(requests, s.Sandbox.Totals().Requests)

		s.Stop()
		s.Config.Accounts[s.account] = removed
		s.Start()
		s.must(s.Resend(s.t.Context(), op.ID, "the account is back"))
		s.UntilState(op.ID, events.StateSucceeded)
		s.charged(2)
	})
}
