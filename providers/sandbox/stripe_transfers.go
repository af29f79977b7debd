package sandbox

import (
	"net/http"
	"slices"
	"strings"
)

// embeddedReversals is how many of its latest reversals a transfer shows.
const embeddedReversals = 10

func (a *stripeAccount) routeMoneyOut(handle func(pattern string, name Call, action stripeAction)) {
	handle("POST /v1/transfers", CallTransfer, a.createTransfer)
	handle("GET /v1/transfers", CallQuery, a.listTransfers)
	handle("GET /v1/transfers/{id}", CallQuery, a.withTransfer(func(_ *stripeRequest, o *outflow) reply { return jsonReply(http.StatusOK, a.viewTransfer(o)) }))
	handle("POST /v1/transfers/{id}/reversals", CallTransferReversal, a.withTransfer(a.createReversal))
	handle("GET /v1/transfers/{id}/reversals", CallQuery, a.withTransfer(func(r *stripeRequest, o *outflow) reply { return list(a, r, o.reversals, viewReversal) }))
	handle("POST /v1/payouts", CallPayout, a.asHolder(a.createPayout))
	handle("GET /v1/payouts", CallQuery, a.asHolder(a.listPayouts))
	handle("GET /v1/payouts/{id}", CallQuery, a.asHolder(a.getPayout))
	handle("GET /v1/accounts", CallQuery, a.listAccounts)
}

func (a *stripeAccount) withTransfer(action func(*stripeRequest, *outflow) reply) stripeAction {
	return func(r *stripeRequest) reply {
		if o, ok := find(a.transfers, r.id); ok && r.account == "" {
			return action(r, o)
		}
		return missing("transfer")
	}
}

// money reads an amount and a currency, or returns the reply that refuses them.
func (r *stripeRequest) money() (money, *reply) {
	currency := strings.ToUpper(r.text("currency"))
	var refusal reply
	switch units, ok := r.amount("amount", currency, 0); {
	case !isCurrency(currency):
		refusal = invalidParameter("", "currency", "Invalid currency.")
	case !ok || units == 0 || units > amountMax:
		refusal = invalidAmount("amount")
	default:
		return money{units, currency}, nil
	}
	return money{}, &refusal
}

func (a *stripeAccount) insufficientBalance() reply {
	refusal := rejection("balance_insufficient", "The account has insufficient available funds.")
	refusal.unstored = a.s.behavior.StripeForgetsShortBalance
	return refusal
}

func (a *stripeAccount) createTransfer(r *stripeRequest) reply {
	amount, refusal := r.money()
	destination, source := a.connected(r.form.Get("destination")), a.charges[r.form.Get("source_transaction")]
	switch {
	case refusal != nil:
		return *refusal
	case destination == nil:
		return invalidParameter("resource_missing", "destination", "No such destination.")
	case r.form.Has("source_transaction") && (source == nil || source.status != statusSucceeded):
		return invalidParameter("resource_missing", "source_transaction", "No such charge.")
	case r.declined:
		return rejection("transfers_not_allowed", "The destination account cannot receive transfers.")
	case source != nil && (source.payment.currency != amount.currency || amount.units > source.payment.captured-source.transferred()):
		return rejection("", "Transfers using this transaction as a source must not exceed its amount.")
	case source == nil && a.lacks(nil, amount):
		return a.insufficientBalance()
	}
	o := &outflow{account: destination, amount: amount, metadata: r.metadata, source: source}
	a.transfer(o)
	return jsonReply(http.StatusOK, a.viewTransfer(o))
}

func (c *charge) transferred() (units int64) {
	for _, o := range c.transfers {
		units += o.amount.units - o.reversed
	}
	return units
}

