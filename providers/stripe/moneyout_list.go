package stripe

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// moneyOutList is one listing of our transfers, reversals and payouts.
type moneyOutList struct {
	provider  *Provider
	transport providers.Transport
	since     time.Time
	visit     func(events.Receipt) error
}

// all leaves out what the API key may not read, since it cannot have written that either.
func (l moneyOutList) all(ctx context.Context) error {
	noTransfers, err := l.unlessDenied(ctx, l.transfers)
	if err != nil {
		return err
	}
	if _, err := l.unlessDenied(ctx, l.payoutsOf("")); err != nil {
		return err
	}
	noAccounts, err := l.unlessDenied(ctx, l.connectedPayouts)
	if noAccounts && !noTransfers {
		return errors.New("the API key may read transfers, but not the list of connected accounts, whose payouts are needed too: allow it to read accounts")
	}
	return err
}

// unlessDenied reports whether the key may not read a list. It believes that only of two refusals with an answered request between them.
func (l moneyOutList) unlessDenied(ctx context.Context, list func(context.Context) error) (bool, error) {
	if err := list(ctx); !errors.Is(err, errForbidden) {
		return false, err
	}
	if _, err := get[struct{}](ctx, l.provider, l.transport, "/refunds", url.Values{"limit": {"1"}}); err != nil {
		return false, err
	}
	if err := list(ctx); !errors.Is(err, errForbidden) {
		return false, err
	}
	return true, nil
}

// transfers visits those that were made since the time, and the older ones that were reversed since. Only the balance lists every reversal.
func (l moneyOutList) transfers(ctx context.Context) error {
	err := l.provider.each(ctx, l.transport, "/transfers", l.since, func(transfer *object) error { return l.take(ctx, transfer, "") })
	if err != nil || l.since.IsZero() {
		return err
	}
	query := createdBetween(l.since, time.Time{})
	query.Set("type", "transfer_refund")
	query.Set("expand[]", "data.source")
	return strict(eachPage(ctx, l.provider, l.transport, "/balance_transactions", query, func(lines []reversalLine) error {
		for i := range lines {
			if err := l.reversed(ctx, &lines[i].Source); err != nil {
				return err
			}
		}
		return nil
	}))
}

type reversalLine struct {
	ID string `json:"id"`
	// Source is the reversal, or its transfer.
	Source object `json:"source"`
}

func (l reversalLine) cursor() string { return l.ID }

func (l moneyOutList) reversed(ctx context.Context, source *object) error {
	if !source.is(objectReversal) {
		return l.take(ctx, source, "")
	}
	transfer, err := get[object](ctx, l.provider, l.transport, "/transfers/"+string(source.Transfer.reference()), nil)
	if err != nil {
		return err
	}
	return l.take(ctx, &transfer, "")
}

func (l moneyOutList) payoutsOf(account string) func(context.Context) error {
	return func(ctx context.Context) error {
		return l.provider.each(ctx, onAccount{l.transport, account}, "/payouts", l.since, func(payout *object) error { return l.take(ctx, payout, account) })
	}
}

// connectedPayouts asks each connected account, since no list has the payouts of all.
func (l moneyOutList) connectedPayouts(ctx context.Context) error {
	err := l.provider.each(ctx, l.transport, "/accounts", time.Time{}, func(account *object) error {
		if account.reference() == "" {
			return errUnreadable
		}
		if _, err := l.unlessDenied(ctx, l.payoutsOf(account.ID)); !errors.Is(err, errNotConnected) {
			return strict(err)
		}
		return nil
	})
	if errors.Is(err, errNotConnected) {
		// The account is no platform.
		return nil
	}
	return err
}

// strict keeps a refusal that comes further into a listing from being read as "the key may not read this list".
func strict(err error) error {
	if errors.Is(err, errForbidden) {
		return errors.New(err.Error())
	}
	return err
}

func (l moneyOutList) take(ctx context.Context, o *object, account string) error {
	if o.operation() == "" || o.Automatic {
		return nil
	}
	found := moneyOutFindings(o, account)
	if len(found) == 0 {
		return fmt.Errorf("%s of %s: %w", o.reference(), o.operation(), errUnreadable)
	}
	found, err := l.provider.withAllReversals(ctx, l.transport, o, found)
	if err != nil {
		return strict(err)
	}
	return l.visit(listed(o, "", found))
}
