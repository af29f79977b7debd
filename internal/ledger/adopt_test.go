package ledger_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// lagging is a bench whose provider cannot be asked, and whose index knows an owner only once it has caught up.
type lagging struct {
	*bench
	indexed events.OperationID
}

func (*lagging) Existing(_ context.Context, _ providers.Transport, reference events.Reference) (providers.Existing, error) {
	return providers.Existing{Reference: reference}, nil
}

func (l *lagging) Lookup(context.Context, events.AccountName, events.Reference) (events.OperationID, error) {
	return l.indexed, nil
}

func TestAStatedAdoptionWaitsForTheIndex(t *testing.T) {
	t.Parallel()
	b := &lagging{bench: newBench()}
	own := b.pay(t).Operation.ID
	before := b.last
	adopt := func(await func(context.Context) error) error {
		l := ledger.New(ledger.Config{
			Namespace: "test", Log: b, Index: b, AwaitIndex: await, Accounts: map[events.AccountName]ledger.Account{"main": {Provider: b}},
		})
		_, err := l.Adopt(t.Context(), ledger.Caller{Actor: "shop"}, ledger.Adoption{
			OrderID: "other", Account: "main", ProviderReference: "P", Money: events.Money{Amount: 100, Currency: "EUR"},
		})
		return err
	}
	require.ErrorIs(t, adopt(func(context.Context) error { return context.DeadlineExceeded }), streams.ErrUnavailable)
	require.ErrorContains(t, adopt(func(context.Context) error { b.indexed = own; return nil }), string(own))
	require.Equal(t, before, b.last, "it recorded something")
}
