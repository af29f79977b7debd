package streams

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
)

const (
	reachMark = "reach"
	// freshLook is the age up to which a look at the log lets a write go out.
	freshLook = 500 * time.Millisecond
)

// ErrLost means that the log lacks records that it acknowledged. It comes with ErrUnavailable.
var ErrLost = errors.New("the log has lost records")

// reach is how far the log is known to have come. A server that repairs a file
// cuts it short and gives its sequences out again, so this is kept outside the log's files.
type reach struct {
	// Losses counts the losses that were recorded. Each one makes earlier reaches void.
	Losses int `json:"losses,omitempty"`
	anchor
	// Missing counts, by segment, the records that the server had dropped when the last loss was recorded.
	Missing map[int]uint64 `json:"dropped,omitempty"`
	// Strays are the digests of the archive's segments that were no part of the log then.
	Strays []events.Hash `json:"strays,omitempty"`
	// Gaps are the records that could not be read then.
	Gaps []Gap `json:"gaps,omitempty"`
}

// anchor is the last record known.
type anchor struct {
	Last Sequence `json:"last"`
	// Hash is empty if the record could not be read.
	Hash events.Hash `json:"hash,omitempty"`
	// StoredBy is a time, by the server's clock, at which the record was there.
	StoredBy time.Time `json:"stored_by,omitzero"`
}

func (r reach) beyond(other reach) bool {
	return cmp.Or(cmp.Compare(r.Losses, other.Losses), cmp.Compare(r.Last, other.Last)) > 0
}

// shortfall says what a copy of the log lacks, going by its counts, or nothing.
func (r reach) shortfall(replica extent) string {
	if Sequence(replica.Last) < r.Last {
		return fmt.Sprintf("it ends at record %d, though record %d was stored", replica.Last, r.Last)
	}
	return r.dropped(replica)
}

// dropped says how many records a copy of one segment lacks before its end, or nothing.
func (r reach) dropped(replica extent) string {
	if known := r.Missing[replica.segment.number]; replica.missing() > known {
		return fmt.Sprintf("%d of its %d records are gone", replica.missing()-known, replica.Last)
	}
	return ""
}

// witness holds what the server says of the log against what it has said
// before. It is idle in a process that only reads.
type witness struct {
	wire     *wire
	segments *segments

	mu    sync.Mutex
	on    bool
	known reach
	// seen is the last look that found the log whole. Its anchor was read under that term.
	seen   extent
	seenAt time.Time
	// lacking is not nil while the log is found wanting.
	lacking *shortfallError
	moved   signal
}

// shortfallError says which copy of the log lacks what.
type shortfallError struct {
	replica extent
	what    string
	since   time.Time
}

func (e *shortfallError) Error() string {
	return fmt.Sprintf("%v on %s: %s", ErrLost, e.replica.Node, e.what)
}

func (*shortfallError) Unwrap() []error { return []error{ErrLost, ErrUnavailable} }

// standing is what a witness knew at one moment.
type standing struct {
	on      bool
	known   reach
	seen    extent
	fresh   bool
	lacking *shortfallError
}

func (w *witness) standing() standing {
	w.mu.Lock()
	defer w.mu.Unlock()
	return standing{w.on, w.known, w.seen, time.Since(w.seenAt) < freshLook, w.lacking}
}

// admit fails unless the log was found whole a moment ago. A write to a bad
// copy would be caught afterwards too, but would bury the place of the cut.
func (w *witness) admit(ctx context.Context) (standing, error) {
	s := w.standing()
	if s.on && s.lacking != nil {
		return s, s.lacking
	}
	if !s.on || s.fresh && s.seen.term.reconnects == w.wire.nc.Stats().Reconnects {
		return s, nil
	}
	_, err := w.look(ctx, "", false)
	return w.standing(), err
}

// look asks the leader how far the log reaches, and fails if that is less than
// is known. What was read or stored before it began can then be trusted. It
// also reads the anchor again if it is told to, or the server may have changed.
func (w *witness) look(ctx context.Context, entity events.EntityID, thorough bool) (extent, error) {
	s := w.standing()
	replica, err := w.segments.extent(ctx, entity)
	if !s.on {
		return replica, err
	}
	var what string
	switch {
	case gone(err):
		replica.segment = w.segments.known.Load().head
		replica.Node, what = w.wire.node(), fmt.Sprintf("the stream %s is gone, with %d records", replica.segment.stream(), s.known.Last)
	case err == nil:
		what = s.known.shortfall(replica)
		if what == "" && (thorough || s.lacking != nil || replica.term != s.seen.term) {
			if what, err = w.reread(ctx, s.known.anchor); what == "" && err == nil {
				err = w.lookBack(ctx)
			}
		}
	}
	return replica, w.conclude(replica, what, err)
}

// lookAt is look for the head or the previous segment, whichever a read has used.
func (w *witness) lookAt(ctx context.Context, seg segment, entity events.EntityID) (extent, error) {
	if seg.number >= w.segments.known.Load().head.number {
		return w.look(ctx, entity, false)
	}
	s := w.standing()
	replica, err := w.segments.measure(ctx, seg, entity)
	if what := s.known.dropped(replica); s.on && err == nil && what != "" {
		return replica, w.conclude(replica, what, nil)
	}
	return replica, err
}

