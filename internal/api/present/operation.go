// Package present turns the aggregate and its events into the API's replies.
package present

import (
	"cmp"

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
		Destination: op.Destination, Transfer: op.Transfer, MoneyOut: op.MoneyOut,
		PaymentID: cmp.Or(op.Payment, op.DrawnOn), Supersedes: op.Supersedes, SupersededBy: op.SupersededBy,
		CustomerMessage: aggregate.CustomerMessage(op.Type, op.State, op.Reason, mayPayAgain), MayPayAgain: mayPayAgain,
		OrderAmount: op.OrderAmount, SavedPaymentMethod: op.SavedPaymentMethod(), HoldExpiresAt: op.HoldExpiresAt(outlook.Policy),
		NextStep: nextStep(order, op, outlook), OverrideProposedBy: op.ProposedBy,
		Version: op.Version, CreatedAt: op.CreatedAt, UpdatedAt: op.UpdatedAt,
	}
	if call := op.MainCall(); call != nil && !call.KeyExpiresAt.IsZero() {
		expires := call.KeyExpiresAt
		reply.KeyExpiresAt = &expires
	}
	if op.State.Open() {
		reply.Cause, reply.SendBy = op.Trouble.Cause, op.SendBy
	}
	reply.Flow, reply.Checkout = op.Flow, checkout(op)
	reply.InDoubt, reply.Waiting, reply.Refusal = op.Doubted(), op.Waits(), op.Refusal
	if reference, amount := order.ReversalBy(op); reference != "" {
		reply.TransferReversal = &client.TransferReversal{ProviderReference: reference, Amount: amount}
	}
	if a := op.Adoption; a != nil {
		reply.Adoption = &client.Adoption{PaidAt: a.PaidAt, Confirmed: a.Confirmed || !a.Stated}
	}
	for _, d := range op.Discrepancies {
		reply.Discrepancies = append(reply.Discrepancies, client.Discrepancy{
			Kind: d.Kind, Reference: d.Reference, Detail: d.Detail, RaisedAt: d.RaisedAt, Reviewed: d.Reviewed,
		})
	}
	return reply
}

// Order returns an order that has at least one operation, as the API gives it.
func Order(order *aggregate.Order, outlook func(events.AccountName) Outlook) client.Order {
	money := client.ChangeOf(order.Summary())
	reply := client.Order{
		OrderID: money.OrderID, Totals: money.Totals, Disputes: money.Disputes, OrderAmount: money.OrderAmount, Outstanding: order.Outstanding(),
	}
	paid := false
	for _, op := range order.All() {
		shown := Operation(order, op, outlook(op.Account))
		reply.Operations = append(reply.Operations, shown)
		if op.OrderAmount > 0 && reply.MayPayAgain {
			// A part that can be tried again matters more than a later one.
			continue
		}
		// The latest payment stands for the order, unless an earlier one has paid all of it.
		if op.Type == events.KindPayment && !paid && (op.Wait == nil || op.Waits()) {
			reply.CustomerMessage, reply.MayPayAgain = shown.CustomerMessage, shown.MayPayAgain
			paid = op.OrderAmount == 0 && (op.State == events.StateSucceeded || op.State == events.StateAuthorized)
		}
	}
	if f := order.Fulfilment; f != nil {
		reply.Fulfilment = &client.Fulfilment{
			ID: f.ID, OrderID: f.OrderID, OperationID: f.Operation, Amount: f.Amount, Currency: f.Currency, DecidedAt: f.At,
		}
	}
	return reply
}
