package events

import (
	"slices"
	"time"
)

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
	// any other operation that took effect. For a dispute: the money was taken.
	StatusSucceeded Status = "succeeded"
	// StatusFailed is a decline. A success outweighs it, whichever came first.
	StatusFailed Status = "failed"
	// StatusCanceled is a payment that was cancelled or expired, and can take no
	// more money. For a dispute: closed with no money taken.
	StatusCanceled Status = "canceled"
	// StatusAbandoned is a payment that its shopper gave up. An authorisation outweighs it, whichever came first.
	StatusAbandoned Status = "abandoned"
	// StatusUndone is a final failure that outweighs a success, such as a refund
	// that bounces. For a dispute: the money came back.
	StatusUndone Status = "undone"
	// StatusConceded is a dispute that was decided against us, or not defended.
	// A late win outweighs it.
	StatusConceded Status = "conceded"
	// StatusLost is a dispute whose money was taken a second time, after it had come back.
	StatusLost Status = "lost"
	// StatusWon is a dispute that is closed in our favour for good.
	StatusWon Status = "won"
	// StatusHeld is a payment of which Amount is captured, and the rest still held.
	StatusHeld Status = "held"
	// StatusReleased is a payment of which no more can be captured. On a refund it
	// says that the object only releases Amount of a hold, and returns no money.
	StatusReleased Status = "released"
	// StatusInReview is a payment that the provider's risk review has yet to decide.
	StatusInReview Status = "in_review"
	// StatusReviewAccepted and StatusReviewRejected end that review.
	StatusReviewAccepted Status = "review_accepted"
	StatusReviewRejected Status = "review_rejected"
	// StatusUnrecognized is evidence that names the payment and that the adapter
	// cannot interpret. Reason has the provider's word for it.
	StatusUnrecognized Status = "unrecognized"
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
	StatusConceded,
	StatusLost,
	StatusWon,
	StatusHeld,
	StatusReleased,
	StatusInReview,
	StatusReviewAccepted,
	StatusReviewRejected,
	StatusUnrecognized,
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
	// findings: a capture or refund that fails and is made again, and a
	// report's authorisation and cancel. It is in UTC.
	At time.Time `json:"at,omitzero"`

	// Try tells the tries at one payment apart, where a shopper may have several.
	Try Try `json:"try,omitzero"`
	// Checkout, on a hosted payment that is StatusCreated, is the checkout that the news is about.
	Checkout Checkout `json:"checkout,omitzero"`
	// Slow marks a shopper's action that takes days, such as paying a voucher.
	Slow bool `json:"slow,omitempty"`
	// Review is the provider's id for a risk review, if it has one.
	Review Reference `json:"review,omitempty"`
	// SavedPaymentMethod is the token of a card or mandate that the payment stored.
	SavedPaymentMethod string `json:"saved_payment_method,omitempty"`
	// Deadline is when the answer to a dispute is due. It is in UTC.
	Deadline time.Time `json:"deadline,omitzero"`
	// MayBeRelease marks a refund that nothing tells apart from the release of the rest of a hold.
	MayBeRelease bool `json:"may_be_release,omitempty"`

	// Destination is the connected account that a transfer went to, or that a payout came from.
	Destination string `json:"destination,omitempty"`
	// Transferred is what a payment passes on to its destination, where that is not all of it.
	Transferred Amount `json:"transferred,omitempty"`
	// Reversal is the provider's id for the reversal of a transfer that a refund made.
	Reversal Reference `json:"reversal,omitempty"`
	// Reversed is the amount of that reversal, if the provider named it. On a transfer it is all that was reversed so far.
	Reversed Amount `json:"reversed,omitempty"`
}

// Try is one try at a payment, as far as the provider names it.
type Try struct {
	// Method is the provider's id for the payment method that was tried.
	Method Reference `json:"method,omitempty"`
	// Charge is the provider's id for the try. One that waits for the shopper has none yet.
	Charge Reference `json:"charge,omitempty"`
}

// FindingsOf returns the findings that an event holds.
func FindingsOf(event Event) []Finding {
	switch event := event.(type) {
	case AttemptClassified:
		return event.Findings
	case WebhookReceived:
		return event.Findings
	case ReportMatched:
		return event.Findings
	case PaymentAdopted:
		return event.Findings
	case StatusQueried:
		return event.Findings
	default:
		return nil
	}
}

// References returns the provider's ids for the objects that a finding names.
func (f Finding) References() []Reference {
	return slices.DeleteFunc([]Reference{f.Reference, f.Payment, f.Try.Charge, f.Review, f.Checkout.ID}, func(ref Reference) bool { return ref == "" })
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
	// Cancel is the provider reference of a technical cancel, on news of one that has no id of ours.
	Cancel Reference `json:"cancel,omitempty"`
	// Others are further ids by which a person may look for the news.
	Others []Reference `json:"others,omitempty"`
	// Fetched is the path of the object whose findings these are, if the event only named it.
	Fetched string `json:"fetched,omitempty"`
	// Report is the name of a report file that the event announces.
	Report string `json:"report,omitempty"`
}