// lookBack fails if the previous segment, until it is archived, has lost anything.
func (w *witness) lookBack(ctx context.Context) error {
	now := w.segments.known.Load()
	if len(now.unarchived()) == 1 {
		return nil
	}
	_, err := w.lookAt(ctx, now.previous, "")
	if !gone(err) {
		return err
	} else if w.segments.lookElsewhere(ctx, now) {
		return nil
	}
	return w.conclude(extent{segment: now.previous, Node: w.wire.node()}, "the stream "+now.previous.stream()+" is gone, and was not yet archived", nil)
}

// reread finds out whether a log that is long enough was cut and has grown again.
func (w *witness) reread(ctx context.Context, known anchor) (string, error) {
	now := w.segments.known.Load()
	seg, live := now.holding(known.Last)
	if known.Hash == "" || !live {
		return "", nil
	}
	msg, found, err := w.wire.get(ctx, seg.stream(), query{Sequence: uint64(known.Last)})
	if gone(err) && seg != now.head {
		return "", nil // It was retired, or lookBack misses it.
	}
	// A record that is counted but cannot be read is damage, which its entity's guard contains.
	if found && events.Sum(msg.Data) != known.Hash {
		return fmt.Sprintf("record %d is not the one that was stored", known.Last), nil
	}
	return "", err
}

func (w *witness) conclude(replica extent, what string, failure error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case what != "":
		since := time.Now()
		if w.lacking != nil {
			since = w.lacking.since
		}
		w.lacking = &shortfallError{replica, what, since}
		return w.lacking
	case failure != nil:
		w.seenAt = time.Time{}
		return failure
	}
	if replica.Last >= w.seen.Last || replica.term != w.seen.term {
		w.seen = replica
	}
	w.seenAt, w.lacking = time.Now(), nil
	return nil
}

// advance moves the anchor forward. Beside an embedded server it is noted in a
// file at once, so that a kill cannot come between an acknowledgement and its trace.
func (w *witness) advance(to anchor) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.on || to.Last <= w.known.Last {
		return nil
	}
	w.known.anchor = to
	w.moved.raise()
	return w.note(w.known)
}

func (w *witness) note(known reach) error {
	if w.wire.local == nil {
		return nil
	}
	data, err := json.Marshal(reach{Losses: known.Losses, anchor: known.anchor})
	if err != nil {
		return err
	}
	return classify(w.wire.local.Note(data))
}

// extend adds records to the last look, if they follow it and begin no history.
func (w *witness) extend(first, last Sequence) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.seen.Last+1 == uint64(first) {
		w.seen.Last, w.seen.Messages = uint64(last), w.seen.Messages+uint64(last-first+1)
	}
}

// recall returns the furthest reach that was kept.
func (w *witness) recall(ctx context.Context) (reach, error) {
	kept, _, err := readMark[reach](ctx, w.wire, reachMark)
	if err == nil && kept.Losses == 0 && kept.Missing == nil {
		var dropped uint64
		if dropped, _, err = readMark[uint64](ctx, w.wire, "dropped"); dropped > 0 { // Version 1 kept only this.
			kept.Missing = map[int]uint64{firstSegment.number: dropped}
		}
	}
	var noted reach
	// A note that a power cut tore is passed over.
	if w.wire.local != nil && json.Unmarshal(w.wire.local.LastNote(), &noted) == nil && noted.beyond(kept) {
		kept.Losses, kept.anchor = noted.Losses, noted.anchor
	}
	return kept, err
}

// share keeps this process's reach in the store's marks, unless another ledger's is further. It returns that mark.
func (w *witness) share(ctx context.Context) (reach, error) {
	known := w.standing().known
	return updateMark(ctx, w.wire, reachMark, func(kept reach) (reach, bool) { return known, known.beyond(kept) })
}

// catchUp takes over what other ledgers know: their mark, and then their last record.
func (w *witness) catchUp(ctx context.Context, shared reach) error {
	if shared.Losses == w.standing().known.Losses && shared.Last > w.standing().known.Last {
		if _, err := w.look(ctx, "", true); err != nil {
			return err
		}
		if err := w.advance(shared.anchor); err != nil {
			return err
		}
	}
	// An idle log is not read, or the server would keep its last file in memory, where damage does not show.
	replica, err := w.look(ctx, "", false)
	if err != nil || Sequence(replica.Last) <= w.standing().known.Last {
		return err
	}
	last, err := w.anchorOf(ctx, replica)
	if err != nil {
		return err
	}
	if _, err := w.look(ctx, "", true); err != nil {
		return err
	}
	return w.advance(last)
}

func (w *witness) anchorOf(ctx context.Context, replica extent) (anchor, error) {
	last := anchor{Last: Sequence(replica.Last), StoredBy: replica.LastTime}
	if last.Last < replica.segment.first {
		return last, nil
	}
	msg, found, err := w.wire.get(ctx, replica.segment.stream(), query{Sequence: replica.Last})
	if found {
		last.Hash = events.Sum(msg.Data)
	}
	return last, err
}
