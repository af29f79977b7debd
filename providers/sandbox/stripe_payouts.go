package sandbox

import (
	"cmp"
	"net/http"
	"slices"
)

type payoutView struct {
	objectView
	ArrivalDate               int64             `json:"arrival_date"`
	Automatic                 bool              `json:"automatic"`
	BalanceTransaction        nullable          `json:"balance_transaction"`
	Destination               string            `json:"destination"`
	FailureBalanceTransaction nullable          `json:"failure_balance_transaction"`
	FailureCode               nullable          `json:"failure_code"`
	Livemode                  bool              `json:"livemode"`
	Metadata                  map[string]string `json:"metadata"`
	Method                    string            `json:"method"`
	ReconciliationStatus      string            `json:"reconciliation_status"`
	Type                      string            `json:"type"`
}

const defaultBank = "ba_sandbox"

// viewPayout shows one of Stripe's own scheduled payouts.
func (a *stripeAccount) viewPayout(b *batch) *payoutView {
	return &payoutView{
		objectView:  viewObject("payout", b.identity, b.net, "paid"),
		ArrivalDate: b.created.Unix(), Automatic: true, BalanceTransaction: b.lines[len(b.lines)-1].transactionID(), Destination: defaultBank,
		Livemode: a.s.behavior.Live, Metadata: map[string]string{}, Method: "standard", ReconciliationStatus: "completed", Type: "bank_account",
	}
}

func (a *stripeAccount) viewManualPayout(o *outflow) *payoutView {
	view := &payoutView{
		objectView:  viewObject("payout", o.identity, o.amount, string(o.status)),
		ArrivalDate: o.created.Add(a.s.slowDelay()).Unix(), BalanceTransaction: o.line.transactionID(), Destination: o.bank,
		FailureBalanceTransaction: o.undoLine.transactionID(), Livemode: a.s.behavior.Live, Metadata: o.metadata, Method: "standard",
		ReconciliationStatus: "not_applicable", Type: "bank_account",
	}
	if o.status == statusFailed {
		view.FailureCode = "account_closed"
	}
	return view
}

// asHolder gives an action the connected account in whose name the request is made, or nil for the platform.
func (a *stripeAccount) asHolder(action func(*stripeRequest, *connectedAccount) reply) stripeAction {
	return func(r *stripeRequest) reply {
		account := a.connected(r.account)
		if account == nil && r.account != "" {
			return stripeError{Type: invalidRequest, Code: "account_invalid", Message: "The provided key does not have access to this account."}.
				reply(http.StatusForbidden).notStored()
		}
		return action(r, account)
	}
}

func (a *stripeAccount) createPayout(r *stripeRequest, account *connectedAccount) reply {
	amount, refusal := r.money()
	switch {
	case refusal != nil:
		return *refusal
	case a.lacks(account, amount):
		return a.insufficientBalance()
	}
	o := &outflow{account: account, amount: amount, metadata: r.metadata, bank: cmp.Or(r.text("destination"), defaultBank)}
	a.payOut(o, r.declined)
	return jsonReply(http.StatusOK, a.viewManualPayout(o))
}

// anyPayout is a scheduled payout or one that was asked for. They share their lists.
type anyPayout struct {
	identity
	view func() *payoutView
}

func (a *stripeAccount) payoutsOf(account *connectedAccount) []*anyPayout {
	manual, scheduled := a.payouts, a.books.batches
	if account != nil {
		manual, scheduled = account.payouts, nil
	}
	var all []*anyPayout
	for _, o := range manual {
		all = append(all, &anyPayout{o.identity, func() *payoutView { return a.viewManualPayout(o) }})
	}
	for _, b := range scheduled {
		all = append(all, &anyPayout{b.identity, func() *payoutView { return a.viewPayout(b) }})
	}
	slices.SortFunc(all, func(a, b *anyPayout) int { return cmp.Compare(a.id, b.id) })
	return all
}

func (a *stripeAccount) listPayouts(r *stripeRequest, account *connectedAccount) reply {
	return list(a, r, a.payoutsOf(account), func(p *anyPayout) *payoutView {
		if view := p.view(); r.allows("status", view.Status) {
			return view
		}
		return nil
	})
}

func (a *stripeAccount) getPayout(r *stripeRequest, account *connectedAccount) reply {
	if p, ok := find(a.payoutsOf(account), r.id); ok {
		return jsonReply(http.StatusOK, p.view())
	}
	return missing("payout")
}

func (a *stripeAccount) announcePayout(b *batch) {
	emitStripe(a, "payout.paid", nil, a.viewPayout(b))
	emitStripe(a, "payout.reconciliation_completed", nil, a.viewPayout(b))
}

func (a *stripeAccount) payoutEvent(name string, o *outflow) {
	emitOn(a, o.account.name(), "payout."+name, &movement{operation: o.operation, payment: &payment{}}, a.viewManualPayout(o))
}
