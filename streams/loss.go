package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/archive"
)

// lossChecks is "off" only in the program that `make bench` links to measure what the checks cost.
var lossChecks = "on"

// Guard readies the log for a ledger, which must call it before it writes.
// From then on every append and load fails with ErrLost while the log lacks
// anything that it has acknowledged.
//
// If the store was restored, or has lost records since a ledger last ran, Guard
// takes what is left as the log, and keeps the loss for HandOverLoss. It fails if a
// better copy of the log may exist than the one that leads, or if nothing is left.
func (l *Log) Guard(ctx context.Context) error {
	if err := l.readyArchive(ctx); err != nil || lossChecks == "off" {
		return err
	}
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
	if err := l.patiently(ctx, func(ctx context.Context) error { return l.witness.catchUp(ctx, found.known) }); err != nil {
		return err
	}
	return l.patiently(ctx, l.leadWithKeys)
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
	last, err := l.Last(ctx)
	if err != nil {
		return err
	}
	if _, err := updateMark(ctx, l.wire, toldMark, func(all []told) ([]told, bool) {
		all = slices.DeleteFunc(all, func(earlier told) bool { return !earlier.From.Before(owed.From) })
		return append(all, told{From: owed.From, Through: last}), true
	}); err != nil {
		return err
	}
	return putMark(ctx, l.wire, owedMark, struct{}{})
}

// toldMark lists the losses that the log has recorded. A further loss may take those records, and then inherits their windows.
const toldMark = "losses"

// told is the start of a loss's window, and where the log ended once it had recorded that loss.
type told struct {
	From    time.Time `json:"from"`
	Through Sequence  `json:"through"`
}

// owedMark holds a loss between its finding and its record in the log.
const owedMark = "loss"

// finding is the state of the log at a start.
type finding struct {
	// Loss has no Cause if the log is whole.
	events.Loss
	known reach
	// replica is the head, and missing counts what each segment that is not archived has dropped.
	replica extent
	missing map[int]uint64
	// strays are the archive's segments that are no part of the log, and that no earlier loss has accounted for.
	strays   []archive.Segment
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
		return f, l.measureAll(ctx, &f)
	}
	// The feeds are a second witness, and the only one in a store of version 1.
	if announced, err := l.lastAnnounced(ctx); err != nil {
		return f, err
	} else if announced > f.known.Last {
		f.known.anchor = anchor{Last: announced}
	}
	node, what, err := l.judgeSegments(ctx, f.known)
	if err == nil {
		err = l.measureAll(ctx, &f)
	}
	if err != nil {
		return f, err
	}
	if what == "" && len(f.strays) > 0 {
		stray := f.strays[len(f.strays)-1]
		node, what = f.replica.Node, describeStray(stray, f.replica.Last)
		f.known.anchor = anchor{Last: max(f.known.Last, Sequence(stray.Last))}
	}
	if what == "" {
		return f, nil
	}
	if f.replica.Messages == 0 {
		return f, fmt.Errorf("%w: it is empty on %s, though it had %d. Start NATS with its own data folder, or restore a backup", ErrLost, node, f.known.Last)
	}
	f.Cause, f.Detail = events.LossDamage, fmt.Sprintf("the log on %s has lost records: %s", node, what)
	return f, nil
}

// judgeSegments has the best copy of each segment that is not archived lead, and says what one still lacks.
func (l *Log) judgeSegments(ctx context.Context, known reach) (node, what string, err error) {
	now, err := l.segments.discover(ctx, l.segments.known.Load())
	if err != nil {
		return "", "", err
	}
	for _, seg := range now.unarchived() {
		leader, lacks, err := l.bestCopy(ctx, seg.stream(), func(ctx context.Context, _ extent) (string, error) {
			if seg != now.head {
				replica, err := l.segments.measure(ctx, seg, "")
				return known.dropped(replica), err
			}
			replica, err := l.segments.extent(ctx, "")
			if what := known.shortfall(replica); what != "" || err != nil {
				return what, err
			}
			return l.witness.reread(ctx, known.anchor)
		})
		if gone(err) && seg != now.head && !l.segments.lookElsewhere(ctx, now) {
			return "", "", fmt.Errorf("%w: the stream %s is gone, and was not yet archived. Start NATS with its own data folder, or restore a backup", ErrLost, seg.stream())
		} else if err != nil {
			return "", "", err
		}
		if what == "" {
			node, what = leader.Node, lacks
		}
	}
	return node, what, nil
}

// measureAll notes where the log ends, what its streams have dropped, and what the archive has that it lacks.
func (l *Log) measureAll(ctx context.Context, f *finding) (err error) {
	// The archive is listed first, since another ledger may be adding to both.
	if l.segments.archive != nil {
		if err := l.segments.fromArchive(func(a *archive.Archive) (err error) { f.strays, err = a.List(ctx); return err }); err != nil {
			return err
		}
	}
	if f.replica, err = l.segments.extent(ctx, ""); err != nil {
		return err
	}
	f.strays = slices.DeleteFunc(f.strays, func(files archive.Segment) bool { return slices.Contains(f.known.Strays, files.Digest) })
	if f.strays, err = l.strays(ctx, f.strays); err != nil {
		return err
	}
	f.missing = map[int]uint64{f.replica.segment.number: f.replica.missing()}
	for _, seg := range l.segments.known.Load().unarchived()[1:] {
		replica, err := l.segments.measure(ctx, seg, "")
		if err != nil {
			return err
		}
		f.missing[seg.number] = replica.missing()
	}
	return nil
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
	// The archive cannot change, so its gaps are known.
	archived := Sequence(l.segments.known.Load().archived.Last)
	stock, err := l.takeStock(ctx, archived, Sequence(f.replica.Last))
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
	gaps := append(slices.DeleteFunc(f.known.Gaps, func(gap Gap) bool { return gap.Last > archived }), stock.gaps...)
	f.known = reach{Losses: f.known.Losses + 1, Missing: f.missing, Strays: f.known.Strays, Gaps: gaps[:min(len(gaps), maxGaps)]}
	for _, stray := range f.strays {
		f.known.Strays = append(f.known.Strays, stray.Digest)
	}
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
	p := l.pager()
	kept := sort.Search(int(min(Sequence(replica.Last), known.Last-1)), func(i int) bool {
		msg, found, err := p.following(ctx, Sequence(i))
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
	earlier, _, err := readMark[[]told](ctx, l.wire, toldMark)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	// The list is in order of time.
	inherited := slices.IndexFunc(earlier, func(t told) bool { return t.Through > kept })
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
	if inherited >= 0 && earlier[inherited].From.Before(f.From) {
		f.From = earlier[inherited].From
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
