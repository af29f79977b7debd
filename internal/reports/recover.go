package reports

import (
	"context"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/streams"
)

const (
	// recoveryCheck is how often an account in recovery is looked at, and maxRecoveryPause how long a failure can put that off.
	recoveryCheck    = 250 * time.Millisecond
	maxRecoveryPause = time.Minute
)

// Recoverer ends each account's recovery once the provider's evidence covers its window
// (rule 16). Every node runs one: evidence that is gathered twice is recorded once.
type Recoverer struct {
	Engine  *engine.Engine
	Reports *Service

	mu       sync.Mutex
	failures map[events.AccountName]error
}

// Run works until ctx ends.
func (r *Recoverer) Run(ctx context.Context) error {
	var running sync.WaitGroup
	for account := range r.Reports.config.Accounts {
		running.Go(func() { r.run(ctx, account) })
	}
	running.Wait()
	return nil
}

// Failure returns why this node's latest try at an account's evidence failed, or nil.
func (r *Recoverer) Failure(account events.AccountName) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failures[account]
}

func (r *Recoverer) run(ctx context.Context, account events.AccountName) {
	var gathered, ended events.Loss
	for pause := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		recovery := r.Engine.Recovery(account)
		if !recovery.UnderWay() || recovery.Loss == ended {
			pause = time.Second
			continue
		}
		covered, err := r.gather(ctx, account, recovery.Loss, gathered == recovery.Loss)
		if err == nil && covered {
			if err = r.Engine.EndRecovery(ctx, account, recovery.Loss); err == nil {
				ended = recovery.Loss
			}
		}
		r.report(account, err)
		if pause = min(max(2*pause, recoveryCheck), maxRecoveryPause); err == nil {
			gathered, pause = recovery.Loss, recoveryCheck
		}
	}
}

func (r *Recoverer) report(account events.AccountName, err error) {
	r.Reports.config.Health.RemoteLoop("recovery of " + string(account)).Report(err)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failures == nil {
		r.failures = map[events.AccountName]error{}
	}
	r.failures[account] = err
}

// gather brings in the evidence that can be had now, and reports whether that is all. A provider with
// lists is asked at once, and again when no forgotten attempt can still be on its way.
func (r *Recoverer) gather(ctx context.Context, account events.AccountName, loss events.Loss, again bool) (bool, error) {
	if !r.Engine.Lists(account) {
		if !again && loss.Cause == events.LossDamage {
			if err := r.Reports.matchAgain(ctx, account, loss); err != nil {
				return false, err
			}
		}
		return r.Reports.Covers(ctx, account, loss.From, loss.To, true)
	}
	quiet := r.Engine.Now().After(r.Engine.QuietAt(account, loss))
	if again && !quiet {
		return false, nil
	}
	var open []events.OperationID
	r.Engine.Survey(func(entity events.EntityID, watch events.Watch) {
		if entity.Kind() == events.EntityOperation && watch.Account == account {
			open = append(open, events.OperationID(entity))
		}
	})
	return quiet, r.Engine.Gather(ctx, account, loss, open)
}

// matchAgain shows the orders the lines that were stored during a loss's window. They have outlived
// the records that they were matched to, and would count as covered without being matched again.
func (s *Service) matchAgain(ctx context.Context, account events.AccountName, loss events.Loss) error {
	last, err := s.config.Log.Last(ctx)
	if err != nil {
		return err
	}
	return s.config.Log.Read(ctx, 0, last, func(batch []streams.Stored) error {
		for i := range batch {
			record := &batch[i].Record
			for _, chunk := range eventsOf[events.LinesRecorded](*record) {
				if chunk.Account != account || record.Time.Before(loss.From) {
					continue
				}
				if err := s.match(ctx, chunk, false); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// ReportsNeeded returns the period that reports of every attempt must cover to end a recovery.
func (r *Recoverer) ReportsNeeded(name events.AccountName, loss events.Loss) (from, to time.Time) {
	account := r.Reports.config.Accounts[name]
	return loss.From.Add(-account.skew()).Truncate(time.Second), loss.To.Add(account.margin(events.BasisAttempts) + time.Second).Truncate(time.Second)
}
