package scenarios

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

func (s *shop) hosted() events.Intent {
	intent := s.paymentBy("")
	intent.Flow, intent.ReturnURL = events.FlowHosted, "https://shop.example/thanks"
	return intent
}

func (s *shop) hostedHold() events.Intent {
	intent := s.hosted()
	intent.Capture = events.CaptureManual
	return intent
}

func (s *shop) nextCheckout(of client.Operation) events.Intent {
	intent := s.hosted()
	intent.Supersedes = of.ID
	return intent
}

func (s *shop) openCheckout() client.Operation {
	s.t.Helper()
	return s.expect(s.hosted(), events.StateRequiresAction)
}

// try has the shopper try a method at an operation's checkout.
func (s *shop) try(op client.Operation, method string) {
	s.t.Helper()
	s.NoError(s.Sandbox.PayAtCheckout(string(op.ID), method))
}

func (s *shop) openedOnce() {
	s.t.Helper()
	s.Equal(1, s.Sandbox.Totals().Checkouts, "checkouts at the provider")
}

// secretOf returns the part of a next action that lets its holder pay.
func (s *shop) secretOf(op client.Operation) string {
	s.t.Helper()
	var action struct{ Type, ID, URL, SessionData string }
	s.NoError(json.Unmarshal([]byte(op.NextAction), &action))
	s.Equal([]string{"checkout", string(op.Checkout.ID)}, []string{action.Type, action.ID})
	secret := action.URL + action.SessionData
	return secret[len(secret)-32:]
}

// later moves the clocks on. The restart has the ledger look at its timers.
func (s *shop) later(d time.Duration) {
	s.t.Helper()
	s.Stop()
	s.Advance(d)
	s.Start()
}

// reportAll imports Adyen's accounting report, which an unrelated payment keeps from being empty.
func (s *shop) reportAll() {
	s.t.Helper()
	s.expect(s.paymentFor("unrelated"), events.StateSucceeded)
	s.importReport()
}

func TestOneOrderHasOneCheckoutHoweverManyTabs(t *testing.T) {
	onBoth(t, func(s *shop) {
		tabs, refused := s.race(slices.Repeat([]events.Intent{s.hosted()}, 8)...)
		s.Empty(refused)
		op := s.in(tabs[0], events.StateRequiresAction)
		s.restart()
		for _, tab := range append(tabs, s.SubmitAndWait(s.hosted())) {
			s.Equal(s.secretOf(op), s.secretOf(tab))
		}
		s.openedOnce()
		s.Equal(client.StepAwaitShopper, op.NextStep.Code)
		direct := s.hosted()
		direct.Flow = ""
		s.Equal("flow", s.refuses(direct, client.ErrParametersChanged).Field)
		s.refuses(s.nextCheckout(op), client.ErrNotSupersedable)

		s.try(op, "pm_card")
		s.deliver()
		s.paidOnce(op)
		s.Empty(s.is(op, events.StateSucceeded).NextAction)
	})
}

func TestTriesAtACheckoutAreOneOperationInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range []sandbox.Order{sandbox.InOrder, sandbox.Reversed, sandbox.Shuffled} {
		t.Run(string(order), func(t *testing.T) {
			onBoth(t, func(s *shop) {
				op := s.openCheckout()
				s.try(op, "pm_declined")
				s.deliver()
				s.False(s.is(op, events.StateRequiresAction).MayPayAgain)
				s.refuses(s.nextCheckout(op), client.ErrNotSupersedable)

				s.Sandbox.HoldWebhooks()
				s.try(op, "pm_3ds")
				s.try(op, "pm_declined")
				s.try(op, "pm_card")
				s.Sandbox.ReleaseWebhooks(order)
				s.deliver()
				s.paidOnce(op)
				s.Empty(s.discrepancies(op))
				s.False(slices.ContainsFunc(s.states(op), events.State.Void))

				s.complete(refund("r1", 1000))
				s.dispute(op, 2000)
				s.deliver()
				totals := s.agrees(op)
				s.Equal([]events.Amount{4200, 1000, 2000}, []events.Amount{totals.Captured, totals.Refunded, totals.Disputed})
			})
		})
	}
}

