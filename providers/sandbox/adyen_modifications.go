package sandbox

import "net/http"

const refusedByFault = "Refused by the acquirer"

type adyenModificationView struct {
	MerchantAccount     string      `json:"merchantAccount"`
	PaymentPSPReference string      `json:"paymentPspReference,omitempty"`
	PaymentReference    string      `json:"paymentReference,omitempty"`
	PSPReference        string      `json:"pspReference"`
	Reference           string      `json:"reference,omitempty"`
	Status              string      `json:"status"`
	Amount              adyenAmount `json:"amount,omitzero"`
}

// modification answers "received" whatever the outcome, which only a webhook tells.
func (a *adyenAccount) modification(apply func(*adyenRequest, *movement)) adyenAction {
	return func(r *adyenRequest) reply {
		switch {
		case r.payment == nil:
			return adyenInvalid("167", "Original pspReference required for this operation")
		case r.name != CallCancel && !r.body.Amount.valid():
			return adyenInvalid("137", "Invalid amount specified")
		}
		m := a.s.newMovement(r.payment, "", r.body.Reference, r.body.Amount.Value)
		apply(r, m)
		return jsonReply(http.StatusCreated, adyenModificationView{
			MerchantAccount: r.body.MerchantAccount, PaymentPSPReference: r.payment.id, PSPReference: m.id,
			Reference: m.reference, Status: "received", Amount: r.body.Amount,
		})
	}
}

// amountRefusal says why a capture or refund cannot take its amount out of what is available.
func (r *adyenRequest) amountRefusal(available int64) string {
	switch {
	case r.declined:
		return refusedByFault
	case r.body.Amount.Currency != r.payment.currency:
		return "Currency does not match the payment's"
	case r.body.Amount.Value > available:
		return "Insufficient balance on payment"
	}
	return ""
}

func (a *adyenAccount) capture(r *adyenRequest, m *movement) {
	if reason := r.amountRefusal(m.payment.capturable()); reason != "" {
		a.refuse("CAPTURE", m, reason)
		return
	}
	a.s.capture(m, !a.s.behavior.AdyenMultipleCaptures)
}

func (a *adyenAccount) refund(r *adyenRequest, m *movement) {
	switch reason := r.amountRefusal(m.payment.refundable()); {
	case m.payment.captured == 0:
		a.refuse("REFUND", m, "Transaction hasn't been captured, refund not possible")
	case m.payment.disputed():
		a.refuse("REFUND", m, "Already fully disputed, no balance available for new requested refund")
	case reason != "":
		a.refuse("REFUND", m, reason)
	default:
		a.s.refund(m)
	}
}

func (a *adyenAccount) cancel(r *adyenRequest, m *movement) {
	p := m.payment
	m.amount = p.amount - p.captured
	switch {
	case r.declined:
		a.refuse(m.cancelCode(), m, refusedByFault)
	case m.technical && a.s.clock.now.Sub(p.created) > day:
		a.refuse(m.cancelCode(), m, "The payment is more than 24 hours old")
	case p.state != stateHeld && p.state != stateNeedsAction && p.state != stateProcessing:
		a.refuse(m.cancelCode(), m, "The payment is not open, cancellation not possible")
	default:
		a.s.cancel(m, "")
	}
}

func (m *movement) cancelCode() string {
	if m.ofReview {
		return "CANCEL_OR_REFUND"
	}
	if m.technical {
		return "TECHNICAL_CANCEL"
	}
	return "CANCELLATION"
}

func (a *adyenAccount) technicalCancel(r *adyenRequest) reply {
	reference := r.body.PaymentReference
	if reference == "" {
		return adyenInvalid("130", "Required field 'paymentReference' is not provided.")
	}
	p := a.s.payments[reference]
	exists := p != nil && p.provider == Adyen && p.operation == reference
	if !exists {
		p = &payment{provider: Adyen, operation: reference, currency: "EUR"}
	}
	m := a.s.newMovement(p, "", r.body.Reference, 0)
	m.technical = true
	switch outcome := a.s.behavior.AdyenCancelOfNothing; {
	case exists:
		a.cancel(r, m)
	case outcome == "silent":
	case outcome == "succeeds" && !r.declined:
		a.send(m, a.modificationItem(m.cancelCode(), m))
	default:
		a.refuse(m.cancelCode(), m, "Payment not found")
	}
	return jsonReply(http.StatusCreated, adyenModificationView{
		MerchantAccount: r.body.MerchantAccount, PaymentReference: reference, PSPReference: m.id,
		Reference: m.reference, Status: "received",
	})
}
