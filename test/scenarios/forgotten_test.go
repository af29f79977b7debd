package scenarios

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

// recoverAll ends both accounts' recoveries, and resumes the shop's own.
func (s *shop) recoverAll() {
	s.t.Helper()
	own := s.account
	// A report that covers the window must have a line.
	_, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, Amount: 1, Currency: "EUR"})
	s.NoError(err)
	s.Sandbox.DueWebhooks()
	for _, s.account = range []events.AccountName{stripe, adyen} {
		s.recover()
	}
	s.account = own
	s.operate("resume")
}

func (s *shop) charges() (sum events.Amount) {
	for _, effect := range s.Sandbox.Effects() {
		if effect.Kind == sandbox.EffectCharge && effect.OperationID != "" {
			sum += events.Amount(effect.Amount)
		}
	}
	return sum
}

func TestAForgottenPaymentCountsAgainstItsOrder(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		intents func(s *shop) (forgotten, fresh events.Intent)
		code    client.Code
	}{
		"another part": {func(s *shop) (_, _ events.Intent) { return partOf(s.account, "a", 6000), partOf(s.account, "b", 6000) }, client.ErrAmountExceeded},
		"as a part":    {func(s *shop) (_, _ events.Intent) { return s.payment(), partOf(s.account, "a", 100) }, client.ErrInvalidState},
		"as a whole":   {func(s *shop) (_, _ events.Intent) { return partOf(s.account, "a", 100), s.payment() }, client.ErrInvalidState},
	} {
		t.Run(name+", after the resume", func(t *testing.T) {
			onBoth(t, func(s *shop) {
				forgotten, fresh := c.intents(s)
				var paid client.Operation
				s.forgetting(8*day, func() { paid = s.ends(forgotten, events.StateSucceeded) })
				s.recoverAll()
				s.restart()
				s.Contains(s.refuses(fresh, c.code).Message, paid.ID)
				s.UntilState(s.start(forgotten).ID, events.StateSucceeded)
				s.Equal(forgotten.Amount, s.charges())
			})
		})
		t.Run(name+", before the evidence", func(t *testing.T) {
			s := open(t, adyen)
			forgotten, fresh := c.intents(s)
			s.forgetting(8*day, func() { s.expect(forgotten, events.StateSucceeded) })
			op := s.start(fresh)
			s.recoverAll()
			s.Equal(events.ReasonOrderAlreadyPaid, s.UntilState(op.ID, events.StateCanceled).Reason)
			s.Equal(forgotten.Amount, s.charges())
		})
	}
}

func TestAForgottenPartLeavesTheRestOfItsOrder(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.forgetting(8*day, func() {
			hold := partOf(s.account, "released", 10000)
			hold.Capture = events.CaptureManual
			s.ends(events.Intent{OrderID: orderID, Type: events.KindCancel, Reference: "c", PaymentID: s.ends(hold, events.StateAuthorized).ID}, events.StateSucceeded)
			s.ends(partOf(s.account, "a", 6000), events.StateSucceeded)
		})
		s.recoverAll()
		s.ends(partOf(s.account, "b", 4000), events.StateSucceeded)
		s.ends(partOf(s.account, "a", 6000), events.StateSucceeded)
		s.NotNil(s.order().Fulfilment)
		s.EqualValues(10000, s.charges())
	})
}

func TestAPartThatWasCancelledUnsentIsNotChargedBesideItsReplacement(t *testing.T) {
	t.Parallel()
	for when, early := range map[string]bool{"before the evidence": true, "after the resume": false} {
		t.Run(when, func(t *testing.T) {
			onBoth(t, func(s *shop) {
				first, second := partOf(s.account, "a", 10000), partOf(s.account, "b", 10000)
				s.forgetting(8*day, func() {
					s.operate("pause")
					s.expect(events.Intent{OrderID: orderID, Type: events.KindCancel, Reference: "c", PaymentID: s.start(first).ID}, events.StateSucceeded)
					s.operate("resume")
					s.expect(second, events.StateSucceeded)
				})
				if !early {
					s.recoverAll()
					s.refuses(first, client.ErrAmountExceeded)
					s.UntilState(s.start(second).ID, events.StateSucceeded)
				} else {
					unsent, paid := s.start(first), s.start(second)
					s.recoverAll()
					s.UntilState(paid.ID, events.StateSucceeded)
					s.UntilState(unsent.ID, events.StateCanceled)
				}
				s.EqualValues(10000, s.charges())
			})
		})
	}
}

func TestAForgottenTransferCountsAgainstItsPayment(t *testing.T) {
	s := open(t, stripe)
	s.complete(s.payment())
	// With a source_type the transfer names no charge, so Stripe does not limit it.
	fromBalance := func(reference string, amount events.Amount) events.Intent {
		intent := transfer(reference, amount)
		intent.ProviderParams = `{"source_type":"card"}`
		return intent
	}
	var lost client.Operation
	s.forgetting(8*day, func() { lost = s.expect(fromBalance("a", 3000), events.StateSucceeded) })
	early := s.start(fromBalance("b", 3000))
	s.recoverAll()
	s.Equal(events.ReasonPrecluded, s.UntilState(early.ID, events.StateCanceled).Reason)
	s.Contains(s.refuses(fromBalance("c", 1201), client.ErrAmountExceeded).Message, lost.ID)
	s.expect(fromBalance("d", 1200), events.StateSucceeded)
	s.UntilState(s.start(fromBalance("a", 3000)).ID, events.StateSucceeded)
	s.EqualValues(4200, s.moved(sandbox.EffectTransfer))
}