func TestAHoldFromACheckoutIsCaptured(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.expect(s.hostedHold(), events.StateRequiresAction)
		s.try(op, "pm_declined")
		s.try(op, "pm_card")
		s.deliver()
		s.is(op, events.StateAuthorized)
		s.complete(capture("", 3000))
		s.fulfilledBy(op)
		s.EqualValues(3000, s.agrees(op).Captured)
		s.Empty(s.discrepancies(op))
	})
}

func TestACompleteCheckoutIsNotPaid(t *testing.T) {
	t.Parallel()
	for method, end := range map[string]events.State{"pm_slow": events.StateSucceeded, "pm_slow_declined": events.StateFailed, "pm_voucher": events.StateFailed} {
		t.Run(method, func(t *testing.T) {
			s := open(t, stripe)
			op := s.openCheckout()
			s.try(op, "pm_declined")
			s.deliver()
			s.try(op, method)
			// The session's event comes first, when the only try that the ledger knows has failed.
			s.accept(reversed(s.Sandbox.DueWebhooks())...)
			s.Nil(s.order().Fulfilment)
			s.is(op, events.StateProcessing)
			s.refuses(s.nextCheckout(op), client.ErrNotSupersedable)
			s.refuses(cancel(), client.ErrInvalidState)

			s.Sandbox.Advance(6 * day)
			s.deliver()
			s.Equal([]events.State{events.StateRequiresAction, events.StateProcessing, end}, s.states(op))
			s.Equal(end == events.StateFailed, s.order().MayPayAgain)
		})
	}
}

func TestStripeIsAskedAboutACheckoutWhoseWebhooksAreLost(t *testing.T) {
	t.Parallel()
	for method, end := range map[string]events.State{
		"pm_card": events.StateSucceeded, "pm_declined": events.StateRequiresAction, "pm_slow_declined": events.StateFailed, "pm_voucher": events.StateProcessing,
	} {
		t.Run(method, func(t *testing.T) {
			s := open(t, stripe)
			op := s.openCheckout()
			s.try(op, method)
			s.Sandbox.Advance(2 * time.Hour)
			s.in(s.must(s.Continue(s.t.Context(), op.ID, "")), end)
		})
	}
}

func TestAskingForAnActionThatIsOverBringsItsOutcome(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		intent func(*shop) events.Intent
		act    func(*shop, client.Operation)
		end    events.State
	}{
		"paid checkout":    {(*shop).hosted, func(s *shop, op client.Operation) { s.try(op, "pm_card") }, events.StateSucceeded},
		"expired checkout": {(*shop).hosted, func(s *shop, _ client.Operation) { s.Sandbox.Advance(2 * day) }, events.StateCanceled},
		"confirmed in the browser": {
			func(s *shop) events.Intent { return s.paymentBy("") },
			func(s *shop, op client.Operation) { s.NoError(s.Sandbox.ConfirmInBrowser(string(op.ID), "pm_card")) }, events.StateSucceeded,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, stripe)
			op := s.expect(c.intent(s), events.StateRequiresAction)
			c.act(s, op)
			s.expect(c.intent(s), c.end)
		})
	}
}

func TestFailureWindowsOfOpeningACheckout(t *testing.T) {
	t.Parallel()
	for _, kind := range []sandbox.FaultKind{
		sandbox.DisconnectBefore, sandbox.DisconnectAfter, sandbox.BadGatewayAfter, sandbox.RateLimited, sandbox.LockTimeout,
	} {
		t.Run(string(kind), func(t *testing.T) {
			onBoth(t, func(s *shop) {
				s.Script(sandbox.Fault{Call: sandbox.CallCheckout, Kind: kind, Times: attempts - 1})
				op := s.openCheckout()
				sends := s.sends(sandbox.CallCheckout)
				s.Len(sends, attempts)
				for _, send := range sends {
					s.Equal([]string{sends[0].IdempotencyKey, sends[0].Body}, []string{send.IdempotencyKey, send.Body})
				}
				s.openedOnce()
				s.try(op, "pm_card")
				s.deliver()
				s.paidOnce(op)
			})
		})
	}
}

