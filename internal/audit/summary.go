package audit

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/opledger/opledger/events"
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
	Records     int64 `json:"records"`
	Damaged     int64 `json:"damaged_records"`
	Events      int64 `json:"events"`
	Orders      int64 `json:"orders"`
	Operations  int64 `json:"operations"`
	Fulfilments int64 `json:"fulfilments"`
}

// Total sums the payments in one currency, in minor units.
type Total struct {
	Currency events.Currency `json:"currency"`
	Payments int64           `json:"payments"`
	Captured events.Amount   `json:"captured"`
	Refunded events.Amount   `json:"refunded"`
	Disputed events.Amount   `json:"disputed"`
}

// entityKey stands in for an id in the tables that have a row for every one.
// It is less than half the size, and the garbage collector need not read it.
type entityKey [16]byte

func keyOf(entity events.EntityID) entityKey {
	sum := sha256.Sum256([]byte(entity))
	return entityKey(sum[:16])
}

// tally folds records into a Summary. It keeps each payment's latest totals, and nothing else.
type tally struct {
	Summary
	currencies map[events.Currency]int
	payments   map[entityKey]share
}

// share is a payment's part of the Total at an index.
type share struct {
	total                        int
	captured, refunded, disputed events.Amount
}

func newTally() *tally {
	return &tally{
		Summary:    Summary{States: map[events.State]int64{}, Totals: []Total{}},
		currencies: map[events.Currency]int{}, payments: map[entityKey]share{},
	}
}

func (t *tally) addDamaged() {
	t.Counts.Records++
	t.Counts.Damaged++
}

func (t *tally) add(record events.Record) {
	t.Counts.Records++
	t.Counts.Events += int64(len(record.Events))
	for _, event := range record.Events {
		switch event := event.(type) {
		case events.LedgerInitialized:
			t.Namespace = cmp.Or(t.Namespace, event.Namespace)
		case events.OperationRequested:
			t.request(record.Entity, event)
		case events.StateChanged:
			t.move(event.From, -1)
			t.move(event.To, 1)
		case events.TotalsChanged:
			t.retotal(keyOf(record.Entity), event.Totals)
		case events.FulfilmentDecided:
			t.Counts.Fulfilments++
		default:
		}
	}
}

func (t *tally) move(state events.State, by int64) {
	if t.States[state] += by; t.States[state] == 0 {
		delete(t.States, state)
	}
}

func (t *tally) request(entity events.EntityID, requested events.OperationRequested) {
	t.Counts.Operations++
	t.move(events.StatePending, 1)
	if requested.Type != events.KindPayment {
		return
	}
	if requested.Generation == 0 {
		t.Counts.Orders++
	}
	at, known := t.currencies[requested.Currency]
	if !known {
		at = len(t.Totals)
		t.currencies[requested.Currency], t.Totals = at, append(t.Totals, Total{Currency: requested.Currency})
	}
	t.Totals[at].Payments++
	t.payments[keyOf(entity)] = share{total: at}
}

func (t *tally) retotal(payment entityKey, now events.Totals) {
	was, known := t.payments[payment]
	if !known {
		return // Its request is damaged or missing, which is reported.
	}
	total := &t.Totals[was.total]
	total.Captured += now.Captured - was.captured
	total.Refunded += now.Refunded - was.refunded
	total.Disputed += now.Disputed - was.disputed
	t.payments[payment] = share{total: was.total, captured: now.Captured, refunded: now.Refunded, disputed: now.Disputed}
}

func (t *tally) summary() Summary {
	summary := t.Summary
	summary.Totals = slices.Clone(t.Totals)
	slices.SortFunc(summary.Totals, func(a, b Total) int { return cmp.Compare(a.Currency, b.Currency) })
	return summary
}
