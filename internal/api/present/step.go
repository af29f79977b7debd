package present

import (
	"slices"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

func nextStep(order *aggregate.Order, op *aggregate.Operation, outlook Outlook) *client.NextStep {
	work := op.Next(outlook.Policy)
	if work.Kind == aggregate.WorkAwait && work.Call.Step != events.StepClose && op.State != events.StatePending && op.State != events.StateUnknown {
		// Evidence came before the attempt's reply, which can add nothing.
		work = aggregate.Work{}
	}
	if work.Kind == aggregate.WorkQuery && op.Type == events.KindPayout && op.State == events.StateSucceeded {
		// Its last look is a precaution, for which nobody needs to wait.
		work = aggregate.Work{}
	}
	step := func(code client.StepCode, what string) *client.NextStep {
		return &client.NextStep{Code: code, What: what, At: work.At}
	}
	switch sending := work.Kind == aggregate.WorkPrepare || work.Kind == aggregate.WorkSend; {
	case sending && outlook.Paused:
		return &client.NextStep{Code: client.StepAwaitAccount, What: "It is sent once an operator resumes the account."}
	case sending && outlook.Policy.Scope == "":
		return &client.NextStep{Code: client.StepAwaitAccount, What: "Its account is not in the settings. Put it back, or cancel a payment that was never sent."}
	case (sending || work.Kind == aggregate.WorkQuery) && outlook.Outage.Cause != "":
		return &client.NextStep{Code: client.StepAwaitAccount, What: "It goes on by itself once the account is up. It is down, as " + outlook.Outage.Explain() + "."}
	case op.ProposedBy == "" && awaitedReport(order, op) != "":
		return step(client.StepAwaitEvidence, awaitedReport(order, op))
	case op.Checkout().ID != "" && op.OffersAction():
		return step(client.StepAwaitShopper, "The shopper can pay at the checkout.")
	case work.Kind == aggregate.WorkExpire:
		return step(client.StepClose, "Its deadline passes, and the ledger then cancels it.")
	case sending && work.Call.Step == events.StepClose, work.Kind == aggregate.WorkClose:
		return step(client.StepClose, "The ledger cancels the payment at the provider, so that it can take no money.")
	case sending && op.Call(work.Call) != nil && op.Call(work.Call).Attempts() > 0:
		return step(client.StepResend, "The ledger sends it again, under the same key.")
	case sending:
		return step(client.StepSend, "The ledger sends it to the provider.")
	case work.Kind == aggregate.WorkAwait:
		return step(client.StepAwaitReply, "An attempt is under way, and is given up if it is not answered in time.")
	case order.ReviewHold(op) == events.ReasonUnderReview:
		return step(client.StepAwaitReview, "The provider's risk review decides whether the order is fulfilled.")
	case work.Kind == aggregate.WorkQuery && op.State != events.StateRequiresAction && (op.HoldExpiresAt(outlook.Policy).IsZero() || op.State.Open()):
		return step(client.StepQuery, "The ledger asks the provider where it stands, unless a webhook tells first.")
	}
	if code, what := waitingFor(op, outlook); code != "" {
		return step(code, what)
	}
	return nil
}

func waitingFor(op *aggregate.Operation, outlook Outlook) (client.StepCode, string) {
	switch {
	case op.ProposedBy == "" && awaited(op) != "":
		return client.StepAwaitOrder, awaited(op)
	case op.ProposedBy != "":
		return client.StepApprove, "A second operator must approve the override that " + string(op.ProposedBy) + " proposed."
	case slices.ContainsFunc(op.Discrepancies, func(d aggregate.Discrepancy) bool { return !d.Reviewed }):
		return client.StepReview, "An operator must review the discrepancy."
	case op.State == events.StateUnknown && op.Call(events.CallID{Step: events.StepClose, Round: 1}) != nil:
		return client.StepAwaitEvidence, "The provider has not confirmed the ledger's cancel. A webhook or a report ends the doubt, or an operator can resolve it."
	case op.State == events.StateUnknown:
		return client.StepAwaitEvidence, "A webhook or a report ends the doubt. An operator can resend it while its key is safe, or resolve it."
	case op.State == events.StateProcessing:
		return client.StepAwaitEvidence, "The provider's webhook brings the outcome."
	case op.State == events.StateRequiresAction:
		return client.StepAwaitShopper, "The shopper must act."
	case op.State == events.StateAuthorized:
		return client.StepCaptureOrCancel, "Capture or cancel the payment before its hold expires."
	case !op.HoldExpiresAt(outlook.Policy).IsZero():
		return client.StepCaptureOrCancel, "Capture or cancel the rest of the hold before it expires."
	default:
		return "", ""
	}
}
