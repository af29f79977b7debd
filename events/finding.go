package events

import "time"

// Status is what a provider says of one of its objects.
type Status string

// The statuses. The ledger weighs all that it has heard, so their order of
// arrival does not matter.
const (
	// StatusCreated is a payment that exists and has not been confirmed.
	StatusCreated Status = "created"
	// StatusRequiresAction waits for the shopper.
	StatusRequiresAction Status = "requires_action"
	// StatusProcessing is accepted, with the outcome to follow. For a dispute:
	// announced, with no money taken.
	StatusProcessing Status = "processing"
	// StatusAuthorized is an authorised payment. Under automatic capture that is success.
	StatusAuthorized Status = "authorized"
	// StatusSucceeded is a captured payment (Amount is all captured so far), or
	// a capture, cancel or refund that took effect. For a dispute: the money was taken.
	StatusSucceeded Status = "succeeded"
	// StatusFailed is a decline. A success outweighs it, whichever came first.
	StatusFailed Status = "failed"
	// StatusCanceled is a payment that was cancelled or expired, and can take no more money.
	StatusCanceled Status = "canceled"
	// StatusAbandoned is a payment that its shopper gave up. An authorisation outweighs it, whichever came first.
	StatusAbandoned Status = "abandoned"
	// StatusUndone is a final failure that outweighs a success, such as a refund
	// that bounces. For a dispute: the money came back.
	StatusUndone Status = "undone"
	// StatusLost is a dispute whose money is gone for good.
	StatusLost Status = "lost"
	// StatusPrecluded is our capture or refund that the provider does not have
	// and can no longer perform, because something else used up the payment.
	StatusPrecluded Status = "precluded"
)

var _ = enumerate(
	StatusCreated,
	StatusRequiresAction,
	StatusProcessing,
	StatusAuthorized,
	StatusSucceeded,
	StatusFailed,
	StatusCanceled,
	StatusAbandoned,
	StatusUndone,
	StatusLost,
	StatusPrecluded,
)

// Finding is one fact learned from a provider, whether by reply, webhook,
// query or report.
type Finding struct {
	Kind   Kind   `json:"kind"`
	Status Status `json:"status"`
	// Operation is our id as the provider's object carries it. On a capture,
	// cancel or refund it may be the payment's instead of its own.
	Operation OperationID `json:"operation,omitempty"`
	// Reference is the provider's id for the object.
	Reference Reference `json:"reference,omitempty"`
	// Payment is the provider's id for the payment that a capture, cancel,
	// refund or dispute belongs to.
	Payment Reference `json:"payment,omitempty"`
	// Money is empty where the provider named no amount.
	Money
	Reason Reason `json:"reason,omitempty"`
	// At is the provider's time, set only where nothing else orders two
	// findings: a capture that fails and is recovered. It is in UTC.
	At time.Time `json:"at,omitzero"`
}

// PaymentReference returns the provider's id for the payment concerned.
func (f Finding) PaymentReference() Reference {
	if f.Kind == KindPayment {
		return f.Reference
	}
	return f.Payment
}

// ReceiptID is the same for every delivery of one piece of news.
type ReceiptID string

// Receipt is one verified webhook event or report line, reduced to the fields
// that the ledger uses.
type Receipt struct {
	ID ReceiptID `json:"id"`
	// Name is the provider's name for the event or line type.
	Name       string `json:"name"`
	BodyDigest Hash   `json:"body_digest,omitempty"`
	// Operation and Payment say whom the news concerns, as far as it tells:
	// our id for any operation of the order, and the provider's for the payment.
	Operation OperationID `json:"operation,omitempty"`
	Payment   Reference   `json:"payment,omitempty"`
	Findings  []Finding   `json:"findings,omitempty"`
	// Report is the name of a report file that the event announces.
	Report string `json:"report,omitempty"`
}
