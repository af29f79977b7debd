package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	rules "github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// pastPayer makes a payment's records with the ledger's own code, its adapter and the store's keys, but
// with no API, JetStream or HTTP. It is that code's log, index, pacer and provider, for one goroutine.
type pastPayer struct {
	// Log answers for what is not an operation's: the store's origin and its keys.
	*streams.Log
	core    *rules.Ledger
	paying  events.OperationID
	written []streams.Write
}

// payPast sends the records of the orders from first up to end, a payment at a time.
func payPast(ctx context.Context, settings *config.Config, log *streams.Log, keys rules.KeyStore, first, end order, out chan<- []streams.Write) error {
	accounts, err := settings.OpenAccounts()
	if err != nil {
		return err
	}
	var next atomic.Int64
	next.Store(int64(first))
	group, ctx := errgroup.WithContext(ctx)
	for range runtime.NumCPU() {
		p, account := &pastPayer{Log: log}, accounts[adyenAccount]
		p.core = rules.New(rules.Config{
			Namespace: namespace, Log: p, Index: p, Keys: keys,
			Accounts: map[events.AccountName]rules.Account{adyenAccount: {Provider: account.Provider, Policy: account.Policy, Transport: p}},
		})
		group.Go(func() error {
			if err := p.core.Claim(ctx); err != nil {
				return err
			}
			for o := order(next.Add(1) - 1); o < end; o = order(next.Add(1) - 1) {
				if err := p.pay(ctx, o); err != nil {
					return fmt.Errorf("%s: %w", o.id(), err)
				}
				select {
				case out <- p.written:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (p *pastPayer) pay(ctx context.Context, o order) error {
	p.written = nil
	// Only the order at hand is needed, and a full cache would keep the collector busy.
	p.core.DropCache()
	submission, err := p.core.Submit(ctx, rules.Caller{Actor: "anonymous"}, o.intent(adyenAccount), p)
	if err != nil || submission.Attempt == nil {
		return errors.Join(err, errors.New("it was not sent"))
	}
	p.paying = submission.Operation.ID
	view, err := p.core.Perform(ctx, submission.Attempt, p)
	if err != nil {
		return err
	}
	return wantSuccess(view.Operation.State)
}

func (p *pastPayer) Append(_ context.Context, writes ...streams.Write) ([]streams.Sequence, error) {
	if len(writes) != 1 || writes[0].Record.Entity.Kind() != events.EntityOperation {
		return nil, errors.New("a past payment may write only its own history")
	}
	p.written = append(p.written, writes[0])
	return []streams.Sequence{streams.Sequence(len(p.written))}, nil
}

// Load has no operation's records: the order is new, and then in the cache.
func (p *pastPayer) Load(ctx context.Context, entity events.EntityID, after streams.Tip) ([]streams.Stored, error) {
	if entity.Kind() == events.EntityOperation {
		return nil, nil
	}
	return p.Log.Load(ctx, entity, after)
}

func (p *pastPayer) Send(context.Context, providers.Outgoing) providers.Reply {
	const approved = `{"pspReference":%q,"resultCode":"Authorised","amount":{"currency":"EUR","value":4200},"merchantReference":%q}`
	return providers.Reply{Status: http.StatusOK, Body: fmt.Appendf(nil, approved, rand.Text()[:16], p.paying)}
}

func (*pastPayer) Forgotten(events.OrderTag) []events.OperationID { return nil }

func (*pastPayer) Watches(events.EntityID) bool     { return false }
func (*pastPayer) Room(events.AccountName) error    { return nil }
func (*pastPayer) MayStart(events.AccountName) bool { return true }

func (*pastPayer) Lookup(context.Context, events.AccountName, events.Reference) (events.OperationID, error) {
	return "", nil
}