func TestACheckoutWhoseLinkNeverArrivedFreesItsOrderAtOnce(t *testing.T) {
	t.Parallel()
	for _, kind := range []sandbox.FaultKind{sandbox.DisconnectAfter, sandbox.StoredErrorAfter, sandbox.StoredErrorThenEffect} {
		t.Run(string(kind), func(t *testing.T) {
			onBoth(t, func(s *shop) {
				s.Script(sandbox.Fault{Call: sandbox.CallCheckout, Kind: kind, Times: attempts})
				lost := s.expect(s.hosted(), events.StateCanceled)
				s.True(lost.MayPayAgain)
				s.Empty(lost.NextAction)
				s.Sandbox.ClearFaults()
				op := s.expect(s.nextCheckout(lost), events.StateRequiresAction)
				s.try(op, "pm_card")
				s.Sandbox.Advance(2 * day)
				s.deliver()
				s.paidOnce(op)
				s.Empty(s.discrepancies(s.is(lost, events.StateCanceled)))
			})
		})
	}
}

func TestACheckoutWaitsOutAnOutageUntilItsDeadline(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.takeDown(sandbox.Unavailable)
		brief, patient := s.hosted(), s.hosted()
		brief.OrderID, brief.SendWithin = "brief", events.Duration(200*time.Millisecond)
		op := s.start(patient)
		s.Equal(events.ReasonDeadlinePassed, s.UntilState(s.start(brief).ID, events.StateCanceled).Reason)
		s.Sandbox.ClearFaults()
		s.Until(op.ID, func(op client.Operation) bool { return op.NextAction != "" })
		s.openedOnce()
	}, waitsOut)
}

func TestStripesAbandonedCheckoutIsExpired(t *testing.T) {
	s := open(t, stripe)
	op := s.openCheckout()
	s.try(op, "pm_declined")
	s.Script(sandbox.Fault{Call: sandbox.CallCancel, Kind: sandbox.DisconnectAfter})
	s.later(13 * time.Hour)
	ended := s.UntilState(op.ID, events.StateCanceled)
	s.Equal(events.ReasonAbandoned, ended.Reason)
	s.False(s.Sandbox.CheckoutCanTakeMoney(string(op.ID)))
	s.deliver()
	s.Equal([]events.State{events.StateRequiresAction, events.StateCanceled}, s.states(op))
	s.Empty(s.discrepancies(op))
	s.expect(s.nextCheckout(op), events.StateRequiresAction)
}

func TestAdyensAbandonedCheckoutEndsOnItsReport(t *testing.T) {
	s := open(t, adyen, onlyImports)
	op := s.openCheckout()
	s.try(op, "pm_declined")
	s.later(61 * time.Minute)
	waiting := s.UntilState(op.ID, events.StateProcessing)
	s.Equal(events.ReasonCheckoutExpired, waiting.Reason)
	s.Empty(waiting.NextAction)
	s.Contains(waiting.NextStep.What, "a report of every attempt")
	s.Contains(waiting.CustomerMessage, "Your checkout has expired")
	// A try from the checkout's last minutes may not be listed yet.
	s.reportAll()
	s.refuses(s.nextCheckout(op), client.ErrNotSupersedable)
	s.await("the metrics to show the wait", func() bool {
		metrics := s.scrape()
		return strings.Contains(metrics, `ledger_expired_checkouts{account="adyen-main"} 1`) &&
			strings.Contains(metrics, `ledger_checkout_waits_total{account="adyen-main"} 1`)
	})

	s.Advance(2 * time.Hour)
	s.importReport()
	s.Equal(events.ReasonAbandoned, s.UntilState(op.ID, events.StateCanceled).Reason)
	s.Equal([]events.State{events.StateRequiresAction, events.StateProcessing, events.StateCanceled}, s.states(op))
	s.Empty(s.discrepancies(op))
	s.expect(s.nextCheckout(op), events.StateRequiresAction)
	s.audited(nil)
}

