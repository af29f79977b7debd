package scenarios

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

// impatient gives an attempt a second, and allows enough of them for a loaded machine.
func impatient(c *config.Config) { c.Retry.Timeout, c.Retry.MaxAttempts = config.For(time.Second), 20 }

// secondLedger starts another ledger on the shop's external server.
func (s *shop) secondLedger() *server.Server {
	s.t.Helper()
	second, err := server.Start(s.t.Context(), server.Options{Config: s.Config, Logger: slog.New(slog.DiscardHandler)})
	s.NoError(err)
	s.t.Cleanup(func() { s.NoError(second.Stop(context.Background())) })
	return second
}

// race submits intents all at once, repeating only what is safe to repeat. It returns what was taken, and what was refused.
func (s *shop) race(intents ...events.Intent) (taken []client.Operation, refused []error) {
	var mu sync.Mutex
	var callers sync.WaitGroup
	deadline := time.Now().Add(ledgertest.Patience)
	for _, intent := range intents {
		callers.Go(func() {
			op, err := s.Submit(s.t.Context(), intent, ledgertest.Patience)
			for errors.Is(err, client.ErrUnavailable) && time.Now().Before(deadline) {
				op, err = s.Submit(s.t.Context(), intent, ledgertest.Patience)
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				refused = append(refused, err)
			} else {
				taken = append(taken, op)
			}
		})
	}
	callers.Wait()
	return taken, refused
}

func TestOneIntentIsOneChargeAtAnyAge(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.expect(s.payment(), events.StateSucceeded)
		s.Equal("Your payment is complete", op.CustomerMessage)
		s.False(op.MayPayAgain)
		s.Equal(s.Sandbox.Effects()[0].PaymentReference, string(op.ProviderReference))
		s.WithinDuration(op.CreatedAt.Add(either(s, day, 7*day)), *op.KeyExpiresAt, ledgertest.Patience)

		s.Advance(400 * day)
		s.restart()
		s.Equal(op, s.SubmitAndWait(s.payment()))
		s.Len(s.sends(), 1)
		s.paidOnce(op)
	})
}

func TestTimeoutBeforeTheProviderActs(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.failCharge(sandbox.HangBefore)
		op := s.expect(s.payment(), events.StateSucceeded)
		s.Contains(s.rules(op), events.Rule("transport.timeout"))
		s.sameBytes(op, s.sends())
		s.paidOnce(op)
	}, impatient)
}

func TestTimeoutBeforeAnyByteIsSent(t *testing.T) {
	// It never answers a TLS handshake.
	mute, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = mute.Close() })
	onBoth(t, func(s *shop) {
		op := s.expect(s.payment(), events.StateRejected)
		s.True(op.MayPayAgain)
		s.Equal(attempts, op.Attempts)
		s.charged(0)
	}, eachAccount(func(a *config.Account) {
		a.BaseURL, a.Timeout = "https://"+mute.Addr().String(), config.For(100*time.Millisecond)
	}))
}

func TestPassingFaultsAreRetriedUnderOneKey(t *testing.T) {
	faults := []sandbox.FaultKind{
		sandbox.DisconnectBefore, sandbox.DisconnectAfter, sandbox.BadGateway, sandbox.BadGatewayAfter,
		sandbox.RateLimited, sandbox.LockTimeout, sandbox.Unavailable, sandbox.Redirect,
	}
	onBoth(t, func(s *shop) {
		for _, fault := range faults {
			s.t.Log(fault)
			before := len(s.sends())
			s.failCharge(fault)
			op := s.expect(s.paymentFor(events.OrderID(fault)), events.StateSucceeded)
			s.Len(s.sends()[before:], 2)
			s.sameBytes(op, s.sends()[before:])
			s.Len(s.Sandbox.Requests(string(op.ID)), op.Attempts, "every send is a recorded attempt")
			s.Equal(1, s.Charges(op.ID))
		}
		s.charged(len(faults))
	})
}

