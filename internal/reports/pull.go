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
)

const (
	// pullWindow is the most that an interrupted pull has to read again.
	pullWindow = 24 * time.Hour
	// payoutLookback is how long a payout is watched for being itemized, or failing.
	payoutLookback = 35 * 24 * time.Hour
	pullCheck      = time.Minute
	pageTimeout    = time.Minute
)

// puller reads one account's balance. Its position is the account's coverage, which all nodes share.
type puller struct {
	*Service
	name    events.AccountName
	account Account
	balance providers.Balance

	// turn admits one pull at a time, and guards the rest.
	turn     chan struct{}
	lastPull time.Time
	// recent are lines stored from beyond the coverage, which the next pull will meet again.
	recent map[events.LineID]time.Time
}

func newPullers(s *Service) map[events.AccountName]*puller {
	pullers := map[events.AccountName]*puller{}
	for name, account := range s.config.Accounts {
		if balance := account.Provider.Reports().Balance; balance != nil {
			account.Transport = timed{account.Transport}
			pullers[name] = &puller{
				Service: s, name: name, account: account, balance: balance,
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

// Run pulls each account at its interval, until ctx ends. With none to pull it returns at once.
func (s *Service) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, p := range s.pullers {
		if p.account.PullInterval > 0 {
			running.Go(func() { p.run(ctx) })
		}
	}
	running.Wait()
}

func (p *puller) run(ctx context.Context) {
	loop := p.config.Health.RemoteLoop("pull " + string(p.name))
	ticker := time.NewTicker(min(p.account.PullInterval, pullCheck))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if _, err := p.pull(ctx, p.account.PullInterval); ctx.Err() == nil {
			loop.Report(err)
		}
	}
}

// Pull reads an account's new lines and payouts now, and returns how many lines it wrote.
func (s *Service) Pull(ctx context.Context, name events.AccountName) (int, error) {
	if _, err := s.account(name); err != nil {
		return 0, err
	}
	p, ok := s.pullers[name]
	if !ok {
		return 0, invalid("account", "the provider of %s has no balance to pull: import its files", name)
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
	// A provider may list a line a while after the time that it gives it, so coverage stays behind.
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

// pullBalance reads from a time to the present, and covers as far as complete.
func (p *puller) pullBalance(ctx context.Context, from, complete time.Time, store func([]events.ReportLine) error) error {
	maps.DeleteFunc(p.recent, func(_ events.LineID, at time.Time) bool { return at.Before(from) })
	for {
		query := providers.BalanceQuery{From: from}
		to := earlier(from.Add(pullWindow), complete)
		if to.Before(complete) {
			query.To = to
		}
		err := p.balance.Lines(ctx, p.account.Transport, query, func(lines []events.ReportLine) error {
			lines = slices.DeleteFunc(lines, func(line events.ReportLine) bool { return !p.recent[line.ID].IsZero() })
			if err := store(lines); err != nil {
				return err
			}
			for _, line := range lines {
				if !line.At.Before(complete) {
					p.recent[line.ID] = line.At
				}
			}
			return nil
		})
		if err == nil {
			_, err = p.cover(ctx, claim{actor: reportActor(p.name), CoverageClaim: events.CoverageClaim{
				Account: p.name, Basis: events.BasisBalance, From: from, To: to, Origin: events.OriginPulled,
			}})
		}
		if from = to; err != nil || query.To.IsZero() {
			return err
		}
	}
}

// pullPayouts records a payout as itemized only after its lines.
func (p *puller) pullPayouts(ctx context.Context, since time.Time, store func([]events.ReportLine) error) error {
	return p.balance.Payouts(ctx, p.account.Transport, since, func(payout events.PayoutRecorded) error {
		payout.Account = p.name
		entity := reportEntity(p.name, "payout", string(payout.ID))
		last, _, err := p.config.Log.Latest(ctx, entity)
		if err != nil {
			return err
		}
		known := eventsOf[events.PayoutRecorded](last.Record)
		itemized := len(known) == 1 && known[0].Itemized
		if payout.Itemized && !itemized {
			if err := p.balance.Lines(ctx, p.account.Transport, providers.BalanceQuery{Payout: payout.ID}, store); err != nil {
				return err
			}
		}
		payout.Itemized = payout.Itemized || itemized
		_, err = p.update(ctx, entity, reportActor(p.name), func(last events.Record) []events.Event {
			known := eventsOf[events.PayoutRecorded](last)
			if len(known) == 1 && known[0].Status == payout.Status && known[0].Money == payout.Money && known[0].Itemized == payout.Itemized &&
				known[0].ArrivesAt.Equal(payout.ArrivesAt) {
				return nil
			}
			return []events.Event{payout}
		})
		return err
	})
}
