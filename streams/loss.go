package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sort"
	"strings"

	"github.com/opledger/opledger/events"
)

// Guard readies the log for a ledger, which must call it before it writes.
// From then on every append and load fails with ErrLost while the log lacks
// anything that it has acknowledged.
//
// If the store was restored, or has lost records since a ledger last ran, Guard
// takes what is left as the log, and keeps the loss for HandOverLoss. It fails if a
// better copy of the log may exist than the one that leads, or if nothing is left.
func (l *Log) Guard(ctx context.Context) error {
	var found finding
	if err := l.patiently(ctx, func(ctx context.Context) (err error) { found, err = l.examine(ctx); return err }); err != nil {
		return err
	}
	if found.Cause != "" {
		if err := l.beginAnew(ctx, &found); err != nil {
			return fmt.Errorf("take stock after a loss (%s): %w", found.Detail, err)
		}
	}
	l.witness.mu.Lock()
	l.witness.on, l.witness.known = true, found.known
	l.witness.mu.Unlock()
	return l.patiently(ctx, func(ctx context.Context) error { return l.witness.catchUp(ctx, found.known) })
}

// HandOverLoss has record write into the log the loss that Guard found, if any.
// The loss is kept, for the next ledger that starts, until that has succeeded.
func (l *Log) HandOverLoss(ctx context.Context, record func(context.Context, events.Loss) error) error {
	var owed events.Loss
	err := l.patiently(ctx, func(ctx context.Context) (err error) {
		owed, _, err = readMark[events.Loss](ctx, l.wire, owedMark)
		return err
	})
	if err != nil || owed.Cause == "" {
		return err
	}
	if err := record(ctx, owed); err != nil {
		return err
	}
	// The records that tell of the loss must not themselves be lost unseen.
	if _, err := l.witness.share(ctx); err != nil {
		return err
	}
	return putMark(ctx, l.wire, owedMark, struct{}{})
}

// owedMark holds a loss between its finding and its record in the log.
const owedMark = "loss"

// finding is the state of the log at a start.
type finding struct {
	// Loss has no Cause if the log is whole.
	events.Loss
	known    reach
	replica  extent
	restored restoreState
}

func (l *Log) patiently(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, setupPatience)
	defer cancel()
	return patiently(ctx, func() error { return step(ctx) })
}

func (l *Log) examine(ctx context.Context) (f finding, err error) {
	if f.restored, err = readRestoreState(ctx, l.wire); err != nil {
		return f, err
	}
	if f.known, err = l.witness.recall(ctx); err != nil {
		return f, err
	}
	if f.restored.Stage == restoreFinished {
		f.Cause, f.Detail = events.LossRestore, "restored from "+cmp.Or(f.restored.Backup, "a backup")
		f.known = reach{Losses: f.known.Losses, anchor: f.restored.Reached, Gaps: f.restored.Gaps}
		f.replica, err = l.wire.extent(ctx, streamLog, "")
		return f, err
	}
	// The feeds are a second witness, and the only one in a store of version 1.
	if announced, err := l.lastAnnounced(ctx); err != nil {
		return f, err
	} else if announced > f.known.Last {
		f.known.anchor = anchor{Last: announced}
	}
	judge := func(ctx context.Context, replica extent) (string, error) {
		if what := f.known.shortfall(replica); what != "" {
			return what, nil
		}
		return l.witness.reread(ctx, f.known.anchor)
	}
	var what string
	if f.replica, what, err = l.bestCopy(ctx, streamLog, judge); what == "" || err != nil {
		return f, err
	}
	if f.replica.Messages == 0 {
		return f, fmt.Errorf("%w: it is empty on %s, though it had %d. Start NATS with its own data folder, or restore a backup", ErrLost, f.replica.Node, f.known.Last)
	}
	f.Cause, f.Detail = events.LossDamage, fmt.Sprintf("the log on %s has lost records: %s", f.replica.Node, what)
	return f, nil
}

func (l *Log) lastAnnounced(ctx context.Context) (announced Sequence, err error) {
	for _, feed := range Feeds() {
		writer := feedWriter{wire: l.wire, feed: feed}
		if _, err := writer.locate(ctx); err != nil {
			return 0, err
		}
		announced = max(announced, writer.end.Position.Source)
	}
	return announced, nil
}