func TestATryThatOnlyAdyensReportShowsKeepsItsCheckoutFromEnding(t *testing.T) {
	t.Parallel()
	for method, end := range map[string]events.State{"pm_slow": events.StateSucceeded, "pm_slow_declined": events.StateCanceled} {
		t.Run(method, func(t *testing.T) {
			s := open(t, adyen, onlyImports)
			s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{SlowDelay: 10 * time.Hour}))
			op := s.openCheckout()
			s.try(op, method)
			s.later(3 * time.Hour)
			s.reportAll()
			s.await("the report to cover the checkout", func() bool { return len(s.eventsOf(op, "checkout.covered")) > 0 })
			s.is(op, events.StateProcessing)
			s.refuses(s.nextCheckout(op), client.ErrNotSupersedable)

			s.Advance(8 * time.Hour)
			s.importReport()
			s.is(op, end)
			s.Empty(s.discrepancies(op))
		})
	}
}

func TestNobodyDeclaresAnOpenCheckoutUnpaid(t *testing.T) {
	onBoth(t, func(s *shop) {
		_, err := s.as("operator1").Resolve(s.t.Context(), s.openCheckout().ID, notCharged, true)
		s.Contains(s.refusal(err, client.ErrInvalidState).Message, "its checkout can be paid until")
	}, withRoles)
}

func TestTwoOperatorsFreeTheOrderOfAnExpiredCheckout(t *testing.T) {
	s := open(t, adyen, withRoles)
	op := s.openCheckout()
	s.later(61 * time.Minute)
	s.UntilState(op.ID, events.StateProcessing)
	s.in(s.must(s.as("operator1").Resolve(t.Context(), op.ID, notCharged, true)), events.StateProcessing)
	s.in(s.must(s.as("operator2").Resolve(t.Context(), op.ID, notCharged, true)), events.StateFailed)
	s.expect(s.nextCheckout(op), events.StateRequiresAction)
}

func TestACancelEndsOnceItsCheckoutCanTakeNoMoney(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.openCheckout()
		canceling := s.start(cancel())
		if s.account == adyen {
			s.Empty(s.is(op, events.StateProcessing).NextAction)
			s.Contains(s.is(canceling, events.StateProcessing).NextStep.What, "cannot close the checkout")
			s.refuses(s.nextCheckout(op), client.ErrNotSupersedable)
			s.Advance(3 * time.Hour)
			s.reportAll()
		}
		s.UntilState(canceling.ID, events.StateSucceeded)
		s.Equal(events.ReasonCancelRequested, s.is(op, events.StateCanceled).Reason)
		s.False(s.Sandbox.CheckoutCanTakeMoney(string(op.ID)))
		s.Equal(1, s.Charges(s.expect(s.successor(op), events.StateSucceeded).ID))
	}, onlyImports)
}

func TestACancelsWaitLastsUntilStripesCheckoutHasEnded(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.openCheckout()
		if s.account == adyen {
			s.Equal(events.ReasonCheckoutClosing, s.expect(cancel(), events.StateProcessing).Reason)
			return
		}
		s.expect(cancel(), events.StateSucceeded)
		cheaper := s.nextCheckout(op)
		cheaper.Amount--
		s.expect(cheaper, events.StateRequiresAction)
	})
}