func (a *stripeAccount) createReversal(r *stripeRequest, transfer *outflow) reply {
	left := transfer.amount.units - transfer.reversed
	units, ok := r.amount("amount", transfer.amount.currency, left)
	switch {
	case !ok:
		return invalidAmount("amount")
	case left == 0 || units > left:
		return rejection("amount_too_large", "The reversal is greater than what is left of the transfer.")
	case r.declined || a.lacks(transfer.account, money{units, transfer.amount.currency}):
		return a.insufficientBalance()
	}
	return jsonReply(http.StatusOK, viewReversal(a.reverse(transfer, units, r.metadata, nil)))
}

func (a *stripeAccount) listTransfers(r *stripeRequest) reply {
	return list(a, r, a.transfers, func(o *outflow) *transferView {
		if r.account != "" || !r.allows("destination", o.account.id) {
			return nil
		}
		return a.viewTransfer(o)
	})
}

type accountView struct {
	ID     string `json:"id"`
	Object string `json:"object"`
}

func (a *stripeAccount) listAccounts(r *stripeRequest) reply {
	return list(a, r, a.accounts, func(account *connectedAccount) *accountView {
		if account.disconnected {
			return nil
		}
		return &accountView{account.id, "account"}
	})
}

// outflowView has no status, as a transfer and a reversal have none.
type outflowView struct {
	ID                 string            `json:"id"`
	Object             string            `json:"object"`
	Amount             int64             `json:"amount"`
	Currency           string            `json:"currency"`
	Created            int64             `json:"created"`
	BalanceTransaction nullable          `json:"balance_transaction"`
	Metadata           map[string]string `json:"metadata"`
}

func (o *outflow) view() outflowView {
	return outflowView{o.id, string(o.kind), o.amount.units, strings.ToLower(o.amount.currency), o.created.Unix(), o.line.transactionID(), o.metadata}
}

type transferView struct {
	outflowView
	AmountReversed    int64                  `json:"amount_reversed"`
	Destination       string                 `json:"destination"`
	Livemode          bool                   `json:"livemode"`
	Reversals         listView[reversalView] `json:"reversals"`
	Reversed          bool                   `json:"reversed"`
	SourceTransaction nullable               `json:"source_transaction"`
}

func (a *stripeAccount) viewTransfer(o *outflow) *transferView {
	view := &transferView{
		outflowView: o.view(), AmountReversed: o.reversed, Destination: o.account.id, Livemode: a.s.behavior.Live, Reversed: o.reversed == o.amount.units,
		Reversals: listView[reversalView]{Object: "list", Data: []*reversalView{}, HasMore: len(o.reversals) > embeddedReversals},
	}
	for _, reversal := range slices.Backward(o.reversals[max(0, len(o.reversals)-embeddedReversals):]) {
		view.Reversals.Data = append(view.Reversals.Data, viewReversal(reversal))
	}
	if o.source != nil {
		view.SourceTransaction = nullable(o.source.id)
	}
	return view
}

type reversalView struct {
	outflowView
	SourceRefund nullable `json:"source_refund"`
	Transfer     string   `json:"transfer"`
}

func viewReversal(o *outflow) *reversalView {
	view := &reversalView{outflowView: o.view(), Transfer: o.transfer.id}
	if o.refund != nil {
		view.SourceRefund = nullable(o.refund.id)
	}
	return view
}

// transferEvent tells of a transfer. A webhook fault may match its operation, or that of the reversal that is the cause.
func (a *stripeAccount) transferEvent(name string, transfer, cause *outflow) {
	emitStripe(a, "transfer."+name, &movement{operation: cause.operation, payment: &payment{operation: transfer.operation}}, a.viewTransfer(transfer))
}

// expandOutflow returns the source of one of an outflow's lines.
func (a *stripeAccount) expandOutflow(o *outflow) []byte {
	switch o.kind {
	case EffectTransfer:
		return mustJSON(a.viewTransfer(o))
	case EffectTransferReversal:
		return mustJSON(viewReversal(o))
	default:
		return mustJSON(a.viewManualPayout(o))
	}
}
