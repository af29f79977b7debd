package scenarios

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

const seller = "acct_seller"

func transfer(reference string, amount events.Amount) events.Intent {
	return events.Intent{OrderID: orderID, Type: events.KindTransfer, Reference: reference, Account: stripe, Amount: amount, Currency: "EUR", Destination: seller}
}

func reversal(of client.Operation, reference string, amount events.Amount) events.Intent {
	return events.Intent{OrderID: of.OrderID, Type: events.KindTransferReversal, Reference: reference, Transfer: of.ID, Amount: amount}
}

// payout is the platform's own, or with a destination that connected account's.
func payout(destination string, amount events.Amount) events.Intent {
	return events.Intent{OrderID: orderID, Type: events.KindPayout, Account: stripe, Amount: amount, Currency: "EUR", Destination: destination}
}

func on(order events.OrderID, intent events.Intent) events.Intent {
	intent.OrderID = order
	return intent
}

func after(predecessor client.Operation, intent events.Intent) events.Intent {
	intent.Supersedes = predecessor.ID
	return intent
}

// wayOut is one way for money to leave: its intent on a fresh order, and its state once Stripe has taken it.
type wayOut struct {
	intent func(events.OrderID) events.Intent
	taken  events.State
}

func eachWayOut(t *testing.T, play func(*shop, wayOut), settings ...setting) {
	t.Helper()
	t.Parallel()
	for _, name := range []string{"transfer", "reversal", "payout", "a seller's payout"} {
		t.Run(name, func(t *testing.T) {
			s := open(t, stripe, settings...)
			play(s, map[string]wayOut{
				"transfer": {func(order events.OrderID) events.Intent { return on(order, transfer("share", 1000)) }, events.StateSucceeded},
				"reversal": {func(order events.OrderID) events.Intent {
					return reversal(s.expect(on(order, transfer("share", 3000)), events.StateSucceeded), "back", 1000)
				}, events.StateSucceeded},
				"payout":            {func(order events.OrderID) events.Intent { return on(order, payout("", 1000)) }, events.StateProcessing},
				"a seller's payout": {func(order events.OrderID) events.Intent { return on(order, payout(seller, 1000)) }, events.StateProcessing},
			}[name])
		})
	}
}

func (s *shop) sentOut(op client.Operation, times int) {
	s.t.Helper()
	s.Equal(times, s.Sandbox.MoneyOut(string(op.ID)), "effects at the provider")
}

func (s *shop) refreshed(op client.Operation) client.Operation {
	s.t.Helper()
	return s.must(s.Refresh(s.t.Context(), op.ID))
}

func (s *shop) posts(op client.Operation) []sandbox.Request {
	return slices.DeleteFunc(s.Sandbox.Requests(string(op.ID)), func(r sandbox.Request) bool { return r.Call == sandbox.CallQuery })
}

func TestTheFailureWindowsOfMoneyOut(t *testing.T) {
	eachWayOut(t, func(s *shop, way wayOut) {
		for _, fault := range []sandbox.FaultKind{
			sandbox.DisconnectBefore, sandbox.DisconnectAfter, sandbox.BadGatewayAfter, sandbox.RateLimited, sandbox.Unavailable, sandbox.Redirect,
		} {
			intent := way.intent(events.OrderID(fault))
			s.Script(sandbox.Fault{Call: sandbox.Call(intent.Type), Kind: fault})
			op := s.expect(intent, way.taken)
			s.Len(s.posts(op), 2, fault)
			s.sameBytes(op, s.posts(op))
			s.sentOut(op, 1)
		}

		s.t.Log("every reply is lost, and a webhook tells")
		op := s.lose(way.intent("webhook"), sandbox.DisconnectAfter)
		s.deliver()
		s.sentOut(s.is(op, way.taken), 1)

		s.t.Log("a refusal follows a lost reply")
		intent := way.intent("refusal")
		call := sandbox.Call(intent.Type)
		s.Script(sandbox.Fault{Call: call, Kind: sandbox.DisconnectAfter}, sandbox.Fault{Call: call, Kind: sandbox.ValidationError, Times: attempts - 1})
		op = s.expect(intent, events.StateUnknown)
		s.refuses(after(op, intent), client.ErrNotSupersedable)
		s.sentOut(s.in(s.refreshed(op), way.taken), 1)

		s.t.Log("Stripe stores an error, and acts on it later")
		intent = way.intent("stored error")
		s.Script(sandbox.Fault{Call: call, Kind: sandbox.StoredErrorThenEffect})
		op = s.expect(intent, events.StateUnknown)
		s.in(s.refreshed(op), events.StateUnknown)
		s.Advance(11 * time.Minute)
		s.sentOut(s.in(s.refreshed(op), way.taken), 1)

		s.t.Log("many callers at once")
		taken, refused := s.race(slices.Repeat([]events.Intent{way.intent("race")}, 20)...)
		s.Empty(refused)
		s.Len(s.posts(taken[0]), 1)
		s.sentOut(taken[0], 1)
		s.Empty(logged[events.FulfilmentDecided](s))
		s.Empty(logged[events.DiscrepancyRaised](s))
	})
}

