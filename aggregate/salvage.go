package aggregate

import (
	"cmp"
	"fmt"

	"github.com/opledger/opledger/events"
)

// Salvage begins the history of an order anew, on an empty Order. Any of its operations may have
// run, so none is ever sent: each is unknown until evidence or a verdict says what became of it.
type Salvage struct {
	// Requests are in order of creation. Of each, only the intent and the payment that it acts on are needed.
	Requests []events.OperationRequested
	// Fulfilment is the order's decision, if that could be read.
	Fulfilment *events.FulfilmentDecided
	Grounds    events.OrderSalvaged
}

func (c Salvage) decide(d *Decision) error {
	for _, old := range c.Requests {
		intent, rules := old.Intent, rulesOf(old.Type)
		if rules == nil {
			return refuseKind(intent.Type)
		}
		predecessor, err := d.order.superseded(intent)
		if err != nil {
			return err
		}
		subject := cmp.Or(d.order.Find(old.Payment), d.order.Find(old.DrawnOn), d.order.likelySubject(intent))
		switch {
		case d.order.Match(intent) != nil:
			return refuse(CodeInvalidRequest, "intents", fmt.Sprintf("the %s is given twice", intent.Type))
		case (intent.Type.ChangesPayment() || intent.Transfer != "") && subject == nil:
			return refuse(CodeInvalidRequest, "intents", fmt.Sprintf("the order has nothing that its %s could act on", intent.Type))
		case intent.Type != events.KindPayment || intent.Reference != "":
			d.open(intent.OrderID)
		}
		intent = rules.withDefaults(intent, subject)
		id, requested := d.idOf(intent), d.requested(intent)
		requested.MultipleCaptures, requested.OfRest = requested.MultipleCaptures || old.MultipleCaptures, old.OfRest
		admission := waitEnded(intent, subject)
		requested.Payment, requested.DrawnOn = admission.Payment, admission.DrawnOn
		d.emit(id, requested)
		d.supersede(predecessor, id)
		d.emit(id, c.Grounds)
		d.emit(id, events.SendingBarred{Reason: events.ReasonSalvaged})
		if rules.firstStep(d.env.Policy(intent.Account)) == events.StepCreate {
			d.emit(id, events.CreateForgotten{})
		}
	}
	if c.Fulfilment != nil && d.order.Root() != nil {
		d.emit(d.order.Root().ID, *c.Fulfilment)
	}
	return nil
}

// applySalvage keeps the totals of a salvaged payment or transfer in question, until the provider or a person has vouched for them.
func (op *Operation) applySalvage(event events.Event) {
	switch event := event.(type) {
	case events.OrderSalvaged:
		op.unconfirmed = op.Type == events.KindPayment || op.Type == events.KindTransfer
	case events.StatusQueried:
		op.unconfirmed = op.unconfirmed && event.Result != events.QueryFound
	case events.OperationResolved:
		// That it was charged says nothing of what became of the money.
		op.unconfirmed = op.unconfirmed && event.Verdict == events.VerdictCharged
	default:
	}
}

// Unconfirmed returns the salvaged operation whose totals keep a new intent from being judged, or nil.
func (o *Order) Unconfirmed(intent events.Intent) *Operation {
	for _, op := range o.Operations {
		if op.unconfirmed && intent.Type != events.KindCancel {
			return op
		}
	}
	return nil
}
