package adyen

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// sessionLife is Adyen's default. The ledger never asks for more, so a session
// that a loss made it forget has expired by the time that reports can end the recovery.
const sessionLife = time.Hour

var (
	sessionParams = []string{
		"accountInfo", "additionalData", "allowedPaymentMethods", "applicationInfo", "authenticationData", "billingAddress",
		"blockedPaymentMethods", "channel", "company", "countryCode", "dateOfBirth", "deliverAt", "deliveryAddress",
		"enableOneClick", "enablePayOut", "enableRecurring", "fundOrigin", "fundRecipient", "installmentOptions", "lineItems",
		"mandate", "mcc", "merchantOrderReference", "metadata", "mode", "platformChargebackLogic", "recurringExpiry",
		"recurringFrequency", "recurringProcessingModel", "redirectFromIssuerMethod", "redirectToIssuerMethod", "riskData",
		"shopperEmail", "shopperIP", "shopperInteraction", "shopperLocale", "shopperName", "shopperStatement",
		"showInstallmentAmount", "showRemovePaymentMethodButton", "socialSecurityNumber", "splitCardFundingSources", "splits",
		"store", "storeFiltrationMode", "storePaymentMethod", "storePaymentMethodMode", "telephoneNumber", "themeId",
		"threeDS2RequestData", "trustedShopper",
	}
	// payInPart are payment methods that may pay only some of a session's amount.
	payInPart = []string{"giftcard", "mealVoucher_FR"}
)

func isHosted(intent events.Intent) bool {
	return intent.Type == events.KindPayment && intent.Flow == events.FlowHosted
}

// blockedMethods are those with which a session would not take what its intent asks for.
func blockedMethods(intent events.Intent) []string {
	if intent.Capture == events.CaptureManual {
		return slices.Concat(payInPart, capturedAtOnce)
	}
	return payInPart
}

func (p *Provider) checkSession(intent events.Intent, params adapter.Value) error {
	if params.Has("expiresAt") {
		return adapter.Refuse(params.Fields["expiresAt"].Path, adapter.OwnedByLedger)
	}
	if err := checkParams(params, sessionParams, "an Adyen checkout"); err != nil {
		return err
	}
	if mode := params.Fields["mode"]; params.Has("mode") && mode.Text != "embedded" && mode.Text != "hosted" {
		return adapter.Refuse(mode.Path, "must be embedded or hosted")
	}
	allowed, notText := params.Fields["allowedPaymentMethods"], func(item adapter.Value) bool { return item.Shape != adapter.String }
	for _, list := range []adapter.Value{allowed, params.Fields["blockedPaymentMethods"]} {
		if list.Shape != adapter.Absent && (list.Shape != adapter.Array || slices.ContainsFunc(list.Items, notText)) {
			return adapter.Refuse(list.Path, "must be an array of strings")
		}
	}
	for _, method := range allowed.Items {
		if slices.Contains(blockedMethods(intent), method.Text) {
			return adapter.Refuse(method.Path, method.Text+" may pay only a part, or takes the money at once where a hold was asked for")
		}
	}
	return p.checkShopper(intent)
}

func (p *Provider) prepareSession(call providers.Call) (events.Request, error) {
	if call.Step != events.StepExecute {
		return events.Request{}, fmt.Errorf("an Adyen checkout has no %s step", call.Step)
	}
	params, err := adapter.ParseParams(call.Intent)
	if err != nil {
		return events.Request{}, err
	}
	own := request{MerchantAccount: p.merchantAccount, Reference: string(call.Operation), BlockedMethods: slices.Clone(blockedMethods(call.Intent))}
	if own.Amount, err = toAmount(call.Intent.Money()); err != nil {
		return events.Request{}, err
	}
	for _, method := range params.Fields["blockedPaymentMethods"].Items {
		if !slices.Contains(own.BlockedMethods, method.Text) {
			own.BlockedMethods = append(own.BlockedMethods, method.Text)
		}
	}
	p.describePayment(&own, call.Intent, params)
	body, err := merge(params, own)
	return events.Request{Path: p.root + "/sessions", Body: string(body)}, err
}

// classifySession reads a session that was created. Adyen gives its data only here, so the log keeps that, encrypted.
func classifySession(call providers.Call, body []byte) events.Classification {
	var session struct {
		ID        string `json:"id"`
		Amount    amount `json:"amount"`
		Reference string `json:"reference"`
		ExpiresAt string `json:"expiresAt"`
		Data      string `json:"sessionData"`
		URL       string `json:"url"`
	}
	if adapter.Decode(body, &session) != nil || session.ID == "" {
		return verdict(events.ClassAmbiguous, "adyen.unreadable", events.AdviceRetry)
	}
	text, _ := json.Marshal(struct { // Strings always encode.
		Type string `json:"type"`
		ID   string `json:"id"`
		Data string `json:"sessionData,omitempty"`
		URL  string `json:"url,omitempty"`
	}{"checkout", session.ID, session.Data, session.URL})
	checkout := events.Checkout{ID: adapter.Reference(session.ID), Status: events.CheckoutOpen, ExpiresAt: storable(session.ExpiresAt), RunsOut: true}
	checkout.OpenedAt = checkout.ExpiresAt.Add(-sessionLife)
	action := adapter.Action(text)
	// With no finding and no action, no shopper can reach the session.
	switch asked, _ := toAmount(call.Intent.Money()); {
	case checkout.ID == "", checkout.ExpiresAt.IsZero(), session.Reference != string(call.Operation), cmp.Or(session.Data, session.URL) == "", action == "":
		return verdict(events.ClassAmbiguous, "adyen.unexpected_result", events.AdviceStop)
	case session.Amount != asked:
		return verdict(events.ClassAmbiguous, "adyen.unexpected_amount", events.AdviceStop)
	}
	return events.Classification{
		Class: events.ClassAccepted, Rule: "adyen.checkout_opened", Action: action, Findings: []events.Finding{checkout.Finding(call.Operation, "")},
	}
}
