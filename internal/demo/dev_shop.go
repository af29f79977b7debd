package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
)

const (
	// The first orders come at once, so that the console has something to show.
	openingOrders  = 60
	orderInterval  = time.Second
	maxOrders      = 50_000
	ordersPerBatch = 45
	shoppers       = 16
	wait           = 20 * time.Second
)

// shop makes sample orders: mostly plain ones, and some of every kind of trouble.
type shop struct {
	ledger    *client.Client
	providers *Playground
	server    *server.Server
	logger    *slog.Logger
}

func (s *shop) run(ctx context.Context) error {
	if err := errors.Join(s.providers.SetFaultRate(0.08), s.providers.SetWebhookFaultRate(0.15, 30*time.Second, sandbox.WebhookDelay, sandbox.WebhookRepeat)); err != nil {
		return err
	}
	var orders errgroup.Group
	orders.SetLimit(shoppers)
	ticker := time.NewTicker(orderInterval)
	defer ticker.Stop()
	for n := 1; ctx.Err() == nil; n++ {
		if n <= maxOrders {
			orders.Go(func() error {
				if err := s.order(ctx, n); err != nil && ctx.Err() == nil {
					s.logger.Debug("a sample order stopped short", "error", err)
				}
				return nil
			})
		}
		if n > openingOrders {
			select {
			case <-ticker.C:
			case <-ctx.Done():
			case err := <-s.server.Failed():
				return err
			}
		}
	}
	return orders.Wait()
}

func (s *shop) order(ctx context.Context, n int) error {
	random := rand.New(rand.NewPCG(uint64(n), 0))
	intent := events.Intent{
		OrderID: events.OrderID(fmt.Sprintf("S-%d", 1000+n)), Type: events.KindPayment, Account: Stripe,
		Amount: events.Amount(500 + random.IntN(20_000)), Currency: "EUR", Customer: fmt.Sprintf("cus_%d", random.IntN(500)), PaymentMethod: "pm_card",
	}
	if random.IntN(2) == 0 {
		intent.Account = Adyen
	}
	if n%ordersPerBatch == 0 {
		return s.closeBatch(ctx)
	}
	switch n % 30 {
	case 3, 13, 23:
		return s.payWithAnotherCard(ctx, intent)
	case 5, 20:
		intent.Capture = events.CaptureManual
		return s.payThen(ctx, intent, events.Intent{OrderID: intent.OrderID, Type: events.KindCapture})
	case 7, 17:
		return s.payThen(ctx, intent, events.Intent{OrderID: intent.OrderID, Type: events.KindRefund, Reference: "return-1", Amount: intent.Amount / 2})
	case 2, 9, 16, 28:
		return s.sell(ctx, intent, n/7)
	case 11:
		intent.PaymentMethod = "pm_card_3ds"
	case 19:
		return s.loseEveryReply(ctx, intent)
	case 26:
		return s.payThenTrouble(ctx, intent, n/30)
	}
	_, err := s.ledger.Submit(ctx, intent, 0)
	return err
}

func (s *shop) payWithAnotherCard(ctx context.Context, intent events.Intent) error {
	declined := intent
	declined.PaymentMethod = "pm_card_declined"
	first, err := s.ledger.Submit(ctx, declined, wait)
	if err == nil && first.MayPayAgain {
		intent.Supersedes = first.ID
		_, err = s.ledger.Submit(ctx, intent, wait)
	}
	return err
}

func (s *shop) payThen(ctx context.Context, payment, change events.Intent) error {
	_, err := s.ledger.Submit(ctx, payment, wait)
	if err == nil {
		_, err = s.ledger.Submit(ctx, change, 0)
	}
	return err
}

// loseEveryReply leaves a payment that is charged and unknown, until a report or a person decides it.
func (s *shop) loseEveryReply(ctx context.Context, intent events.Intent) error {
	intent.Account = Adyen
	id := string(events.NewOperationID(s.server.Identity().Space(), intent.OrderID, events.KindPayment, "", 0))
	if err := errors.Join(
		s.providers.Script(sandbox.Fault{Match: id, Call: sandbox.CallCharge, Kind: sandbox.DisconnectAfter, Times: 3}),
		s.providers.ScriptWebhooks(sandbox.WebhookFault{Match: id, Kind: sandbox.WebhookDrop})); err != nil {
		return err
	}
	_, err := s.ledger.Submit(ctx, intent, 0)
	return err
}

func (s *shop) payThenTrouble(ctx context.Context, intent events.Intent, turn int) error {
	op, err := s.ledger.Submit(ctx, intent, wait)
	if err != nil {
		return err
	}
	switch turn % 3 {
	case 0:
		_, err = s.providers.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Stripe, Amount: 1250, Currency: "EUR"})
	case 1:
		err = s.providers.OpenDispute(string(op.ID))
	default:
		_, err = s.providers.RefundOutside(string(op.ID), 300)
	}
	return err
}

// closeBatch has both providers pay out. Adyen announces its report by webhook.
func (s *shop) closeBatch(ctx context.Context) error {
	_, stripeErr := s.providers.Payout(sandbox.Stripe)
	_, adyenErr := s.providers.Payout(sandbox.Adyen)
	_, pullErr := s.server.Reports().Pull(ctx, Stripe)
	return errors.Join(stripeErr, adyenErr, pullErr)
}
