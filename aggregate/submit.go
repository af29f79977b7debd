package aggregate

import (
	"fmt"

	"github.com/opledger/opledger/events"
)

// Submit records an intent. A repeat records nothing (rule 1). A successor of
// a payment that can still be confirmed only starts to close that payment: the
// intent must be submitted again once it is closed (rule 10).
type Submit struct {
	Intent events.Intent
}

// Match returns the operation that has an intent's identity, or nil.
func (o *Order) Match(intent events.Intent) *Operation {
	for _, op := range o.Operations {
		if op.Type == intent.Type && op.Reference == intent.Reference && op.Supersedes == intent.Supersedes {
			return op
		}
	}
	return nil
}

func (c Submit) decide(d *Decision) error {
	intent, rules := c.Intent, rulesOf(c.Intent.Type)
	if rules == nil {
		return refuseKind(intent.Type)
	}
	if existing := d.order.Match(intent); existing != nil {
		return compare(existing, rules.withDefaults(intent, d.order.PaymentOf(existing)))
	}
	if len(d.order.Operations) >= maxOperations {
		return refuse(CodeInvalidState, "order_id", fmt.Sprintf("the order has reached its limit of %d operations", maxOperations))
	}
	if err := d.order.HasRoom(); err != nil {
		return err
	}
	predecessor, err := d.order.predecessor(intent)
	if err != nil {
		return err
	}
	return rules.submit(d, intent, predecessor)
}

// compare refuses a repeat whose parameters differ (rule 3).
func compare(existing *Operation, repeat events.Intent) error {
	field := existing.ChangedField(repeat)
	if field == "" {
		return nil
	}
	return refuse(CodeParametersChanged, field,
		fmt.Sprintf("this %s already exists as %s, with another %s", existing.Type, existing.ID, field))
}

func (d *Decision) request(intent events.Intent, predecessor *Operation, payment events.OperationID) {
	generation := 0
	if predecessor != nil {
		generation = predecessor.Generation + 1
	}
	id := events.NewOperationID(d.env.Namespace, intent.OrderID, intent.Type, intent.Reference, generation)
	acted := d.order.Find(payment)
	d.emit(id, events.OperationRequested{
		Intent: intent, Key: id.Key(events.CallID{Step: events.StepExecute}), Fingerprint: intent.Fingerprint(),
		Generation: generation, Payment: payment, SendBy: d.sendBy(intent),
		MultipleCaptures: intent.Capture == events.CaptureManual && d.env.Policy(intent.Account).MultipleCaptures,
		OfRest:           intent.Type == events.KindCancel && acted.Totals.Captured > 0,
	})
	if predecessor != nil {
		d.emit(predecessor.ID, events.OperationSuperseded{By: id})
	}
}