func TestStripeCreateThatIsLostMakesOneIntent(t *testing.T) {
	s := open(t, stripe)
	s.Script(sandbox.Fault{Call: sandbox.CallCreate, Kind: sandbox.DisconnectAfter})
	op := s.expect(s.payment(), events.StateSucceeded)
	creates := s.sends(sandbox.CallCreate)
	s.Len(creates, 2)
	s.Equal(creates[0].IdempotencyKey, creates[1].IdempotencyKey)
	s.NotEqual(string(op.IdempotencyKey), creates[0].IdempotencyKey)
	s.paidOnce(op)
}

func TestConcurrentSubmitsOfOneIntent(t *testing.T) {
	onBoth(t, func(s *shop) {
		taken, refused := s.race(slices.Repeat([]events.Intent{s.payment()}, 50)...)
		s.Empty(refused)
		for _, op := range taken {
			s.Equal(taken[0].ID, s.in(op, events.StateSucceeded).ID)
		}
		s.Len(s.sends(), 1)
		s.paidOnce(taken[0])
	})
}

func TestConcurrentSubmitsToTwoLedgers(t *testing.T) {
	onBoth(t, func(s *shop) {
		const orders, copies = 12, 8
		s.secondLedger()
		var intents []events.Intent
		for i := range orders * copies {
			intents = append(intents, s.paymentFor(events.OrderID(fmt.Sprint("A-", i/copies))))
		}
		taken, refused := s.race(intents...)
		s.Empty(refused)
		for _, op := range taken {
			s.Equal(1, s.Charges(s.in(op, events.StateSucceeded).ID))
		}
		s.Len(s.sends(), orders)
		s.charged(orders)
		s.Len(logged[events.FulfilmentDecided](s), orders)
	}, externalNATS)
}

func TestRetryWithAChangedParameterIsRefused(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.lose(s.payment(), sandbox.DisconnectAfter)
		requests := s.Sandbox.Totals().Requests
		for field, change := range map[string]func(*events.Intent){
			"amount":          func(i *events.Intent) { i.Amount++ },
			"currency":        func(i *events.Intent) { i.Currency = "USD" },
			"account":         func(i *events.Intent) { i.Account = either(s, adyen, stripe) },
			"customer":        func(i *events.Intent) { i.Customer = "cus_2" },
			"payment_method":  func(i *events.Intent) { i.PaymentMethod = "" },
			"destination":     func(i *events.Intent) { i.Destination = "acct_1" },
			"return_url":      func(i *events.Intent) { i.ReturnURL = "https://shop.example/other" },
			"capture":         func(i *events.Intent) { i.Capture = events.CaptureManual },
			"provider_params": func(i *events.Intent) { i.ProviderParams = `{"metadata":{"a":"b"}}` },
		} {
			intent := s.payment()
			change(&intent)
			s.Equal(field, s.refuses(intent, client.ErrParametersChanged).Field)
		}
		respelled := s.payment()
		respelled.Currency, respelled.Capture, respelled.ProviderParams = "eur", events.CaptureAutomatic, "{ }"
		s.Equal(op, s.SubmitAndWait(respelled))
		s.Equal(requests, s.Sandbox.Totals().Requests)
		s.charged(1)
	})
}

func TestRefusalAfterAnAmbiguousAttemptProvesNothing(t *testing.T) {
	onBoth(t, func(s *shop) {
		for _, refusal := range []sandbox.FaultKind{sandbox.Unauthorized, sandbox.RateLimited, sandbox.ValidationError} {
			s.failCharge(sandbox.DisconnectAfter, refusal, refusal)
			op := s.expect(s.paymentFor(events.OrderID(refusal)), events.StateUnknown)
			s.Equal("We're confirming your payment", op.CustomerMessage)
			s.False(op.MayPayAgain)
			s.Equal(1, s.Charges(op.ID))
		}
		s.charged(3)
	})
}

func TestRefusalOfTheFirstAttemptRejects(t *testing.T) {
	onBoth(t, func(s *shop) {
		for _, refusal := range []sandbox.FaultKind{sandbox.StoredRejection, sandbox.ValidationError} {
			s.failCharge(refusal)
			s.True(s.expect(s.paymentFor(events.OrderID(refusal)), events.StateRejected).MayPayAgain)
		}
		s.Len(s.sends(), 2)
		s.charged(0)
	})
}