func TestMoneyOutIsFoundOnALaterPageAfterItsKeyHasExpired(t *testing.T) {
	eachWayOut(t, func(s *shop, way wayOut) {
		s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{StripePageSize: 2}))
		intent := way.intent(orderID)
		op := s.lose(intent, sandbox.DisconnectAfter)
		never := s.lose(way.intent("never"), sandbox.DisconnectBefore)
		// A transfer embeds its ten latest reversals.
		for i := range 11 {
			if intent.Transfer != "" {
				_, err := s.Sandbox.ReverseOutside(string(intent.Transfer), 1)
				s.NoError(err)
			} else if i < 5 {
				s.expect(way.intent(events.OrderID(fmt.Sprint("later-", i))), way.taken)
			}
		}
		s.Stop()
		s.Advance(3 * day)
		s.Start()

		s.UntilState(op.ID, events.StateSucceeded)
		s.Equal(op.ID, s.SubmitAndWait(intent).ID)
		s.Len(s.posts(op), attempts)
		s.sentOut(op, 1)

		s.in(s.refreshed(never), events.StateUnknown)
		_, err := s.Resend(s.t.Context(), never.ID, "it is in no list")
		s.Contains(s.refusal(err, client.ErrInvalidState).Message, "forgotten its key")
		s.sentOut(never, 0)
	})
}

func TestMoneyOutSurvivesAStopWhileItsRequestIsUnderWay(t *testing.T) {
	eachWayOut(t, func(s *shop, way wayOut) {
		intent := way.intent(orderID)
		s.Script(sandbox.Fault{Call: sandbox.Call(intent.Type), Kind: sandbox.HangAfter})
		op := s.start(intent)
		s.await("the provider to act", func() bool { return s.Sandbox.MoneyOut(string(op.ID)) == 1 })
		s.restart()
		s.UntilState(op.ID, way.taken)
		s.sameBytes(op, s.posts(op))
		s.sentOut(op, 1)
	}, impatient)
}

func TestLackOfBalanceIsClearAndASuccessorFollowsATopUp(t *testing.T) {
	eachWayOut(t, func(s *shop, way wayOut) {
		for _, forgets := range []bool{false, true} {
			s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{}))
			intent := way.intent(events.OrderID(fmt.Sprint(forgets)))
			holder := seller
			if intent.Type == events.KindTransfer || (intent.Type == events.KindPayout && intent.Destination == "") {
				holder = ""
			} else if intent.Transfer != "" {
				s.expect(on(intent.OrderID, payout(seller, 3000)), events.StateProcessing)
			}
			s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{StripeChecksBalances: true, StripeForgetsShortBalance: forgets}))
			op := s.expect(intent, events.StateRejected)
			s.EqualValues("balance_insufficient", op.Reason)

			s.NoError(s.Sandbox.TopUp(sandbox.Funds{Account: holder, Amount: 1000, Currency: "EUR"}))
			s.expect(intent, events.StateRejected)
			s.sentOut(s.expect(after(op, intent), way.taken), 1)
			s.Len(s.posts(op), 1)
			s.sentOut(op, 0)
		}
	})
}

func TestTransfersStayWithinTheirPaymentAndReversalsWithinTheirTransfer(t *testing.T) {
	s := open(t, stripe)
	s.expect(s.hold(), events.StateAuthorized)
	s.refuses(transfer("early", 100), client.ErrInvalidState)
	s.complete(capture("", 0))
	paid := s.order().Operations[0]

	first := s.expect(transfer("first", 2000), events.StateSucceeded)
	s.Equal(paid.ID, first.PaymentID)
	s.Contains(s.posts(first)[0].Body, "source_transaction=ch_")
	s.lose(transfer("second", 1000), sandbox.DisconnectBefore)
	s.complete(refund("part", 200))
	s.Contains(s.refuses(transfer("third", 1001), client.ErrAmountExceeded).Message, "10.00 EUR")

	lost := s.lose(reversal(first, "lost", 1500), sandbox.DisconnectAfter)
	s.refuses(reversal(first, "more", 501), client.ErrAmountExceeded)
	s.refuses(transfer("third", 1001), client.ErrAmountExceeded)
	s.Equal(events.MoneyOut{Transferred: 2000, Transferring: 1000, Reversing: 1500}, s.order().Totals.MoneyOut)
	s.deliver()
	s.is(lost, events.StateSucceeded)
	s.EqualValues(1500, s.is(first, events.StateSucceeded).TransfersReversed)

	var rivals []events.Intent
	for i := range 8 {
		rivals = append(rivals, transfer(fmt.Sprint("rival-", i), 1000))
	}
	taken, _ := s.race(rivals...)
	s.Len(taken, 2)
	s.EqualValues(4000, s.moved(sandbox.EffectTransfer))
	s.fulfilledBy(paid)
}

