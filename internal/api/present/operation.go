// Package present turns the aggregate and its events into the API's replies.
package present

import (
	"slices"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

// Outlook is what an operation's next step depends on, beyond its history.
type Outlook struct {
	Policy aggregate.Policy
	Paused bool
	// Outage is why the account is down, if it is.
	Outage events.Trouble
}

// Operation returns an operation as the API gives it, without its next action.
func Operation(order *aggregate.Order, op *aggregate.Operation, outlook Outlook) client.Operation {
	mayPayAgain := order.MayPayAgain(op)
	reply := client.Operation{
		ID: op.ID, OrderID: op.OrderID, Type: op.Type, Reference: op.Reference, Account: op.Account,
		Amount: op.Amount, Currency: op.Currency, Capture: op.Capture, State: op.State, Reason: op.Reason,
		IdempotencyKey: op.Key, Fingerprint: op.Fingerprint, ProviderReference: op.ProviderReference(), Attempts: op.Attempts(),
		PaymentID: op.Payment, Supersedes: op.Supersedes, SupersededBy: op.SupersededBy,
		CustomerMessage: aggregate.CustomerMessage(op.Type, op.State, mayPayAgain), MayPayAgain: mayPayAgain,
		NextStep: nextStep(op, outlook), OverrideProposedBy: op.ProposedBy,
		Version: op.Version, CreatedAt: op.CreatedAt, UpdatedAt: op.UpdatedAt,
	}
	if call := op.MainCall(); call != nil && !call.KeyExpiresAt.IsZero() {
		expires := call.KeyExpiresAt
		reply.KeyExpiresAt = &expires
	}
	if op.State.Open() {
		reply.Cause, reply.SendBy = op.Trouble.Cause, op.SendBy
	}
	reply.InDoubt, reply.Waiting, reply.Refusal = op.Doubted(), op.Waits(), op.Refusal
	for _, d := range op.Discrepancies {
		reply.Discrepancies = append(reply.Discrepancies, client.Discrepancy{
			Kind: d.Kind, Reference: d.Reference, Detail: d.Detail, RaisedAt: d.RaisedAt, Reviewed: d.Reviewed,
		})
	}
	return reply
}

// Order returns an order that has at least one operation, as the API gives it.
func Order(order *aggregate.Order, outlook func(events.AccountName) Outlook) client.Order {
	currency, totals := order.Totals()
	reply := client.Order{OrderID: order.Operations[0].OrderID, Totals: client.Totals{
		Currency: currency, Authorized: totals.Authorized, Captured: totals.Captured, Refunded: totals.Refunded, Disputed: totals.Disputed,
		Capturing: totals.Capturing, Refunding: totals.Refunding, Refundable: aggregate.Refundable(totals),
	}}
	paid := false
	for _, op := range order.All() {
		shown := Operation(order, op, outlook(op.Account))
		reply.Operations = append(reply.Operations, shown)
		// The latest payment stands for the order, unless an earlier one has paid it.
		if op.Type == events.KindPayment && !paid && (op.Wait == nil || op.Waits()) {
			reply.CustomerMessage, reply.MayPayAgain = shown.CustomerMessage, shown.MayPayAgain
			paid = op.State == events.StateSucceeded || op.State == events.StateAuthorized
		}
	}
	if f := order.Fulfilment; f != nil {
		reply.Fulfilment = &client.Fulfilment{
			ID: f.ID, OrderID: f.OrderID, OperationID: f.Operation, Amount: f.Amount, Currency: f.Currency, DecidedAt: f.At,
		}
	}
	return reply
}

func nextStep(op *aggregate.Operation, outlook Outlook) *client.NextStep {
	work := op.Next(outlook.Policy)
	step := func(what string) *client.NextStep { return &client.NextStep{What: what, At: work.At} }
	switch sending := work.Kind == aggregate.WorkPrepare || work.Kind == aggregate.WorkSend; {
	case sending && outlook.Paused:
		return &client.NextStep{What: "It is sent once an operator resumes the account."}
	case sending && outlook.Policy.Scope == "":
		return &client.NextStep{What: "Its account is not in the settings. Put it back, or cancel a payment that was never sent."}
	case (sending || work.Kind == aggregate.WorkQuery) && outlook.Outage.Cause != "":
		return &client.NextStep{What: "It goes on by itself once the account is up. It is down, as " + outlook.Outage.Explain() + "."}
	case work.Kind == aggregate.WorkExpire:
		return step("Its deadline passes, and the ledger then cancels it.")
	case sending && work.Call.Step == events.StepClose, work.Kind == aggregate.WorkClose:
		return step("The ledger cancels the payment at the provider, so that it can take no money.")
	case sending && op.Call(work.Call) != nil && op.Call(work.Call).Attempts() > 0:
		return step("The ledger sends it again, under the same key.")
	case sending:
		return step("The ledger sends it to the provider.")
	case work.Kind == aggregate.WorkAwait:
		return step("An attempt is under way, and is given up if it is not answered in time.")
	case work.Kind == aggregate.WorkQuery && op.State == events.StateAuthorized:
		return step("Capture or cancel the payment before its hold expires; the ledger then asks the provider.")
	case work.Kind == aggregate.WorkQuery:
		return step("The ledger asks the provider where it stands, unless a webhook tells first.")
	}
	if what := waitingFor(op); what != "" {
		return step(what)
	}
	return nil
}

func waitingFor(op *aggregate.Operation) string {
	switch {
	case op.ProposedBy == "" && awaited(op) != "":
		return awaited(op)
	case op.ProposedBy != "":
		return "A second operator must approve the override that " + string(op.ProposedBy) + " proposed."
	case slices.ContainsFunc(op.Discrepancies, func(d aggregate.Discrepancy) bool { return !d.Reviewed }):
		return "An operator must review the discrepancy."
	case op.State == events.StateUnknown && op.Call(events.CallID{Step: events.StepClose, Round: 1}) != nil:
		return "The provider has not confirmed the ledger's cancel. A webhook or a report ends the doubt, or an operator can resolve it."
	case op.State == events.StateUnknown:
		return "A webhook or a report settles it. An operator can resend it while its key is safe, or resolve it."
	case op.State == events.StateProcessing:
		return "The provider's webhook brings the outcome."
	case op.State == events.StateRequiresAction:
		return "The shopper must act."
	case op.State == events.StateAuthorized:
		return "Capture or cancel the payment before its hold expires."
	default:
		return ""
	}
}
