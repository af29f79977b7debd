package aggregate

import (
	"cmp"
	"slices"
	"time"

	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
)

// Operation is the fold of one operation's events.
type Operation struct {
	ID events.OperationID
	events.OperationRequested
	// Version counts the events so far.
	Version int
	State   events.State
	Reason  events.Reason
	// Since is when the operation entered its state.
	CreatedAt, UpdatedAt, Since time.Time
	// Trace is the traceparent of the request that opened the operation.
	Trace string

	Calls calls.List
	// Action is what the shopper must do, where the provider's reply said so.
	Action       Action
	SupersededBy events.OperationID
	// Adoption is nil unless the payment was made without the ledger.
	Adoption *Adoption
	// Totals is kept on payments only.
	Totals events.Totals
	// MoneyOut is kept on transfers, payouts and payments with a destination.
	MoneyOut      events.MoneyOut
	Discrepancies []Discrepancy
	// ProposedBy is the first approver of an override that awaits its second.
	ProposedBy events.Actor
	// Refusal says why a waiting operation was rejected.
	Refusal   string
	LastQuery events.QueryResult
	QueriedAt time.Time
	// Held means that its attempt waits for an outage to end. Trouble is why it is held, or why its latest request failed.
	Held    bool
	Trouble events.Trouble

	// providerReference is the one that stands for the operation, among all that were learned.
	providerReference  events.Reference
	providerReferences []events.Reference
	// created is the provider's id for the unconfirmed payment that our own call made.
	created events.Reference
	// replied is the one that the reply to our own call named.
	replied  events.Reference
	findings []events.Finding
	receipts []events.ReceiptID
	// foreign lists the webhooks of another merchant or mode that named it.
	foreign []events.ReceiptID
	closing *events.ClosingRequested
	verdict *verdict
	// proposal is the verdict that ProposedBy proposed.
	proposal events.Verdict
	// disputes are a payment's, as last recorded, and authorizedAt is when it was first known to hold or take money.
	disputes     []events.Dispute
	authorizedAt time.Time
	// reviewed means that a person has looked since the last change of state.
	reviewed bool
	// queries counts the ledger's own since the last change of state.
	queries int
	// delay counts towards a payment's deadline, and delayBefore is what it was before the latest call.
	delay, delayBefore delay
	// releasedAt is the time that its latest release named.
	releasedAt time.Time
	// lateSince is when the deadline was found to have passed.
	lateSince time.Time
	// formatOne means that the first release accepted the operation, which set no deadlines.
	formatOne bool
	// doubt is set while attempts that the log has lost may have been made, and barred if no recovery can rule them out.
	doubt  *doubt
	barred events.Reason
	// createForgotten stands in for a create call that the log has lost.
	createForgotten bool
	// unconfirmed means that its totals rest on a salvaged history, which may lack a capture, refund or reversal.
	unconfirmed bool
	// covered means that reports list every try at a hosted payment's checkout.
	covered bool
	// position is the operation's place among all of its order's.
	position int
}

// Discrepancy is a fact that a person must look at.
type Discrepancy struct {
	events.DiscrepancyRaised
	RaisedAt time.Time
	Reviewed bool
}

func (op *Operation) clone() *Operation {
	clone := *op
	clone.Calls = op.Calls.Clone()
	clone.Discrepancies = slices.Clone(op.Discrepancies)
	// These only grow, and a clipped slice is copied by its next append.
	clone.providerReferences = slices.Clip(op.providerReferences)
	clone.findings = slices.Clip(op.findings)
	clone.receipts, clone.foreign = slices.Clip(op.receipts), slices.Clip(op.foreign)
	return &clone
}

// ProviderReference returns the provider's id for the operation, if it is known.
func (op *Operation) ProviderReference() events.Reference {
	if op.created != "" && op.Totals.Authorized == 0 {
		return op.created
	}
	if op.Type == events.KindPayment && len(op.providerReferences) > 1 {
		// Of two payments at the provider, a refund must go to the one that the totals are about.
		_, chosen := op.weighCharges(op.findings)
		return cmp.Or(chosen.reference, op.providerReference)
	}
	return op.providerReference
}

