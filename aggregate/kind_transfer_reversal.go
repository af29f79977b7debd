package aggregate

import (
	"cmp"
	"fmt"

	"github.com/opledger/opledger/events"
)

// reversalRules take back all or part of one of the order's transfers.
type reversalRules struct{ moneyOutRules }

func (reversalRules) withDefaults(intent events.Intent, transfer *Operation) events.Intent {
	if transfer != nil {
		intent.Account = cmp.Or(intent.Account, transfer.Account)
		intent.Amount, intent.Currency = cmp.Or(intent.Amount, transfer.Amount), cmp.Or(intent.Currency, transfer.Currency)
	}
	return intent
}

func (r reversalRules) submit(d *Decision, intent events.Intent, predecessor *Operation) error {
	intent = r.withDefaults(intent, d.order.namedTransfer(intent))
	if err := d.order.checkReversal(intent); err != nil {
		return err
	}
	d.request(intent, predecessor, "")
	return nil
}

// conclude leaves a reversal to be concluded with its transfer, unless that was never admitted: the reversal was then found on another.
func (reversalRules) conclude(d *Decision, reversal *Operation) {
	if !d.order.SubjectOf(reversal).admitted() {
		w := d.order.weighReversal(reversal, nil)
		d.concludeOutflow(&w)
	}
}

func (reversalRules) message(state events.State) string {
	return changeMessages{
		"We're reversing your transfer", "We're confirming the reversal of your transfer", "Your transfer was reversed", "We couldn't reverse your transfer",
	}.in(state)
}

func (reversalRules) audit(o *Order, requested events.OperationRequested) error {
	return o.checkReversal(requested.Intent)
}

// namedTransfer returns the transfer that an intent reverses, or nil.
func (o *Order) namedTransfer(intent events.Intent) *Operation {
	if named := o.Find(intent.Transfer); named != nil && named.Type == events.KindTransfer {
		return named
	}
	return nil
}

// checkReversal keeps a transfer's reversals within it (rule 11).
func (o *Order) checkReversal(intent events.Intent) error {
	transfer := o.namedTransfer(intent)
	switch {
	case transfer == nil:
		return refuse(CodeNotFound, "transfer", fmt.Sprintf("the order has no transfer %s", intent.Transfer))
	case intent.Account != transfer.Account:
		return refuse(CodeInvalidRequest, "account", fmt.Sprintf("the transfer was made on account %s", transfer.Account))
	case intent.Currency != transfer.Currency:
		return refuse(CodeInvalidRequest, "currency", fmt.Sprintf("the transfer is in %s", transfer.Currency))
	case transfer.State != events.StateSucceeded:
		return refuseState(transfer, "only one that has succeeded can be reversed")
	case transfer.ProviderReference() == "":
		return refuseState(transfer, "the provider's reference for it is not known yet")
	}
	m := transfer.MoneyOut
	if left := max(0, min(m.Transferred, transfer.Amount)-m.TransfersReversed-m.Reversing); intent.Amount > left {
		return refuse(CodeAmountExceeded, "amount", fmt.Sprintf("only %s of the transfer is left to reverse, counting what is in flight or unknown",
			events.Money{Amount: left, Currency: transfer.Currency}))
	}
	return nil
}
