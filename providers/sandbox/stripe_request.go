package sandbox

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

type stripeRequest struct {
	*call
	id       string
	account  string // the connected account in whose name it is made
	form     url.Values
	metadata map[string]string
	payment  *payment // the intent that the path or the parameters name
}

func (a *stripeAccount) parse(c *call, r *http.Request, body []byte) (*stripeRequest, error) {
	encoded := string(body)
	if r.Method != http.MethodPost {
		encoded = r.URL.RawQuery
	}
	form, err := url.ParseQuery(encoded)
	request := &stripeRequest{call: c, id: r.PathValue("id"), account: r.Header.Get("Stripe-Account"), form: form, metadata: map[string]string{}}
	for name := range form {
		if key, ok := strings.CutPrefix(name, "metadata["); ok {
			request.metadata[strings.Clone(strings.TrimSuffix(key, "]"))] = request.text(name)
		}
	}
	switch {
	case r.PathValue("intent") != "":
		request.payment = a.s.paymentByID(Stripe, r.PathValue("intent"))
	case a.charges[form.Get("charge")] != nil:
		request.payment = a.charges[form.Get("charge")].payment
	default:
		request.payment = a.s.paymentByID(Stripe, form.Get("payment_intent"))
	}
	c.charges = c.name == CallConfirm || c.name == CallCreate && request.flag("confirm")
	c.operation = a.operationOf(request)
	c.concerns(request.payment)
	return request, err
}

func (a *stripeAccount) operationOf(r *stripeRequest) string {
	if r.name == CallCapture {
		return captureOperation(r.metadata)
	}
	if session, ok := find(a.sessions, r.id); ok {
		return session.model.operation
	}
	if refund := a.s.movements[r.id]; refund != nil {
		r.concerns(refund.payment)
		return refund.operation
	}
	if o := a.outflows[r.id]; o != nil && r.name == CallQuery {
		return o.operation
	}
	if query, ok := parseSearch(r.form.Get("query")); ok && query.pairs[0].key == operationKey {
		return query.pairs[0].value
	}
	return r.metadata[operationKey]
}

// captureOperation takes the least of the marked keys, so that map order decides nothing.
func captureOperation(metadata map[string]string) string {
	operation := ""
	for key, value := range metadata {
		if value == captureMark && (operation == "" || key < operation) {
			operation = key
		}
	}
	return operation
}

// text copies the value, so that keeping it does not keep the whole request.
func (r *stripeRequest) text(name string) string { return strings.Clone(r.form.Get(name)) }

func (r *stripeRequest) flag(name string) bool { return r.form.Get(name) == "true" }

// amount reads a parameter that may be absent. It is not ok unless Stripe can move that amount of the currency.
func (r *stripeRequest) amount(name, currency string, absent int64) (amount int64, ok bool) {
	if !r.form.Has(name) {
		return absent, true
	}
	amount, err := strconv.ParseInt(r.form.Get(name), 10, 64)
	step := int64(1)
	switch {
	case currency == "ISK" || currency == "UGX":
		step = 100
	case Stripe.exponent(currency) == 3:
		step = 10
	}
	return amount, err == nil && amount > 0 && amount%step == 0
}

func invalidAmount(name string) reply {
	return invalidParameter("parameter_invalid_integer", name, "Invalid amount for this currency.")
}

func (r *stripeRequest) expands(field string) bool {
	for name, values := range r.form {
		for _, value := range values {
			if value == field && strings.HasPrefix(name, "expand[") {
				return true
			}
		}
	}
	return false
}

func validMetadata(metadata map[string]string) bool {
	for key, value := range metadata {
		if utf8.RuneCountInString(key) > 40 || strings.ContainsAny(key, "[]") || utf8.RuneCountInString(value) > 500 {
			return false
		}
	}
	return len(metadata) <= 50
}
