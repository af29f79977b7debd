package demo

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/events"
)

const sellers = 4

// sell takes a payment for a seller and passes on all but a commission. Now and then
// a part is taken back, or the seller is paid out, or that payout comes back from the bank.
func (s *shop) sell(ctx context.Context, payment events.Intent, turn int) error {
	payment.Account = Stripe
	if _, err := s.ledger.Submit(ctx, payment, wait); err != nil {
		return err
	}
	share := events.Intent{
		OrderID: payment.OrderID, Type: events.KindTransfer, Reference: "share", Account: Stripe,
		Amount: payment.Amount * 9 / 10, Currency: payment.Currency, Destination: fmt.Sprintf("acct_seller_%d", 1+turn%sellers),
	}
	transfer, err := s.ledger.Submit(ctx, share, wait)
	if err != nil || transfer.State != events.StateSucceeded {
		return err
	}
	switch turn % 3 {
	case 1:
		_, err = s.ledger.Submit(ctx, events.Intent{
			OrderID: payment.OrderID, Type: events.KindTransferReversal, Reference: "claim-1", Transfer: transfer.ID, Amount: share.Amount / 4, Currency: share.Currency,
		}, 0)
	case 2:
		share.OrderID, share.Type, share.Reference = "payout-"+payment.OrderID, events.KindPayout, ""
		err = s.payOut(ctx, share, turn%15 == 5)
	}
	return err
}

func (s *shop) payOut(ctx context.Context, intent events.Intent, comesBack bool) error {
	payout, err := s.ledger.Submit(ctx, intent, wait)
	if err == nil {
		err = s.providers.PayPayout(string(payout.ID))
	}
	if err == nil && comesBack {
		err = s.providers.FailPayout(string(payout.ID))
	}
	return err
}
