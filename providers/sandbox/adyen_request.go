package sandbox

import (
	"cmp"
	"encoding/json"
	"net/http"
	"unicode/utf8"
)

type adyenAmount struct {
	Currency string `json:"currency"`
	Value    int64  `json:"value"`
}

func (a adyenAmount) valid() bool {
	return isCurrency(a.Currency) && a.Value > 0 && a.Value <= amountMax
}

// adyenBody has the fields that the sandbox reads, of every endpoint.
type adyenBody struct {
	Amount           adyenAmount       `json:"amount"`
	MerchantAccount  string            `json:"merchantAccount"`
	Reference        string            `json:"reference"`
	PaymentReference string            `json:"paymentReference"`
	ReturnURL        string            `json:"returnUrl"`
	ShopperReference string            `json:"shopperReference"`
	Store            bool              `json:"storePaymentMethod"`
	StoreMode        string            `json:"storePaymentMethodMode"`
	Mode             string            `json:"mode"`
	Blocked          []string          `json:"blockedPaymentMethods"`
	AdditionalData   map[string]string `json:"additionalData"`
	Metadata         map[string]string `json:"metadata"`
	Details          map[string]string `json:"details"`
	PaymentMethod    *struct {
		Type   string `json:"type"`
		Stored string `json:"storedPaymentMethodId"`
	} `json:"paymentMethod"`
}

type adyenRequest struct {
	*call
	body    adyenBody
	payment *payment // the payment that the path or the body names
}

type adyenAction func(*adyenRequest) reply

func (a *adyenAccount) route(name Call, action adyenAction) route {
	return func(c *call, r *http.Request, body []byte) {
		request := &adyenRequest{call: c}
		err := json.Unmarshal(body, &request.body)
		c.name, c.charges, c.operation = name, name == CallPayment, request.body.Reference
		c.paymentOperation = request.body.PaymentReference
		request.payment = a.s.paymentByID(Adyen, r.PathValue("psp"))
		if name == CallDetails {
			request.payment = a.shopperResults[request.resultToken()].payment
		}
		c.concerns(request.payment)
		c.execute = func() reply {
			switch {
			case err != nil:
				return adyenError(http.StatusBadRequest, "702", "validation", "Could not read the request: "+err.Error()).notStored()
			case len(c.key) > 64:
				return adyenError(http.StatusBadRequest, "702", "validation", "Idempotency-Key is too long").notStored()
			case name != CallDetails && request.body.MerchantAccount != a.s.options.AdyenMerchantAccount:
				return adyenError(http.StatusForbidden, "901", "security", "Invalid Merchant Account").notStored()
			case utf8.RuneCountInString(request.body.Reference) > 80:
				return adyenInvalid("130", "Reference may not exceed 80 characters")
			}
			return action(request)
		}
	}
}

func (r *adyenRequest) resultToken() string {
	return cmp.Or(r.body.Details["redirectResult"], r.body.Details["threeDSResult"])
}

func validAdyenMetadata(metadata map[string]string) bool {
	for key, value := range metadata {
		if utf8.RuneCountInString(key) > 20 || utf8.RuneCountInString(value) > 80 {
			return false
		}
	}
	return len(metadata) <= 20
}
