package projections

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/streams"
)

const (
	// A transaction takes whole batches from the log until it has this much.
	maxBatchRecords = 16384
	maxBatchBytes   = 32 << 20
	// gatherTime lets an operation's records meet in one transaction, so that
	// a busy ledger's rows are written once.
	gatherTime = 100 * time.Millisecond
	// idleCheck is how soon a quiet projector notices a restore or a rebuild.
	idleCheck = 2 * time.Second
)

// pump reads and decodes the next records while the last are being written.
type pump struct {
	store    *Store
	log      Log
	after    streams.Sequence
	gather   time.Duration
	live     bool
	total    streams.Sequence
	progress Progress
}

func (p *pump) from(ctx context.Context, source func(context.Context, func([]streams.Stored) error) error) error {
	group, ctx := errgroup.WithContext(ctx)
	small, large := make(chan []streams.Stored), make(chan []streams.Stored)
	group.Go(func() error {
		err := source(ctx, func(batch []streams.Stored) error { return send(ctx, small, slices.Clone(batch)) })
		if err == nil {
			close(small)
		}
		return err
	})
	group.Go(func() error { return p.merge(ctx, small, large) })
	group.Go(func() error {
		for {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case batch, open := <-large:
				if !open {
					return nil
				}
				if err := p.commit(ctx, batch); err != nil {
					return err
				}
			}
		}
	})
	return group.Wait()
}

// merge joins the log's batches into a transaction's worth, and sends an empty
// one when the log is quiet.
func (p *pump) merge(ctx context.Context, small <-chan []streams.Stored, large chan<- []streams.Stored) error {
	var (
		merged []streams.Stored
		bytes  int
		ready  chan<- []streams.Stored // Nil until the batch has waited long enough.
	)
	timer := time.NewTimer(idleCheck)
	defer timer.Stop()
	for {
		incoming := small
		if len(merged) >= maxBatchRecords || bytes >= maxBatchBytes {
			incoming, ready = nil, large
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
			ready = large
		case ready <- merged:
			merged, bytes, ready = nil, 0, nil
			timer.Reset(idleCheck)
		case batch, open := <-incoming:
			if !open {
				defer close(large)
				return send(ctx, large, merged)
			}
			if len(merged) == 0 {
				timer.Reset(p.gather)
			}
			merged = append(merged, batch...)
			for _, stored := range batch {
				bytes += len(stored.Data)
			}
		}
	}
}

// commit checks the log before every transaction: once one record of a
// restored log is folded, the anchor can no longer tell.
func (p *pump) commit(ctx context.Context, batch []streams.Stored) error {
	state, err := p.store.verified(ctx, p.log)
	if err != nil {
		return err
	}
	if state.Sequence < p.after || p.live && state.Rebuilding {
		return errMoved
	}
	if len(batch) == 0 {
		return nil
	}
	if err := p.store.apply(ctx, p.after, batch); err != nil {
		return err
	}
	p.after = batch[len(batch)-1].Sequence
	if p.progress != nil {
		p.progress(min(p.after, p.total), p.total)
	}
	return nil
}

func send(ctx context.Context, to chan<- []streams.Stored, batch []streams.Stored) error {
	select {
	case to <- batch:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
