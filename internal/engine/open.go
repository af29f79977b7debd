package engine

import (
	"context"
	"slices"

	"github.com/opledger/opledger/events"
)

// Filter picks among the operations on which something is still to happen. An empty field matches all.
type Filter struct {
	Account events.AccountName
	State   events.State
}

// Matches leaves out a hold unless the filter asks for its state, since a hold is no open outcome.
func (f Filter) Matches(account events.AccountName, state events.State) bool {
	return (f.Account == "" || f.Account == account) && (f.State == state || (f.State == "" && state.Open()))
}

// Listing is a page of operations, by id.
type Listing struct {
	IDs []events.OperationID
	// Total counts the matches on all pages. More means that some follow this page.
	Total int
	More  bool
}

// List returns the first matches whose id comes after another. It sees every record stored before the call.
func (e *Engine) List(ctx context.Context, filter Filter, after events.OperationID, limit int) (Listing, error) {
	if err := e.AwaitFollower(ctx); err != nil {
		return Listing{}, err
	}
	return e.board.list(filter, after, limit), nil
}

func (b *board) list(filter Filter, after events.OperationID, limit int) Listing {
	b.mu.RLock()
	defer b.mu.RUnlock()
	var page Listing
	for entity, watched := range b.Watches {
		if entity.Kind() != events.EntityOperation || !filter.Matches(watched.Account, watched.State) {
			continue
		}
		page.Total++
		if id := events.OperationID(entity); id > after {
			at, _ := slices.BinarySearch(page.IDs, id)
			if page.IDs = slices.Insert(page.IDs, at, id); len(page.IDs) > limit {
				page.IDs, page.More = page.IDs[:limit], true
			}
		}
	}
	return page
}

// AwaitFollower returns once the board holds every record that the log has now.
func (e *Engine) AwaitFollower(ctx context.Context) error {
	last, err := e.options.Log.Last(ctx)
	for through, _ := e.board.position(); err == nil && through < last; through, _ = e.board.position() {
		err = e.options.Clock.Sleep(ctx, followerPoll)
	}
	return err
}
