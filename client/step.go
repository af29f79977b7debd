package client

import "time"

// NextStep is what happens next to an operation. One that needs nothing more has none.
type NextStep struct {
	// Code names the step, for programs.
	Code StepCode `json:"code"`
	// What tells it in words, for staff. The words may change.
	What string `json:"what"`
	// At is when the ledger next acts by itself, if it will.
	At time.Time `json:"at,omitzero"`
}

// StepCode names a next step. A later release may add some.
type StepCode string

// The next steps.
const (
	StepSend            StepCode = "send"
	StepResend          StepCode = "resend"
	StepAwaitReply      StepCode = "await_reply"
	StepAwaitAccount    StepCode = "await_account"
	StepAwaitOrder      StepCode = "await_order"
	StepQuery           StepCode = "query"
	StepClose           StepCode = "close"
	StepAwaitEvidence   StepCode = "await_evidence"
	StepAwaitShopper    StepCode = "await_shopper"
	StepAwaitReview     StepCode = "await_risk_review"
	StepCaptureOrCancel StepCode = "capture_or_cancel"
	StepApprove         StepCode = "approve_override"
	StepReview          StepCode = "review_discrepancy"
)
