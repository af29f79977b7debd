package audit

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Summary is what the records add up to.
type Summary struct {
	Namespace events.Namespace `json:"namespace"`
	Counts    Counts           `json:"counts"`
	// States counts the operations that are in each state.
	States map[events.State]int64 `json:"states"`
	Totals []Total                `json:"totals"`
}

// Counts counts what an export holds.
type Counts struct {
	Records int64 `json:"records"`
	Damaged int64 `json:"damaged_records"`
	// Mended counts the damaged records that a later one says were made good.
	Mended      int64 `json:"mended_records,omitempty"`
	Events      int64 `json:"events"`
	Orders      int64 `json:"orders"`
	Operations  int64 `json:"operations"`
	Fulfilments int64 `json:"fulfilments"`
}

// Total sums the payments and the money out in one currency, in minor units.
type Total struct {
	Currency events.Currency `json:"currency"`
	Payments int64           `json:"payments"`
	Captured events.Amount   `json:"captured"`
	Refunded events.Amount   `json:"refunded"`
	Disputed events.Amount   `json:"disputed"`

	Transferred       events.Amount `json:"transferred,omitempty"`
	TransfersReversed events.Amount `json:"transfers_reversed,omitempty"`
	PaidOut           events.Amount `json:"paid_out,omitempty"`
}

// entityKey stands in for an id in the tables that have a row for every one.
// It is less than half the size, and the garbage collector need not read it.
type entityKey [16]byte

func keyOf(entity events.EntityID) entityKey {
	sum := sha256.Sum256([]byte(entity))
	return entityKey(sum[:16])
}

// tally folds records into a Summary. It keeps what each operation adds to that, and nothing else.
type tally struct {
	Summary
	currencies map[events.Currency]int
	operations map[entityKey]share
	// moneyOut has only the operations that have any.
	moneyOut map[entityKey]events.MoneyOut
	// states gives each state an index, which the garbage collector need not read.
	states []events.State
	damage damage
}

// share is an operation's part of the Summary. A payment, like money out, has a part of the Total at an index.
// The guard of an order that has no plain payment counts as that order, and as no operation.
type share struct {
	state, total                              int32
	payment, first, fulfilled, guard, totaled bool
	captured, refunded, disputed              events.Amount
}

func newTally() *tally {
	return &tally{
		Summary:    Summary{States: map[events.State]int64{}, Totals: []Total{}},
		currencies: map[events.Currency]int{}, operations: map[entityKey]share{}, damage: newDamage(),
		moneyOut: map[entityKey]events.MoneyOut{},
	}
}

func (t *tally) addDamaged(at streams.Sequence, missing bool) {
	t.damage.open[at] = missing
	t.Counts.Records++
	t.Counts.Damaged++
}

func (t *tally) add(at streams.Sequence, record events.Record) {
	t.Counts.Records++
	t.Counts.Events += int64(len(record.Events))
	key := keyOf(record.Entity)
	now, known := t.operations[key]
	if known {
		t.count(now, -1)
	}
	for _, event := range record.Events {
		switch event := event.(type) {
		case events.LedgerInitialized:
			t.Namespace = cmp.Or(t.Namespace, event.Namespace)
		case events.OperationRequested:
			// A second request begins a history that replaces a damaged one.
			t.setMoneyOut(key, now, events.MoneyOut{})
			fulfilled := now.guard && now.fulfilled && record.Version > 1
			now, known = t.request(event), true
			now.fulfilled = fulfilled
		case events.OrderOpened:
			now, known = share{guard: true, first: true}, true
		case events.MoneyOutChanged:
			t.setMoneyOut(key, now, event.MoneyOut)
		case events.StateChanged:
			now.state = t.indexOf(event.To)
		case events.TotalsChanged:
			now.captured, now.refunded, now.disputed = event.Captured, event.Refunded, event.Disputed
		case events.FulfilmentDecided:
			now.fulfilled = true
		default:
			t.damage.note(at, event)
		}
	}
	// Otherwise its request is damaged or missing, which is reported.
	if known {
		t.operations[key] = now
		t.count(now, 1)
	}
}

func (t *tally) indexOf(state events.State) int32 {
	at := slices.Index(t.states, state)
	if at < 0 {
		at, t.states = len(t.states), append(t.states, state)
	}
	return int32(at)
}

func (t *tally) request(requested events.OperationRequested) share {
	s := share{state: t.indexOf(events.StatePending), payment: requested.Type == events.KindPayment}
	if !s.payment && requested.Type != events.KindTransfer && requested.Type != events.KindPayout {
		return s
	}
	at, known := t.currencies[requested.Currency]
	if !known {
		at = len(t.Totals)
		t.currencies[requested.Currency], t.Totals = at, append(t.Totals, Total{Currency: requested.Currency})
	}
	s.total, s.totaled, s.first = int32(at), true, s.payment && requested.Generation == 0 && requested.Reference == ""
	return s
}

func (t *tally) setMoneyOut(key entityKey, s share, now events.MoneyOut) {
	before := t.moneyOut[key]
	if !s.totaled || now == before {
		return
	}
	total := &t.Totals[s.total]
	total.Transferred += now.Transferred - before.Transferred
	total.TransfersReversed += now.TransfersReversed - before.TransfersReversed
	total.PaidOut += now.PaidOut - before.PaidOut
	t.moneyOut[key] = now
}

// count adds a share, or with -1 takes it back.
func (t *tally) count(s share, by int64) {
	if !s.guard {
		t.Counts.Operations += by
		state := t.states[s.state]
		if t.States[state] += by; t.States[state] == 0 {
			delete(t.States, state)
		}
	}
	if s.first {
		t.Counts.Orders += by
	}
	if s.fulfilled {
		t.Counts.Fulfilments += by
	}
	if s.payment {
		total := &t.Totals[s.total]
		total.Payments += by
		total.Captured += s.captured * events.Amount(by)
		total.Refunded += s.refunded * events.Amount(by)
		total.Disputed += s.disputed * events.Amount(by)
	}
}

func (t *tally) summary() Summary {
	summary := t.Summary
	summary.Counts.Mended = int64(len(t.damage.closed))
	summary.Totals = slices.Clone(t.Totals)
	slices.SortFunc(summary.Totals, func(a, b Total) int { return cmp.Compare(a.Currency, b.Currency) })
	return summary
}
