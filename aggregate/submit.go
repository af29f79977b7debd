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
	// InOrder is for a published intent. If the order's earlier ones have no outcome yet, it waits for them as an operation.
	InOrder bool
	// Paused means that the account of the order's payment is paused.
	Paused bool

	// adopting means that the payment exists already, so that nothing will be charged.
	adopting bool
}

// Match returns the operation that has an intent's identity, or nil.
func (o *Order) Match(intent events.Intent) *Operation {
	for _, op := range o.All() {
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
		err := compare(existing, rules.withDefaults(intent, d.order.SubjectOf(existing)))
		if err == nil && !c.InOrder {
			d.hurry(existing)
		}
		return err
	}
	if intent.Type == events.KindPayment && !c.adopting && d.order.paidBeforeAdoption() {
		return refuse(CodeAmountExceeded, "amount", "the order's adopted parts had paid it in full, so it is never paid again: use a new order")
	}
	if err := d.order.hasRoomFor(intent); err != nil {
		return err
	}
	return c.admitOrWait(d)
}

// hasRoomFor keeps room beyond the order's limits for cancels, so that a hold can always be released,
// and for successors of money out, since a lack of balance can refuse a whole run.
func (o *Order) hasRoomFor(intent events.Intent) error {
	count := len(o.Operations) + len(o.Waiting)
	switch payment := o.likelyPayment(intent); {
	case intent.Type == events.KindCancel && payment != nil && count < maxOperations+spareCancels && !payment.State.Void():
		return nil
	case intent.Type.IsMoneyOut() && intent.Supersedes != "" && count < 2*maxOperations && o.GenerationOf(intent) < maxOperations:
		return o.HasRoom()
	case count >= maxOperations:
		return refuse(CodeInvalidState, "order_id", fmt.Sprintf("the order has reached its limit of %d operations", maxOperations))
	default:
		return o.HasRoom()
	}
}

// compare refuses a repeat whose parameters differ (rule 3).
func compare(existing *Operation, repeat events.Intent) error {
	field := existing.ChangedField(repeat)
	if field == "" {
		return nil
	}
	if existing.withdrawn() {
		return refuse(CodeParametersChanged, field, fmt.Sprintf("the adoption %s was withdrawn: to charge the order, name it in supersedes", existing.ID))
	}
	if existing.Adoption != nil {
		return refuse(CodeParametersChanged, field,
			fmt.Sprintf("the order has adopted the payment %s as %s, so it is never charged again", existing.Adoption.Reference, existing.ID))
	}
	return refuse(CodeParametersChanged, field,
		fmt.Sprintf("this %s already exists as %s, with another %s", existing.Type, existing.ID, field))
}

// GenerationOf returns an intent's place in its supersede chain.
func (o *Order) GenerationOf(intent events.Intent) int {
	if predecessor := o.Find(intent.Supersedes); predecessor != nil {
		return predecessor.Generation + 1
	}
	return 0
}

func (d *Decision) idOf(intent events.Intent) events.OperationID {
	return events.NewOperationID(d.env.Namespace, intent.OrderID, intent.Type, intent.Reference, d.order.GenerationOf(intent))
}

func (d *Decision) requested(intent events.Intent) events.OperationRequested {
	return events.OperationRequested{
		Intent: intent, Key: d.idOf(intent).Key(events.CallID{Step: events.StepExecute}), Fingerprint: intent.Fingerprint(),
		Generation: d.order.GenerationOf(intent), SendBy: d.sendBy(intent),
		MultipleCaptures: intent.Capture == events.CaptureManual && d.env.Policy(intent.Account).MultipleCaptures,
	}
}

// request records an intent that the rules allow, or admits the operation as which it has waited.
func (d *Decision) request(intent events.Intent, predecessor *Operation, payment events.OperationID) {
	id, admission := d.idOf(intent), waitEnded(intent, d.order.Find(payment))
	if d.order.Find(id) != nil {
		d.emit(id, admission)
	} else {
		requested := d.requested(intent)
		requested.Payment, requested.DrawnOn, requested.OfRest = admission.Payment, admission.DrawnOn, admission.OfRest
		d.emit(id, requested)
	}
	d.supersede(predecessor, id)
}
