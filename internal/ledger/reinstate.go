package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// WholeLog is the part of streams.Log that bringing a damaged history back needs.
type WholeLog interface {
	Log
	Last(ctx context.Context) (streams.Sequence, error)
	Read(ctx context.Context, after, through streams.Sequence, visit func([]streams.Stored) error) error
	Count(ctx context.Context, entity events.EntityID) (count int, exact bool, err error)
	Reinstate(ctx context.Context, writes ...streams.Write) error
}

// Records visits every record of a log, a backup or an export, in order. It can be called again.
type Records func(visit func(streams.Stored) error) error

func recordsOf(ctx context.Context, log WholeLog) Records {
	return func(visit func(streams.Stored) error) error {
		last, err := log.Last(ctx)
		if err != nil {
			return err
		}
		return log.Read(ctx, 0, last, func(batch []streams.Stored) error {
			for _, stored := range batch {
				if err := visit(stored); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

// CopyLacksRecord is the Problem of a history that the copy cannot make whole.
func CopyLacksRecord(entity events.EntityID) string {
	return "no copy so far has a damaged record of it: " + otherWays(entity)
}

func otherWays(entity events.EntityID) string { return "try a later copy, or " + withoutCopy(entity) }

// kinshipRecords is how many of the log's first records may show that a copy is of the same store.
const kinshipRecords = 1000

// Reinstated says what became of one damaged history.
type Reinstated struct {
	Entity events.EntityID `json:"entity"`
	// OrderID is what a salvage needs. It is absent if no record that can be read names it.
	OrderID events.OrderID `json:"order_id,omitempty"`
	// Records counts those of the history, if it is whole again. Otherwise Problem says why not.
	Records int    `json:"records,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Reinstate makes damaged histories whole from a copy of the log. It decides nothing: a history is written
// again only if the copy's records and the log's own make one unbroken chain. named are histories whose records
// can be read and still fail their checks; the others are found by their damage.
func Reinstate(ctx context.Context, log WholeLog, source Records, named ...events.EntityID) ([]Reinstated, error) {
	m := mending{
		damaged: map[streams.Sequence]events.EntityID{}, placeholders: map[streams.Sequence]bool{},
		histories: map[events.EntityID]*pieces{}, first: map[events.Hash]bool{},
	}
	for _, entity := range named {
		m.include(entity)
	}
	live := recordsOf(ctx, log)
	for _, pass := range []struct {
		records Records
		visit   func(streams.Stored) error
	}{{live, m.noteDamage}, {source, m.noteOwners}, {source, m.collect(true)}, {live, m.collect(false)}} {
		if err := pass.records(pass.visit); err != nil {
			return nil, err
		}
	}
	mends, results, err := m.plan(ctx, log)
	if err != nil {
		return nil, err
	}
	for _, entity := range mends {
		chain := m.histories[entity].chain()
		if err := m.write(ctx, log, entity, chain); err != nil {
			return results, fmt.Errorf("reinstate %s: %w", entity, err)
		}
		results = append(results, Reinstated{Entity: entity, OrderID: m.histories[entity].order, Records: len(chain)})
	}
	return results, nil
}

type mending struct {
	// damaged holds the log's unreadable messages, with their entity where the log or the copy tells it.
	damaged map[streams.Sequence]events.EntityID
	// placeholders are those of them that a restore wrote, and that never held a record.
	placeholders map[streams.Sequence]bool
	histories    map[events.EntityID]*pieces
	// first holds the hashes of the log's first records, and kin is whether the copy has one of them.
	first map[events.Hash]bool
	kin   bool
}

// pieces are the readable records of one history.
type pieces struct {
	byHash map[events.Hash]streams.Stored
	// inLog and inCopy say what each has at a sequence.
	inLog, inCopy map[streams.Sequence]events.Hash
	// head is the latest that belongs to the log as it is now, and own the latest that the log can still read.
	head, own streams.Stored
	order     events.OrderID
}

func (m *mending) include(entity events.EntityID) {
	if entity != "" && m.histories[entity] == nil {
		m.histories[entity] = &pieces{
			byHash: map[events.Hash]streams.Stored{}, inLog: map[streams.Sequence]events.Hash{}, inCopy: map[streams.Sequence]events.Hash{},
		}
	}
}

func (m *mending) noteDamage(stored streams.Stored) error {
	if stored.Damage != nil {
		m.claim(stored)
		m.placeholders[stored.Sequence] = stored.Placeholder()
	} else if len(m.first) < kinshipRecords {
		m.first[stored.Hash] = true
	}
	return nil
}

func (m *mending) noteOwners(stored streams.Stored) error {
	m.kin = m.kin || m.first[stored.Hash]
	if owner, damaged := m.damaged[stored.Sequence]; damaged && owner == "" && stored.Damage == nil {
		m.claim(stored)
	}
	return nil
}

func (m *mending) claim(stored streams.Stored) {
	m.damaged[stored.Sequence] = stored.Record.Entity
	m.include(stored.Record.Entity)
}

func (m *mending) collect(copied bool) func(streams.Stored) error {
	return func(stored streams.Stored) error {
		p := m.histories[stored.Record.Entity]
		if p == nil || stored.Damage != nil {
			return nil //nolint:nilerr // Another copy may have the record whole.
		}
		p.order = cmp.Or(p.order, orderIn(stored.Record))
		if p.byHash[stored.Hash] = stored; copied {
			p.inCopy[stored.Sequence] = stored.Hash
		} else {
			p.inLog[stored.Sequence], p.own = stored.Hash, stored
		}
		// A copy may be of a log that was since restored, and has given its sequences out again.
		if (!copied || m.damaged[stored.Sequence] == stored.Record.Entity) && stored.Sequence > p.head.Sequence {
			p.head = stored
		}
		return nil
	}
}

// orderIn returns the order that a record names, or "".
func orderIn(record events.Record) events.OrderID {
	for _, event := range record.Events {
		switch event := event.(type) {
		case events.OperationRequested:
			return event.OrderID
		case events.StateChanged:
			return event.OrderID
		case events.OrderOpened:
			return event.OrderID
		case events.OrderChanged:
			return event.OrderID
		default:
		}
	}
	return ""
}

// chain returns the history that ends at the head, or nil if a record of it is in neither place.
func (p *pieces) chain() []streams.Stored {
	var chain []streams.Stored
	for at, found := p.head, p.head.Hash != ""; found && len(chain) <= len(p.byHash); at, found = p.byHash[at.Record.Previous] {
		if chain = append(chain, at); at.Record.Version == 1 {
			slices.Reverse(chain)
			return chain
		}
	}
	return nil
}

// damageOf returns the unreadable messages that are known to be an entity's or, for "", that could be anyone's.
func (m *mending) damageOf(entity events.EntityID) []streams.Sequence {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.damaged)), func(at streams.Sequence) bool { return m.damaged[at] != entity })
}

// plan returns the histories to write again, in order, and those that the copy cannot make whole.
func (m *mending) plan(ctx context.Context, log WholeLog) (mends []events.EntityID, left []Reinstated, err error) {
	var loadable []events.EntityID
	for _, entity := range slices.Sorted(maps.Keys(m.histories)) {
		loaded, err := log.Load(ctx, entity, streams.Tip{})
		if err != nil && !Quarantined(err) {
			return nil, nil, fmt.Errorf("load %s: %w", entity, err)
		} else if err == nil && lastRecord(loaded).LastVersion() >= m.histories[entity].head.Record.LastVersion() {
			loadable = append(loadable, entity)
			continue
		}
		switch problem, err := m.problem(ctx, log, entity); {
		case err != nil:
			return nil, nil, fmt.Errorf("load %s: %w", entity, err)
		case problem != "":
			left = append(left, Reinstated{Entity: entity, OrderID: m.histories[entity].order, Problem: problem})
		default:
			mends = append(mends, entity)
		}
	}
	// These go first, while their order is still quarantined and nobody writes to them.
	torn := slices.DeleteFunc(loadable, func(entity events.EntityID) bool {
		return !m.sharesDecision(entity, mends) || m.lacks(entity, m.histories[entity].chain())
	})
	return append(torn, mends...), left, nil
}

// sharesDecision reports whether a record of an entity is unusable only because the rest of its decision, which is of
// one of some others, is damaged. It can be loaded, but readers of the whole log pass it by until it is written again.
func (m *mending) sharesDecision(entity events.EntityID, others []events.EntityID) bool {
	return slices.ContainsFunc(m.damageOf(entity), func(at streams.Sequence) bool {
		for ; m.damaged[at] != "" && m.damaged[at].Shard() == entity.Shard(); at++ {
			if slices.Contains(others, m.damaged[at]) {
				return true
			}
		}
		return false
	})
}

// problem says why the copy cannot make a history whole, or is empty.
func (m *mending) problem(ctx context.Context, log WholeLog, entity events.EntityID) (string, error) {
	if m.lacks(entity, m.histories[entity].chain()) {
		return CopyLacksRecord(entity), nil
	}
	// Nothing else vouches for a first record, and another store's would change every key.
	if entity == originEntity && !m.kin {
		return "the copy has no other record in common with the log, so it may be another store's: " + otherWays(entity), nil
	}
	at, err := m.maybeLater(ctx, log, entity)
	if at == 0 {
		return "", err
	}
	return fmt.Sprintf("the copy lacks record %d, which may be its last: %s", at, otherWays(entity)), nil
}

func (m *mending) write(ctx context.Context, log WholeLog, entity events.EntityID, chain []streams.Stored) error {
	writes := make([]streams.Write, 0, len(chain)+1)
	for _, stored := range chain {
		writes = append(writes, streams.Write{Record: stored.Record, Data: stored.Data, Hash: stored.Hash})
	}
	note, err := New(Config{Log: log}).mendingNote(itself, m.reinstatement(entity, chain), mendedAt(m.damageOf(entity)))
	if err != nil {
		return err
	}
	return log.Reinstate(ctx, append(writes, note)...)
}

// lacks reports whether a record that is known to be an entity's is not in its chain.
func (m *mending) lacks(entity events.EntityID, chain []streams.Stored) bool {
	p, damage := m.histories[entity], m.damageOf(entity)
	if chain == nil || p.own.Hash != "" && !slices.ContainsFunc(chain, func(s streams.Stored) bool { return s.Hash == p.own.Hash }) {
		return true
	}
	records := slices.DeleteFunc(slices.Clone(damage), func(at streams.Sequence) bool { return m.placeholders[at] })
	if len(records) == 0 {
		// A placeholder says that a record is missing, and the copy has shown none.
		return len(damage) > 0
	}
	return records[len(records)-1] > p.head.Sequence
}

// maybeLater returns an unreadable record of no known entity that may follow an entity's head, or 0.
func (m *mending) maybeLater(ctx context.Context, log WholeLog, entity events.EntityID) (streams.Sequence, error) {
	p, unowned := m.histories[entity], m.damageOf("")
	later := slices.IndexFunc(unowned, func(at streams.Sequence) bool { return at > p.head.Sequence })
	if later < 0 {
		return 0, nil
	}
	if _, _, err := log.Latest(ctx, entity); !Quarantined(err) {
		return 0, err
	}
	count, exact, err := log.Count(ctx, entity)
	if err != nil || exact && count == len(p.inLog)+len(m.damageOf(entity)) {
		return 0, err
	}
	return unowned[later], nil
}

// reinstatement tells an auditor where the records of a chain belong.
func (m *mending) reinstatement(entity events.EntityID, chain []streams.Stored) events.HistoryReinstated {
	p, inChain := m.histories[entity], map[events.Hash]bool{}
	for _, stored := range chain {
		inChain[stored.Hash] = true
	}
	event := events.HistoryReinstated{Entity: entity, Head: p.head.Hash}
	for _, at := range slices.Sorted(slices.Values(slices.AppendSeq(m.damageOf(entity), maps.Keys(p.inLog)))) {
		if hash := p.inLog[at]; inChain[hash] {
			event.Places = append(event.Places, events.Place{Sequence: uint64(at), Hash: hash})
		} else if hash = p.inCopy[at]; inChain[hash] {
			event.Places = append(event.Places, events.Place{Sequence: uint64(at), Hash: hash})
		}
	}
	return event
}

// mendingNote returns a history of one record, to be stored in one batch with the histories of which it tells.
func (l *Ledger) mendingNote(caller Caller, told ...events.Event) (streams.Write, error) {
	id := l.newRecordID()
	return streams.Tip{}.Next(events.Record{ID: id, Entity: mendingID(id), Time: l.now(), Actor: caller.Actor, Trace: caller.Trace, Events: told})
}

func mendedAt(damage []streams.Sequence) events.DamageMended {
	mended := events.DamageMended{Sequences: make([]uint64, len(damage))}
	for i, at := range damage {
		mended.Sequences[i] = uint64(at)
	}
	return mended
}

func mendingID(name string) events.EntityID { return events.NewEntityID(events.EntityMending, name) }
