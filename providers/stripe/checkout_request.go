package stripe

import (
	"cmp"
	"fmt"
	"math/big"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

var (
	sessionParams = []string{
		"billing_address_collection", "branding_settings", "cancel_url", "client_reference_id", "consent_collection",
		"custom_fields", "custom_text", "customer_creation", "customer_email", "customer_update", "excluded_payment_method_types",
		"invoice_creation", "line_items", "locale", "metadata", "name_collection", "origin_context", "payment_intent_data",
		"payment_method_configuration", "payment_method_options", "payment_method_types", "phone_number_collection",
		"redirect_on_completion", "saved_payment_method_options", "shipping_address_collection", "submit_type",
		"tax_id_collection", "ui_mode", "wallet_options",
	}
	// With these a session could take another amount, or be opened again after it has expired.
	// An absolute expiry would go stale in a frozen request.
	ownedSessionParams = append([]string{
		"adaptivepricing", "afterexpiration", "allowpromotioncodes", "automatictax", "discounts", "expiresat", "mode",
		"optionalitems", "shippingoptions", "successurl",
	}, ownedParams...)
)

const embeddedPage = string(sdk.CheckoutSessionUIModeEmbeddedPage)

func (p *Provider) checkSession(intent events.Intent) error {
	params, err := adapter.ParseParams(intent)
	if err != nil {
		return err
	}
	ofIntent, mode := params.Fields["payment_intent_data"], params.Fields["ui_mode"]
	if err := cmp.Or(
		params.CheckNames(sessionParams, ownedSessionParams, "a Stripe checkout"), params.CheckContent(ownedNested),
		checkShape(params, reflect.TypeFor[sdk.CheckoutSessionCreateParams]()),
		checkMetadata(params.Fields["metadata"]), checkMetadata(ofIntent.Fields["metadata"]),
	); err != nil {
		return err
	}
	switch {
	case !slices.Contains([]string{"", string(sdk.CheckoutSessionUIModeHostedPage), embeddedPage}, mode.Text):
		return adapter.Refuse(mode.Path, "must be hosted_page or embedded_page")
	case ofIntent.Has("transfer_data") && intent.Destination == "":
		return adapter.Refuse(ofIntent.Fields["transfer_data"].Path, "needs destination")
	case intent.ReturnURL == "" && p.returnURL == "" && !neverReturns(params):
		return adapter.Refuse("return_url", "a checkout needs one, here or in the account's settings")
	case params.Has("line_items"):
		return checkItems(intent, params.Fields["line_items"])
	default:
		return nil
	}
}

func neverReturns(params adapter.Value) bool {
	return params.Fields["ui_mode"].Text == embeddedPage && params.Fields["redirect_on_completion"].Text == "never"
}

// checkItems requires line items whose sum is fixed, and is the intent's amount: a session has no amount of its own.
func checkItems(intent events.Intent, items adapter.Value) error {
	sum := new(big.Int)
	for _, item := range items.Items {
		price := item.Fields["price_data"]
		if err := cmp.Or(
			item.CheckNames([]string{"metadata", "price_data", "quantity"}, []string{"adjustablequantity", "dynamictaxrates", "taxrates"}, "a line item, whose price must be in price_data"),
			price.CheckNames([]string{"currency", "product", "product_data", "unit_amount"}, nil, "a price"),
		); err != nil {
			return err
		}
		each, eachErr := strconv.ParseInt(price.Fields["unit_amount"].Text, 10, 64)
		count, _ := strconv.ParseInt(cmp.Or(item.Fields["quantity"].Text, "1"), 10, 64)
		if eachErr != nil || each < 0 || count < 1 {
			return adapter.Refuse(item.Path, "needs a price_data.unit_amount of 0 or more, and a quantity of 1 or more")
		}
		if currency := price.Fields["currency"]; price.Has("currency") && !strings.EqualFold(currency.Text, string(intent.Currency)) {
			return adapter.Refuse(currency.Path, "must be the payment's, "+string(intent.Currency))
		}
		sum.Add(sum, new(big.Int).Mul(big.NewInt(each), big.NewInt(count)))
	}
	if units, _ := toUnits(intent.Money()); sum.Cmp(big.NewInt(units)) != 0 {
		return adapter.Refuse(items.Path, fmt.Sprintf("add up to %s, but the payment is for %d in Stripe's units", sum, units))
	}
	return nil
}

// prepareSession builds the call that opens a session, or the one that expires it.
func (p *Provider) prepareSession(call providers.Call) (events.Request, error) {
	request := events.Request{Path: p.root + sessionsPath, APIVersion: sdk.APIVersion}
	if id := string(call.Payment.Checkout); call.Step == events.StepClose && adapter.IsToken(id) {
		request.Path += "/" + id + "/expire"
		return request, nil
	}
	if call.Step != events.StepCreate {
		return request, fmt.Errorf("this Stripe checkout has no %s step", call.Step)
	}
	params, err := adapter.ParseParams(call.Intent)
	if err != nil {
		return request, err
	}
	units, err := toUnits(call.Intent.Money())
	if err != nil {
		return request, err
	}
	form := url.Values{}
	for name, value := range params.Fields {
		flatten(form, name, value)
	}
	describeItems(form, call.Intent, units, len(params.Fields["line_items"].Items))
	p.describeSession(form, call, params)
	request.Body = form.Encode()
	return request, nil
}

func describeItems(form url.Values, intent events.Intent, units int64, given int) {
	if given == 0 {
		const nameRunesMax = 250
		name := []rune("Order " + intent.OrderID)
		form.Set("line_items[0][price_data][product_data][name]", string(name[:min(len(name), nameRunesMax)]))
		form.Set("line_items[0][price_data][unit_amount]", strconv.FormatInt(units, 10))
	}
	for i := range max(given, 1) {
		item := "line_items[" + strconv.Itoa(i) + "]"
		form.Set(item+"[price_data][currency]", strings.ToLower(string(intent.Currency)))
		form.Set(item+"[quantity]", cmp.Or(form.Get(item+"[quantity]"), "1"))
	}
}

func (p *Provider) describeSession(form url.Values, call providers.Call, params adapter.Value) {
	intent := call.Intent
	form.Set("mode", "payment")
	// The Dashboard may have it on, and the shopper would then pay in another currency.
	form.Set("adaptive_pricing[enabled]", "false")
	setGiven(form, "customer", intent.Customer)
	switch returnURL := cmp.Or(intent.ReturnURL, p.returnURL); {
	case neverReturns(params):
	case params.Fields["ui_mode"].Text == embeddedPage:
		form.Set("return_url", returnURL)
	default:
		form.Set("success_url", returnURL)
	}
	// The intent gets none of the session's metadata, and its events may come first.
	setOwner(form, call)
	for _, key := range []string{metadataOperation, metadataOrder} {
		form.Set("payment_intent_data[metadata]["+key+"]", form.Get("metadata["+key+"]"))
	}
	setGiven(form, "payment_intent_data[transfer_data][destination]", intent.Destination)
	if intent.Capture == events.CaptureManual {
		form.Set("payment_intent_data[capture_method]", "manual")
	}
}
