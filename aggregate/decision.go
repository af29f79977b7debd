package aggregate

import (
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// Command is one of this package's command structs.
type Command interface {
	// decide either refuses before it emits anything, or succeeds.
	decide(d *Decision) error
}

// Decision gathers the events of one or more commands, to be stored together.
type Decision struct {
	env     Env
	order   *Order
	records []events.Record
	emitted int
	// moneyChanged means that the latest conclusions changed a payment's totals or disputes.
	moneyChanged bool
	// kept is what Recall was given.
	kept map[events.OperationID]Kept
}

// NewDecision starts a decision. It leaves the given order as it is.
func NewDecision(order *Order, env Env) *Decision {
	return &Decision{env: env, order: order.Clone()}
}

// Order returns the order as it will be once the decision is stored.
func (d *Decision) Order() *Order { return d.order }

// Now returns the time of the decision.
func (d *Decision) Now() time.Time { return d.env.Now }

// Decide adds a command's events and their consequences, or refuses with a *RefusalError.
func (d *Decision) Decide(command Command) error {
	before := d.emitted
	if err := command.decide(d); err != nil {
		return err
	}
	if d.emitted > before {
		d.drawConsequences()
	}
	return nil
}

// Records ends the decision. It returns a record for each operation that has
// new events, to be stored in order and atomically. The root's comes last and
// links the others, so a guard on the root's subject serialises the whole order.
func (d *Decision) Records() []events.Record {
	if len(d.records) == 0 {
		return nil
	}
	root := d.order.Root()
	for _, op := range d.order.All() {
		if op != root && d.recordOf(op.ID) >= 0 {
			d.emit(root.ID, events.OperationLinked{Operation: op.ID, Kind: op.Type, Version: op.Version, State: op.State})
		}
	}
	at := d.recordOf(root.ID)
	last := d.records[at]
	d.records = append(slices.Delete(d.records, at, at+1), last)
	for i := range d.records {
		record := &d.records[i]
		record.Continued = i < len(d.records)-1
		if op := d.order.Find(events.OperationID(record.Entity)); op != nil {
			record.Watch = op.watch(d.policy(op))
		}
	}
	return d.records
}

func (d *Decision) recordOf(id events.OperationID) int {
	return slices.IndexFunc(d.records, func(r events.Record) bool { return r.Entity == id.Entity() })
}

func (d *Decision) emit(id events.OperationID, event events.Event) {
	at := d.recordOf(id)
	if at < 0 {
		at = len(d.records)
		d.records = append(d.records, events.Record{
			Entity: id.Entity(), Time: d.env.Now, Actor: d.env.Actor, Trace: d.env.Trace,
			Events: make([]events.Event, 0, 6),
		})
	}
	record := &d.records[at]
	record.Events = append(record.Events, event)
	d.order.apply(record, event)
	d.emitted++
}

func (d *Decision) policy(op *Operation) Policy { return d.env.Policy(op.Account) }

func (d *Decision) find(id events.OperationID) (*Operation, error) {
	if op := d.order.Find(id); op != nil {
		return op, nil
	}
	return nil, refuse(CodeNotFound, "id", fmt.Sprintf("there is no operation %s", id))
}

// HasRoom refuses once an order's history is too long for anything optional.
func (o *Order) HasRoom() error {
	if root := o.Root(); root != nil && root.Version >= maxVersion {
		return refuse(CodeInvalidState, "", fmt.Sprintf("the order's history has reached its limit of %d events", maxVersion))
	}
	return nil
}