func TestStoredErrorIsUnknownAndNotResent(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.failCharge(sandbox.StoredErrorThenEffect)
		op := s.expect(s.payment(), events.StateUnknown)
		s.Equal(events.ReasonStoredError, op.Reason)
		s.charged(0)
		s.refuses(s.successor(op), client.ErrNotSupersedable)

		s.Advance(11 * time.Minute)
		s.deliver()
		s.Len(s.sends(), 1)
		s.paidOnce(op)
	})
}

func TestAdyenKeyStoreOutageIsRetried(t *testing.T) {
	s := open(t, adyen)
	s.failCharge(sandbox.LockTimeout, sandbox.LockTimeout)
	op := s.expect(s.payment(), events.StateSucceeded)
	s.Equal([]events.Rule{"adyen.key_store_down", "adyen.key_store_down", "adyen.authorized"}, s.rules(op))
	s.sameBytes(op, s.sends())
	s.paidOnce(op)
}

func TestTimeBudgetSurvivesARestart(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.failCharge(sandbox.DisconnectAfter)
		op := s.start(s.payment())
		s.await("the failure", func() bool { return slices.Contains(s.rules(op), "transport.connection_lost") })
		s.Stop()
		s.Advance(61 * time.Minute)
		s.Start()
		s.await("sending to stop", func() bool { return len(s.eventsOf(op, "sending.stopped")) > 0 })
		s.Len(s.sends(), 1)
		s.charged(1)
	}, slowRetries)
}

// slowRetries waits from five to ten minutes between attempts.
func slowRetries(c *config.Config) {
	c.Retry.Initial, c.Retry.Max = config.For(10*time.Minute), config.For(10*time.Minute)
}

func TestStoreRefusesAnotherNamespace(t *testing.T) {
	s := open(t, stripe)
	op := s.expect(s.payment(), events.StateSucceeded)
	s.Stop()
	other := s.Config
	other.Namespace = "other"
	_, err := server.Start(t.Context(), server.Options{Config: other, Logger: slog.New(slog.DiscardHandler)})
	s.ErrorContains(err, `belongs to namespace "sandbox"`)
	s.Start()
	s.Equal(op.ID, s.SubmitAndWait(s.payment()).ID)
	s.paidOnce(op)
}

func TestSlowAccountHoldsUpNoOther(t *testing.T) {
	const concurrency, orders = 2, 6
	onBoth(t, func(s *shop) {
		s.Script(sandbox.Fault{Provider: s.provider(), Call: sandbox.CallCharge, Kind: sandbox.HangAfter, Times: concurrency})
		var stuck []client.Operation
		for i := range orders {
			stuck = append(stuck, s.start(s.paymentFor(events.OrderID(fmt.Sprint("slow-", i)))))
		}
		s.await("the slots to fill", func() bool { return s.Sandbox.Totals().Charges == concurrency })
		s.expect(ledgertest.Payment(either(s, adyen, stripe), orderID), events.StateSucceeded)
		s.charged(concurrency + 1)

		s.Sandbox.Release()
		for _, op := range stuck {
			s.UntilState(op.ID, events.StateSucceeded)
		}
		s.charged(orders + 1)
	}, eachAccount(func(a *config.Account) { a.Concurrency, a.Timeout = concurrency, config.For(time.Minute) }))
}

func TestAccountKeepsToItsRate(t *testing.T) {
	const rate, burst, orders = 30, 3, 15
	onBoth(t, func(s *shop) {
		var intents []events.Intent
		for i := range orders {
			intents = append(intents, s.paymentFor(events.OrderID(fmt.Sprint("A-", i))))
		}
		began := time.Now()
		_, refused := s.race(intents...)
		s.Empty(refused)
		// A slow machine only lengthens this.
		s.GreaterOrEqual(time.Since(began), time.Duration(s.Sandbox.Totals().Requests-burst)*time.Second/rate)
		s.charged(orders)
	}, eachAccount(func(a *config.Account) { a.Rate = rate }))
}
