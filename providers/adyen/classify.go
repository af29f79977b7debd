package adyen

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// Classify reads a reply by Adyen's idempotency contract. Adyen does not mark replays.
func (*Provider) Classify(call providers.Call, reply providers.Reply) events.Classification {
	var body answer
	result := classify(call, reply, &body)
	result.Method = methodOf(call, body.Method)
	return result
}

// classify leaves in body what it read of a payment's or a modification's reply.
func classify(call providers.Call, reply providers.Reply, body *answer) events.Classification {
	if reply.Failure != "" {
		return adapter.Unanswered(reply.Failure)
	}
	var result events.Classification
	switch {
	case reply.Status != http.StatusOK && reply.Status != http.StatusCreated:
		result = classifyError(reply)
	case isHosted(call.Intent):
		result = classifySession(call, reply.Body)
	case adapter.Decode(reply.Body, body) != nil, body.ResultCode == "" && body.Status == "":
		result = verdict(events.ClassAmbiguous, "adyen.unreadable", events.AdviceRetry)
	case call.Step == events.StepClose:
		call.Intent.Type = events.KindCancel
		result = classifyModification(call, *body)
	case call.Intent.Type == events.KindPayment:
		result = classifyPayment(call, *body)
	default:
		result = classifyModification(call, *body)
	}
	result.HTTPStatus, result.BodyDigest = reply.Status, events.Sum(reply.Body)
	result.RequestID = string(adapter.Reference(reply.Header.Get("Pspreference")))
	return result
}

func verdict(class events.Class, rule events.Rule, advice events.Advice) events.Classification {
	return events.Classification{Class: class, Rule: rule, Advice: advice}
}

// answer has the fields that the ledger uses of a payment's or a modification's reply.
type answer struct {
	PSPReference      string          `json:"pspReference"`
	Amount            amount          `json:"amount"`
	ResultCode        string          `json:"resultCode"`
	MerchantReference string          `json:"merchantReference"`
	RefusalReasonCode string          `json:"refusalReasonCode"`
	Action            json.RawMessage `json:"action"`
	AdditionalData    additionalData  `json:"additionalData"`
	Method            paymentMethod   `json:"paymentMethod"`
	Status            string          `json:"status"`
	Reference         string          `json:"reference"`
	// Payment is the one that was modified. A replay after a loss may name another than the request.
	Payment string `json:"paymentPspReference"`
}

type outcome struct {
	class  events.Class
	rule   events.Rule
	status events.Status
}

var (
	awaitsShopper = outcome{events.ClassAccepted, "adyen.requires_action", events.StatusRequiresAction}
	awaitsWebhook = outcome{events.ClassAccepted, "adyen.pending", events.StatusProcessing}

	resultCodes = map[string]outcome{
		"Authorised":       {events.ClassSucceeded, "adyen.authorized", events.StatusAuthorized},
		"Refused":          {events.ClassFailed, "adyen.refused", events.StatusFailed},
		"Error":            {events.ClassFailed, "adyen.error", events.StatusFailed},
		"Cancelled":        {events.ClassFailed, "adyen.canceled", events.StatusAbandoned},
		"Received":         awaitsWebhook,
		"Pending":          awaitsWebhook,
		"RedirectShopper":  awaitsShopper,
		"IdentifyShopper":  awaitsShopper,
		"ChallengeShopper": awaitsShopper,
		"PresentToShopper": awaitsShopper,
	}
)