func TestAForgottenCancelDoesNotReleaseTheSuccessorsHold(t *testing.T) {
	t.Parallel()
	for name, sent := range map[string]bool{"of a hold": true, "of a payment that was never sent": false} {
		t.Run(name, func(t *testing.T) {
			s := open(t, stripe)
			second := s.hold()
			s.forgetting(2*day, func() {
				if !sent {
					s.operate("pause")
				}
				if second.Supersedes = s.start(s.hold()).ID; sent {
					s.UntilState(second.Supersedes, events.StateAuthorized)
				}
				s.expect(cancel(), events.StateSucceeded)
				if !sent {
					s.operate("resume")
				}
				s.expect(second, events.StateAuthorized)
			})
			s.recoverAll()
			s.start(s.hold())
			held := s.UntilState(s.start(second).ID, events.StateAuthorized)
			s.Equal("payment_id", s.refuses(cancel(), client.ErrInvalidRequest).Field)
			s.EqualValues(4200, s.moved(sandbox.EffectAuthorisation))

			s.expect(events.Intent{OrderID: orderID, Type: events.KindCancel, Reference: "again", PaymentID: held.ID}, events.StateSucceeded)
			s.Zero(s.moved(sandbox.EffectAuthorisation))
		})
	}
}

func TestAPaymentFoundAtAnotherAccountDoesNotHoldUpThisOnesRecovery(t *testing.T) {
	s := open(t, adyen)
	s.forgetting(time.Minute, func() {
		s.expect(ledgertest.Payment(stripe, orderID), events.StateSucceeded)
		s.Script(sandbox.Fault{Provider: sandbox.Stripe, Call: sandbox.CallQuery, Kind: sandbox.HangAfter})
	})
	again := s.start(s.payment())
	s.Sandbox.Release()
	s.Equal(stripe, s.UntilState(again.ID, events.StateSucceeded).Account)
	s.recoverAll()
	s.EqualValues(4200, s.charges())
}

func TestAPaymentThatComesBackLateIsNotExpectedInThatDaysReport(t *testing.T) {
	s := open(t, adyen)
	s.forgetting(time.Minute, func() { s.expect(s.payment(), events.StateSucceeded) })
	s.recoverAll()
	s.Advance(30 * day)
	from := s.Sandbox.Now()
	s.Advance(time.Hour)
	s.UntilState(s.start(s.payment()).ID, events.StateSucceeded)
	fresh := s.expect(s.paymentFor("B"), events.StateSucceeded)
	s.Advance(5 * time.Hour)

	var whole, ofTheDay bytes.Buffer
	s.NoError(s.Sandbox.WriteReport(&whole, sandbox.AdyenPaymentAccounting, 0))
	for line := range strings.Lines(whole.String()) {
		if ofTheDay.Len() == 0 || strings.Contains(line, string(fresh.ID)) {
			ofTheDay.WriteString(line)
		}
	}
	s.cover(ofTheDay.Bytes(), from)
}

func TestForgottenCapturesAddUpToWhatWasTaken(t *testing.T) {
	s := open(t, stripe)
	s.expect(s.hold(), events.StateAuthorized)
	captures := []events.Intent{capture("a", 300), capture("b", 500)}
	s.forgetting(2*day, func() {
		for i := range captures {
			captures[i].ProviderParams = `{"final_capture":false}`
			s.expect(captures[i], events.StateSucceeded)
		}
	})
	s.recover()
	for _, intent := range captures {
		s.EqualValues(800, s.order().Totals.Captured)
		s.UntilState(s.start(intent).ID, events.StateSucceeded)
	}
	s.EqualValues(800, s.order().Totals.Captured)
	s.Empty(logged[events.DiscrepancyRaised](s))
}

func TestARefusedCaptureIsNotSentAgainWhenOnlyAQueryShowsItsSuccessor(t *testing.T) {
	t.Parallel()
	for name, sequence := range map[string][]int{"as sent": {0, 1}, "reversed": {1, 0}} {
		t.Run(name, func(t *testing.T) {
			s := open(t, stripe)
			s.expect(s.hold(), events.StateAuthorized)
			// The window then opens so long after the hold that no list has it.
			s.Advance(2 * day)
			s.expect(s.paymentFor("B"), events.StateSucceeded)
			captures := []events.Intent{capture("a", 300), capture("a", 300)}
			captures[0].ProviderParams, captures[1].ProviderParams = `{"final_capture":false}`, `{"final_capture":false}`
			s.forgetting(2*day, func() {
				s.Script(sandbox.Fault{Call: sandbox.CallCapture, Kind: sandbox.ValidationError})
				captures[1].Supersedes = s.expect(captures[0], events.StateRejected).ID
				s.expect(captures[1], events.StateSucceeded)
				s.deliver()
			})
			s.recoverAll()
			again := make([]client.Operation, len(captures))
			for _, i := range sequence {
				again[i] = s.start(captures[i])
			}
			s.True(s.Until(again[0].ID, func(op client.Operation) bool { return !op.State.Open() }).State.Void())
			s.Zero(s.UntilState(again[1].ID, events.StateSucceeded).Attempts)
			s.EqualValues(300, s.moved(sandbox.EffectCapture))
			s.await("nothing to be forgotten", func() bool { return s.recovery().ForgottenCount == 0 })
		})
	}
}

