package streams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/events"
)

// stock is what a reading of the whole log found.
type stock struct {
	through Sequence
	gaps    []Gap
	// mended holds the damaged records whose histories have been replaced.
	mended map[Sequence]bool
	// bySubject counts the messages under a hash of their subject, which takes less memory.
	bySubject map[uint64]uint32
	seed      maphash.Seed
}

func newStock() *stock { return &stock{bySubject: map[uint64]uint32{}, seed: maphash.MakeSeed()} }

// add counts the next message that could be read.
func (s *stock) add(msg message) {
	s.skipTo(Sequence(msg.Sequence) - 1)
	s.through = Sequence(msg.Sequence)
	s.noteMended(msg)
	if s.bySubject != nil && msg.batch != archivedBatch {
		s.bySubject[maphash.String(s.seed, msg.Subject)]++
	}
}

// skipTo notes that nothing more could be read up to a sequence.
func (s *stock) skipTo(last Sequence) {
	if last > s.through {
		s.gaps, s.through = append(s.gaps, Gap{s.through + 1, last}), last
	}
}

// takeStock reads the log after one sequence and through another.
func (l *Log) takeStock(ctx context.Context, after, through Sequence) (*stock, error) {
	s, p := newStock(), l.pager()
	s.through = after
	defer p.close()
	for s.through < through {
		page, err := p.readable(ctx, s.through, through)
		if err != nil {
			return nil, err
		}
		if len(page) == 0 {
			s.skipTo(through)
		}
		for _, msg := range page {
			s.add(msg)
		}
	}
	return s, nil
}

// unread visits, a shard at a time, the entities of which a segment's index
// counts more messages than a stock has, with the difference.
func (l *Log) unread(ctx context.Context, s *stock, seg segment, visit func(shard string, more map[events.EntityID]uint64) error) error {
	index, err := l.wire.extent(ctx, seg.stream(), prefixEvents+">")
	if err != nil {
		return err
	}
	if len(index.BySubject) < index.Subjects {
		return l.unreadByShard(ctx, s, seg, visit)
	}
	return s.compare(index.BySubject, visit)
}

// unreadByShard is for a segment with more subjects than one reply lists.
func (l *Log) unreadByShard(ctx context.Context, s *stock, seg segment, visit func(string, map[events.EntityID]uint64) error) error {
	for n := range 256 {
		shard, all := fmt.Sprintf("%02x", n), map[string]uint64{}
		for offset, full := 0, true; full; {
			index, err := l.wire.extentBy(ctx, seg.stream(), infoRequest{Subjects: seg.prefix() + shard + ".*", Offset: offset})
			if err != nil {
				return err
			}
			maps.Copy(all, index.BySubject)
			offset, full = offset+len(index.BySubject), len(index.BySubject) > 0
		}
		if err := s.compare(all, visit); err != nil {
			return err
		}
	}
	return nil
}

func (s *stock) compare(index map[string]uint64, visit func(string, map[events.EntityID]uint64) error) error {
	shards := map[string]map[events.EntityID]uint64{}
	for subject, count := range index {
		if read, entity := uint64(s.bySubject[maphash.String(s.seed, subject)]), subjectEntity(subject); count > read && entity.Valid() {
			if shards[entity.Shard()] == nil {
				shards[entity.Shard()] = map[events.EntityID]uint64{}
			}
			shards[entity.Shard()][entity] = count - read
		}
	}
	for shard, more := range shards {
		if err := visit(shard, more); err != nil {
			return err
		}
	}
	return nil
}

func forgottenMark(seg segment, shard string) string {
	return "forgotten." + seg.stream() + "." + shard
}

// forgetHidden notes the messages that the server's index goes on counting
// after it has cut them from a file. The loss stands for them, so they no longer damage their entities.
func (l *Log) forgetHidden(ctx context.Context, s *stock) error {
	for _, seg := range l.segments.known.Load().unarchived() {
		if err := l.unread(ctx, s, seg, func(shard string, more map[events.EntityID]uint64) error {
			return putMark(ctx, l.wire, forgottenMark(seg, shard), more)
		}); err != nil {
			return err
		}
	}
	return nil
}

// keepQuarantined ends some entities' histories with a message that is no
// record. A backup leaves out what cannot be read, so they would otherwise look whole.
func (l *Log) keepQuarantined(ctx context.Context, entities []events.EntityID) error {
	for _, entity := range entities {
		if _, _, err := l.Latest(ctx, entity); errors.Is(err, ErrDamaged) {
			continue
		} else if err != nil {
			return err
		}
		if _, _, err := l.storeUnguarded(ctx, func(head segment) ([]*nats.Msg, error) {
			return []*nats.Msg{{Subject: head.subject(entity), Data: []byte(placeholder(entity))}}, nil
		}); err != nil {
			return err
		}
	}
	return nil
}

const placeholderStart = "The backup lacked a record of "

func placeholder(entity events.EntityID) string { return placeholderStart + string(entity) + "." }

func (m message) placeholder() bool { return bytes.HasPrefix(m.Data, []byte(placeholderStart)) }

// Placeholder reports whether a restore wrote the message to keep a history quarantined. It never held a record.
func (s Stored) Placeholder() bool {
	return s.Damage != nil && string(s.Data) == placeholder(s.Record.Entity)
}