func TestAChangedDestinationIsRefused(t *testing.T) {
	s := open(t, stripe)
	for _, intent := range []events.Intent{transfer("share", 1000), payout(seller, 1000)} {
		s.lose(intent, sandbox.DisconnectAfter)
		intent.Destination = "acct_other"
		s.Equal("destination", s.refuses(intent, client.ErrParametersChanged).Field)
	}
	s.Equal("destination", s.refuses(payout("", 1000), client.ErrParametersChanged).Field)
	s.Equal(seller, logged[events.RequestFrozen](s)[1].ConnectedAccount)
	balance, err := s.Sandbox.Balance(seller, "EUR")
	s.NoError(err)
	s.Zero(balance.Amount, "the payout took what the transfer brought")

	one, other := s.expect(transfer("one", 500), events.StateSucceeded), s.expect(transfer("other", 500), events.StateSucceeded)
	s.EqualValues(500, s.expect(reversal(one, "", 0), events.StateSucceeded).Amount)
	s.Equal("transfer", s.refuses(reversal(other, "", 0), client.ErrParametersChanged).Field)
}

func TestAPayoutCanFailAfterItWasPaid(t *testing.T) {
	s := open(t, stripe)
	for _, thin := range []bool{false, true} {
		s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{StripeThinEvents: thin}))
		intent := on(events.OrderID(fmt.Sprint(thin)), payout(seller, 1000))
		op := s.expect(intent, events.StateProcessing)
		s.NoError(s.Sandbox.PayPayout(string(op.ID)))
		s.deliver()
		s.EqualValues(1000, s.is(op, events.StateSucceeded).PaidOut)

		s.NoError(s.Sandbox.FailPayout(string(op.ID)))
		s.deliver()
		op = s.is(op, events.StateReversed)
		s.Zero(op.PaidOut)
		s.EqualValues("account_closed", op.Reason)
		s.Equal([]events.DiscrepancyKind{events.DiscrepancyReversal}, s.discrepancies(op))
		s.refuses(after(op, intent), client.ErrNotSupersedable)
	}

	s.t.Log("with no webhook at all")
	op := s.expect(payout(seller, 1000), events.StateProcessing)
	s.NoError(s.Sandbox.PayPayout(string(op.ID)))
	s.in(s.refreshed(op), events.StateSucceeded)
	s.NoError(s.Sandbox.FailPayout(string(op.ID)))
	s.Stop()
	s.Advance(11 * day)
	s.Start()
	s.UntilState(op.ID, events.StateReversed)
}

func TestStripesScheduledPayoutIsNotTakenForOurs(t *testing.T) {
	s := open(t, stripe)
	s.complete(s.paymentFor("sale"))
	// 42.00 less the fees of the charge and of the batch.
	op := s.lose(payout("", 4012), sandbox.DisconnectBefore)
	scheduled, err := s.Sandbox.Payout(sandbox.Stripe)
	s.NoError(err)
	s.EqualValues(op.Amount, scheduled[0].Amount)
	s.deliver()
	s.in(s.refreshed(op), events.StateUnknown)
}

func TestASellerWhoHasLeftStopsNoOtherWork(t *testing.T) {
	s := open(t, stripe)
	s.NoError(s.Sandbox.Disconnect(seller))
	for i := range 8 {
		op := s.expect(on(events.OrderID(fmt.Sprint("run-", i)), payout(seller, 1000)), events.StateRejected)
		s.Equal(events.ReasonDestinationUnavailable, op.Reason)
		s.Equal(1, op.Attempts)
	}
	s.expect(on("share", transfer("share", 1000)), events.StateRejected)
	s.expect(s.payment(), events.StateSucceeded)
	s.Empty(logged[events.SendingHeld](s))
}

