package reports

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
)

// checkoutCheck is how often the expired checkouts are held against the coverage.
const checkoutCheck = time.Second

// CheckoutSweeper ends the checkouts that ran out unpaid, once reports of every attempt
// cover their whole life. Every node runs one: what is found twice is recorded once.
type CheckoutSweeper struct {
	Engine  *engine.Engine
	Reports *Service

	swept map[events.AccountName]*sweep
}

// sweep spares reading an order again while the coverage that fell short of it stays the same.
type sweep struct {
	periods []events.CoverageRecorded
	short   map[events.OperationID]bool
}

// Run works until ctx ends.
func (c *CheckoutSweeper) Run(ctx context.Context) error {
	c.swept = map[events.AccountName]*sweep{}
	health := c.Reports.config.Health.RemoteLoop("expired checkouts")
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(checkoutCheck):
		}
		var errs []error
		for account, expired := range c.expired() {
			errs = append(errs, c.sweep(ctx, account, expired))
		}
		if ctx.Err() == nil {
			health.Report(errors.Join(errs...))
		}
	}
}

// expired returns when each checkout expired that now waits for a report.
func (c *CheckoutSweeper) expired() map[events.AccountName]map[events.OperationID]time.Time {
	all, now := map[events.AccountName]map[events.OperationID]time.Time{}, c.Engine.Now()
	c.Engine.Survey(func(entity events.EntityID, watch events.Watch) {
		if !watch.RunsOut || now.Before(watch.CheckoutExpiresAt) {
			return
		}
		if all[watch.Account] == nil {
			all[watch.Account] = map[events.OperationID]time.Time{}
		}
		all[watch.Account][events.OperationID(entity)] = watch.CheckoutExpiresAt
	})
	return all
}

func (c *CheckoutSweeper) sweep(ctx context.Context, name events.AccountName, expired map[events.OperationID]time.Time) error {
	account, known := c.Reports.config.Accounts[name]
	if !known || c.Engine.Recovery(name).UnderWay() {
		return nil
	}
	periods, err := c.Reports.coverage(ctx, name)
	if err != nil {
		return err
	}
	last := c.swept[name]
	if last == nil || !slices.EqualFunc(last.periods, periods, samePeriod) {
		last = &sweep{periods, map[events.OperationID]bool{}}
		c.swept[name] = last
	}
	for id, at := range expired {
		if last.short[id] || account.listsTries(periods, period{at, at}) == nil {
			continue
		}
		if last.short[id], err = c.cover(ctx, id); err != nil && !ledger.Quarantined(err) {
			return err
		}
	}
	return nil
}

// cover reads the coverage afresh, since a long sweep may outlast the withdrawal of a period.
func (c *CheckoutSweeper) cover(ctx context.Context, id events.OperationID) (short bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	view, err := c.Engine.Get(ctx, id)
	if err != nil {
		return false, err
	}
	from, to := view.Operation.CheckoutLife()
	periods, err := c.Reports.coverage(ctx, view.Operation.Account)
	known := c.Reports.config.Accounts[view.Operation.Account].listsTries(periods, period{from, to})
	if err != nil || known == nil {
		return err == nil, err
	}
	return false, c.Engine.CoverCheckout(ctx, view, aggregate.CoverCheckout{Operation: id, From: known.From, To: known.To})
}

// listsTries returns the covered period that has every try begun in a checkout's life, or nil.
func (a Account) listsTries(periods []events.CoverageRecorded, life period) *events.CoverageRecorded {
	for i, known := range periods {
		if known.Basis == events.BasisAttempts && !known.From.After(life.from) && life.to.Add(a.margin(known.Basis)).Before(known.To) {
			return &periods[i]
		}
	}
	return nil
}

func samePeriod(a, b events.CoverageRecorded) bool {
	return a.Basis == b.Basis && a.From.Equal(b.From) && a.To.Equal(b.To)
}
