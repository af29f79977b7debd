package reports

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/stripe"
)

const (
	// pullWindow is the most that an interrupted pull has to read again.
	pullWindow = 24 * time.Hour
	// payoutLookback is how long a payout is watched for being itemized, or failing.
	payoutLookback = 35 * 24 * time.Hour
	pullCheck      = time.Minute
	pageTimeout    = time.Minute
)

// puller reads one Stripe account's balance. Its position is the account's coverage, which all nodes share.
type puller struct {
	*Evidence
	name     events.AccountName
	account  Account
	provider *stripe.Provider

	// turn admits one pull at a time, and guards the rest.
	turn     chan struct{}
	lastPull time.Time
	// recent are lines stored from beyond the coverage, which the next pull will meet again.
	recent map[events.LineID]time.Time
}

func newPullers(e *Evidence) map[events.AccountName]*puller {
	pullers := map[events.AccountName]*puller{}
	for name, account := range e.config.Accounts {
		if provider, ok := account.Provider.(*stripe.Provider); ok {
			account.Transport = timed{account.Transport}
			pullers[name] = &puller{
				Evidence: e, name: name, account: account, provider: provider,
				turn: make(chan struct{}, 1), recent: map[events.LineID]time.Time{},
			}
		}
	}
	return pullers
}

type timed struct{ providers.Transport }

func (t timed) Send(ctx context.Context, request providers.Outgoing) providers.Reply {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	return t.Transport.Send(ctx, request)
}

// Run pulls each Stripe account at its interval, until ctx ends. Without one it returns at once.
func (e *Evidence) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, p := range e.pullers {
		if p.account.PullInterval > 0 {
			running.Go(func() { p.run(ctx) })
		}
	}
	running.Wait()
}

func (p *puller) run(ctx context.Context) {
	ticker := time.NewTicker(min(p.account.PullInterval, pullCheck))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if _, err := p.pull(ctx, p.account.PullInterval); err != nil && ctx.Err() == nil {
			p.config.Logger.Error("the balance could not be pulled", "account", p.name, "error", err)
		}
	}
}

// Pull reads a Stripe account's new balance transactions and payouts now, and returns how many lines it wrote.
func (e *Evidence) Pull(ctx context.Context, name events.AccountName) (int, error) {
	if _, err := e.account(name); err != nil {
		return 0, err
	}
	p, ok := e.pullers[name]
	if !ok {
		return 0, invalid("account", "only a Stripe account can be pulled; import the files of %s", name)
	}
	return p.pull(ctx, 0)
}

// pull does nothing if this node or another pulled less than an interval ago.
func (p *puller) pull(ctx context.Context, interval time.Duration) (recorded int, err error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	start, position, err := p.position(ctx)
	if err != nil {
		return 0, err
	}
	now, lag := p.config.Now(), p.account.margin(events.BasisBalance)
	last := later(p.lastPull, start.Add(p.account.skew()))
	if position.After(start) {
		last = later(last, position.Add(lag))
	}
	if interval > 0 && now.Sub(last) < interval {
		return 0, nil
	}
	store := func(lines []events.ReportLine) error {
		fresh, err := p.record(ctx, reportActor(p.name), events.LinesRecorded{Account: p.name, Basis: events.BasisBalance, Lines: lines})
		if fresh {
			recorded += len(lines)
		}
		return err
	}
	// Stripe may list a transaction a while after the time that it gives it, so coverage stays behind.
	err = errors.Join(p.pullBalance(ctx, position, now.Add(-lag).Truncate(time.Second), store),
		p.pullPayouts(ctx, later(start, position.Add(-payoutLookback)), store))
	if err != nil {
		return recorded, fmt.Errorf("pull %s: %w", p.name, err)
	}
	p.lastPull = now
	return recorded, nil
}

// position returns when the ledger began, and how far from then the balance is covered without a gap.
func (p *puller) position(ctx context.Context) (start, position time.Time, err error) {
	first, found, err := p.config.Log.At(ctx, 1)
	if err != nil {
		return start, position, err
	}
	if !found || first.Damage != nil {
		return start, position, errors.New("the log's first record, from whose time the balance is read, is missing or damaged")
	}
	start = first.Record.Time.Add(-p.account.skew()).Truncate(time.Second)
	periods, err := p.coverage(ctx, p.name)
	for _, known := range periods {
		if known.Basis == events.BasisBalance && !known.From.After(start) && known.To.After(start) {
			return start, known.To, err
		}
	}
	return start, start, err
}

// pullBalance reads from a time to the present, and covers as far as settled.
func (p *puller) pullBalance(ctx context.Context, from, settled time.Time, store func([]events.ReportLine) error) error {
	maps.DeleteFunc(p.recent, func(_ events.LineID, at time.Time) bool { return at.Before(from) })
	for {
		query := stripe.BalanceQuery{From: from}
		to := earlier(from.Add(pullWindow), settled)
		if to.Before(settled) {
			query.To = to
		}
		err := p.provider.BalanceTransactions(ctx, p.account.Transport, query, func(lines []events.ReportLine) error {
			lines = slices.DeleteFunc(lines, func(line events.ReportLine) bool { return !p.recent[line.ID].IsZero() })
			if err := store(lines); err != nil {
				return err
			}
			for _, line := range lines {
				if !line.At.Before(settled) {
					p.recent[line.ID] = line.At
				}
			}
			return nil
		})
		if err == nil {
			err = p.cover(ctx, reportActor(p.name), p.name, events.BasisBalance, from, to)
		}
		if from = to; err != nil || query.To.IsZero() {
			return err
		}
	}
}

// pullPayouts records a payout as itemized only after its lines.
func (p *puller) pullPayouts(ctx context.Context, since time.Time, store func([]events.ReportLine) error) error {
	return p.provider.Payouts(ctx, p.account.Transport, since, func(payout events.PayoutRecorded) error {
		payout.Account = p.name
		entity := reportEntity(p.name, "payout", string(payout.ID))
		last, _, err := p.config.Log.Latest(ctx, entity)
		if err != nil {
			return err
		}
		known := eventsOf[events.PayoutRecorded](last.Record)
		itemized := len(known) == 1 && known[0].Itemized
		if payout.Itemized && !itemized {
			if err := p.provider.BalanceTransactions(ctx, p.account.Transport, stripe.BalanceQuery{Payout: payout.ID}, store); err != nil {
				return err
			}
		}
		payout.Itemized = payout.Itemized || itemized
		_, err = p.update(ctx, entity, reportActor(p.name), func(last events.Record) []events.Event {
			known := eventsOf[events.PayoutRecorded](last)
			if len(known) == 1 && known[0].Status == payout.Status && known[0].Money == payout.Money && known[0].Itemized == payout.Itemized {
				return nil
			}
			return []events.Event{payout}
		})
		return err
	})
}
