package stripe

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// Stripe allows 50 metadata keys; the rest are kept for the ledger's.
const (
	metadataKeysMax       = 40
	metadataKeyRunesMax   = 40
	metadataValueRunesMax = 500
)

// These go with a payment's confirmation, and the others with its creation.
var (
	confirmParams  = []string{confirmationToken, "error_on_requires_action", "mandate", "mandate_data", "off_session"}
	confirmOptions = []string{
		"payment_method_options[blik][code]", "payment_method_options[card][cvc_token]", "payment_method_options[card][moto]",
		"payment_method_options[card][network]", "payment_method_options[card][installments][plan]",
	}
)

// confirmationToken stands for a payment method that the browser collected and the ledger confirms.
const confirmationToken = "confirmation_token"

// goesWithConfirm takes the name of a parameter as it is encoded.
func goesWithConfirm(name string) bool {
	within := func(param string) bool { return name == param || strings.HasPrefix(name, param+"[") }
	return slices.ContainsFunc(confirmParams, within) || slices.ContainsFunc(confirmOptions, within)
}

// callerParams lists what a caller may add to each kind of operation. Stripe's
// own parameter types give the fields below these.
var callerParams = map[events.Kind]struct {
	names []string
	model reflect.Type
}{
	events.KindPayment: {append([]string{
		"amount_details", "application_fee_amount", "automatic_payment_methods", "description",
		"excluded_payment_method_types", "hooks", "metadata", "on_behalf_of", "payment_details", "payment_method_configuration",
		"payment_method_options", "payment_method_types", "radar_options", "receipt_email", "setup_future_usage",
		"shipping", "statement_descriptor", "statement_descriptor_suffix", "transfer_data", "transfer_group",
		"use_stripe_sdk",
	}, confirmParams...), reflect.TypeFor[sdk.PaymentIntentCreateParams]()},
	events.KindCapture: {[]string{
		"amount_details", "application_fee_amount", "final_capture", "hooks", "metadata", "payment_details",
		"statement_descriptor", "statement_descriptor_suffix", "transfer_data",
	}, reflect.TypeFor[sdk.PaymentIntentCaptureParams]()},
	events.KindCancel: {[]string{"cancellation_reason"}, reflect.TypeFor[sdk.PaymentIntentCancelParams]()},
	events.KindRefund: {[]string{
		"instructions_email", "metadata", "reason", "refund_application_fee", "reverse_transfer",
	}, reflect.TypeFor[sdk.RefundCreateParams]()},
	events.KindTransfer:         {[]string{"description", "metadata", "source_type", "transfer_group"}, reflect.TypeFor[sdk.TransferCreateParams]()},
	events.KindTransferReversal: {[]string{"description", "metadata", "refund_application_fee"}, reflect.TypeFor[sdk.TransferReversalCreateParams]()},
	events.KindPayout: {[]string{
		"description", "destination", "metadata", "method", "source_type", "statement_descriptor",
	}, reflect.TypeFor[sdk.PayoutCreateParams]()},
}

// The ledger's own parameters, folded: at the top, and at any depth.
var (
	ownedParams = []string{
		"amount", "amounttocapture", "capturemethod", "charge", "confirm", "confirmationmethod",
		"currency", "customer", "customeraccount", "expand", "paymentintent", "paymentmethod", "paymentmethoddata",
		"returnurl",
	}
	ownedNested = []string{"capturemethod", "destination", "requestovercapture", "requestpartialauthorization"}
)

// Check refuses an intent that Stripe could not be asked to perform.
func (p *Provider) Check(intent events.Intent) error {
	if _, err := toUnits(intent.Money()); err != nil {
		return err
	}
	for _, id := range [][2]string{
		{"customer", intent.Customer}, {"payment_method", intent.PaymentMethod}, {"destination", intent.Destination},
	} {
		if id[1] != "" && !adapter.IsToken(id[1]) {
			return adapter.Refuse(id[0], "must be a Stripe id: up to 255 letters, digits and underscores")
		}
	}
	if err := cmp.Or(checkDestination(intent), adapter.CheckReturnURL(intent.ReturnURL)); err != nil {
		return err
	}
	if isHosted(intent) {
		return p.checkSession(intent)
	}
	allowed, known := callerParams[intent.Type]
	if !known {
		return adapter.Refuse("type", "is not a type of operation")
	}
	params, err := adapter.ParseParams(intent)
	if err != nil || len(params.Fields) == 0 {
		return err
	}
	if err := params.CheckNames(allowed.names, ownedParams, "a Stripe "+string(intent.Type)); err != nil {
		return err
	}
	nested := ownedNested
	if intent.Type == events.KindPayout {
		// Its destination is a bank account, which the ledger has no field for.
		nested = nil
	}
	if err := params.CheckContent(nested); err != nil {
		return err
	}
	if err := checkShape(params, allowed.model); err != nil {
		return err
	}
	if err := checkMetadata(params.Fields["metadata"]); err != nil {
		return err
	}
	return checkCombination(intent, params)
}

