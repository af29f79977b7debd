package sandbox

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
)

type sessionView struct {
	ID            string            `json:"id"`
	Object        string            `json:"object"`
	AmountTotal   int64             `json:"amount_total"`
	ClientSecret  nullable          `json:"client_secret"`
	Created       int64             `json:"created"`
	Currency      string            `json:"currency"`
	ExpiresAt     int64             `json:"expires_at"`
	Livemode      bool              `json:"livemode"`
	Metadata      map[string]string `json:"metadata"`
	Mode          string            `json:"mode"`
	PaymentIntent nullable          `json:"payment_intent"`
	PaymentStatus string            `json:"payment_status"`
	Status        checkoutState     `json:"status"`
	URL           nullable          `json:"url"`
}

func (a *stripeAccount) viewSession(c *checkout) *sessionView {
	view := &sessionView{
		ID: c.id, Object: "checkout.session", AmountTotal: c.model.amount, Created: c.created.Unix(), Currency: strings.ToLower(c.model.currency),
		ExpiresAt: c.expires.Unix(), Livemode: a.s.behavior.Live, Metadata: c.metadata, Mode: "payment", PaymentStatus: "unpaid", Status: c.state,
	}
	if p := c.latest(); p != nil {
		if view.PaymentIntent = nullable(p.id); p.state == statePaid {
			view.PaymentStatus = "paid"
		}
	}
	if c.embedded {
		view.ClientSecret = nullable(c.id + "_secret_" + c.secret)
	} else if c.state == checkoutOpen {
		view.URL = nullable(shopperPage + "pay/" + c.id + "#" + c.secret)
	}
	return view
}

func (a *stripeAccount) sessionEvent(name string, c *checkout) {
	emitStripe(a, "checkout.session."+name, c.model.whole(), a.viewSession(c))
}

func (a *stripeAccount) createSession(r *stripeRequest) reply {
	const ofIntent = "payment_intent_data"
	currency := strings.ToUpper(r.text("line_items[0][price_data][currency]"))
	total, totalOK := r.sessionTotal(currency)
	captureMethod := cmp.Or(r.text(ofIntent+"[capture_method]"), "automatic_async")
	embedded := r.text("ui_mode") == "embedded_page"
	switch {
	case r.text("mode") != "payment":
		return invalidParameter("", "mode", "The sandbox has only the mode payment.")
	case !totalOK || !isCurrency(currency):
		return invalidParameter("", "line_items", "Each line item needs a quantity, and price_data with a unit_amount and the same currency.")
	case embedded == r.form.Has("success_url"):
		return invalidParameter("", "success_url", "A hosted page needs success_url, and an embedded one cannot have it.")
	case total < minimumCharge(currency):
		return rejection("amount_too_small", "The amount is below the minimum charge.")
	case total > amountMax:
		return rejection("amount_too_large", "The amount is above the maximum charge.")
	}
	metadata := map[string]string{}
	for name := range r.form {
		if key, ok := strings.CutPrefix(name, ofIntent+"[metadata]["); ok {
			metadata[strings.Clone(strings.TrimSuffix(key, "]"))] = r.text(name)
		}
	}
	c := &checkout{metadata: r.metadata, embedded: embedded, model: payment{
		provider: Stripe, operation: r.operation, currency: currency, amount: total, manual: captureMethod == "manual",
		metadata: metadata, saves: r.form.Has(ofIntent + "[setup_future_usage]"),
		intent: &intentDetails{customer: r.text("customer"), captureMethod: captureMethod, destination: r.text(ofIntent + "[transfer_data][destination]")},
	}}
	c.model.intent.applicationFee, _ = r.amount(ofIntent+"[application_fee_amount]", currency, 0)
	c.model.intent.transferAmount, _ = r.amount(ofIntent+"[transfer_data][amount]", currency, 0)
	a.s.openCheckout(c, a.s.newID(Stripe, "cs_test"), day)
	a.sessions = append(a.sessions, c)
	return jsonReply(http.StatusOK, a.viewSession(c))
}

func (r *stripeRequest) sessionTotal(currency string) (total int64, ok bool) {
	const itemsMax, quantityMax = 100, 999_999
	for i := range itemsMax {
		item := "line_items[" + strconv.Itoa(i) + "]"
		if !r.form.Has(item + "[quantity]") {
			return total, i > 0
		}
		count, countErr := strconv.ParseInt(r.form.Get(item+"[quantity]"), 10, 64)
		each, eachErr := strconv.ParseInt(r.form.Get(item+"[price_data][unit_amount]"), 10, 64)
		if countErr != nil || eachErr != nil || count < 1 || count > quantityMax || each < 0 || each > amountMax ||
			!strings.EqualFold(r.form.Get(item+"[price_data][currency]"), currency) {
			return 0, false
		}
		total = min(total+count*each, amountMax+1)
	}
	return total, true
}

func (a *stripeAccount) getSession(r *stripeRequest) reply {
	if c, ok := find(a.sessions, r.id); ok {
		return jsonReply(http.StatusOK, a.viewSession(c))
	}
	return missing("checkout.session")
}

func (a *stripeAccount) expireSession(r *stripeRequest) reply {
	c, ok := find(a.sessions, r.id)
	switch {
	case !ok:
		return missing("checkout.session")
	case c.state != checkoutOpen:
		return rejection("", "Only an open Checkout Session can be expired, and this one is "+string(c.state)+".")
	}
	a.s.expireCheckout(c)
	return jsonReply(http.StatusOK, a.viewSession(c))
}

func (a *stripeAccount) listSessions(r *stripeRequest) reply {
	return list(a, r, a.sessions, func(c *checkout) *sessionView {
		if cmp.Or(checkoutState(r.form.Get("status")), c.state) != c.state || r.form.Has("payment_intent") && (r.payment == nil || r.payment.checkout != c) {
			return nil
		}
		return a.viewSession(c)
	})
}

func ownedByCheckout() reply {
	return rejection("", "This PaymentIntent belongs to a Checkout Session. Expire the session instead.")
}
