package streams

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// How often the store is checked.
const (
	lookInterval   = 200 * time.Millisecond
	checkInterval  = time.Second
	censusInterval = 5 * time.Second
	trimInterval   = time.Hour
	// soleCopySpacing separates the marks of how far a log reaches that has one
	// copy, on a server of its own. Nothing else would tell of its loss after a power cut.
	soleCopySpacing = 20 * time.Millisecond
)

// Watcher is told what Watch finds. All its functions must be set.
type Watcher struct {
	// Found is told of each fault when it first shows.
	Found func(Fault)
	// Unreadable is told of each record that no copy of the log can read, every time that it is found.
	// It reports whether the record has been mended.
	Unreadable func(Sequence) (mended bool)
	// IntentsLost must see to it that a person hears of a loss from the queue. It is called again if it fails.
	IntentsLost func(ctx context.Context, detail string) error
}

// Watch checks the store until the context ends. It needs Guard first, and every relay running.
func (l *Log) Watch(ctx context.Context, watcher Watcher) error {
	if lossChecks == "off" {
		<-ctx.Done()
		return nil
	}
	var checks sync.WaitGroup
	every := func(interval time.Duration, name string, round func(context.Context) error) {
		checks.Go(func() {
			for {
				err := round(ctx)
				if ctx.Err() != nil {
					return
				}
				l.report("check_"+name, err)
				for _, fault := range l.faults.list(true) {
					watcher.Found(fault)
				}
				wait := interval
				if err != nil {
					wait = min(max(interval, retryPause), censusInterval)
				}
				if pause(ctx, wait) != nil {
					return
				}
			}
		})
	}
	scrub, queue := newScrubber(l, watcher.Unreadable), &queueWatch{log: l, lost: watcher.IntentsLost}
	every(lookInterval, "log", l.watchLog)
	every(0, "marks", l.keepReach)
	every(checkInterval, "queue", queue.round)
	every(checkInterval, "scrub", scrub.round)
	every(censusInterval, "copies", (&copyWatch{log: l}).round)
	every(roomInterval, "room", l.wire.measureRoom)
	began := time.Now()
	every(trimInterval, "trim", func(ctx context.Context) error { return l.trim(ctx, began) })
	every(archivedTrimSpacing, "trim_archived", func(ctx context.Context) error { return l.trimArchived(ctx, began, keptNotices) })
	checks.Wait()
	scrub.close()
	return nil
}

// Whole fails, saying what is missing and what to do, unless the log's leader has all that it acknowledged.
func (l *Log) Whole(ctx context.Context) error {
	_, err := l.witness.look(ctx, "", false)
	if short, ok := errors.AsType[*shortfallError](err); ok {
		return fmt.Errorf("%w. %s", short, advice(short.replica))
	}
	return err
}

func advice(replica extent) string {
	switch {
	case len(replica.Peers) > 0:
		return "The ledger has stopped until a whole copy leads. If that lasts, stop " + replica.Node + "; if no copy is whole, restart every ledger to begin recovery"
	case replica.Messages == 0:
		return "The ledger has stopped. Start NATS with its own data folder, or restore a backup"
	default:
		return "The ledger has stopped. Check the disk, then restart every ledger, which records the loss and begins recovery"
	}
}

// watchLog keeps the witness's look fresh, and moves the lead away from a bad copy.
func (l *Log) watchLog(ctx context.Context) error {
	if l.wire.local != nil {
		if err := l.wire.local.SyncFolder(streamIntents); err != nil {
			return err
		}
	}
	_, err := l.witness.look(ctx, "", false)
	if err == nil {
		err = l.witness.lookBack(ctx)
	}
	short, ok := errors.AsType[*shortfallError](err)
	if !ok || l.wire.replicated() && time.Since(short.since) < StepDown {
		return err
	}
	stream := short.replica.segment.stream()
	l.faults.raise(Fault{FaultLoss, stream, short.replica.Node, short.Error() + ". " + advice(short.replica)}, electionPatience)
	if len(short.replica.Peers) == 0 {
		return err
	}
	l.faults.raise(badCopy(stream, short.replica.Node, short.what), lingering)
	return errors.Join(err, l.leave(ctx, stream, short.replica))
}

// keepReach shares how far the log reaches, so that a restart and the other ledgers know it too.
func (l *Log) keepReach(ctx context.Context) error {
	for due := time.Now().Add(checkInterval); time.Now().Before(due); {
		l.witness.mu.Lock()
		moved, sole := l.witness.moved.next(), l.wire.local == nil && len(l.witness.seen.Peers) == 0
		l.witness.mu.Unlock()
		if !sole {
			moved = nil
		} else if _, err := l.shareReach(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(due)):
		case <-moved:
			_ = pause(ctx, soleCopySpacing) // The next round reports an ended context.
		}
	}
	shared, err := l.shareReach(ctx)
	if err != nil {
		return err
	}
	if err := l.witness.catchUp(ctx, shared); !errors.Is(err, ErrLost) {
		return err
	}
	return nil // watchLog reports it.
}

func (l *Log) shareReach(ctx context.Context) (reach, error) {
	shared, err := l.witness.share(ctx)
	// An empty server has taken the store's place. The mark keeps a restarted ledger from taking it for a new one.
	if codeOf(err) == jetstream.JSErrCodeStreamNotFound && l.witness.standing().lacking != nil && !l.wire.replicated() {
		if err = ensure(ctx, l.wire, streamNamed(streamMarks), 1); err == nil {
			shared, err = l.witness.share(ctx)
		}
	}
	return shared, err
}