func classifyPayment(call providers.Call, body answer) events.Classification {
	reference, action := adapter.Reference(body.PSPReference), adapter.Action(body.Action)
	means, known := resultCodes[body.ResultCode]
	if means == awaitsWebhook && action != "" { // Such as a QR code to show meanwhile.
		means = awaitsShopper
	}
	// A shopper can bring back the result of another payment, so the reply to
	// details counts only if it names this one.
	named := body.MerchantReference == string(call.Operation) || reference != "" && reference == call.Reference
	unproven := call.Step == events.StepDetails && !named
	if unproven && known && means.class != events.ClassAccepted {
		// Adyen has decided, and its webhook will say for which payment.
		means = awaitsWebhook
	}
	switch {
	case unproven && body.MerchantReference != "":
		return verdict(events.ClassRejected, "adyen.other_payment", events.AdviceStop)
	case !known, !named && body.MerchantReference != "",
		means == awaitsShopper && action == "", means.class == events.ClassSucceeded && reference == "":
		result := verdict(events.ClassAmbiguous, "adyen.unexpected_result", events.AdviceStop)
		result.Reason = adapter.Reason(body.ResultCode)
		return result
	}
	found := events.Finding{Kind: events.KindPayment, Status: means.status, Operation: call.Operation}
	if !unproven {
		found.Reference, found.Money = reference, body.Amount.found()
	}
	if means.class == events.ClassFailed {
		found.Reason = adapter.Reason(strings.ToLower(body.ResultCode))
		if body.RefusalReasonCode != "" {
			found.Reason = adapter.Reason(string(found.Reason)+"_"+body.RefusalReasonCode, string(found.Reason))
		}
	}
	if means.status == events.StatusAbandoned && body.RefusalReasonCode == fraudCancelCode && reference != "" {
		// Its authorisation is real, and already undone.
		found.Status = events.StatusCanceled
	}
	result := events.Classification{Class: means.class, Rule: means.rule, Reason: found.Reason, Findings: []events.Finding{found}}
	if means.status == events.StatusAuthorized {
		result.Findings = body.AdditionalData.beside(found)
		if call.Intent.Capture == events.CaptureManual && (slices.Contains(capturedAtOnce, body.Method.Type) || slices.Contains(capturedAtOnce, body.Method.Brand)) {
			found.Status = events.StatusSucceeded
			result.Findings = append(result.Findings, found)
		}
	}
	if means == awaitsShopper {
		result.Action = action
	}
	return result
}

// classifyModification never finds a success: only a webhook brings the outcome.
func classifyModification(call providers.Call, body answer) events.Classification {
	reference := adapter.Reference(body.PSPReference)
	ours := cmp.Or(body.Reference, string(call.Operation)) == string(call.Operation)
	if body.Status != "received" || reference == "" || !ours {
		return verdict(events.ClassAmbiguous, "adyen.unexpected_result", events.AdviceStop)
	}
	return events.Classification{Class: events.ClassAccepted, Rule: "adyen.received", Findings: []events.Finding{{
		Kind: call.Intent.Type, Status: events.StatusProcessing, Operation: call.Operation,
		Reference: reference, Payment: cmp.Or(adapter.Reference(body.Payment), call.Payment.Reference), Money: body.Amount.found(),
	}}}
}

type apiError struct {
	Code string `json:"errorCode"`
	Type string `json:"errorType"`
}

func classifyError(reply providers.Reply) events.Classification {
	var failure apiError
	if adapter.Decode(reply.Body, &failure) != nil {
		failure = apiError{}
	}
	result := errorRule(reply.Status, failure, strings.EqualFold(reply.Header.Get("Transient-Error"), "true"))
	result.Reason = adapter.Reason(failure.Code, failure.Type)
	return result
}

func errorRule(status int, failure apiError, transient bool) events.Classification {
	family, _, _ := strings.Cut(failure.Code, "_")
	invalid := status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusUnprocessableEntity
	switch {
	case failure == apiError{} && !transient && status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		// Whatever stands between us and Adyen may have passed the request on before it answered.
		return verdict(events.ClassAmbiguous, "adyen.not_from_adyen", events.AdviceRetry)
	case failure.Code == "704", status == http.StatusConflict:
		return verdict(events.ClassAmbiguous, "adyen.key_in_use", events.AdviceRetry)
	case failure.Code == "703" && transient:
		return verdict(events.ClassRejected, "adyen.key_store_down", events.AdviceRetry)
	case failure.Code == "703": // Only the header promises that nothing happened.
		return verdict(events.ClassAmbiguous, "adyen.key_store_down", events.AdviceRetry)
	case status == http.StatusTooManyRequests:
		return verdict(events.ClassRejected, "adyen.rate_limited", events.AdviceRetry)
	case transient && status >= http.StatusBadRequest:
		return verdict(events.ClassRejected, "adyen.transient", events.AdviceRetry)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return verdict(events.ClassRejected, "adyen.unauthorized", "")
	case invalid && failure.Code != "" && failure.Type != "internal":
		return verdict(events.ClassRejected, "adyen.invalid_request", "")
	case status == http.StatusInternalServerError && family == "905" && failure.Type == "configuration":
		return verdict(events.ClassRejected, "adyen.not_supported", "")
	case status >= http.StatusInternalServerError && failure != apiError{}:
		return verdict(events.ClassAmbiguous, "adyen.stored_error", events.AdviceStop)
	case status >= http.StatusInternalServerError:
		return verdict(events.ClassAmbiguous, "adyen.unavailable", events.AdviceRetry)
	}
	return verdict(events.ClassAmbiguous, "adyen.unrecognized", "")
}
