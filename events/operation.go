package events

import "time"

// OperationRequested opens an operation's history.
type OperationRequested struct {
	Intent
	Key         Key  `json:"idempotency_key"`
	Fingerprint Hash `json:"fingerprint"`
	// Generation is the operation's place in its supersede chain.
	Generation int `json:"generation,omitempty"`
	// Payment is the payment that a capture, cancel or refund acts on.
	Payment OperationID `json:"payment,omitempty"`
	// DrawnOn is the payment that a transfer comes out of, if its order has one.
	DrawnOn OperationID `json:"drawn_on,omitempty"`
	// SendBy is the deadline that the intent's SendWithin sets.
	SendBy time.Time `json:"send_by,omitzero"`
	// MultipleCaptures, on a payment, says that its account keeps the rest of a hold after a partial capture.
	MultipleCaptures bool `json:"multiple_captures,omitempty"`
	// OfRest, on a cancel, says that it releases what a partial capture left.
	OfRest bool `json:"of_rest,omitempty"`
	// Wait is set if the operation is not admitted yet. Payment is then empty.
	Wait *Wait `json:"wait,omitempty"`
}

func (OperationRequested) eventType() Type { return "operation.requested" }

var _ = register[OperationRequested]()

// RequestFrozen fixes the bytes that every attempt under a key will send.
type RequestFrozen struct {
	CallID
	Key Key `json:"idempotency_key"`
	// Scope names the place where the provider remembers the key.
	Scope string `json:"scope"`
	Request
}

func (RequestFrozen) eventType() Type { return "request.frozen" }

var _ = register[RequestFrozen]()

// AttemptStarted is on disk before the attempt's first byte leaves.
type AttemptStarted struct {
	CallID
	// Attempt counts the call's attempts from one.
	Attempt int `json:"attempt"`
	// Deadline is when the attempt is given up, answered or not.
	Deadline time.Time `json:"deadline"`
	// KeyExpiresAt, on a call's first attempt, is when the provider may forget
	// the key. SendBefore, a margin earlier, is when sending stops.
	KeyExpiresAt time.Time `json:"key_expires_at,omitzero"`
	SendBefore   time.Time `json:"send_before,omitzero"`
}

func (AttemptStarted) eventType() Type { return "attempt.started" }

var _ = register[AttemptStarted]()

// AttemptClassified records what an attempt's reply proves.
type AttemptClassified struct {
	CallID
	Attempt int `json:"attempt"`
	Classification
	// RetryAt is the earliest time of the next attempt, if there is to be one.
	RetryAt time.Time `json:"retry_at,omitzero"`
}

func (AttemptClassified) eventType() Type { return "attempt.classified" }

var _ = register[AttemptClassified]()

// RuleResultLost classifies an attempt whose result was never recorded.
const RuleResultLost Rule = "ledger.result_lost"

// SendingStopped ends the attempts of a call that has no answer.
type SendingStopped struct {
	CallID
	Reason Reason `json:"reason"`
}

func (SendingStopped) eventType() Type { return "sending.stopped" }

var _ = register[SendingStopped]()

// ResendRequested is an operator's order to send a stopped call once more.
type ResendRequested struct {
	CallID
	Reason string `json:"reason"`
}

func (ResendRequested) eventType() Type { return "resend.requested" }

var _ = register[ResendRequested]()

// ClosingRequested starts to make a payment unable to take money.
type ClosingRequested struct {
	Reason Reason `json:"reason"`
	// Unsent means that nothing able to move money was ever sent or handed
	// out, so the log itself proves that the payment never ran.
	Unsent bool `json:"unsent,omitempty"`
}

func (ClosingRequested) eventType() Type { return "closing.requested" }

var _ = register[ClosingRequested]()

// WebhookReceived is a verified webhook event.
type WebhookReceived struct {
	Account AccountName `json:"account"`
	Receipt
}

func (WebhookReceived) eventType() Type { return "webhook.received" }

var _ = register[WebhookReceived]()

// ReportMatched is a line of a provider's report that bears on an operation.
type ReportMatched struct {
	Account AccountName `json:"account"`
	Receipt
}

func (ReportMatched) eventType() Type { return "report.matched" }

var _ = register[ReportMatched]()

// QueryResult says how a status query went.
type QueryResult string

// The results of a status query.
const (
	QueryFound       QueryResult = "found"
	QueryNotFound    QueryResult = "not_found"
	QueryFailed      QueryResult = "failed"
	QueryUnsupported QueryResult = "unsupported"
)

var _ = enumerate(
	QueryFound,
	QueryNotFound,
	QueryFailed,
	QueryUnsupported,
)

// StatusQueried is a read-only question to the provider, and its answer.
type StatusQueried struct {
	Result   QueryResult `json:"result"`
	Rule     Rule        `json:"rule,omitempty"`
	Findings []Finding   `json:"findings,omitempty"`
	Trouble
}

func (StatusQueried) eventType() Type { return "status.queried" }

var _ = register[StatusQueried]()

// ReferenceLearned records a provider's id for the operation.
type ReferenceLearned struct {
	Account   AccountName `json:"account"`
	Kind      Kind        `json:"kind"`
	Reference Reference   `json:"reference"`
}

func (ReferenceLearned) eventType() Type { return "reference.learned" }

var _ = register[ReferenceLearned]()

// StateChanged is the conclusion drawn from the events before it. It repeats
// the operation's identity, so that it can be announced without a replay.
type StateChanged struct {
	From      State       `json:"from"`
	To        State       `json:"to"`
	Reason    Reason      `json:"reason,omitempty"`
	OrderID   OrderID     `json:"order_id"`
	Kind      Kind        `json:"type"`
	Reference string      `json:"reference,omitempty"`
	Account   AccountName `json:"account"`
	Money
	ProviderReference  Reference   `json:"provider_reference,omitempty"`
	MayPayAgain        bool        `json:"may_pay_again,omitempty"`
	SavedPaymentMethod string      `json:"saved_payment_method,omitempty"`
	VersionBase        VersionBase `json:"version_base,omitempty"`
}

// VersionBase is added to an event's number to give the version of its notice. A loss or a salvage
// gives those numbers out again, and a consumer keeps the notice with the highest version.
type VersionBase int64

// BaseAfter returns a base above every version that was announced before a time. JavaScript can still hold it exactly.
func BaseAfter(t time.Time) VersionBase { return VersionBase(max(0, t.Unix()) * 1_000_000) }

func (StateChanged) eventType() Type { return "state.changed" }

var _ = register[StateChanged]()

// ReasonChanged gives an operation a new or more exact reason for its state.
type ReasonChanged struct {
	Reason Reason `json:"reason"`
}

func (ReasonChanged) eventType() Type { return "reason.changed" }

var _ = register[ReasonChanged]()
