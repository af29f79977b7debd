package archive

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/opledger/opledger/events"
)

const pageMessages = 1000

// Read hands over, in order and in pages, the messages after one sequence and up to another.
// They are shared with other readers, and must not be changed.
func (a *Archive) Read(ctx context.Context, newest Segment, after, through uint64, each func([]Message) error) error {
	segments, err := a.segmentsAfter(ctx, newest, after)
	if err != nil {
		return err
	}
	for _, segment := range segments {
		if segment.First > through {
			break
		}
		m, err := a.manifest(ctx, segment)
		if err != nil {
			return err
		}
		for _, p := range m.Parts {
			if err := a.readPages(ctx, p, after, through, each); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Archive) readPages(ctx context.Context, p part, after, through uint64, each func([]Message) error) error {
	if max(after+1, p.First) > min(through, p.Last) {
		return nil
	}
	messages, err := a.readPart(ctx, p)
	if err != nil {
		return err
	}
	from := func(sequence uint64) int {
		i, _ := slices.BinarySearchFunc(messages, sequence, func(m Message, at uint64) int { return cmp.Compare(m.Sequence, at) })
		return i
	}
	for page := range slices.Chunk(messages[from(after+1):from(min(through, p.Last)+1)], pageMessages) {
		if err := each(page); err != nil {
			return err
		}
	}
	return nil
}

// History returns a subject's messages after a sequence, in order. That a
// subject has none is known from the index, with no request for a file.
func (a *Archive) History(ctx context.Context, newest Segment, subject string, after uint64) ([]Message, error) {
	if after >= newest.Last {
		return nil, nil
	}
	hits, err := a.index.lookUp(ctx, newest, subjectKey(subject))
	if err != nil {
		return nil, err
	}
	var history []Message
	for _, hit := range hits {
		if hit.segment.Last <= after {
			continue
		}
		messages, err := a.ofSubject(ctx, hit, subject)
		if err != nil {
			return nil, err
		}
		history = append(history, slices.DeleteFunc(messages, func(m Message) bool { return m.Sequence <= after })...)
	}
	if len(history) == 0 {
		return nil, nil
	}
	return history, nil
}

// Last returns a subject's last message.
func (a *Archive) Last(ctx context.Context, newest Segment, subject string) (Message, bool, error) {
	hits, err := a.index.lookUp(ctx, newest, subjectKey(subject))
	for _, hit := range slices.Backward(hits) {
		messages, err := a.ofSubject(ctx, hit, subject)
		if err != nil {
			return Message{}, false, err
		}
		if len(messages) > 0 {
			return messages[len(messages)-1], true, nil
		}
	}
	return Message{}, false, err
}

func (a *Archive) ofSubject(ctx context.Context, hit hit, subject string) ([]Message, error) {
	if messages := a.kept.get(subject, hit); messages != nil {
		return messages, nil
	}
	frame, err := a.readFrame(ctx, hit.segment, hit.place)
	if err != nil {
		return nil, err
	}
	var messages []Message
	for _, m := range frame {
		if m.Subject == subject {
			// A cached order must not hold its whole frame in memory.
			m.Headers, m.Data = bytes.Clone(m.Headers), bytes.Clone(m.Data)
			messages = append(messages, m)
		}
	}
	if messages == nil {
		return nil, a.explainMiss(hit, frame, subjectKey(subject))
	}
	a.kept.offer(subject, hit, messages)
	return messages, nil
}

// explainMiss fails unless a frame that lacks what was sought has something else with the same key.
func (a *Archive) explainMiss(hit hit, frame []Message, sought key) error {
	if keys, _ := keysOf(frame); slices.Contains(keys, sought) {
		return nil
	}
	return a.damaged(hit.segment.name())
}

// Owner returns the operation that last recorded a provider reference.
func (a *Archive) Owner(ctx context.Context, newest Segment, account events.AccountName, reference events.Reference) (events.EntityID, bool, error) {
	sought := referenceKey(account, reference)
	hits, err := a.index.lookUp(ctx, newest, sought)
	if err != nil {
		return "", false, err
	}
	// Frames of one part overlap in time, so the last place need not have the last record.
	var owner Message
	for _, hit := range hits {
		frame, err := a.readFrame(ctx, hit.segment, hit.place)
		if err != nil {
			return "", false, err
		}
		m, found := lastNaming(frame, account, reference)
		if !found {
			if err := a.explainMiss(hit, frame, sought); err != nil {
				return "", false, err
			}
		} else if m.Sequence > owner.Sequence {
			owner = m
		}
	}
	return entityOf(owner.Subject), owner.Sequence > 0, nil
}

// lastNaming returns the last of a frame's messages that indexes a provider reference.
func lastNaming(frame []Message, account events.AccountName, reference events.Reference) (last Message, found bool) {
	// A reference that JSON spells as it is spares decoding the records that lack it.
	text := []byte(reference)
	if bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || bytes.ContainsRune([]byte(`"\<>&`), r) }) {
		text = nil
	}
	for _, m := range frame {
		if m.Sequence < last.Sequence || !bytes.Contains(m.Data, text) {
			continue
		}
		record, _ := events.Decode(m.Data) // A damaged record indexes nothing.
		for a, r := range record.IndexedReferences() {
			if a == account && r == reference {
				last, found = m, true
			}
		}
	}
	return last, found
}
