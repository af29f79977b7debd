package sandbox

import "net/http"

func (a *stripeAccount) createRefund(r *stripeRequest) reply {
	p := r.payment
	amount, ok := r.amount("amount", p.currency, p.refundable())
	switch {
	case !ok:
		return invalidAmount("amount")
	case p.captured == 0:
		return a.unexpectedState(p)
	case p.disputed():
		return rejection("charge_disputed", "The charge has been charged back and cannot be refunded.")
	case p.refundable() == 0:
		return rejection("charge_already_refunded", "The charge has already been refunded.")
	case amount > p.refundable():
		return rejection("amount_too_large", "The refund is greater than the unrefunded amount of the charge.")
	}
	var share money
	if r.flag("reverse_transfer") {
		share = p.shareOfTransfer(amount)
	}
	if share.units > 0 && a.lacks(p.intent.transfer.account, share) {
		return a.insufficientBalance()
	}
	m := a.s.newMovement(p, "re", r.metadata[operationKey], amount)
	m.metadata = r.metadata
	if r.declined {
		m.status = statusFailed
		p.refunds, a.refunds = append(p.refunds, m), append(a.refunds, m)
		a.s.index(m)
		a.refundEvents(m, "refund.created", "refund.failed")
	} else {
		if share.units > 0 {
			m.transferReversal = a.reverse(p.intent.transfer, share.units, map[string]string{}, m)
		}
		a.s.refund(m)
	}
	return jsonReply(http.StatusOK, a.viewRefund(m))
}

func (a *stripeAccount) getRefund(r *stripeRequest) reply {
	if m, ok := find(a.refunds, r.id); ok {
		return jsonReply(http.StatusOK, a.viewRefund(m))
	}
	return missing("refund")
}

func (a *stripeAccount) listRefunds(r *stripeRequest) reply {
	switch {
	case r.payment != nil:
		return list(a, r, r.payment.refundObjects(), func(m *movement) *refundView {
			view := a.viewRefund(m)
			if m.line != nil && r.expands("data.balance_transaction") {
				view.BalanceTransaction = mustJSON(a.viewTransaction(m.line, false))
			}
			if m.transferReversal != nil && r.expands("data.transfer_reversal") {
				view.TransferReversal = mustJSON(viewReversal(m.transferReversal))
			}
			return view
		})
	case r.form.Has("payment_intent") || r.form.Has("charge"):
		return missing("payment_intent")
	}
	return list(a, r, a.refunds, a.viewRefund)
}
