package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/archive"
)

// ErrNoArchive means that a request needs archived records, and the process was given no archive. It comes with ErrUnavailable.
var ErrNoArchive = errors.New("part of the log is archived, and the settings name no archive: set url under [archive]")

// UseArchive gives the log the second home of its records. Call it before anything else. With nil there is none.
func (l *Log) UseArchive(a *archive.Archive) { l.segments.archive = a }

// Archived returns the newest segment that this process reads from the archive, or zero. It does no I/O.
func (l *Log) Archived() archive.Segment {
	if now := l.segments.known.Load(); now != nil {
		return filesOf(now.archived)
	}
	return archive.Segment{}
}

func filesOf(archived events.SegmentArchived) archive.Segment {
	return archive.Segment{First: archived.First, Last: archived.Last, Digest: archived.Digest}
}

// fromArchive makes a request of the archive. Whatever goes wrong there says nothing of any history, so it is never damage.
func (s *segments) fromArchive(request func(*archive.Archive) error) error {
	err := ErrNoArchive
	if s.archive != nil {
		err = request(s.archive)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}

// keepIfOwn keeps the ledger's own histories in memory. It reads them again and again, and new orders and
// pauses depend on them, which an outage of the archive must not stop.
func (s *segments) keepIfOwn(entity events.EntityID) {
	own := []events.EntityKind{events.EntityLedger, events.EntityDataKeys, events.EntityAccount, events.EntityPin, events.EntityRecovery}
	if s.archive != nil && slices.Contains(own, entity.Kind()) {
		s.archive.Keep(entitySubject(entity))
	}
}

// What an archived message's one byte of headers says. An ordinary record has none.
const (
	flagUnlinked byte = 1 << iota
	flagReinstated
	flagTears
)

// archivedBatch stands for every batch in the archive, which keeps only where one breaks off inside a decision.
const archivedBatch = "archived"

// archived returns a message in the archive's form. before is the readable one that precedes it.
func (m message) archived(before message) archive.Message {
	var flags byte
	if !m.linked {
		flags |= flagUnlinked
	}
	if m.reinstated {
		flags |= flagReinstated
	}
	if m.tears || before.batch != "" && m.batch != before.batch && before.decode().continued() {
		flags |= flagTears
	}
	kept := archive.Message{Sequence: m.Sequence, Subject: entitySubject(subjectEntity(m.Subject)), Time: m.Time, Data: m.Data}
	if m.linked {
		kept.Previous = uint64(m.previous)
	}
	if flags != 0 {
		kept.Headers = []byte{flags}
	}
	return kept
}

func unarchive(kept archive.Message) message {
	var flags byte
	if len(kept.Headers) > 0 {
		flags = kept.Headers[0]
	}
	return message{
		Subject: kept.Subject, Sequence: kept.Sequence, Data: kept.Data, Time: kept.Time, batch: archivedBatch, previous: Sequence(kept.Previous),
		linked: flags&flagUnlinked == 0, reinstated: flags&flagReinstated != 0, tears: flags&flagTears != 0,
	}
}

// archivedPage returns up to limit of the archived messages after one sequence and through another.
func (s *segments) archivedPage(ctx context.Context, newest events.SegmentArchived, after, through, limit Sequence) (page []message, err error) {
	enough, bytes := errors.New("the page is full"), 0
	err = s.fromArchive(func(a *archive.Archive) error {
		err := a.Read(ctx, filesOf(newest), uint64(after), min(uint64(through), newest.Last), func(batch []archive.Message) error {
			for _, kept := range batch {
				page, bytes = append(page, unarchive(kept)), bytes+len(kept.Data)
				if Sequence(len(page)) == limit || bytes >= pageBytes {
					return enough
				}
			}
			return nil
		})
		if errors.Is(err, enough) {
			return nil
		}
		return err
	})
	return page, err
}

// archivedHistory returns an entity's archived messages after a sequence, in order. If it has none, only the index is read.
func (s *segments) archivedHistory(ctx context.Context, now *series, entity events.EntityID, after Sequence) (history []message, err error) {
	if after >= Sequence(now.archived.Last) {
		return nil, nil
	}
	if err := now.whole(entity); err != nil {
		return nil, err
	}
	err = s.fromArchive(func(a *archive.Archive) error {
		kept, err := a.History(ctx, filesOf(now.archived), entitySubject(entity), uint64(after))
		for _, msg := range kept {
			history = append(history, unarchive(msg))
		}
		return err
	})
	return history, err
}

// archivedLast returns an entity's last archived message.
func (s *segments) archivedLast(ctx context.Context, now *series, entity events.EntityID) (last message, found bool, err error) {
	if now.archived.Last == 0 {
		return last, false, nil
	}
	if err := now.whole(entity); err != nil {
		return last, false, err
	}
	err = s.fromArchive(func(a *archive.Archive) (err error) {
		var kept archive.Message
		kept, found, err = a.Last(ctx, filesOf(now.archived), entitySubject(entity))
		last = unarchive(kept)
		return err
	})
	return last, found, err
}

// whole fails for an entity of which the archive lacks a record, since what is left might pass for all of it.
func (s *series) whole(entity events.EntityID) error {
	if slices.Contains(s.archived.Quarantined, entity) {
		return fmt.Errorf("%w: a record of %s could not be read when its segment was archived", ErrDamaged, entity)
	}
	return nil
}