// Call returns one of the operation's calls, or nil.
func (op *Operation) Call(id events.CallID) *calls.Call { return op.Calls.Find(id) }

// MainCall returns the latest call made to perform the operation, or nil.
func (op *Operation) MainCall() *calls.Call { return op.Calls.Main() }

// Attempts counts the attempts of all calls.
func (op *Operation) Attempts() int { return op.Calls.Attempts() }

// twoStep reports whether the payment was begun as an unconfirmed one.
func (op *Operation) twoStep() bool {
	return op.createForgotten || op.hosted() || (len(op.Calls) > 0 && op.Calls[0].Step == events.StepCreate)
}

// inBrowser reports whether the shopper's browser, not the ledger, confirms.
func (op *Operation) inBrowser() bool {
	return op.twoStep() && op.PaymentMethod == "" && (len(op.Calls) == 0 || !op.Calls[0].ThenExecute)
}

// unsent reports whether the log alone proves that no money can have moved.
func (op *Operation) unsent() bool { return op.doubt == nil && op.barred == "" && op.noSendKnown() }

// noSendKnown is unsent for a log that has lost nothing.
func (op *Operation) noSendKnown() bool {
	if op.hosted() {
		return op.linkWithheld()
	}
	if op.heardOfSend() || (op.inBrowser() && op.providerReference != "") {
		return false
	}
	execute := op.Call(events.CallID{Step: events.StepExecute})
	return execute == nil || !execute.MayHaveRun()
}

// heardOfSend is true even without an attempt if a loss has made the log forget one.
func (op *Operation) heardOfSend() bool {
	if !op.hosted() && weighCheckouts(op.findings).current().Status == events.CheckoutOpen {
		// It was hosted before the loss, and came back with another flow.
		return true
	}
	if op.Type == events.KindPayment && op.providerReference != "" && len(op.Calls)+len(op.findings) == 0 && op.verdict == nil {
		// Another operation has recorded its evidence.
		return true
	}
	return slices.ContainsFunc(op.findings, func(f events.Finding) bool {
		if op.Type != events.KindPayment {
			// A query also tells of its payment or transfer, and of their other changes.
			return f.Kind == op.Type && f.Operation == op.ID
		}
		// Creating moves no money, whether it works or is refused.
		refusedCreate := op.twoStep() && f.Status == events.StatusFailed && f.PaymentReference() == ""
		return f.Status != events.StatusCreated && !refusedCreate
	})
}

func (op *Operation) paid() bool {
	return op.State == events.StateSucceeded || op.State == events.StateAuthorized
}

// confirmable reports whether the provider would still let the payment be
// confirmed, by a request under way or by a browser that holds its secret.
func (op *Operation) confirmable() bool {
	if op.hosted() {
		return op.State == events.StateRequiresAction
	}
	if !op.twoStep() || op.providerReference == "" {
		return false
	}
	switch op.State {
	case events.StateUnknown, events.StateRequiresAction:
		return true
	case events.StateFailed:
		return !op.unsent() && !slices.Contains(op.canceledReferences(), op.ProviderReference())
	case events.StatePending, events.StateProcessing, events.StateAuthorized, events.StateSucceeded, events.StateRejected, events.StateCanceled,
		events.StateReversed:
	}
	return false
}

func (op *Operation) canceledReferences() []events.Reference {
	var canceled []events.Reference
	for _, f := range op.findings {
		if cancels(f) {
			canceled = append(canceled, f.PaymentReference())
		}
	}
	return canceled
}

// Action is a shopper's action as it is stored: in clear in format 1, and otherwise encrypted.
type Action struct {
	Clear     events.JSON
	Encrypted events.Encrypted
}