func TestARefundThatReversesATransferShowsInBoth(t *testing.T) {
	s := open(t, stripe)
	intent := s.payment()
	intent.Destination, intent.ProviderParams = seller, `{"transfer_data":{"amount":3000}}`
	paid := s.complete(intent)
	s.EqualValues(3000, paid.Transferred)
	s.refuses(transfer("more", 1201), client.ErrAmountExceeded)

	s.Nil(s.complete(refund("kept", 100)).TransferReversal)
	back := refund("back", 1000)
	back.ProviderParams = `{"reverse_transfer":true}`
	op := s.complete(back)
	reversed := s.moved(sandbox.EffectTransferReversal)
	s.EqualValues(714, reversed)
	s.Equal(reversed, op.TransferReversal.Amount)
	s.Equal(op.TransferReversal, s.refreshed(op).TransferReversal)
	totals := s.order().Totals
	s.EqualValues(1100, totals.Refunded)
	s.Equal(events.MoneyOut{Transferred: 3000, TransfersReversed: reversed}, totals.MoneyOut)
	s.Empty(logged[events.DiscrepancyRaised](s))
}

func TestTheSellersShareCanBeSetAtACheckoutOrByTheCapture(t *testing.T) {
	t.Parallel()
	passedOn := func(s *shop, share events.Amount) {
		s.Equal(share, s.moved(sandbox.EffectTransfer))
		s.Equal(share, s.order().Totals.Transferred)
		s.refuses(transfer("more", 4201-share), client.ErrAmountExceeded)
		s.complete(transfer("rest", 4200-share))
	}
	t.Run("checkout", func(t *testing.T) {
		s := open(t, stripe)
		intent := s.hosted()
		intent.Destination, intent.ProviderParams = seller, `{"payment_intent_data":{"transfer_data":{"amount":3000}}}`
		s.try(s.expect(intent, events.StateRequiresAction), "pm_card")
		s.deliver()
		passedOn(s, 3000)
	})
	for _, share := range []events.Amount{1000, 4000} {
		t.Run(fmt.Sprint("capture of ", share), func(t *testing.T) {
			s := open(t, stripe)
			hold, take := s.hold(), capture("", 4200)
			hold.Destination, hold.ProviderParams = seller, `{"transfer_data":{"amount":3000}}`
			take.ProviderParams = events.JSON(fmt.Sprintf(`{"transfer_data":{"amount":%d}}`, share))
			s.expect(hold, events.StateAuthorized)
			s.complete(take)
			passedOn(s, share)
		})
	}
}

func TestATransferThatCameTooEarlyAndWasRefusedDoesNotBlockItsOrder(t *testing.T) {
	s := open(t, stripe)
	s.Script(sandbox.Fault{Call: sandbox.CallTransfer, Kind: sandbox.StoredRejection})
	again := transfer("share", 3000)
	again.Supersedes = s.expect(again, events.StateRejected).ID
	paid := s.complete(s.payment())
	s.restart()
	s.complete(again)
	s.refuses(transfer("rest", 1201), client.ErrAmountExceeded)
	s.paidOnce(paid)
	s.Contains(s.states(paid), events.StateSucceeded)
	s.audited(nil)
}

func TestAnOrderThatBeginsWithMoneyOutHasOneGuard(t *testing.T) {
	s := open(t, stripe, externalNATS)
	s.secondLedger()
	for i := range 8 {
		order := events.OrderID(fmt.Sprint("A-", i))
		taken, _ := s.race(s.paymentFor(order), on(order, transfer("share", 5000)))
		s.Len(taken, 1, "the transfer is more than the payment, and a plain payment cannot follow it")
	}
	s.expect(transfer("advance", 1000), events.StateSucceeded)
	s.Contains(s.refuses(s.payment(), client.ErrInvalidState).Message, "began with money out")
	part := s.payment()
	part.Reference, part.OrderAmount = "all", part.Amount
	s.complete(part)
	s.NotNil(s.order().Fulfilment)
}

func TestAdyenRefusesMoneyOut(t *testing.T) {
	s := open(t, adyen)
	paid := s.complete(s.payment())
	for _, intent := range []events.Intent{transfer("share", 1000), reversal(paid, "back", 0), payout("", 1000)} {
		intent.Account = adyen
		refusal := s.refuses(intent, client.ErrInvalidRequest)
		s.Equal("type", refusal.Field)
		s.Contains(refusal.Message, "use a Stripe account")
	}
	s.Equal("account", s.refuses(transfer("share", 1000), client.ErrInvalidRequest).Field, "Stripe does not have that payment's money")
}