func checkCombination(intent events.Intent, params adapter.Value) error {
	if intent.Type != events.KindPayment {
		return nil
	}
	if params.Has(confirmationToken) && intent.PaymentMethod != "" {
		return adapter.Refuse(params.Fields[confirmationToken].Path, "cannot be given together with payment_method")
	}
	if early := slices.Sorted(maps.Keys(callerForm(actionConfirm, params))); len(early) > 0 && intent.PaymentMethod == "" && !params.Has(confirmationToken) {
		path := params.Path + "." + strings.NewReplacer("[", ".", "]", "").Replace(early[0])
		if root, _, _ := strings.Cut(early[0], "["); slices.Contains(confirmParams, root) {
			path = params.Fields[root].Path
		}
		return adapter.Refuse(path, "needs payment_method or confirmation_token; without one the browser confirms")
	}
	if params.Has("transfer_data") && intent.Destination == "" {
		return adapter.Refuse(params.Fields["transfer_data"].Path, "needs destination")
	}
	return nil
}

func checkMetadata(metadata adapter.Value) error {
	if len(metadata.Fields) > metadataKeysMax {
		return adapter.Refuse(metadata.Path, "has more than 40 keys")
	}
	for _, key := range metadata.Names() {
		switch entry := metadata.Fields[key]; {
		case strings.HasPrefix(adapter.Fold(key), "opledger"), adapter.Operation(strings.ToLower(strings.TrimSpace(key))) != "":
			return adapter.Refuse(entry.Path, adapter.OwnedByLedger)
		case strings.ContainsAny(key, "[]"), utf8.RuneCountInString(key) > metadataKeyRunesMax:
			return adapter.Refuse(entry.Path, "must have a key of at most 40 characters, with no square brackets")
		case utf8.RuneCountInString(entry.Text) > metadataValueRunesMax:
			return adapter.Refuse(entry.Path, "is longer than 500 characters")
		}
	}
	return nil
}

// checkShape compares a value with one of stripe-go's parameter types. Form
// encoding has no types, so a scalar only has to read as the right thing.
func checkShape(value adapter.Value, model reflect.Type) error {
	for model.Kind() == reflect.Pointer {
		model = model.Elem()
	}
	fits, want := value.Shape != adapter.Object && value.Shape != adapter.Array, "text"
	switch model.Kind() {
	case reflect.Struct, reflect.Map:
		fits, want = value.Shape == adapter.Object, "an object"
	case reflect.Slice:
		fits, want = value.Shape == adapter.Array, "an array"
	case reflect.Bool:
		fits, want = slices.Contains([]string{"true", "false"}, value.Text), "true or false"
	case reflect.Int64:
		_, err := strconv.ParseInt(value.Text, 10, 64)
		fits, want = err == nil, "an integer"
	default:
	}
	if !fits {
		return adapter.Refuse(value.Path, "must be "+want)
	}
	for _, item := range value.Items {
		if err := checkShape(item, model.Elem()); err != nil {
			return err
		}
	}
	for _, name := range value.Names() {
		field, known := fieldType(model, name)
		if !known {
			return adapter.Refuse(value.Fields[name].Path, "is not a field that Stripe takes")
		}
		if err := checkShape(value.Fields[name], field); err != nil {
			return err
		}
	}
	return nil
}

func fieldType(model reflect.Type, name string) (reflect.Type, bool) {
	if model.Kind() == reflect.Map {
		return model.Elem(), !strings.ContainsAny(name, "[]")
	}
	for field := range model.Fields() {
		if tag, _, _ := strings.Cut(field.Tag.Get("form"), ","); tag == name && tag != "-" && tag != "*" {
			return field.Type, true
		}
	}
	return nil, false
}
