package streams

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/events"
)

// A roll has four steps: a record closes the head, its stream is sealed, the next is
// created, and a record opens that. The first decides the roll. Each of the others
// follows from what the server holds, so whoever needs to write takes those that are left.

// errRolled means that a write was meant for a segment that has been closed. It is not in the log.
var errRolled = fmt.Errorf("%w: it has moved to a new segment", ErrUnavailable)

// writable returns a series whose head takes records, as far as this process knows.
func (l *Log) writable(ctx context.Context) (*series, error) {
	if now := l.segments.known.Load(); now != nil && now.writable() {
		return now, nil
	}
	if err := l.rolling.take(ctx); err != nil {
		return nil, err
	}
	defer l.rolling.give()
	for range maxRolls {
		if now := l.segments.known.Load(); now != nil && now.writable() {
			return now, nil
		}
		// A successor that is missing may have been lost, and must then not be made anew.
		if _, err := l.witness.look(ctx, "", true); err != nil {
			return nil, err
		}
		if err := l.rollOn(ctx, l.segments.known.Load()); err != nil {
			return nil, err
		}
	}
	return nil, errRolling
}

// rollOn takes the next step of a roll that has begun.
func (l *Log) rollOn(ctx context.Context, now *series) error {
	switch {
	case now.writable():
		return nil
	case !now.head.closed():
		return l.noteStep(ctx, now.head, stepOpened, events.SegmentOpened{Segment: now.head.number})
	case !now.sealed:
		return l.seal(ctx, now)
	default:
		return l.createNext(ctx, now.head)
	}
}

// closeHead begins a roll.
func (l *Log) closeHead(ctx context.Context, now *series) error {
	if err := l.checkRoll(ctx, now.head); err != nil {
		return err
	}
	l.segments.closing.Store(int64(now.head.number))
	if err := l.noteStep(ctx, now.head, stepClosed, events.SegmentClosed{Segment: now.head.number, Earlier: now.archived}); err != nil {
		return err
	}
	_, err := l.witness.look(ctx, "", false)
	return err
}

// checkRoll refuses a roll that could not be finished, since nothing is stored until it is.
func (l *Log) checkRoll(ctx context.Context, head segment) error {
	if _, err := l.Origin(ctx); err != nil {
		return err
	}
	if err := l.MayRoll(ctx); err != nil {
		return err
	}
	return l.tryStream(ctx, head)
}

// MayRoll fails, naming them, if the user lacks rights that a roll needs.
func (l *Log) MayRoll(ctx context.Context) error {
	me, err := l.wire.whoAmI(ctx)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil
	} else if err != nil {
		return err
	}
	if lacking := slices.DeleteFunc(rollRights(), me.Permissions.Publish.cover); len(lacking) > 0 {
		return fmt.Errorf("%w: to archive, the user %s must be allowed to publish to %s, as in this release's nats.conf", ErrDenied, me.User, strings.Join(lacking, ", "))
	}
	return nil
}

// prefixTrials has the subjects of streams that exist for a moment before each roll.
const prefixTrials = "ledger.trials."

// tryStream finds out whether the server would make a stream like a segment's, by the account's limits and the nodes that it has.
func (l *Log) tryStream(ctx context.Context, like segment) error {
	if err := l.removeOldTrials(ctx); err != nil {
		return err
	}
	info, err := l.wire.info(ctx, like.stream())
	if err != nil {
		return err
	}
	token := randomToken()
	config := jetstream.StreamConfig{
		Name: streamLog + "_TRIAL_" + token, Subjects: []string{prefixTrials + token}, Replicas: info.Config.Replicas, Placement: info.Config.Placement, MaxBytes: -1,
	}
	if info.Config.MaxBytes > 0 {
		config.MaxBytes = maxBatchBytes
	}
	if err := call(ctx, l.wire, "STREAM.CREATE", config.Name, config, &response{}); err != nil {
		return fmt.Errorf("the server would not create the next segment's stream: %w", err)
	}
	return l.wire.deleteStream(ctx, config.Name)
}

// removeOldTrials tidies up after ledgers that were killed during one.
func (l *Log) removeOldTrials(ctx context.Context) error {
	names, err := l.wire.streamsOf(ctx, prefixTrials+"*")
	for _, name := range names {
		if info, unknown := l.wire.info(ctx, name); unknown == nil && info.TimeStamp.Sub(info.Created) > 2*requestTimeout {
			err = errors.Join(err, l.wire.deleteStream(ctx, name))
		}
	}
	return err
}

// rollRights lists, for one segment of many, the subjects to which a ledger with an archive publishes.
func rollRights() []string {
	needs, stream := []string{subjectStreamNames}, segment{number: 2}.stream()
	for _, verb := range []string{"STREAM.CREATE", "STREAM.UPDATE", "STREAM.DELETE", "STREAM.INFO", "STREAM.MSG.GET", "DIRECT.GET"} {
		needs = append(needs, "$JS.API."+verb+"."+streamLog, "$JS.API."+verb+"."+stream)
	}
	return needs
}