func TestAShopperWhoIsQuickerThanTheCancel(t *testing.T) {
	t.Parallel()
	t.Run("keeps the payment", func(t *testing.T) {
		onBoth(t, func(s *shop) {
			op := s.openCheckout()
			s.try(op, "pm_card")
			s.ends(cancel(), events.StateFailed)
			s.paidOnce(s.ends(s.hosted(), events.StateSucceeded))
			s.Empty(s.discrepancies(op))
		})
	})
	t.Run("has the hold released", func(t *testing.T) {
		onBoth(t, func(s *shop) {
			op := s.expect(s.hostedHold(), events.StateRequiresAction)
			s.try(op, "pm_card")
			s.ends(cancel(), events.StateSucceeded)
			s.is(op, events.StateCanceled)
			s.Zero(s.moved(sandbox.EffectAuthorisation))
			s.Empty(s.discrepancies(op))
		})
	})
}

func TestASecondSuccessAtOneAdyenCheckoutIsADuplicate(t *testing.T) {
	s := open(t, adyen)
	op := s.openCheckout()
	s.try(op, "pm_declined")
	s.deliver()
	declined := logged[events.WebhookReceived](s)[0].Payment
	s.try(op, "pm_card")
	s.NoError(s.Sandbox.SucceedLate(string(declined)))
	s.deliver()
	s.fulfilledBy(op)
	s.Equal([]events.DiscrepancyKind{events.DiscrepancyDuplicateCharge}, s.discrepancies(op))
	s.EqualValues(4200, s.order().Totals.Duplicated)
}

func TestAForgottenCheckoutIsMetAgain(t *testing.T) {
	t.Parallel()
	t.Run("open", func(t *testing.T) {
		onBoth(t, func(s *shop) {
			var before client.Operation
			s.forgetting(time.Minute, func() { before = s.openCheckout() })
			s.operate("resume")
			again := s.UntilState(s.start(s.hosted()).ID, events.StateRequiresAction)
			s.Equal(s.secretOf(before), s.secretOf(again))
			s.openedOnce()
			s.try(again, "pm_card")
			s.deliver()
			s.paidOnce(again)
		})
	})
	t.Run("open, and cancelled", func(t *testing.T) {
		onBoth(t, func(s *shop) {
			s.forgetting(time.Minute, func() { s.openCheckout() })
			again := s.start(s.hosted())
			s.start(cancel())
			s.False(s.order().MayPayAgain)
			s.recover()
			s.operate("resume")
			s.UntilState(again.ID, events.StateCanceled)
			s.False(s.Sandbox.CheckoutCanTakeMoney(string(again.ID)))
		})
	})
	t.Run("paid, after its key has expired", func(t *testing.T) {
		onBoth(t, func(s *shop) {
			s.forgetting(time.Minute, func() {
				op := s.openCheckout()
				s.try(op, "pm_declined")
				s.try(op, "pm_card")
				s.deliver()
			})
			s.recover()
			s.operate("resume")
			s.later(30 * day)
			s.paidOnce(s.SubmitAndWait(s.hosted()))
			s.openedOnce()
		})
	})
}

func TestACheckoutsLinkIsASecret(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.openCheckout()
		secret := s.secretOf(op)
		s.Empty(s.as("support").is(op, events.StateRequiresAction).NextAction)
		s.NotContains(fmt.Sprint(s.as("support").history(op)), secret)
		s.False(slices.ContainsFunc(s.as("auditor").records(), func(stored streams.Stored) bool {
			return strings.Contains(fmt.Sprint(stored.Record.Events), secret)
		}))
	}, withRoles)
}

func TestAHostedPaymentNamesNoMethod(t *testing.T) {
	s := open(t, stripe)
	intent, change := s.hosted(), refund("r1", 100)
	intent.PaymentMethod, change.Flow = "pm_card", events.FlowHosted
	s.Equal("payment_method", s.refuses(intent, client.ErrInvalidRequest).Field)
	s.Equal("flow", s.refuses(change, client.ErrInvalidRequest).Field)
	intent.PaymentMethod, intent.Flow = "", "embedded"
	s.Equal("flow", s.refuses(intent, client.ErrInvalidRequest).Field)
}