func TestAForgottenPaymentComesBackThoughItsOrderWasBegunAgainInTheOtherWay(t *testing.T) {
	t.Parallel()
	for name, forgottenIsPart := range map[string]bool{"a part": true, "a plain payment": false} {
		t.Run(name, func(t *testing.T) {
			s := open(t, adyen)
			forgotten, newer := s.payment(), s.payment()
			part := map[bool]*events.Intent{true: &forgotten, false: &newer}[forgottenIsPart]
			part.Reference, part.OrderAmount = "card", part.Amount
			s.forgetting(8*day, func() { s.ends(forgotten, events.StateSucceeded) })
			id := s.start(newer).ID
			s.recoverAll()
			s.UntilState(id, events.StateCanceled)

			again := s.UntilState(s.start(forgotten).ID, events.StateSucceeded)
			s.restart()
			s.Equal(events.StateSucceeded, s.must(s.Get(t.Context(), again.ID)).State)
			order := s.order()
			s.Equal(again.ID, order.Fulfilment.OperationID)
			s.False(order.MayPayAgain)
			s.EqualValues(4200, s.charges())
			s.audited(nil)
		})
	}
}

func TestARefundWaitsForAPaymentThatTheProviderHasUntilThatIsBack(t *testing.T) {
	t.Parallel()
	for when, early := range map[string]bool{"during the recovery": true, "after it": false} {
		t.Run(when, func(t *testing.T) {
			onBoth(t, func(s *shop) {
				next := s.successor(s.ends(s.paymentBy("pm_declined"), events.StateFailed))
				s.forgetting(time.Hour, func() { s.ends(next, events.StateSucceeded) })
				if early {
					s.start(refund("a", 1000))
				}
				s.recoverAll()
				s.True(s.start(refund("a", 1000)).State.Open())

				s.start(next)
				s.ends(refund("a", 1000), events.StateSucceeded)
				s.EqualValues(1000, s.moved(sandbox.EffectRefund))
			})
		})
	}
}

func TestARecoveryFindsTheDisputesOfItsWindow(t *testing.T) {
	t.Parallel()
	for name, forgotten := range map[string]bool{"of an older payment": false, "of a forgotten one": true} {
		t.Run(name, func(t *testing.T) {
			s := open(t, stripe)
			if !forgotten {
				s.ends(s.payment(), events.StateSucceeded)
			}
			s.forgetting(time.Hour, func() {
				s.NoError(s.Sandbox.OpenDispute(string(s.ends(s.payment(), events.StateSucceeded).ID)))
				s.deliver()
			})
			s.recover()
			s.UntilState(s.start(s.payment()).ID, events.StateReversed)
			s.EqualValues(4200, s.order().Totals.Disputed)
		})
	}
}

func TestVersionsGoOnRisingAfterARestore(t *testing.T) {
	s := open(t, stripe)
	latest := func() (client.Outcome, client.OrderChange) {
		outcomes := s.consumeOutcomes("shop")
		defer outcomes.stop()
		changes := consume(s, func(ctx context.Context, c *client.Client, handle func(context.Context, client.OrderChange) error) error {
			return c.ConsumeOrders(ctx, "shop", handle)
		})
		defer changes.stop()
		return outcomes.next(), changes.next()
	}
	var outcome client.Outcome
	var change client.OrderChange
	s.forgetting(time.Minute, func() {
		s.complete(s.payment())
		outcome, change = latest()
	})
	s.recover()
	again := s.UntilState(s.start(s.payment()).ID, events.StateSucceeded)
	s.Less(again.Version, outcome.Version, "it now has fewer events")
	laterOutcome, laterChange := latest()
	s.Greater(laterOutcome.Version, outcome.Version)
	s.Greater(laterChange.Version, change.Version)
}

func TestAForgottenRefundIsNotHeldToTheRulesOfAnotherProvider(t *testing.T) {
	s := open(t, adyen)
	next := s.successor(s.ends(s.paymentBy("pm_declined"), events.StateFailed))
	next.Account, s.account = stripe, stripe
	back := refund("a", 1000)
	back.ProviderParams = `{"reason":"requested_by_customer"}`
	s.forgetting(time.Hour, func() {
		s.ends(next, events.StateSucceeded)
		s.ends(back, events.StateSucceeded)
	})
	s.recoverAll()
	id := s.start(back).ID
	s.start(next)
	s.Zero(s.UntilState(id, events.StateSucceeded).Attempts)
	s.EqualValues(1000, s.moved(sandbox.EffectRefund))
}
