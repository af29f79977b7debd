package sandbox

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// intentDetails is what only a Stripe payment has.
type intentDetails struct {
	secret         string
	customer       string
	captureMethod  string
	returnURL      string
	destination    string
	onBehalfOf     string
	applicationFee int64
	transferAmount int64
	transfer       *outflow // the one that comes with a destination
	charge         *charge  // of the latest attempt
	charges        []*charge
}

type charge struct {
	identity
	payment   *payment
	status    movementStatus
	transfers []*outflow // those that it is the source of
	metadata  map[string]string
}

var confirmOnly = []string{
	"confirmation_token", "payment_method_options[blik][code]", "payment_method_options[card][cvc_token]",
	"payment_method_options[card][installments][plan][type]", "payment_method_options[card][moto]", "payment_method_options[card][network]",
}

func (a *stripeAccount) createIntent(r *stripeRequest) reply {
	currency := strings.ToUpper(r.text("currency"))
	amount, amountOK := r.amount("amount", currency, 0)
	fee, feeOK := r.amount("application_fee_amount", currency, 0)
	passed, passedOK := r.amount("transfer_data[amount]", currency, 0)
	captureMethod := cmp.Or(r.text("capture_method"), "automatic_async")
	switch {
	case !r.form.Has("amount"):
		return invalidParameter("parameter_missing", "amount", "Missing required param: amount.")
	case !isCurrency(currency):
		return invalidParameter("", "currency", "Invalid currency.")
	case !amountOK:
		return invalidAmount("amount")
	case !passedOK:
		return invalidAmount("transfer_data[amount]")
	case !feeOK:
		return invalidAmount("application_fee_amount")
	case !slices.Contains([]string{"automatic", "automatic_async", "manual"}, captureMethod):
		return invalidParameter("", "capture_method", "Invalid capture_method.")
	case !r.flag("confirm") && (r.form.Has("off_session") || r.form.Has("return_url")):
		return invalidParameter("", "confirm", "off_session and return_url can only be used with confirm=true.")
	case !r.flag("confirm") && slices.ContainsFunc(confirmOnly, r.form.Has):
		return invalidParameter("", "payment_method_options", "This parameter can only be provided during confirmation.")
	case r.flag("confirm") && r.form.Get("payment_method") == "":
		return invalidParameter("parameter_missing", "payment_method", "A payment method is needed to confirm.")
	case amount < minimumCharge(currency):
		return rejection("amount_too_small", "The amount is below the minimum charge.")
	case amount > amountMax:
		return rejection("amount_too_large", "The amount is above the maximum charge.")
	}
	p := &payment{
		operation: r.operation, currency: currency, amount: amount, manual: captureMethod == "manual",
		method: r.text("payment_method"), metadata: r.metadata, saves: r.form.Has("setup_future_usage"),
		intent: &intentDetails{
			customer: r.text("customer"), captureMethod: captureMethod, applicationFee: fee, transferAmount: passed,
			destination: r.text("transfer_data[destination]"), onBehalfOf: r.text("on_behalf_of"),
		},
	}
	a.addIntent(p)
	if r.flag("confirm") {
		return a.confirm(p, r)
	}
	return a.intentReply(p, r)
}

func minimumCharge(currency string) int64 {
	switch currency {
	case "USD", "EUR", "JPY":
		return 50
	case "GBP":
		return 30
	}
	return 1
}

func (a *stripeAccount) addIntent(p *payment) {
	p.provider, p.state = Stripe, stateNeedsConfirmation
	if p.method == "" {
		p.state = stateNeedsMethod
	}
	a.s.addPayment(p)
	p.intent.secret = a.s.randomText(16)
	a.intents = append(a.intents, p)
	if customer := p.intent.customer; customer != "" {
		a.byCustomer[customer] = append(a.byCustomer[customer], p)
	}
	a.indexMetadata(p, p.metadata)
	a.intentEvent("created", p.whole())
}

func (p *payment) confirmable() bool {
	return p.state == stateNeedsMethod || p.state == stateNeedsConfirmation || p.state == stateNeedsAction
}

