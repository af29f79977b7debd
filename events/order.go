package events

// OperationLinked is written on an order's root with every record of
// the order's other operations. That one subject thereby guards the whole order.
type OperationLinked struct {
	Operation OperationID `json:"operation"`
	Kind      Kind        `json:"type"`
	// Version is how many events the linked operation now has.
	Version int   `json:"version"`
	State   State `json:"state"`
}

func (OperationLinked) eventType() Type { return "operation.linked" }

var _ = register[OperationLinked]()

// OperationSuperseded names the operation that replaces this one.
type OperationSuperseded struct {
	By OperationID `json:"by"`
}

func (OperationSuperseded) eventType() Type { return "operation.superseded" }

var _ = register[OperationSuperseded]()

// OrderOpened starts the history that guards an order which has no plain payment,
// in the place where that payment's history would be. It is no operation, unless such a payment takes it over.
type OrderOpened struct {
	OrderID OrderID `json:"order_id"`
}

func (OrderOpened) eventType() Type { return "order.opened" }

var _ = register[OrderOpened]()

// FulfilmentDecided is an order's one decision to deliver. It is written on
// the order's root, whichever payment paid.
type FulfilmentDecided struct {
	ID        FulfilmentID `json:"id"`
	OrderID   OrderID      `json:"order_id"`
	Operation OperationID  `json:"operation_id"`
	Money
}

func (FulfilmentDecided) eventType() Type { return "fulfilment.decided" }

var _ = register[FulfilmentDecided]()

// DiscrepancyKind says how the provider's facts differ from what we believed.
type DiscrepancyKind string

// The kinds of discrepancy.
const (
	DiscrepancyDuplicateCharge DiscrepancyKind = "duplicate_charge"
	DiscrepancyLateSuccess     DiscrepancyKind = "late_success"
	DiscrepancyContradiction   DiscrepancyKind = "contradicts_operator"
	DiscrepancyReversal        DiscrepancyKind = "reversal"
	DiscrepancyDispute         DiscrepancyKind = "dispute"
	DiscrepancyOutside         DiscrepancyKind = "outside_ledger"
	DiscrepancyAmount          DiscrepancyKind = "amount_mismatch"
	DiscrepancyOverLimit       DiscrepancyKind = "over_limit"
	DiscrepancyUnpaid          DiscrepancyKind = "fulfilled_unpaid"
	DiscrepancyUnrecognized    DiscrepancyKind = "unrecognized_evidence"
	DiscrepancyForeignWebhook  DiscrepancyKind = "foreign_webhook"
	DiscrepancyShared          DiscrepancyKind = "shared_payment"
	DiscrepancyOtherPayment    DiscrepancyKind = "other_payment"
)

var _ = enumerate(
	DiscrepancyDuplicateCharge,
	DiscrepancyLateSuccess,
	DiscrepancyContradiction,
	DiscrepancyReversal,
	DiscrepancyDispute,
	DiscrepancyOutside,
	DiscrepancyAmount,
	DiscrepancyOverLimit,
	DiscrepancyUnpaid,
	DiscrepancyUnrecognized,
	DiscrepancyForeignWebhook,
	DiscrepancyShared,
	DiscrepancyOtherPayment,
)

// DiscrepancyRaised asks a person to look. Each pair of kind and reference is
// raised once on an operation.
type DiscrepancyRaised struct {
	Kind      DiscrepancyKind `json:"kind"`
	Reference Reference       `json:"reference,omitempty"`
	Detail    string          `json:"detail"`
}

func (DiscrepancyRaised) eventType() Type { return "discrepancy.raised" }

var _ = register[DiscrepancyRaised]()

// Verdict is an operator's decision about an operation.
type Verdict string

// The verdicts.
const (
	// VerdictCharged says that the operation took effect.
	VerdictCharged Verdict = "charged"
	// VerdictNotCharged says that it did not, and never will.
	VerdictNotCharged Verdict = "not_charged"
	// VerdictReviewed closes the operation's discrepancies and changes no state.
	VerdictReviewed Verdict = "reviewed"
)

var _ = enumerate(
	VerdictCharged,
	VerdictNotCharged,
	VerdictReviewed,
)

// Resolution is a verdict with its grounds. The record's actor gave it.
type Resolution struct {
	Verdict           Verdict   `json:"outcome"`
	Reason            string    `json:"reason"`
	Evidence          string    `json:"evidence,omitempty"`
	ProviderReference Reference `json:"provider_reference,omitempty"`
}

// ResolutionProposed is a "not charged" that lacks proof, and so waits for a
// second person.
type ResolutionProposed struct {
	Resolution
}

func (ResolutionProposed) eventType() Type { return "resolution.proposed" }

var _ = register[ResolutionProposed]()

// OperationResolved is a verdict in force.
type OperationResolved struct {
	Resolution
	// ProposedBy is the first of an override's two approvers.
	ProposedBy Actor `json:"proposed_by,omitempty"`
	// Covered means that reconciliation covered the operation's whole window.
	Covered bool `json:"covered,omitempty"`
}

func (OperationResolved) eventType() Type { return "operation.resolved" }

var _ = register[OperationResolved]()
