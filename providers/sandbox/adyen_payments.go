package sandbox

import (
	"cmp"
	"net/http"
	"strconv"
)

type shopperResult struct {
	payment       *payment
	authenticated bool
}

type adyenPaymentView struct {
	PSPReference      string            `json:"pspReference,omitempty"`
	ResultCode        string            `json:"resultCode"`
	Amount            adyenAmount       `json:"amount,omitzero"`
	MerchantReference string            `json:"merchantReference,omitempty"`
	RefusalReason     string            `json:"refusalReason,omitempty"`
	RefusalReasonCode string            `json:"refusalReasonCode,omitempty"`
	Action            map[string]string `json:"action,omitempty"`
	AdditionalData    map[string]string `json:"additionalData,omitempty"`
	PaymentMethod     map[string]string `json:"paymentMethod,omitempty"`
}

func (a *adyenAccount) pay(r *adyenRequest) reply {
	body := &r.body
	switch {
	case !body.Amount.valid():
		return adyenInvalid("137", "Invalid amount specified")
	case body.Reference == "":
		return adyenInvalid("130", "Required field 'reference' is not provided.")
	case body.PaymentMethod == nil:
		return adyenInvalid("14_006", "Required object 'paymentMethod' is not provided.")
	case body.ReturnURL == "":
		return adyenInvalid("14_030", "Return URL is missing.")
	case !validAdyenMetadata(body.Metadata):
		return adyenInvalid("177", "Metadata size exceeds limit")
	}
	p := &payment{
		operation: body.Reference, currency: body.Amount.Currency, amount: body.Amount.Value,
		manual: body.AdditionalData["manualCapture"] == "true", metadata: body.Metadata,
		method: cmp.Or(body.PaymentMethod.Stored, body.PaymentMethod.Type),
	}
	p.saves, p.manual = body.Store, p.manual && !p.methodIs("ideal")
	a.addPayment(p)
	if r.declined {
		a.s.decline(p, declinedByIssuer)
	} else {
		a.s.attempt(p)
	}
	return adyenPaymentReply(p)
}

func (a *adyenAccount) addPayment(p *payment) {
	p.provider = Adyen
	a.s.addPayment(p)
	a.note(recordReceived, p.whole())
}

func (a *adyenAccount) details(r *adyenRequest) reply {
	p := r.payment
	switch {
	case p == nil:
		return adyenInvalid("14_018", "Invalid payload provided")
	case p.state != stateNeedsAction:
	case r.declined:
		a.s.decline(p, declinedByIssuer)
	case a.shopperResults[r.resultToken()].authenticated:
		a.s.authenticated(p)
	default:
		a.s.decline(p, declinedAuthentication)
	}
	return adyenPaymentReply(p)
}

func adyenPaymentReply(p *payment) reply {
	view := adyenPaymentView{PSPReference: p.id, MerchantReference: p.operation}
	switch p.state {
	case stateNeedsAction:
		view = adyenPaymentView{ResultCode: "RedirectShopper", Action: map[string]string{
			"type": "redirect", "method": "GET", "paymentMethodType": "scheme", "url": shopperPage + "redirect/" + p.id,
		}}
	case stateProcessing:
		view.ResultCode = "Received"
	case stateHeld, statePaid:
		view.ResultCode, view.Amount = "Authorised", adyenAmount{p.currency, p.amount}
		view.PaymentMethod, view.AdditionalData = p.adyenMethod(), p.adyenRemarks()
	case stateCanceled:
		if view.ResultCode = "Cancelled"; p.methodIs("fraud") {
			view.RefusalReason, view.RefusalReasonCode = "FRAUD-CANCELLED", "22"
		}
	case stateNeedsMethod, stateNeedsConfirmation:
		view.ResultCode = "Refused"
		view.RefusalReason, view.RefusalReasonCode = adyenRefusal(p)
	}
	return jsonReply(http.StatusOK, view)
}

func adyenRefusal(p *payment) (reason, code string) {
	if p.declineCode == declinedAuthentication {
		return "3D Not Authenticated", "11"
	}
	return "Refused", "2"
}

// adyenRemarks returns the additional data of an authorisation.
func (p *payment) adyenRemarks() map[string]string {
	remarks := map[string]string{}
	if p.inReview() {
		remarks["fraudManualReview"] = "true"
	}
	if p.saves {
		remarks["tokenization.storedPaymentMethodId"] = "stored-" + strconv.FormatInt(p.created.UnixMicro(), 10)
	}
	return remarks
}
