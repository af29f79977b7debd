package aggregate

import (
	"fmt"

	"github.com/opledger/opledger/events"
)

// FlagShared records that a provider's payment, which one order has adopted, is
// one that the ledger made for another. Each of the two orders is told.
type FlagShared struct {
	Operation events.OperationID
	Claim     events.PaymentClaimed
	// Maker is the payment that the ledger made.
	Maker events.OperationID
}

func (c FlagShared) decide(d *Decision) error {
	op, err := d.find(c.Operation)
	if err != nil {
		return err
	}
	detail := fmt.Sprintf("the order %q adopted this payment by mistake: check whether anything was refunded there", c.Claim.OrderID)
	if op.ID != c.Maker {
		detail = fmt.Sprintf("the adoption was a mistake: the ledger made %s itself, as %s, and the money is that order's", c.Claim.Reference, c.Maker)
	}
	d.raiseOnce(op, events.DiscrepancyShared, c.Claim.Reference, detail)
	return nil
}

// disowned reports whether an adopted payment has turned out to be another order's.
func (op *Operation) disowned() bool {
	return op.Adoption != nil && op.raised(events.DiscrepancyShared, op.Adoption.Reference, false)
}

// Learned is a provider reference that a payment has come to be known by.
type Learned struct {
	Operation events.OperationID
	events.ReferenceLearned
}

// LearnedPayments returns the provider references that payments have learned in the decision so far.
func (d *Decision) LearnedPayments() (all []Learned) {
	each(d.records, func(id events.OperationID, learned events.ReferenceLearned) {
		if learned.Kind == events.KindPayment {
			all = append(all, Learned{id, learned})
		}
	})
	return all
}