// beginAnew takes what is left as the log. Each step can be repeated, and the
// loss is kept in a mark before anything that shows it is changed.
func (l *Log) beginAnew(ctx context.Context, f *finding) error {
	kept, err := l.keptThrough(ctx, f.known.anchor, f.replica)
	if err != nil {
		return err
	}
	stock, err := l.takeStock(ctx, Sequence(f.replica.Last))
	if err != nil {
		return err
	}
	if err := l.bound(ctx, f, kept, newGaps(stock.gaps, stock.mendedGaps())); err != nil {
		return err
	}
	if _, err := updateMark(ctx, l.wire, owedMark, func(owed events.Loss) (events.Loss, bool) {
		return f.Loss, owed.Cause == "" || f.From.Before(owed.From)
	}); err != nil {
		return err
	}
	if err := l.forgetHidden(ctx, stock); err != nil {
		return err
	}
	for _, feed := range Feeds() {
		if err := rewind(ctx, l.wire, feed, position{kept, math.MaxInt32}); err != nil {
			return err
		}
	}
	if err := l.keepQuarantined(ctx, f.restored.Damaged); err != nil {
		return err
	}
	f.known = reach{Losses: f.known.Losses + 1, Missing: f.replica.missing(), Gaps: stock.gaps[:min(len(stock.gaps), maxGaps)]}
	if f.known.anchor, err = l.witness.anchorOf(ctx, f.replica); err != nil {
		return err
	}
	if err := errors.Join(putMark(ctx, l.wire, reachMark, f.known), l.witness.note(f.known)); err != nil {
		return err
	}
	return putMark(ctx, l.wire, restoreMark, restoreState{Stage: restoreCleared})
}

// keptThrough returns the last record from before a cut. Any that follow it took the places of lost ones.
func (l *Log) keptThrough(ctx context.Context, known anchor, replica extent) (Sequence, error) {
	if what, err := l.witness.reread(ctx, known); err != nil || what == "" && Sequence(replica.Last) >= known.Last || known.StoredBy.IsZero() {
		return Sequence(replica.Last), err
	}
	var failure error
	kept := sort.Search(int(min(Sequence(replica.Last), known.Last-1)), func(i int) bool {
		msg, found, err := l.wire.get(ctx, streamLog, query{Sequence: uint64(i) + 1, NextOf: ">"})
		failure = errors.Join(failure, err)
		return !found || msg.Time.After(known.StoredBy)
	})
	return Sequence(kept), failure
}

// bound dates a loss from the last whole record before anything that is newly missing.
func (l *Log) bound(ctx context.Context, f *finding, kept Sequence, gaps []Gap) error {
	fresh := newGaps(gaps, f.known.Gaps)
	if len(fresh) > 0 {
		kept = min(kept, fresh[0].First-1)
		f.Detail += "; it cannot read " + describeGaps(fresh)
	}
	for ; kept > 0; kept-- {
		stored, found, err := l.At(ctx, kept)
		if err != nil {
			return err
		}
		if found && stored.Damage == nil {
			f.From = stored.Record.Time
			break
		}
	}
	return nil
}

// Gap is a run of sequences whose messages cannot be read.
type Gap struct {
	First Sequence `json:"first"`
	Last  Sequence `json:"last"`
}

// maxGaps keeps a mark small. A gap that is left out only makes a later loss seem older.
const maxGaps = 1000

func (g Gap) String() string {
	if g.First == g.Last {
		return decimal(g.First)
	}
	return decimal(g.First) + " to " + decimal(g.Last)
}

// newGaps returns the gaps that do not lie within known ones.
func newGaps(gaps, known []Gap) (fresh []Gap) {
next:
	for _, gap := range gaps {
		for _, old := range known {
			if old.First <= gap.First && gap.Last <= old.Last {
				continue next
			}
		}
		fresh = append(fresh, gap)
	}
	return fresh
}

func describeGaps(gaps []Gap) string {
	const shown = 5
	var parts []string
	for _, gap := range gaps[:min(len(gaps), shown)] {
		parts = append(parts, gap.String())
	}
	if len(gaps) > shown {
		parts = append(parts, fmt.Sprintf("and %d more runs", len(gaps)-shown))
	}
	if len(gaps) == 1 && gaps[0].First == gaps[0].Last {
		return "record " + parts[0]
	}
	return "records " + strings.Join(parts, ", ")
}
