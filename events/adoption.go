package events

import "time"

// EntityAdoption is the kind of entity that keeps two orders from adopting one payment.
const EntityAdoption EntityKind = "adoption"

// AdoptionID names the history that says which order has adopted a provider's payment.
func AdoptionID(account AccountName, payment Reference) EntityID {
	return NewEntityID(EntityAdoption, string(account), string(payment))
}

// PaymentClaimed is the event of an AdoptionID, stored together with the adoption itself. Another can follow only once that is withdrawn.
type PaymentClaimed struct {
	Account   AccountName `json:"account"`
	Reference Reference   `json:"provider_reference"`
	OrderID   OrderID     `json:"order_id"`
	Operation OperationID `json:"operation"`
}

func (PaymentClaimed) eventType() Type { return "payment.claimed" }

var _ = register[PaymentClaimed]()

// PaymentAdopted follows the request of a payment that was made before the ledger knew of it. Nothing is ever sent to make it.
type PaymentAdopted struct {
	Reference Reference `json:"provider_reference"`
	// PaidAt is when it was made, if that is known.
	PaidAt time.Time `json:"paid_at,omitzero"`
	// Stated means that the provider could not be asked, so that the figures are a person's.
	Stated bool `json:"stated,omitempty"`
	// Captured is what had been captured by then. Refunded is what had been refunded, where the refunds are not among the findings.
	Captured Amount    `json:"captured,omitempty"`
	Refunded Amount    `json:"refunded,omitempty"`
	Findings []Finding `json:"findings"`
}

func (PaymentAdopted) eventType() Type { return "payment.adopted" }

var _ = register[PaymentAdopted]()

// AdoptionConfirmed says that the provider has shown a stated payment as it was stated.
type AdoptionConfirmed struct{}

func (AdoptionConfirmed) eventType() Type { return "adoption.confirmed" }

var _ = register[AdoptionConfirmed]()

// AdoptionWithdrawn takes back a stated adoption that was a mistake. The payment is no longer the order's.
type AdoptionWithdrawn struct {
	OrderID   OrderID     `json:"order_id"`
	Account   AccountName `json:"account"`
	Reference Reference   `json:"provider_reference"`
	Reason    string      `json:"reason"`
}

func (AdoptionWithdrawn) eventType() Type { return "adoption.withdrawn" }

var _ = register[AdoptionWithdrawn]()

// ReasonWithdrawn is why a payment is canceled whose adoption was withdrawn.
const ReasonWithdrawn Reason = "adoption_withdrawn"

// ReasonStated marks a finding that is a person's statement, and not the provider's.
const ReasonStated Reason = "stated"
