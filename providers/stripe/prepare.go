package stripe

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// action is the Stripe call that a step of an operation makes.
type action string

const (
	actionCreate  action = "create"
	actionConfirm action = "confirm"
	actionClose   action = "close"
	actionCapture action = "capture"
	actionCancel  action = "cancel"
	actionRefund  action = "refund"
)

type step struct {
	kind events.Kind
	step events.Step
}

var actions = map[step]action{
	{events.KindPayment, events.StepCreate}:  actionCreate,
	{events.KindPayment, events.StepExecute}: actionConfirm,
	{events.KindPayment, events.StepClose}:   actionClose,
	{events.KindCapture, events.StepExecute}: actionCapture,
	{events.KindCancel, events.StepExecute}:  actionCancel,
	{events.KindRefund, events.StepExecute}:  actionRefund,
}

func actionOf(call providers.Call) action { return actions[step{call.Intent.Type, call.Step}] }

// paymentOf returns the payment that a target is, or acts on.
func paymentOf(target providers.Target) providers.Payment {
	if target.Intent.Type != events.KindPayment {
		return target.Payment
	}
	payment := target.Payment
	payment.Operation, payment.Intent, payment.Reference = target.Operation, target.Intent, cmp.Or(target.Reference, payment.Reference)
	return payment
}

// Prepare builds a call's request. The ledger's own fields are set last, over the caller's.
func (p *Provider) Prepare(call providers.Call) (events.Request, error) {
	if call.Intent.Type.IsMoneyOut() {
		return p.prepareMoneyOut(call)
	}
	if isHosted(call.Intent) {
		return p.prepareSession(call)
	}
	act, intentID := actionOf(call), string(paymentOf(call.Target).Reference)
	if act == "" {
		return events.Request{}, fmt.Errorf("a Stripe %s has no %s step", call.Intent.Type, call.Step)
	}
	if act != actionCreate && !adapter.IsToken(intentID) {
		return events.Request{}, fmt.Errorf("cannot %s without the id of Stripe's payment intent", act)
	}
	params, err := adapter.ParseParams(call.Intent)
	if err != nil {
		return events.Request{}, err
	}
	units, err := toUnits(call.Intent.Money())
	if err != nil {
		return events.Request{}, err
	}
	form, amount := callerForm(act, params), strconv.FormatInt(units, 10)
	path := "/payment_intents/" + intentID + "/" + string(act)
	switch act {
	case actionCreate:
		path = "/payment_intents"
		form.Set("amount", amount)
		p.describePayment(form, call, params)
	case actionConfirm:
		setGiven(form, "payment_method", call.Intent.PaymentMethod)
		setGiven(form, "return_url", cmp.Or(call.Intent.ReturnURL, p.returnURL))
	case actionClose:
		path = "/payment_intents/" + intentID + "/cancel"
		form.Set("cancellation_reason", "abandoned")
	case actionCapture:
		form.Set("amount_to_capture", amount)
		form.Set("metadata["+string(call.Operation)+"]", captureMark)
	case actionCancel:
		form.Set("cancellation_reason", cmp.Or(form.Get("cancellation_reason"), "requested_by_customer"))
	case actionRefund:
		path = "/refunds"
		maps.Copy(form, naming(events.Reference(intentID)))
		form.Set("amount", amount)
		setOwner(form, call)
	}
	return events.Request{Path: p.root + path, APIVersion: sdk.APIVersion, Body: form.Encode(), ThenExecute: act == actionCreate && params.Has(confirmationToken)}, nil
}

func (p *Provider) describePayment(form url.Values, call providers.Call, params adapter.Value) {
	intent := call.Intent
	form.Set("currency", strings.ToLower(string(intent.Currency)))
	setGiven(form, "customer", intent.Customer)
	setGiven(form, "payment_method", intent.PaymentMethod)
	setGiven(form, "transfer_data[destination]", intent.Destination)
	setOwner(form, call)
	if intent.Capture == events.CaptureManual {
		form.Set("capture_method", "manual")
	}
	// Stripe refuses to confirm without a return URL while a redirect is possible.
	chosen := params.Has("payment_method_types") || params.Has("automatic_payment_methods")
	if intent.PaymentMethod != "" && intent.ReturnURL == "" && p.returnURL == "" && !chosen {
		form.Set("automatic_payment_methods[enabled]", "true")
		form.Set("automatic_payment_methods[allow_redirects]", "never")
	}
}

func setOwner(form url.Values, call providers.Call) {
	form.Set("metadata["+metadataOperation+"]", string(call.Operation))
	form.Set("metadata["+metadataOrder+"]", string(call.Intent.OrderID))
}

func setGiven(form url.Values, name, value string) {
	if value != "" {
		form.Set(name, value)
	}
}

// callerForm encodes those of the caller's parameters that go with an action.
func callerForm(act action, params adapter.Value) url.Values {
	form := url.Values{}
	for name, value := range params.Fields {
		flatten(form, name, value)
	}
	maps.DeleteFunc(form, func(name string, _ []string) bool {
		return act == actionClose || goesWithConfirm(name) != (act == actionConfirm)
	})
	return form
}

func flatten(form url.Values, name string, value adapter.Value) {
	switch value.Shape {
	case adapter.Object:
		for field, child := range value.Fields {
			flatten(form, name+"["+field+"]", child)
		}
	case adapter.Array:
		for i, child := range value.Items {
			flatten(form, name+"["+strconv.Itoa(i)+"]", child)
		}
	default:
		form.Set(name, value.Text)
	}
}
