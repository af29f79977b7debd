// Package reconcile holds the rules that match the ledger's operations with the lines of providers'
// reports, and that tie out payouts. It does no I/O: package projections stores what it concludes.
package reconcile

import (
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// Operation is what the rules need to know of one of the ledger's operations.
type Operation struct {
	// Sequence orders operations by creation.
	Sequence uint64
	ID       events.OperationID
	Payment  events.OperationID `db:"payment_id"`
	// Transfer is the one that a reversal takes back.
	Transfer events.OperationID `db:"transfer_id"`
	Order    events.OrderID     `db:"order_id"`
	Kind     events.Kind        `db:"type"`
	// Reference is the caller's. On a payment it names a part of the order.
	Reference string
	Account   events.AccountName
	events.Money
	Destination string
	Capture     events.CaptureMode
	State       events.State
	Reason      events.Reason
	CreatedAt   time.Time `db:"created_at"`
	// Since is when the operation entered its state.
	Since             time.Time        `db:"state_since"`
	ProviderReference events.Reference `db:"provider_reference"`
	// Further are the provider's other references for it, if it ran more than once.
	Further []events.Reference `db:"-"`
	// Method is a payment's, where the provider named it.
	Method events.Method
	// Adopted marks a payment that was made before the ledger knew of it, at PaidAt if that is known.
	Adopted bool
	PaidAt  time.Time `db:"paid_at"`
}

// Moves reports whether the operation should have a line that stands. A
// dispute has lines of its own, a hold's money moves with its captures, and a
// connected account's payout leaves that account's balance.
func (op *Operation) Moves() bool {
	return Done(op.State, op.Reason) && op.Kind != events.KindCancel && !op.manual() && (op.Kind != events.KindPayout || op.Destination == "")
}

// Done reports whether an operation in this state took effect, and the provider has not undone it.
// A payment that a dispute or a review's refund reversed was still charged: that money has lines of its own.
func Done(state events.State, reason events.Reason) bool {
	return state == events.StateSucceeded || state == events.StateReversed && (reason == events.ReasonDisputed || reason == events.ReasonReviewRejected)
}

func (op *Operation) manual() bool {
	return op.Kind == events.KindPayment && op.Capture == events.CaptureManual
}

func (op *Operation) knownAs(reference events.Reference) bool {
	return reference != "" && (op.ProviderReference == reference || slices.Contains(op.Further, reference))
}

// inherited reports whether a line is part of what an adopted payment had been through already.
func (op *Operation) inherited(l *Line) bool { return op.Adopted && !l.At.After(op.CreatedAt) }

// Signed gives an operation's money the sign that its line has.
func Signed(kind events.Kind, money events.Money) events.Money {
	if kind == events.KindRefund || kind == events.KindTransfer || kind == events.KindPayout {
		money.Amount = -money.Amount
	}
	return money
}

// Result is where an operation stands against the reports.
type Result string

// The results. An operation that neither a line nor coverage has reached has none, and is not due.
const (
	Matched Result = "matched"
	NotDue  Result = "not_due"
	Broken  Result = "break"
)

// Reconciled is an operation's result.
type Reconciled struct {
	Operation events.OperationID `db:"operation_id"`
	Order     events.OrderID     `db:"order_id"`
	Result    Result
}
