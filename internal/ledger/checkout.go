package ledger

import (
	"context"

	"github.com/opledger/opledger/aggregate"
)

// CoverCheckout records that reports list every try at a hosted payment's checkout, which ends one that
// nobody paid. The order first hears any evidence that it could not take when that came.
func (l *Ledger) CoverCheckout(ctx context.Context, view View, command aggregate.CoverCheckout) error {
	if err := l.deliverKept(ctx, view); err != nil {
		return err
	}
	_, err := l.change(ctx, command.Operation, evidence{account: view.Operation.Account, fromReport: true}.caller(), command)
	return err
}
