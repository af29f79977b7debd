package streams

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/opledger/opledger/events"
)

// Damage is what a reading of the whole log could not read.
type Damage struct {
	// Unmended are the missing records that the log does not yet call mended.
	Unmended []Sequence
	// Quarantined are the histories that lack one of them. With none, every history that did has been replaced.
	Quarantined []events.EntityID
}

// SurveyDamage reads the whole log. It fails with ErrLost if the server has dropped records, since nothing then says whose they were.
func (l *Log) SurveyDamage(ctx context.Context) (damage Damage, err error) {
	known, err := l.witness.recall(ctx)
	if err != nil {
		return damage, err
	}
	replica, err := l.segments.extent(ctx, "")
	if err != nil {
		return damage, err
	}
	if known.shortfall(replica) != "" {
		return damage, ErrLost
	}
	held, err := l.takeStock(ctx, 0, Sequence(replica.Last))
	if err != nil {
		return damage, err
	}
	for _, gap := range newGaps(held.gaps, known.Gaps) {
		damage.Unmended = append(damage.Unmended, held.unmended(gap)...)
	}
	if len(damage.Unmended) == 0 {
		return damage, nil
	}
	if !l.counts() {
		l.CountRecords()
	}
	damage.Quarantined, err = l.lacking(ctx, held)
	return damage, err
}

// lacking returns the histories that cannot be loaded for want of a record that a stock lacks.
func (l *Log) lacking(ctx context.Context, held *stock) ([]events.EntityID, error) {
	now := l.segments.known.Load()
	suspects, err := l.suspects(ctx, held, now.archived.Quarantined, now.unarchived()...)
	if err != nil {
		return nil, err
	}
	return l.unloadable(ctx, suspects)
}

// suspects adds to some entities those of which a stock has less than the segments' indexes count.
func (l *Log) suspects(ctx context.Context, held *stock, known []events.EntityID, segs ...segment) ([]events.EntityID, error) {
	suspects := slices.Clone(known)
	for _, seg := range segs {
		if err := l.unread(ctx, held, seg, func(_ string, more map[events.EntityID]uint64) error {
			suspects = slices.AppendSeq(suspects, maps.Keys(more))
			return nil
		}); err != nil {
			return nil, err
		}
	}
	slices.Sort(suspects)
	return slices.Compact(suspects), nil
}

// unloadable returns those of some entities whose histories are damaged.
func (l *Log) unloadable(ctx context.Context, suspects []events.EntityID) (entities []events.EntityID, err error) {
	for _, entity := range suspects {
		if _, err := l.Load(ctx, entity, Tip{}); errors.Is(err, ErrDamaged) {
			entities = append(entities, entity)
		} else if err != nil {
			return nil, err
		}
	}
	return entities, nil
}

func (s *stock) noteMended(msg message) {
	if subjectEntity(msg.Subject).Kind() != events.EntityMending {
		return
	}
	for _, event := range msg.decode().Record.Events {
		if mended, ok := event.(events.DamageMended); ok {
			if s.mended == nil {
				s.mended = map[Sequence]bool{}
			}
			for _, at := range mended.Sequences {
				s.mended[Sequence(at)] = true
			}
		}
	}
}

func (s *stock) unmended(gap Gap) (left []Sequence) {
	for at := gap.First; at <= gap.Last; at++ {
		if !s.mended[at] {
			left = append(left, at)
		}
	}
	return left
}

// mendedGaps returns the gaps that no history needs any more.
func (s *stock) mendedGaps() []Gap {
	return slices.DeleteFunc(slices.Clone(s.gaps), func(gap Gap) bool { return !s.mended[gap.First] || len(s.unmended(gap)) > 0 })
}
