package aggregate

import (
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// Resend grants an unknown operation one more attempt, under the same key.
type Resend struct {
	Operation events.OperationID
	Reason    string
}

func (c Resend) decide(d *Decision) error {
	op, err := d.find(c.Operation)
	if err != nil {
		return err
	}
	call := op.MainCall()
	switch {
	case op.State != events.StateUnknown:
		return refuseState(op, "only an unknown operation can be resent")
	case call == nil, op.barred != "":
		return refuseState(op, "it may have run before the log lost records, so it is never sent")
	case call.Answered:
		return refuseState(op, "the provider has answered, and would only repeat itself")
	case call.Active():
		return refuseState(op, "a resend is already under way")
	case call.Step != events.StepDetails && op.pastDeadline(d.policy(op), d.env.Now):
		return refuseState(op, "its deadline has passed, so nothing that could charge is sent")
	case op.closing != nil || d.order.hasCancel(op, func(s events.State) bool { return !s.Void() }):
		return refuseState(op, "it is being cancelled")
	case d.order.overtaken(op):
		return refuseState(op, "an operation that it supersedes took effect after all")
	}
	switch call.UnsafeBecause(d.policy(op).Limits, d.env.Now) {
	case events.ReasonKeyExpired:
		return refuseState(op, "the provider may have forgotten its key, so a resend could run it twice")
	case events.ReasonAccountChanged:
		return refuseState(op, "its account now points elsewhere, where its key is not known")
	}
	if err := d.order.HasRoom(); err != nil {
		return err
	}
	d.emit(op.ID, events.ResendRequested{CallID: call.CallID, Reason: c.Reason})
	return nil
}

// Resolve records an operator's verdict (rule 9).
type Resolve struct {
	Operation  events.OperationID
	Resolution events.Resolution
	// CoveredUntil is the end of the operation's window, if reconciliation covers that window.
	CoveredUntil time.Time
	// Override asks for, or gives, the approval of a second person in place of proof.
	Override bool
	// ReferenceOf is the operation of another order that already has the resolution's provider reference, if any.
	ReferenceOf events.OperationID
}

// Window returns the period in which the operation's attempts, or its shopper's tries at a checkout, could have reached the provider.
func (op *Operation) Window() (from, to time.Time) {
	to = later(op.CreatedAt, op.Checkout().ExpiresAt)
	for i := range op.Calls {
		if call := &op.Calls[i]; call.Step != events.StepClose && call.Deadline.After(to) {
			to = call.Deadline
		}
	}
	if op.doubt != nil {
		return op.doubt.from, later(to, op.doubt.deadline)
	}
	return op.CreatedAt, to
}

func (c Resolve) decide(d *Decision) error {
	op, err := d.find(c.Operation)
	if err != nil {
		return err
	}
	resolved := events.OperationResolved{Resolution: c.Resolution}
	if resolved.Verdict == events.VerdictReviewed {
		if !op.unconfirmed && !slices.ContainsFunc(op.Discrepancies, func(each Discrepancy) bool { return !each.Reviewed }) {
			return refuseState(op, "it has no discrepancy to review")
		}
		d.emit(op.ID, resolved)
		return nil
	}
	if err := c.checkReference(d, op); err != nil {
		return err
	}
	if err := d.checkNotOpen(op, resolved.Verdict); err != nil {
		return err
	}
	if op.repeats(resolved.Verdict) {
		return c.amend(d, op)
	}
	notCharged := resolved.Verdict == events.VerdictNotCharged
	switch {
	case notCharged && op.State == events.StateCanceled, !notCharged && op.paid() && d.order.ReviewHold(op) != "":
		d.emit(op.ID, resolved)
		return nil
	case notCharged && op.State == events.StateReversed && op.Type == events.KindPayment:
		return c.override(d, op)
	}
	if !op.State.Open() || op.State == events.StatePending {
		return refuseState(op, "only an operation that is unknown, processing or waiting for its shopper can be resolved")
	}
	if call := op.MainCall(); call != nil && call.Active() {
		return refuseState(op, "a resend is under way")
	}
	_, windowEnd := op.Window()
	// Whatever frees money to be moved again needs proof: for a cancel, that is its success.
	needsProof := notCharged == op.rules().movesMoney()
	resolved.Covered = needsProof && op.State == events.StateUnknown && op.rules().movesMoney() && op.barred == "" && !op.hosted() &&
		!c.CoveredUntil.Before(windowEnd) && !d.order.mayHaveShown(op)
	if op.ProposedBy != "" && op.proposal != resolved.Verdict && !resolved.Covered {
		return c.oppose(d, op)
	}
	if (needsProof || op.ProposedBy != "") && !resolved.Covered {
		return c.override(d, op)
	}
	d.emit(op.ID, resolved)
	return nil
}

// mayHaveShown reports whether the operation could be behind evidence that the ledger cannot
// read, or behind money that no operation accounts for, since a report's line may name only the payment.
func (o *Order) mayHaveShown(op *Operation) bool {
	if op.Type.IsMoneyOut() {
		// A report may leave out the metadata of transfers, and has nothing of a connected account's payouts.
		return true
	}
	payment := o.PaymentOf(op)
	if slices.ContainsFunc(o.family(payment).findings, func(f events.Finding) bool { return f.Status == events.StatusUnrecognized }) {
		return true
	}
	unclaimed := map[events.Kind]events.Amount{events.KindCapture: payment.Totals.Captured, events.KindRefund: payment.Totals.Refunded}[op.Type]
	for _, other := range o.Operations {
		if other.Payment == payment.ID && other.Type == op.Type && other.State == events.StateSucceeded {
			unclaimed -= other.Amount
		}
	}
	return unclaimed > 0 && unclaimed >= op.Amount
}

// oppose answers a verdict that contradicts a standing proposal. Where two
// people disagree neither decides alone, so it can only become the new proposal.
func (c Resolve) oppose(d *Decision, op *Operation) error {
	if !c.Override {
		return refuse(CodeInvalidState, "outcome", fmt.Sprintf(
			"%s has proposed %s: to propose %s instead, give it as an override", op.ProposedBy, op.proposal, c.Resolution.Verdict))
	}
	d.emit(op.ID, events.ResolutionProposed{Resolution: c.Resolution})
	return nil
}

func (c Resolve) override(d *Decision, op *Operation) error {
	switch {
	case !c.Override:
		return refuse(CodeInvalidState, "outcome", fmt.Sprintf(
			"nothing proves that this %s is %s: the provider has confirmed no cancel, and reconciliation does not rule it out; "+
				"an override takes two different operators", op.Type, c.Resolution.Verdict))
	case op.ProposedBy == "":
		d.emit(op.ID, events.ResolutionProposed{Resolution: c.Resolution})
	case op.ProposedBy == d.env.Actor:
		return refuse(CodeForbidden, "override", fmt.Sprintf("%s proposed this override, so another operator must approve it", op.ProposedBy))
	default:
		d.emit(op.ID, events.OperationResolved{Resolution: c.Resolution, ProposedBy: op.ProposedBy})
	}
	return nil
}
