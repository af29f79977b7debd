package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

const (
	defaultPage = 100
	// A page ends early once it has taken pageTime or holds pageMax operations, which fit in one NATS message.
	pageTime = 2 * time.Second
	pageMax  = 500
	// pageReads is how many operations are read at once.
	pageReads = 16
)

func (s *Service) list(ctx context.Context, _ ledger.Caller, r client.ListRequest) (client.Page, error) {
	began, filter := time.Now(), engine.Filter{Account: r.Account, State: r.State}
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	listing, err := s.Engine.List(ctx, filter, r.After, min(cmp.Or(r.Limit, defaultPage), pageMax))
	if err != nil {
		return client.Page{}, err
	}
	// A mistyped name must not read as an account with nothing open.
	if listing.Total == 0 && r.Account != "" && s.Engine.Policy(r.Account).Scope == "" {
		return client.Page{}, &aggregate.RefusalError{
			Code: aggregate.CodeInvalidRequest, Field: "account", Message: fmt.Sprintf("no account named %q is configured, and no open operation matches", r.Account),
		}
	}
	page, done := client.Page{Operations: []client.Operation{}, Total: listing.Total}, 0
	for ids := range slices.Chunk(listing.IDs, pageReads) {
		if done > 0 && time.Since(began) > pageTime {
			break
		}
		views, err := s.loadAll(ctx, ids)
		if err != nil {
			return client.Page{}, err
		}
		for _, view := range views {
			if op := view.Operation; op != nil && filter.Matches(op.Account, op.State) {
				page.Operations = append(page.Operations, s.show(view))
			}
		}
		done += len(ids)
	}
	if listing.More || done < len(listing.IDs) {
		page.Next = listing.IDs[done-1]
	}
	return page, nil
}

// loadAll leaves a quarantined operation's view empty, so that it cannot hide the others.
func (s *Service) loadAll(ctx context.Context, ids []events.OperationID) ([]ledger.View, error) {
	views := make([]ledger.View, len(ids))
	var group errgroup.Group
	for i, id := range ids {
		group.Go(func() (err error) {
			if views[i], err = s.load(ctx, id); errors.Is(err, streams.ErrDamaged) {
				return nil
			}
			return err
		})
	}
	return views, group.Wait()
}

// status counts every record stored before the call, as list does, unless the ledger has stopped.
func (s *Service) status(ctx context.Context, _ ledger.Caller, _ struct{}) (client.Status, error) {
	var reply client.Status
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	if err := s.Log.Whole(ctx); err != nil {
		reply.Stopped = err.Error()
	} else if err := s.Engine.AwaitFollower(ctx); err != nil {
		return client.Status{}, err
	} else if reply.Log, err = s.logStatus(ctx); err != nil {
		return client.Status{}, err
	}
	accounts := map[events.AccountName]*client.AccountStatus{}
	for _, status := range s.Engine.AccountStatuses() {
		shown := &client.AccountStatus{Account: status.Account, State: client.AccountUp, Backlog: status.Backlog}
		if trouble := status.Trouble; trouble.Cause != "" {
			shown.State, shown.Cause, shown.Why, shown.DownSince = client.AccountDown, trouble.Cause, trouble.Explain(), status.Since.UTC()
		}
		if status.Paused {
			shown.State = client.AccountPaused
		}
		accounts[status.Account] = shown
	}
	s.Engine.Survey(func(entity events.EntityID, watch events.Watch) {
		if entity.Kind() != events.EntityOperation || !watch.State.Open() {
			return
		}
		if accounts[watch.Account] == nil {
			accounts[watch.Account] = &client.AccountStatus{Account: watch.Account, State: client.AccountUnconfigured}
		}
		if watch.State == events.StatePending {
			accounts[watch.Account].Pending++
		}
		if watch.State == events.StateUnknown {
			accounts[watch.Account].Unknown++
		}
	})
	for _, name := range slices.Sorted(maps.Keys(accounts)) {
		reply.Accounts = append(reply.Accounts, *accounts[name])
	}
	return reply, nil
}
