package sandbox

import (
	"cmp"
	"net/http"
	"strings"
	"time"
)

type adyenSessionView struct {
	ID              string      `json:"id"`
	Amount          adyenAmount `json:"amount"`
	ExpiresAt       string      `json:"expiresAt"`
	MerchantAccount string      `json:"merchantAccount"`
	Mode            string      `json:"mode"`
	Reference       string      `json:"reference"`
	ReturnURL       string      `json:"returnUrl"`
	SessionData     string      `json:"sessionData,omitempty"`
	URL             string      `json:"url,omitempty"`
}

func (a *adyenAccount) createSession(r *adyenRequest) reply {
	body := &r.body
	switch {
	case !body.Amount.valid():
		return adyenInvalid("137", "Invalid amount specified")
	case body.Reference == "":
		return adyenInvalid("130", "Required field 'reference' is not provided.")
	case body.ReturnURL == "":
		return adyenInvalid("14_030", "Return URL is missing.")
	case !validAdyenMetadata(body.Metadata):
		return adyenInvalid("177", "Metadata size exceeds limit")
	}
	c := &checkout{model: payment{
		provider: Adyen, operation: body.Reference, currency: body.Amount.Currency, amount: body.Amount.Value,
		manual: body.AdditionalData["manualCapture"] == "true", metadata: body.Metadata, saves: body.Store || body.StoreMode == "enabled",
	}}
	for _, method := range body.Blocked {
		c.blocked = append(c.blocked, strings.ToLower(method))
	}
	a.s.openCheckout(c, "CS"+a.s.newID(Adyen, ""), time.Hour)
	view := adyenSessionView{
		ID: c.id, Amount: body.Amount, ExpiresAt: c.expires.Format(time.RFC3339), MerchantAccount: body.MerchantAccount,
		Mode: cmp.Or(body.Mode, "embedded"), Reference: body.Reference, ReturnURL: body.ReturnURL,
	}
	if view.Mode == "hosted" {
		view.URL = shopperPage + "pay/" + c.id + "#" + c.secret
	} else {
		view.SessionData = "Ab02b4c0!" + c.secret
	}
	return jsonReply(http.StatusCreated, view)
}
