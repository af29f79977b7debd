package events

import "strconv"

// Step is the part that one provider call plays in an operation.
type Step string

// The steps.
const (
	// StepCreate makes an unconfirmed payment at the provider. It moves no money.
	StepCreate Step = "create"
	// StepExecute performs the operation: it confirms, pays, captures, cancels, refunds or sends money out.
	StepExecute Step = "execute"
	// StepDetails hands over the result of the shopper's redirect or 3-D Secure.
	StepDetails Step = "details"
	// StepClose cancels a created payment so that nobody can confirm it later.
	StepClose Step = "close"
)

var _ = enumerate(
	StepCreate,
	StepExecute,
	StepDetails,
	StepClose,
)

// CallID identifies a call within its operation. Each call has its own key.
type CallID struct {
	Step Step `json:"step"`
	// Round counts, from one, the calls of a step that can recur.
	Round int `json:"round,omitempty"`
}

func (c CallID) String() string {
	if c.Round == 0 {
		return string(c.Step)
	}
	return string(c.Step) + "-" + strconv.Itoa(c.Round)
}

// Request is a provider call as it is frozen before its first send. It is
// always a POST, and holds no credential.
type Request struct {
	// ThenExecute, on a create, says that the ledger will confirm the payment though its intent names no method.
	ThenExecute bool `json:"then_execute,omitempty"`
	// Path is the whole URL path, with any version in it.
	Path string `json:"path"`
	// APIVersion is the version, for a provider that takes it in a header.
	APIVersion string `json:"api_version,omitempty"`
	// ConnectedAccount is the account in whose name the call is made. The provider remembers the key apart for each.
	ConnectedAccount string `json:"connected_account,omitempty"`
	Body             string `json:"body,omitempty"`
	// EncryptedBody is stored in place of Body.
	EncryptedBody Encrypted `json:"encrypted_body,omitzero"`
}

// Class is what one attempt's reply proves.
type Class string

// The classes of reply.
const (
	// ClassSucceeded is a definitive success.
	ClassSucceeded Class = "succeeded"
	// ClassFailed is a definitive failure of the call under this key, such as a decline.
	ClassFailed Class = "failed"
	// ClassAccepted means that the provider took the call and the outcome follows.
	ClassAccepted Class = "accepted"
	// ClassRejected means that this attempt did nothing. It is silent about earlier ones.
	ClassRejected Class = "rejected"
	// ClassNotSent means that no byte of this attempt left.
	ClassNotSent Class = "not_sent"
	// ClassAmbiguous means that this attempt, or an earlier one, may have taken effect.
	ClassAmbiguous Class = "ambiguous"
)

var _ = enumerate(
	ClassSucceeded,
	ClassFailed,
	ClassAccepted,
	ClassRejected,
	ClassNotSent,
	ClassAmbiguous,
)

// Answered reports whether the class ends its call with the provider's answer.
func (c Class) Answered() bool {
	return c == ClassSucceeded || c == ClassFailed || c == ClassAccepted
}

// Advice is the provider's word on sending the same key again. Without advice
// the ledger resends for as long as an attempt is in doubt.
type Advice string

// The advice that a reply can carry.
const (
	// AdviceRetry marks a passing condition, such as a rate limit.
	AdviceRetry Advice = "retry"
	// AdviceStop marks a reply that a resend would only repeat.
	AdviceStop Advice = "stop"
)

var _ = enumerate(
	AdviceRetry,
	AdviceStop,
)

// Rule names the classification rule that decided. It begins with the provider's name.
type Rule string

// Classification is a provider adapter's reading of one reply.
type Classification struct {
	Class  Class  `json:"class"`
	Rule   Rule   `json:"rule"`
	Advice Advice `json:"advice,omitempty"`
	// Reason is the provider's error or decline code.
	Reason     Reason `json:"reason,omitempty"`
	HTTPStatus int    `json:"http_status,omitempty"`
	RequestID  string `json:"request_id,omitempty"`
	Replayed   bool   `json:"replayed,omitempty"`
	BodyDigest Hash   `json:"body_digest,omitempty"`
	Trouble
	// Method is the kind of payment method, on a payment at a provider whose reports leave some kinds out.
	Method Method `json:"method,omitempty"`
	// Action is what the shopper must do, from a provider that cannot be asked again.
	Action JSON `json:"action,omitempty"`
	// EncryptedAction is stored in place of Action.
	EncryptedAction Encrypted `json:"encrypted_action,omitzero"`
	Findings        []Finding `json:"findings,omitempty"`
}
