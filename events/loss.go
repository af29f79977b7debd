package events

import "time"

// EntityRecovery is the kind of entity that holds an account's losses and recoveries.
const EntityRecovery EntityKind = "recovery"

// LossCause is how the store came to lack records.
type LossCause string

// The causes of a loss. The ledger treats them all alike.
const (
	// LossRestore is a store that was filled from a backup.
	LossRestore LossCause = "restore"
	// LossDamage is a log that has lost its end, or records within it.
	LossDamage LossCause = "damage"
	// LossStore is a store that was replaced by an empty one.
	LossStore LossCause = "missing_store"
)

var _ = enumerate(
	LossRestore,
	LossDamage,
	LossStore,
)

// Loss is a window of time of which the log may have forgotten anything.
type Loss struct {
	Cause LossCause `json:"cause"`
	// From is the time of the last record before the first lost one. It is zero if that is not known.
	From time.Time `json:"from,omitzero"`
	// To is when the loss was noticed. Nothing that is forgotten began after it.
	To time.Time `json:"to"`
	// Detail says, for a person, what is missing.
	Detail string `json:"detail,omitempty"`
}

// LossRecorded starts an account's recovery. Its window includes that of a recovery still under way.
type LossRecorded struct {
	Account AccountName `json:"account"`
	Loss
}

func (LossRecorded) eventType() Type { return "loss.recorded" }

var _ = register[LossRecorded]()

// RecoveryProposed asks to end a recovery without evidence, and waits for a second person.
type RecoveryProposed struct {
	Account AccountName `json:"account"`
	Loss
	Reason string `json:"reason"`
}

func (RecoveryProposed) eventType() Type { return "recovery.proposed" }

var _ = register[RecoveryProposed]()

// RecoveryEnded says that the log again has all that the provider did in the window.
type RecoveryEnded struct {
	Account AccountName `json:"account"`
	Loss
	// ProposedBy and Reason are set if two people's word stands in for evidence.
	ProposedBy Actor  `json:"proposed_by,omitempty"`
	Reason     string `json:"reason,omitempty"`
}

func (RecoveryEnded) eventType() Type { return "recovery.ended" }

var _ = register[RecoveryEnded]()

// DoubtRaised says that the operation may have been sent by attempts that the log has lost.
type DoubtRaised struct {
	// From is when the first of them could have started, and Deadline when the last would have been given up.
	From     time.Time `json:"from,omitzero"`
	Deadline time.Time `json:"deadline"`
}

func (DoubtRaised) eventType() Type { return "doubt.raised" }

var _ = register[DoubtRaised]()

// KeyDoubted keeps an operation in doubt from using a key that the provider may have forgotten.
type KeyDoubted struct{}

func (KeyDoubted) eventType() Type { return "key.doubted" }

var _ = register[KeyDoubted]()

// DoubtLifted says that the account's recovery has ended, so that what the operation has not heard of did not happen.
type DoubtLifted struct{}

func (DoubtLifted) eventType() Type { return "doubt.lifted" }

var _ = register[DoubtLifted]()

// CreateForgotten says that the provider has the payment from a create call that the log has lost.
type CreateForgotten struct{}

func (CreateForgotten) eventType() Type { return "create.forgotten" }

var _ = register[CreateForgotten]()

// AccountFound moves a payment that was never sent, and each change of it, to the account whose provider has it from before a loss.
type AccountFound struct {
	Account AccountName `json:"account"`
}

func (AccountFound) eventType() Type { return "account.found" }

var _ = register[AccountFound]()

// PaymentFound moves a capture, cancel or refund to the payment on which it ran before a loss.
type PaymentFound struct {
	Payment OperationID `json:"payment"`
	Account AccountName `json:"account"`
}

func (PaymentFound) eventType() Type { return "payment.found" }

var _ = register[PaymentFound]()

// SendingBarred says that the operation may have run in a way that no recovery
// can rule out. It is never sent, and is unknown until evidence or a person ends that.
type SendingBarred struct {
	Reason Reason `json:"reason"`
}

func (SendingBarred) eventType() Type { return "sending.barred" }

var _ = register[SendingBarred]()

// The reasons that only a loss gives.
const (
	// ReasonMayHaveBeenSent is why an operation that the log never sent is unknown.
	ReasonMayHaveBeenSent Reason = "may_have_been_sent"
	// ReasonSuperseded means that the provider has a successor, so the operation had ended before the loss.
	ReasonSuperseded Reason = "superseded_before_loss"
	// ReasonOtherAccount means that another account's provider has the operation.
	ReasonOtherAccount Reason = "sent_to_other_account"
	// ReasonOtherPayment means that the provider shows a capture, cancel or refund on another payment than the one it came back for.
	ReasonOtherPayment Reason = "sent_for_other_payment"
)
