package ledger

import (
	"context"
	"encoding/json"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// Query asks the provider where an operation stands and records the answer. It
// moves no money (rule 14), and does nothing where the provider cannot be asked.
func (l *Ledger) Query(ctx context.Context, caller Caller, id events.OperationID) (View, error) {
	view, err := l.Get(ctx, id)
	if err != nil {
		return View{}, err
	}
	account, err := l.account(view.Operation.Account)
	if err != nil || !account.Policy.Queryable || view.Operation.Wait != nil {
		return view, err
	}
	if err := view.Order.HasRoom(); err != nil && caller.Actor != events.ActorLedger {
		return View{}, err
	}
	asking, cancel := context.WithTimeout(ctx, account.Policy.Timeout)
	defer cancel()
	began, reads := l.now(), &providers.LastTrouble{Transport: account.Reads, Provider: account.Provider}
	answer := account.Provider.Query(asking, reads, target(view.Order, view.Operation))
	if answer.Result == events.QueryFailed {
		answer.Trouble = reads.Trouble
	}
	if reads.Sent {
		account.observe(ctx, id, began, answer.Trouble)
	}
	if err := l.keepQueried(ctx, view, answer.Findings); err != nil {
		return View{}, err
	}
	return l.change(ctx, id, caller, aggregate.RecordQuery{Operation: id, Answer: answer})
}

// keepQueried keeps what a query in a recovery shows of operations that the order lacks. No list has the captures of an older payment.
func (l *Ledger) keepQueried(ctx context.Context, view View, findings []events.Finding) error {
	if !l.Recovery(view.Operation.Account).UnderWay() {
		return nil
	}
	content, _ := json.Marshal(findings) // Strings and integers always encode.
	receipt := events.Receipt{ID: events.ReceiptID("queried:" + events.Sum(content)[:32]), Name: "queried", Findings: findings}
	if payment := view.Order.PaymentOf(view.Operation); payment != nil {
		receipt.Payment = payment.ProviderReference()
	}
	return l.keepForgotten(ctx, evidence{account: view.Operation.Account, receipt: receipt, fromReport: true}, view.Order)
}

// NextAction returns what the shopper needs to go on. Where that holds a
// secret it is fetched from the provider, since the log must not have it.
func (l *Ledger) NextAction(ctx context.Context, op *aggregate.Operation) (events.JSON, error) {
	if op.Action != (aggregate.Action{}) {
		stored := events.Classification{Action: op.Action.Clear, EncryptedAction: op.Action.Encrypted}
		err := l.decrypt(ctx, &stored)
		return stored.Action, err
	}
	account, err := l.account(op.Account)
	if err != nil {
		return "", err
	}
	if reader, ok := account.Provider.(providers.CheckoutReader); ok && op.Flow == events.FlowHosted {
		return reader.CheckoutAction(ctx, account.Reads, providers.Payment{Operation: op.ID, Intent: op.Intent, Checkout: op.Checkout().ID})
	}
	return account.Provider.NextAction(ctx, account.Reads, op.ProviderReference())
}
