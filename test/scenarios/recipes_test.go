package scenarios

import (
	"context"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

// Each test here follows a recipe of docs/recipes.md.

func partOf(account events.AccountName, reference string, amount events.Amount) events.Intent {
	intent := ledgertest.Payment(account, orderID)
	intent.Reference, intent.Amount, intent.OrderAmount = reference, amount, 10000
	return intent
}

func TestRecipeADepositAndABalance(t *testing.T) {
	s := open(t, stripe)
	deposit := s.expect(partOf(adyen, "deposit", 3000), events.StateSucceeded)
	s.Nil(s.order().Fulfilment)
	s.EqualValues(7000, s.order().Outstanding)

	s.restart()
	s.refuses(s.payment(), client.ErrInvalidState)
	s.refuses(partOf(stripe, "balance", 7001), client.ErrAmountExceeded)
	balance := partOf(stripe, "balance", 7000)
	balance.PaymentMethod = "pm_declined"
	balance.Supersedes, balance.PaymentMethod = s.expect(balance, events.StateFailed).ID, "pm_card"
	s.True(s.order().MayPayAgain)
	s.fulfilledBy(s.expect(balance, events.StateSucceeded))
	s.EqualValues(10000, s.order().Fulfilment.Amount)
	s.charged(2)

	back := refund("return-1", 1000)
	s.Equal("payment_id", s.refuses(back, client.ErrInvalidRequest).Field)
	back.PaymentID = deposit.ID
	s.EnableWebhooks()
	s.Equal(adyen, s.UntilState(s.SubmitAndWait(back).ID, events.StateSucceeded).Account)
	s.EqualValues(9000, s.order().Totals.Net)

	_, err := s.Get(t.Context(), s.OperationID(orderID, events.KindPayment, "", 0))
	s.refusal(err, client.ErrNotFound)
}

func TestRule01APlainPaymentAndAPartCannotBothWin(t *testing.T) {
	s := open(t, adyen)
	results := make(chan error)
	for _, intent := range []events.Intent{s.payment(), partOf(adyen, "deposit", 3000)} {
		go func() {
			_, err := s.Submit(t.Context(), intent, ledgertest.Patience)
			results <- err
		}()
	}
	first, second := <-results, <-results
	s.NotEqual(first == nil, second == nil, "%v, %v", first, second)
	s.charged(1)
}

func TestRecipeRenewalsAndDunning(t *testing.T) {
	onBoth(t, func(s *shop) {
		first := s.paymentFor("sub-7/2026-01")
		first.ProviderParams = either[events.JSON](s, `{"setup_future_usage":"off_session"}`,
			`{"storePaymentMethod":true,"shopperInteraction":"Ecommerce","recurringProcessingModel":"Subscription"}`)
		token := s.expect(first, events.StateSucceeded).SavedPaymentMethod
		s.NotEmpty(token)

		renewal := s.paymentFor("sub-7/2026-02")
		renewal.PaymentMethod = token
		renewal.ProviderParams = either[events.JSON](s, `{"off_session":true}`, `{"recurringProcessingModel":"Subscription"}`)
		s.failCharge(sandbox.Decline)
		declined := s.expect(renewal, events.StateFailed)
		s.Equal(declined.ID, s.SubmitAndWait(renewal).ID, "a job that runs twice charges nothing")
		s.True(declined.MayPayAgain)

		renewal.Supersedes = declined.ID
		s.Empty(s.expect(renewal, events.StateSucceeded).SavedPaymentMethod)
		s.charged(2)
	})
}

func TestRecipeSplitShipments(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{AdyenMultipleCaptures: true}))
		hold := s.hold()
		hold.ProviderParams = either[events.JSON](s, `{"payment_method_options":{"card":{"request_multicapture":"if_available"}}}`, "")
		op := s.expect(hold, events.StateAuthorized)
		for _, parcel := range []events.Intent{capture("parcel-1", 2000), capture("parcel-2", 1500)} {
			parcel.ProviderParams = either[events.JSON](s, `{"final_capture":false}`, "")
			s.complete(parcel)
		}
		s.complete(cancel())
		totals := s.agrees(op)
		s.Equal([]events.Amount{3500, 0, 700}, []events.Amount{totals.Captured, totals.Held, totals.Released})
		s.fulfilledBy(op)
	}, severalCaptures)
}

func TestRecipeDisputes(t *testing.T) {
	onBoth(t, func(s *shop) {
		changes := make(chan client.OrderChange, 16)
		ctx, stop := context.WithTimeout(s.t.Context(), ledgertest.Patience)
		go func() {
			defer close(changes)
			_ = s.ConsumeOrders(ctx, "disputes", func(_ context.Context, change client.OrderChange) error {
				changes <- change
				return nil
			})
		}()
		defer stop()
		version := 0
		await := func(status events.DisputeStatus) client.OrderChange {
			for change := range changes {
				s.Greater(change.Version, version)
				if version = change.Version; len(change.Disputes) > 0 && change.Disputes[0].Status == status {
					return change
				}
			}
			s.FailNow("the feed never told of a dispute that is " + string(status))
			return client.OrderChange{}
		}

		op := s.complete(s.payment())
		s.complete(refund("goodwill", 200))
		id := s.dispute(op, 0)
		s.deliver()
		opened := await(events.DisputeOpen).Disputes[0]
		s.EqualValues(id, opened.ID)
		s.EqualValues(4000, opened.Amount)
		s.WithinDuration(s.Sandbox.Now().Add(14*day), opened.Deadline, time.Hour)

		s.NoError(s.Sandbox.CloseDispute(id, false))
		s.deliver()
		s.Equal(s.agrees(op), await(events.DisputeLost).Totals)
		s.Equal([]events.State{events.StateSucceeded}, s.states(op), "no outcome tells of it")
	})
}
