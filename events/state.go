package events

// State is where an operation stands.
type State string

// The states of an operation.
const (
	StatePending        State = "pending"
	StateRequiresAction State = "requires_action"
	StateProcessing     State = "processing"
	StateUnknown        State = "unknown"
	StateAuthorized     State = "authorized"
	StateSucceeded      State = "succeeded"
	StateRejected       State = "rejected"
	StateFailed         State = "failed"
	StateCanceled       State = "canceled"
	StateReversed       State = "reversed"
)

var _ = enumerate(
	StatePending,
	StateRequiresAction,
	StateProcessing,
	StateUnknown,
	StateAuthorized,
	StateSucceeded,
	StateRejected,
	StateFailed,
	StateCanceled,
	StateReversed,
)

// Open reports whether the operation's outcome is still to come.
func (s State) Open() bool {
	return s == StatePending || s == StateRequiresAction || s == StateProcessing || s == StateUnknown
}

// Void reports whether the operation ended without moving money.
func (s State) Void() bool {
	return s == StateRejected || s == StateFailed || s == StateCanceled
}

// Reason is a short code for why something happened: the ledger's own, or a
// provider's decline or error code. It is never a provider's prose.
type Reason string

// The ledger's own reasons.
const (
	ReasonBudgetSpent      Reason = "retry_budget_spent"
	ReasonKeyExpired       Reason = "key_expired"
	ReasonStoredError      Reason = "provider_error_stored"
	ReasonRefused          Reason = "refused_by_provider"
	ReasonAccountChanged   Reason = "account_changed"
	ReasonSuperseding      Reason = "superseding"
	ReasonAbandoned        Reason = "abandoned"
	ReasonNeverRan         Reason = "never_ran"
	ReasonCancelRequested  Reason = "cancel_requested"
	ReasonExpired          Reason = "expired"
	ReasonOrderAlreadyPaid Reason = "order_already_paid"
	ReasonResolved         Reason = "resolved_by_operator"
	ReasonDisputed         Reason = "disputed"
	ReasonCaptureFailed    Reason = "capture_failed"
	ReasonCapturePending   Reason = "capture_pending"
	ReasonAlreadyCaptured  Reason = "already_captured"
	ReasonOutcomeKnown     Reason = "outcome_known"
	ReasonUnexpectedReply  Reason = "unexpected_reply"
	ReasonPrecluded        Reason = "no_longer_possible"
	ReasonUnderReview      Reason = "under_review"
	ReasonReviewRejected   Reason = "review_rejected"
	// ReasonDeclined and ReasonChargeFailed are failures that came without the provider's code.
	ReasonDeclined     Reason = "refused"
	ReasonChargeFailed Reason = "charge_failed"
	// ReasonCancelOrRefund marks a refund that is only a cancel if nothing was captured.
	ReasonCancelOrRefund Reason = "cancel_or_refund"
)
