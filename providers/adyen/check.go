package adyen

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/internal/adapter"
)

const (
	metadataKeysMax       = 20
	metadataKeyRunesMax   = 20
	metadataValueRunesMax = 80
	returnURLBytesMax     = 1024
	shopperRunesMin       = 3
	shopperRunesMax       = 256
)

// callerParams lists what a caller may add to each kind of operation.
var callerParams = map[events.Kind][]string{
	events.KindPayment: {
		"accountInfo", "additionalData", "applicationInfo", "authenticationData", "bankAccount", "billingAddress",
		"browserInfo", "channel", "checkoutAttemptId", "company", "countryCode", "dateOfBirth", "deliverAt",
		"deliveryAddress", "deliveryDate", "deviceFingerprint", "enableOneClick", "enablePayOut", "enableRecurring",
		"enhancedSchemeData", "entityType", "fraudOffset", "fundOrigin", "fundRecipient", "industryUsage", "installments",
		"lineItems", "localizedShopperStatement", "mandate", "mcc", "merchantOrderReference", "merchantRiskIndicator",
		"metadata", "orderReference", "origin", "paymentMethod", "paymentValidations", "platformChargebackLogic",
		"recurringExpiry", "recurringFrequency", "recurringProcessingModel", "redirectFromIssuerMethod",
		"redirectToIssuerMethod", "riskData", "sessionValidity", "shopperConversionId", "shopperEmail", "shopperIP",
		"shopperInteraction", "shopperLocale", "shopperName", "shopperStatement", "shopperTaxInfo",
		"socialSecurityNumber", "splits", "store", "storePaymentMethod", "subMerchants", "surcharge", "telephoneNumber",
		"threeDS2RequestData", "trustedShopper",
	},
	events.KindCapture: {
		"applicationInfo", "enhancedSchemeData", "lineItems", "platformChargebackLogic", "splits", "subMerchants",
	},
	events.KindCancel: {"applicationInfo"},
	events.KindRefund: {
		"applicationInfo", "capturePspReference", "enhancedSchemeData", "lineItems", "merchantRefundReason", "splits", "store",
	},
}

// The ledger's own parameters, folded: at the top, and at any depth. With the
// others a payment would take another amount, or take it after a refusal.
var (
	ownedParams = []string{
		"additionalamount", "amount", "capturedelayhours", "dccquote", "merchantaccount", "order", "paymentreference",
		"reference", "returnurl", "shopperreference", "threedsauthenticationonly",
	}
	ownedNested = []string{
		"allowpartialauth", "authenticationonly", "autorescue", "capturedelayhours", "manualcapture", "maxdaystorescue",
	}
)

// Check refuses an intent that Adyen could not be asked to perform.
func (p *Provider) Check(intent events.Intent) error {
	if _, err := toAmount(intent.Money()); err != nil {
		return err
	}
	if intent.Type.IsMoneyOut() {
		return adapter.Refuse("type", "the ledger makes no transfers, reversals or payouts at Adyen: use a Stripe account")
	}
	if intent.Destination != "" {
		return adapter.Refuse("destination", "Adyen has no destination charges; use provider_params.splits")
	}
	allowed, known := callerParams[intent.Type]
	if !known {
		return adapter.Refuse("type", "must be payment, capture, cancel or refund")
	}
	params, err := adapter.ParseParams(intent)
	if err != nil {
		return err
	}
	if isHosted(intent) {
		return p.checkSession(intent, params)
	}
	if len(params.Fields) > 0 {
		if err := checkParams(params, allowed, "an Adyen "+string(intent.Type)); err != nil {
			return err
		}
	}
	if intent.Type != events.KindPayment {
		return nil
	}
	return p.checkPayment(intent, params.Fields["paymentMethod"])
}

func checkParams(params adapter.Value, allowed []string, what string) error {
	if err := params.CheckNames(allowed, ownedParams, what); err != nil {
		return err
	}
	if err := params.CheckContent(ownedNested); err != nil {
		return err
	}
	additional, metadata := params.Fields["additionalData"], params.Fields["metadata"]
	for _, texts := range []adapter.Value{additional, metadata} {
		if err := checkTexts(texts); err != nil {
			return err
		}
	}
	for _, name := range additional.Names() {
		if slices.Contains(ownedParams, adapter.Fold(name)) {
			return adapter.Refuse(additional.Fields[name].Path, adapter.OwnedByLedger)
		}
	}
	if len(metadata.Fields) > metadataKeysMax {
		return adapter.Refuse(metadata.Path, "has more than 20 keys")
	}
	for _, key := range metadata.Names() {
		entry := metadata.Fields[key]
		if utf8.RuneCountInString(key) > metadataKeyRunesMax || utf8.RuneCountInString(entry.Text) > metadataValueRunesMax {
			return adapter.Refuse(entry.Path, "must have a key of at most 20 characters and a value of at most 80")
		}
	}
	return nil
}

// checkTexts accepts nothing, or an object of strings.
func checkTexts(texts adapter.Value) error {
	if texts.Shape != adapter.Absent && texts.Shape != adapter.Object {
		return adapter.Refuse(texts.Path, "must be an object")
	}
	for _, name := range texts.Names() {
		if text := texts.Fields[name]; text.Shape != adapter.String {
			return adapter.Refuse(text.Path, "must be a string")
		}
	}
	return nil
}

func (p *Provider) checkPayment(intent events.Intent, method adapter.Value) error {
	switch {
	case intent.PaymentMethod != "" && method.Shape != adapter.Absent:
		return adapter.Refuse(method.Path, "cannot be given together with payment_method")
	case intent.PaymentMethod == "" && method.Shape == adapter.Absent:
		return adapter.Refuse("payment_method", "Adyen needs a stored card's id here, or provider_params.paymentMethod")
	case intent.PaymentMethod == "" && method.Fields["type"].Shape != adapter.String:
		return adapter.Refuse(method.Path, "must be an object with a type")
	case intent.PaymentMethod != "" && !adapter.IsToken(intent.PaymentMethod):
		return adapter.Refuse("payment_method", "must be the id of a card stored at Adyen")
	case p.live && strings.HasPrefix(method.Fields["encryptedCardNumber"].Text, "test_"):
		return adapter.Refuse(method.Path+".encryptedCardNumber", "is not encrypted, which only a test account allows")
	case intent.Capture == events.CaptureManual && slices.Contains(capturedAtOnce, method.Fields["type"].Text):
		return adapter.Refuse("capture", method.Fields["type"].Text+" takes the money at once, so it cannot be captured manually")
	}
	return p.checkShopper(intent)
}

func (p *Provider) checkShopper(intent events.Intent) error {
	switch shopperRunes := utf8.RuneCountInString(intent.Customer); {
	case shopperRunes != 0 && shopperRunes < shopperRunesMin, shopperRunes > shopperRunesMax:
		return adapter.Refuse("customer", "Adyen needs 3 to 256 characters")
	case len(cmp.Or(intent.ReturnURL, p.returnURL)) > returnURLBytesMax:
		return adapter.Refuse("return_url", "Adyen takes at most 1,024 bytes")
	case intent.ReturnURL == "" && p.returnURL == "":
		return adapter.Refuse("return_url", "Adyen needs one, here or in the account's settings")
	}
	return adapter.CheckReturnURL(intent.ReturnURL)
}
