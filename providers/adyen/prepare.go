package adyen

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// request has the ledger's own fields, of every endpoint.
type request struct {
	Amount                   amount            `json:"amount,omitzero"`
	MerchantAccount          string            `json:"merchantAccount"`
	Reference                string            `json:"reference"`
	PaymentReference         string            `json:"paymentReference,omitempty"`
	PaymentMethod            storedCard        `json:"paymentMethod,omitzero"`
	ShopperReference         string            `json:"shopperReference,omitempty"`
	ShopperInteraction       string            `json:"shopperInteraction,omitempty"`
	RecurringProcessingModel string            `json:"recurringProcessingModel,omitempty"`
	ReturnURL                string            `json:"returnUrl,omitempty"`
	CaptureDelayHours        json.Number       `json:"captureDelayHours,omitempty"`
	BlockedMethods           []string          `json:"blockedPaymentMethods,omitempty"`
	AdditionalData           map[string]string `json:"additionalData,omitempty"`
}

type storedCard struct {
	Type string `json:"type"`
	ID   string `json:"storedPaymentMethodId"`
}

// Prepare builds a call's request. Its reference is the operation's id, which
// the signature of a webhook covers.
func (p *Provider) Prepare(call providers.Call) (events.Request, error) {
	if isHosted(call.Intent) {
		return p.prepareSession(call)
	}
	kind, payment := call.Intent.Type, string(call.Payment.Reference)
	if kind == events.KindPayment && call.Step == events.StepDetails {
		return p.prepareDetails(call.Details)
	}
	if kind == events.KindPayment && call.Step == events.StepClose {
		// A technical cancel, which finds the payment by our reference.
		body, err := json.Marshal(request{MerchantAccount: p.merchantAccount, Reference: string(call.Operation), PaymentReference: string(call.Operation)})
		return events.Request{Path: p.root + "/cancels", Body: string(body)}, err
	}
	if _, known := callerParams[kind]; !known || call.Step != events.StepExecute {
		return events.Request{}, fmt.Errorf("an Adyen %s has no %s step", kind, call.Step)
	}
	params, err := adapter.ParseParams(call.Intent)
	if err != nil {
		return events.Request{}, err
	}
	own := request{MerchantAccount: p.merchantAccount, Reference: string(call.Operation)}
	if kind != events.KindCancel {
		if own.Amount, err = toAmount(call.Intent.Money()); err != nil {
			return events.Request{}, err
		}
	}
	var path string
	switch {
	case kind == events.KindPayment:
		path = "/payments"
		p.describePayment(&own, call.Intent, params)
	case kind == events.KindCancel && payment == "" && call.Payment.Operation != "":
		path, own.PaymentReference = "/cancels", string(call.Payment.Operation)
	case adapter.IsToken(payment):
		path = "/payments/" + payment + "/" + string(kind) + "s"
	default:
		return events.Request{}, fmt.Errorf("cannot %s without the payment's pspReference", kind)
	}
	body, err := merge(params, own)
	return events.Request{Path: p.root + path, Body: string(body)}, err
}

func (p *Provider) describePayment(own *request, intent events.Intent, params adapter.Value) {
	own.ReturnURL, own.ShopperReference = cmp.Or(intent.ReturnURL, p.returnURL), intent.Customer
	if intent.PaymentMethod != "" {
		own.PaymentMethod = storedCard{Type: "scheme", ID: intent.PaymentMethod}
		own.ShopperInteraction = cmp.Or(params.Fields["shopperInteraction"].Text, "ContAuth")
		own.RecurringProcessingModel = cmp.Or(params.Fields["recurringProcessingModel"].Text, "CardOnFile")
	}
	if intent.Capture != events.CaptureManual {
		// The ledger takes an authorisation for a capture, so the account's delay must not apply.
		own.CaptureDelayHours = "0"
		return
	}
	own.AdditionalData = map[string]string{}
	for name, value := range params.Fields["additionalData"].Fields {
		own.AdditionalData[name] = value.Text
	}
	own.AdditionalData["manualCapture"] = "true"
}

// merge sets the ledger's fields over the caller's.
func merge(params adapter.Value, own request) ([]byte, error) {
	body, err := json.Marshal(own)
	if err != nil || len(params.Fields) == 0 {
		return body, err
	}
	ours, err := adapter.ParseObject("provider_params", events.JSON(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(params.Fields, ours.Fields)
	return json.Marshal(params)
}

// prepareDetails takes the details alone, or wrapped as Adyen's components give them.
func (p *Provider) prepareDetails(text events.JSON) (events.Request, error) {
	given, err := adapter.ParseObject("details", text)
	if err != nil {
		return events.Request{}, err
	}
	fields := map[string]adapter.Value{"details": given}
	if given.Has("details") {
		if err := given.CheckNames([]string{"details", "paymentData"}, ownedParams, "a shopper's result"); err != nil {
			return events.Request{}, err
		}
		fields = given.Fields
	}
	if err := cmp.Or(given.CheckContent(ownedNested), checkTexts(fields["details"])); err != nil {
		return events.Request{}, err
	}
	if len(fields["details"].Fields) == 0 {
		return events.Request{}, adapter.Refuse("details", "must hold the shopper's result, such as redirectResult")
	}
	body, err := json.Marshal(fields)
	return events.Request{Path: p.root + "/payments/details", Body: string(body)}, err
}