// noteStep stores the record of a step of a roll, unless another process has.
func (l *Log) noteStep(ctx context.Context, seg segment, step string, event events.Event) error {
	write, err := l.stepWrite(seg, step, event)
	if err != nil {
		return err
	}
	if _, err = l.wire.store(ctx, write.message(seg)); errors.Is(err, ErrConflict) || codeOf(err) == codeSealed {
		return nil
	}
	return err
}

func (l *Log) stepWrite(seg segment, step string, event events.Event) (Write, error) {
	return Tip{}.Next(events.Record{
		ID: rand.Text(), Entity: seg.entity(step), Time: l.now().UTC().Truncate(time.Millisecond), Actor: events.ActorLedger, Events: []events.Event{event},
	})
}

func (l *Log) seal(ctx context.Context, now *series) error {
	last, closed, err := l.segments.closingOf(ctx, now.head)
	if err != nil {
		return err
	}
	next := heading{First: last + 1, PreviousFirst: now.head.first, Archived: closed.Earlier}
	if next.Origin, err = l.Origin(ctx); err != nil {
		return err
	}
	info, err := l.wire.info(ctx, now.head.stream())
	if err != nil || info.Config.Metadata[metaNext] != "" {
		return err
	}
	config := info.Config
	config.Sealed, config.Subjects, config.Metadata = true, []string{now.head.subjects()}, ownMetadata(config.Metadata)
	if config.Metadata[metaNext], err = encodeHeading(next); err != nil {
		return err
	}
	// The account counts a stream's limit as used, and the successor needs the room.
	if config.MaxBytes > 0 {
		config.MaxBytes = min(config.MaxBytes, int64(info.State.Bytes)+maxQueuedBytes)
	}
	return call(ctx, l.wire, "STREAM.UPDATE", config.Name, config, &response{})
}

// createNext gives a sealed segment's successor the same settings.
func (l *Log) createNext(ctx context.Context, sealed segment) error {
	info, err := l.wire.info(ctx, sealed.stream())
	if err != nil {
		return err
	}
	config, next := info.Config, segment{number: sealed.number + 1}
	h, err := parseHeading(config.Name, config.Metadata[metaNext])
	if err != nil {
		return err
	}
	config.Name, config.Subjects, config.FirstSeq, config.Sealed = next.stream(), []string{next.subjects()}, uint64(h.First), false
	config.Metadata = ownMetadata(config.Metadata)
	config.Metadata[metaHeading] = config.Metadata[metaNext]
	delete(config.Metadata, metaNext)
	err = create(ctx, l.wire, stream{name: next.stream(), role: roleLog}, config)
	if codeOf(err) == jetstream.JSErrCodeStreamNameInUse {
		return nil
	}
	return err
}

// ownMetadata returns a copy without what the server adds.
func ownMetadata(metadata map[string]string) map[string]string {
	own := map[string]string{}
	maps.Copy(own, metadata)
	maps.DeleteFunc(own, func(key, _ string) bool { return strings.HasPrefix(key, "_nats") })
	return own
}

// overtaken reports whether a write failed, and stored nothing, because the log has rolled since a series was found.
func (l *Log) overtaken(ctx context.Context, seen *series, err error) bool {
	refused := errors.Is(err, errRolled) || codeOf(err) == codeSealed || errors.Is(err, nats.ErrNoResponders) || gone(err)
	if !refused || errors.Is(err, errUnconfirmed) {
		return false
	}
	now, failed := l.segments.discover(ctx, seen)
	return failed == nil && (now != seen || !now.writable())
}

// endOf returns the last sequence of a series' head by a later look, or zero if it is still open.
func (l *Log) endOf(then *series, after extent) (Sequence, error) {
	switch now := l.segments.known.Load(); {
	case after.segment.number == then.head.number:
		return after.segment.last, nil
	case now.previous.number == then.head.number:
		return now.previous.last, nil
	}
	return 0, errRolling
}

// storeUnguarded stores, all or none and apart from the queue, the messages that build makes for the head.
// It returns the last one's sequence, and the look that showed it to be in the log.
func (l *Log) storeUnguarded(ctx context.Context, build func(head segment) ([]*nats.Msg, error)) (Sequence, extent, error) {
	for range maxRolls {
		now, err := l.writable(ctx)
		if err != nil {
			return 0, extent{}, err
		}
		var last uint64
		messages, err := build(now.head)
		if err == nil {
			last, err = l.wire.store(ctx, messages...)
		}
		if l.overtaken(ctx, now, err) {
			continue
		} else if err != nil {
			return 0, extent{}, err
		}
		after, err := l.witness.look(ctx, "", true)
		if err != nil {
			return 0, after, err
		}
		if end, err := l.endOf(now, after); err != nil || end == 0 || Sequence(last) < end {
			return Sequence(last), after, err
		}
	}
	return 0, extent{}, errRolling
}