func unknownMetadata() reply {
	return invalidParameter("parameter_unknown", "metadata", "Received unknown parameter: metadata")
}

func (a *stripeAccount) confirmIntent(r *stripeRequest) reply {
	p, method := r.payment, cmp.Or(r.text("payment_method"), strings.Replace(r.text("confirmation_token"), "ctoken", "pm", 1))
	switch {
	case len(r.metadata) > 0:
		return unknownMetadata()
	case p.checkout != nil:
		return ownedByCheckout()
	case !p.confirmable(), p.state == stateNeedsMethod && method == "":
		return a.unexpectedState(p)
	}
	p.method = cmp.Or(method, p.method)
	return a.confirm(p, r)
}

func (a *stripeAccount) confirm(p *payment, r *stripeRequest) reply {
	p.intent.returnURL = r.text("return_url")
	offSession := r.form.Has("off_session") && r.form.Get("off_session") != "false"
	switch {
	case r.declined:
		a.s.decline(p, declinedByIssuer)
	case p.methodIs("3ds") && (offSession || r.flag("error_on_requires_action")):
		a.s.decline(p, declinedOffSession)
	default:
		a.s.attempt(p)
	}
	if declined := declineError(p); declined != nil {
		declined.PaymentIntent = a.viewIntent(p)
		return declined.reply(http.StatusPaymentRequired)
	}
	return a.intentReply(p, r)
}

func (a *stripeAccount) captureIntent(r *stripeRequest) reply {
	p := r.payment
	amount, ok := r.amount("amount_to_capture", p.currency, p.capturable())
	passed, passedOK := r.amount("transfer_data[amount]", p.currency, p.intent.transferAmount)
	switch {
	case !ok:
		return invalidAmount("amount_to_capture")
	case !passedOK:
		return invalidAmount("transfer_data[amount]")
	case p.state != stateHeld:
		return a.unexpectedState(p)
	case amount > p.capturable():
		return rejection("amount_too_large", "The amount to capture is greater than the amount capturable.")
	}
	a.indexMetadata(p, r.metadata)
	p.metadata = maps.Clone(p.metadata)
	maps.Copy(p.metadata, r.metadata)
	if p.intent.transfer == nil {
		p.intent.transferAmount = passed
	}
	a.s.capture(a.s.newCapture(p, captureOperation(r.metadata), amount), r.form.Get("final_capture") != "false")
	return a.intentReply(p, r)
}

func (a *stripeAccount) cancelIntent(r *stripeRequest) reply {
	p, reason := r.payment, r.text("cancellation_reason")
	switch {
	case len(r.metadata) > 0:
		return unknownMetadata()
	case !slices.Contains([]string{"", "abandoned", "duplicate", "fraudulent", "requested_by_customer"}, reason):
		return invalidParameter("", "cancellation_reason", "Invalid cancellation_reason.")
	case p.checkout != nil && p.confirmable():
		return ownedByCheckout()
	case !p.confirmable() && p.state != stateHeld:
		return a.unexpectedState(p)
	}
	rest := p.whole()
	rest.amount -= p.captured
	a.s.cancel(rest, reason)
	return a.intentReply(p, r)
}

func (a *stripeAccount) getIntent(r *stripeRequest) reply { return a.intentReply(r.payment, r) }

func (a *stripeAccount) intentReply(p *payment, r *stripeRequest) reply {
	return jsonReply(http.StatusOK, a.expandIntent(p, r.expands("latest_charge")))
}

func (a *stripeAccount) getCharge(r *stripeRequest) reply {
	if found := a.charges[r.id]; found != nil {
		return jsonReply(http.StatusOK, a.viewCharge(found))
	}
	return missing("charge")
}

func (a *stripeAccount) listIntents(r *stripeRequest) reply {
	intents, expand := a.intents, r.expands("data.latest_charge")
	if r.form.Has("customer") {
		intents = a.byCustomer[r.form.Get("customer")]
	}
	return list(a, r, intents, func(p *payment) *intentView { return a.expandIntent(p, expand) })
}
