package ledger

import (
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

// Reinstated says what became of one damaged history.
type Reinstated struct {
	Entity events.EntityID `json:"entity"`
	// Records counts those of the history, if it is whole again. Otherwise Problem says why not.
	Records int    `json:"records,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Reinstate makes damaged histories whole from a copy of the log. It decides nothing: a history is written
// again only if the copy's records and the log's own make one unbroken chain. named are histories whose records
// can be read and still fail their checks; the others are found by their damage.
func Reinstate(ctx context.Context, log WholeLog, source Records, named ...events.EntityID) ([]Reinstated, error) {
	m := mending{damaged: map[streams.Sequence]events.EntityID{}, histories: map[events.EntityID]*pieces{}}
	for _, entity := range named {
		m.histories[entity] = &pieces{}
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
	var results []Reinstated
	for _, entity := range slices.Sorted(maps.Keys(m.histories)) {
		result, err := m.reinstate(ctx, log, entity)
		if err != nil {
			return results, fmt.Errorf("reinstate %s: %w", entity, err)
		}
		if result.Entity != "" {
			results = append(results, result)
		}
	}
	return results, nil
}

type mending struct {
	// damaged holds the log's unreadable records, with their entity where the log or the copy tells it.
	damaged   map[streams.Sequence]events.EntityID
	histories map[events.EntityID]*pieces
}

// pieces are the readable records of one history.
type pieces struct {
	byHash map[events.Hash]streams.Stored
	// head is the latest that belongs to the log as it is now, and own the latest that the log can still read.
	head, own streams.Stored
}

func (m *mending) noteDamage(stored streams.Stored) error {
	if stored.Damage != nil {
		m.claim(stored)
	}
	return nil
}

func (m *mending) noteOwners(stored streams.Stored) error {
	if owner, damaged := m.damaged[stored.Sequence]; damaged && owner == "" && stored.Damage == nil {
		m.claim(stored)
	}
	return nil
}

func (m *mending) claim(stored streams.Stored) {
	entity := stored.Record.Entity
	if m.damaged[stored.Sequence] = entity; entity != "" && m.histories[entity] == nil {
		m.histories[entity] = &pieces{}
	}
}

func (m *mending) collect(copied bool) func(streams.Stored) error {
	return func(stored streams.Stored) error {
		p := m.histories[stored.Record.Entity]
		if p == nil || stored.Damage != nil {
			return nil //nolint:nilerr // Another copy may have the record whole.
		}
		if p.byHash == nil {
			p.byHash = map[events.Hash]streams.Stored{}
		}
		if p.byHash[stored.Hash] = stored; !copied {
			p.own = stored
		}
		// A copy may be of a log that was since restored, and has given its sequences out again.
		if (!copied || m.damaged[stored.Sequence] == stored.Record.Entity) && stored.Sequence > p.head.Sequence {
			p.head = stored
		}
		return nil
	}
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

// reinstate returns the zero result for a history that needs nothing.
func (m *mending) reinstate(ctx context.Context, log WholeLog, entity events.EntityID) (Reinstated, error) {
	p := m.histories[entity]
	loaded, err := log.Load(ctx, entity, streams.Tip{})
	if err != nil && !Quarantined(err) {
		return Reinstated{}, err
	} else if err == nil && lastRecord(loaded).LastVersion() >= p.head.Record.LastVersion() {
		return Reinstated{}, nil
	}
	_, _, err = log.Latest(ctx, entity)
	if err != nil && !Quarantined(err) {
		return Reinstated{}, err
	}
	chain := p.chain()
	continues := p.own.Hash == "" || slices.ContainsFunc(chain, func(s streams.Stored) bool { return s.Hash == p.own.Hash })
	for at, owner := range m.damaged {
		// A later record that cannot be read is this history's, or may be if the history's last one cannot.
		continues = continues && (at <= p.head.Sequence || (owner != entity && (owner != "" || err == nil)))
	}
	if chain == nil || !continues {
		return Reinstated{Entity: entity, Problem: "the copy lacks a damaged record of it"}, nil
	}
	writes := make([]streams.Write, len(chain))
	for i, stored := range chain {
		writes[i] = streams.Write{Record: stored.Record, Data: stored.Data, Hash: stored.Hash}
	}
	if err := log.Reinstate(ctx, writes...); err != nil {
		return Reinstated{}, err
	}
	var mended events.DamageMended
	for _, at := range slices.Sorted(maps.Keys(m.damaged)) {
		if m.damaged[at] == entity {
			mended.Sequences = append(mended.Sequences, uint64(at))
		}
	}
	_, err = New(Config{Log: log}).Update(ctx, mendingID(string(entity)), itself, func(events.Record) []events.Event { return []events.Event{mended} })
	return Reinstated{Entity: entity, Records: len(chain)}, err
}

func mendingID(name string) events.EntityID { return events.NewEntityID(events.EntityMending, name) }
