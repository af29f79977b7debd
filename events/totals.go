package events

import "time"

// Totals is where a payment's money stands, in the payment's currency. What was
// authorised is captured, held or released.
type Totals struct {
	Authorized Amount `json:"authorized,omitempty"`
	Held       Amount `json:"held,omitempty"`
	Released   Amount `json:"released,omitempty"`
	Captured   Amount `json:"captured,omitempty"`
	Refunded   Amount `json:"refunded,omitempty"`
	// Disputed is what disputes have taken and not given back.
	Disputed Amount `json:"disputed,omitempty"`
	// Capturing and Refunding are reserved by what is in flight or unknown.
	Capturing Amount `json:"capturing,omitempty"`
	Refunding Amount `json:"refunding,omitempty"`
	// Duplicated is what the provider took by performing the payment more than
	// once, and DuplicatesReturned how much of that went back. Neither is part of the above.
	Duplicated         Amount `json:"duplicated,omitempty"`
	DuplicatesReturned Amount `json:"duplicates_returned,omitempty" db:"duplicates_returned"`
}

// Net returns what the merchant keeps, before fees.
func (t Totals) Net() Amount { return t.Captured - t.Refunded - t.Disputed }

// Add returns the sum of two totals in one currency.
func (t Totals) Add(other Totals) Totals {
	return Totals{
		Authorized: t.Authorized + other.Authorized, Held: t.Held + other.Held, Released: t.Released + other.Released,
		Captured: t.Captured + other.Captured, Refunded: t.Refunded + other.Refunded, Disputed: t.Disputed + other.Disputed,
		Capturing: t.Capturing + other.Capturing, Refunding: t.Refunding + other.Refunding,
		Duplicated: t.Duplicated + other.Duplicated, DuplicatesReturned: t.DuplicatesReturned + other.DuplicatesReturned,
	}
}

// In returns the stored totals of a payment that is in a state. It fills in Held
// and Released, which format 1 lacks, and leaves later totals as they are.
func (t Totals) In(state State) Totals {
	switch rest := t.Authorized - t.Captured; {
	case rest <= 0 || t.Held+t.Released > 0:
	case state == StateAuthorized || state == StateProcessing:
		t.Held = rest
	default:
		t.Released = rest
	}
	return t
}

// TotalsChanged gives a payment's new totals, reservations included.
type TotalsChanged struct {
	Totals
}

func (TotalsChanged) eventType() Type { return "totals.changed" }

var _ = register[TotalsChanged]()

// DisputeStatus is where a dispute stands.
type DisputeStatus string

// The course of a dispute.
const (
	// DisputeInquiry is announced or asked about, with no money taken.
	DisputeInquiry DisputeStatus = "inquiry"
	// DisputeClosed ended with no money taken.
	DisputeClosed DisputeStatus = "closed"
	// DisputeOpen has taken the money, which may still come back.
	DisputeOpen DisputeStatus = "open"
	// DisputeWon has given the money back.
	DisputeWon DisputeStatus = "won"
	// DisputeLost keeps the money.
	DisputeLost DisputeStatus = "lost"
)

var _ = enumerate(
	DisputeInquiry,
	DisputeClosed,
	DisputeOpen,
	DisputeWon,
	DisputeLost,
)

// Taken reports whether the dispute's money is now out of the merchant's balance.
func (s DisputeStatus) Taken() bool { return s == DisputeOpen || s == DisputeLost }

// Dispute is one dispute of a payment.
type Dispute struct {
	// ID is the provider's id for the dispute, or for the payment if it gave no other.
	ID      Reference     `json:"id"`
	Payment OperationID   `json:"payment_id"`
	Status  DisputeStatus `json:"status"`
	// Money is empty if the provider has not named the amount.
	Money
	Reason Reason `json:"reason,omitempty"`
	// Deadline is when the merchant's answer is due, if the provider said.
	Deadline time.Time `json:"deadline,omitzero"`
}

// DisputesChanged gives all of a payment's disputes, in the order of their ids.
type DisputesChanged struct {
	Disputes []Dispute `json:"disputes,omitempty"`
}

func (DisputesChanged) eventType() Type { return "disputes.changed" }

var _ = register[DisputesChanged]()

// OrderChanged gives the totals and disputes of a whole order, so that they can
// be announced without a replay. It is written on the order's root.
type OrderChanged struct {
	OrderID  OrderID  `json:"order_id"`
	Currency Currency `json:"currency"`
	// OrderAmount is set on an order that is paid in parts.
	OrderAmount Amount `json:"order_amount,omitempty"`
	Totals
	MoneyOut
	Refundable  Amount      `json:"refundable,omitempty"`
	Disputes    []Dispute   `json:"disputes,omitempty"`
	VersionBase VersionBase `json:"version_base,omitempty"`
}

func (OrderChanged) eventType() Type { return "order.changed" }

var _ = register[OrderChanged]()
