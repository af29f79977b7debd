package audit

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// mends is what an export says was put right after damage. A mend comes later in the
// file than what it explains, so it is gathered by readings that precede the replay.
type mends struct {
	closed map[streams.Sequence]closure
	// places has the hash of each reinstated record under the sequences at which it stood, and copies those records.
	places map[streams.Sequence]events.Hash
	copies map[events.Hash]entry
	// heads are the records with which reinstated histories ended.
	heads map[events.Hash]bool
	// anew has the record with which a history last began again. What came before it is set aside.
	anew     map[events.EntityID]streams.Sequence
	setAside map[events.EntityID]bool
	// ends has the reinstated entities, each with the last of its records that has been replayed.
	ends     map[events.EntityID]events.Hash
	replayed map[events.Hash]bool
	// putBack has the lines for which a copy has stood in.
	putBack map[streams.Sequence]bool
}

// findMends reads the file for the records that reinstatements wrote again, and for the histories that began anew.
func findMends(ctx context.Context, file logText, first *verifier) (*mends, error) {
	m := &mends{
		closed: first.sums.damage.closed, places: map[streams.Sequence]events.Hash{}, copies: map[events.Hash]entry{},
		anew: map[events.EntityID]streams.Sequence{}, ends: map[events.EntityID]events.Hash{}, replayed: map[events.Hash]bool{},
		setAside: map[events.EntityID]bool{}, heads: map[events.Hash]bool{}, putBack: map[streams.Sequence]bool{},
	}
	earliest := map[events.Hash]streams.Sequence{}
	for _, reinstated := range first.reinstatements {
		m.ends[reinstated.Entity], m.heads[reinstated.Head] = "", true
		for _, place := range reinstated.Places {
			if m.places[streams.Sequence(place.Sequence)] = place.Hash; earliest[place.Hash] == 0 {
				earliest[place.Hash] = streams.Sequence(place.Sequence)
			}
		}
	}
	err := (&scanner{file: file}).each(ctx, func(e entry) error {
		if e.fault != nil {
			return nil //nolint:nilerr // The replay reports it.
		}
		if at := earliest[e.hash]; at > 0 {
			m.copies[e.hash] = e
			e.sequence = at
		}
		for _, entity := range begunBy(e, first.replay.namespace) {
			m.anew[entity] = max(m.anew[entity], e.sequence)
		}
		return nil
	})
	return m, err
}

// begunBy returns the histories that a record may begin again. Only a salvage does that to an
// order. The ledger does it unasked to an account's damaged pauses or pin, and a write-off to its other histories.
func begunBy(e entry, namespace events.Namespace) []events.EntityID {
	if e.Version != 1 || len(e.Events) == 0 {
		return nil
	}
	switch event := e.Events[0].(type) {
	case events.OperationRequested:
		if _, salvaged := eventOf[events.OrderSalvaged](e); salvaged {
			return []events.EntityID{e.Entity, aggregate.RootID(namespace, event.OrderID).Entity()}
		}
	case events.AccountPaused, events.AccountPinned:
		if e.Entity.Kind() != events.EntityOperation && e.Actor == events.ActorLedger {
			return []events.EntityID{e.Entity}
		}
	case events.HistoryWrittenOff:
		if e.Entity.Kind().MayBeWrittenOff() {
			return []events.EntityID{e.Entity}
		}
	default:
	}
	return nil
}

func eventOf[E events.Event](e entry) (E, bool) {
	for _, event := range e.Events {
		if typed, ok := event.(E); ok {
			return typed, true
		}
	}
	var none E
	return none, false
}

// original returns the record that a line held before it was damaged, if a reinstatement has it. A line that can be
// read gives way only to a record of its own history, and that history's next record must then vouch for the change.
func (m *mends) original(e entry) (entry, bool) {
	copied, found := m.copies[m.places[e.sequence]]
	altered := e.fault == nil && e.hash != copied.hash && e.Entity == copied.Entity && !m.heads[copied.hash]
	copied.sequence = e.sequence
	return copied, found && (e.kind == KindDamaged || altered)
}

// apply returns a line as the replay should see it, or false if the replay should pass it by.
func (m *mends) apply(e entry, report *Report) (entry, bool) {
	if original, ok := m.original(e); ok {
		was := "was altered in the log"
		if e.fault != nil {
			was = e.fault.Error()
		}
		m.putBack[e.sequence], e = true, original
		report.addMend(Mend{Kind: MendReinstated, Sequence: e.sequence, Entity: e.Entity, Message: fmt.Sprintf(
			"it %s; record %d is its copy from a backup or export, and was checked in its place", was, m.copies[e.hash].sequence)})
	}
	if closed, ok := m.closed[e.sequence]; ok && e.kind == KindDamaged {
		report.addMend(closed.mend(e.sequence))
		return e, false
	}
	if e.fault != nil {
		return e, true
	}
	if m.repeats(e) {
		return e, false
	}
	if reinstated, ok := eventOf[events.HistoryReinstated](e); ok && m.ends[reinstated.Entity] != reinstated.Head {
		report.add(Problem{Kind: KindChain, Sequence: e.sequence, Entity: reinstated.Entity, Message: "it is reinstated up to another record than its last"})
	}
	if e.sequence < m.anew[e.Entity] {
		m.setAside[e.Entity] = true
		return e, false
	}
	m.noteBeginning(e, report)
	return e, true
}

// repeats reports whether a record is a reinstatement's copy of one that has been replayed.
func (m *mends) repeats(e entry) bool {
	if _, reinstated := m.ends[e.Entity]; !reinstated {
		return false
	}
	if m.replayed[e.hash] {
		return true
	}
	m.replayed[e.hash], m.ends[e.Entity] = true, e.hash
	return false
}

func (m *mends) noteBeginning(e entry, report *Report) {
	if salvaged, ok := eventOf[events.OrderSalvaged](e); ok && e.Entity.Kind() == events.EntityOperation {
		report.addMend(Mend{Kind: MendSalvaged, Sequence: e.sequence, Entity: e.Entity, Message: fmt.Sprintf(
			"%s and %s salvaged it (reason: %q, evidence: %q); its earlier records were not replayed", salvaged.ProposedBy, e.Actor, salvaged.Reason, salvaged.Evidence)})
	} else if e.Version == 1 && m.setAside[e.Entity] && e.Entity.Kind() != events.EntityOperation {
		report.addMend(Mend{Kind: MendReplaced, Sequence: e.sequence, Entity: e.Entity, Message: "the ledger began this damaged history anew; its earlier records were not replayed"})
	}
}

// digestBefore returns the digest of the lines up to a position, with those put back that an export of that time still had whole.
func (m *mends) digestBefore(ctx context.Context, file logText, position streams.Sequence) (events.Hash, error) {
	scan := &scanner{file: file, earlier: position, instead: map[streams.Sequence][]byte{}}
	for at, hash := range m.places {
		copied, found := m.copies[hash]
		if closed, mended := m.closed[at]; !found || mended && closed.by <= position || !m.putBack[at] {
			continue
		}
		line := make([]byte, copied.length)
		if _, err := file.ReadAt(line, copied.offset); err != nil {
			return "", err
		}
		scan.instead[at] = appendLine(nil, streams.Stored{Sequence: at, Hash: hash, Data: recordIn(line)})
	}
	err := scan.each(ctx, func(entry) error { return nil })
	return scan.earlierDigest, err
}
