package stripe

import (
	"net/http"
	"slices"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// Classify reads a reply by Stripe's idempotency contract.
func (p *Provider) Classify(call providers.Call, reply providers.Reply) events.Classification {
	if reply.Failure != "" {
		return adapter.Unanswered(reply.Failure)
	}
	replayed := reply.Header.Get("Idempotent-Replayed") == "true"
	var result events.Classification
	if reply.Status == http.StatusOK {
		result = classifyObject(call, reply.Body)
	} else {
		result = classifyError(call, reply, replayed)
	}
	result.HTTPStatus, result.Replayed, result.BodyDigest = reply.Status, replayed, events.Sum(reply.Body)
	result.RequestID = string(adapter.Reference(reply.Header.Get("Request-Id")))
	return result
}

func verdict(class events.Class, rule events.Rule, advice events.Advice) events.Classification {
	return events.Classification{Class: class, Rule: rule, Advice: advice}
}

// answers gives the class and rule of a 200, from what it shows of the operation.
var answers = map[events.Status]events.Classification{
	events.StatusCreated:        {Class: events.ClassAccepted, Rule: "stripe.created"},
	events.StatusRequiresAction: {Class: events.ClassAccepted, Rule: "stripe.requires_action"},
	events.StatusProcessing:     {Class: events.ClassAccepted, Rule: "stripe.processing"},
	events.StatusAuthorized:     {Class: events.ClassSucceeded, Rule: "stripe.authorized"},
	events.StatusSucceeded:      {Class: events.ClassSucceeded, Rule: "stripe.succeeded"},
	events.StatusFailed:         {Class: events.ClassFailed, Rule: "stripe.declined"},
	events.StatusCanceled:       {Class: events.ClassFailed, Rule: "stripe.canceled"},
	events.StatusUndone:         {Class: events.ClassFailed, Rule: "stripe.refund_failed"},
}

func classifyObject(call providers.Call, body []byte) events.Classification {
	var answer object
	if adapter.Decode(body, &answer) != nil || answer.ID == "" {
		return verdict(events.ClassAmbiguous, "stripe.unreadable", events.AdviceRetry)
	}
	if isHosted(call.Intent) {
		return classifySession(call, &answer)
	}
	act, found := actionOf(call), replyFindings(call, &answer)
	var own events.Finding
	if i := slices.IndexFunc(found, about(call.Target)); i >= 0 {
		own = found[i]
	}
	result, known := answers[own.Status]
	switch {
	case act == actionClose && own.Status == events.StatusCanceled:
		result = verdict(events.ClassSucceeded, "stripe.closed", "")
	case !known, act == actionClose, act == actionConfirm && own.Status == events.StatusCreated:
		result = verdict(events.ClassAmbiguous, "stripe.unexpected_object", events.AdviceStop)
	}
	if own.Kind == events.KindPayout && own.Status == events.StatusUndone {
		result.Rule = "stripe.payout_failed"
	}
	result.Findings, result.Reason = found, own.Reason
	return result
}

func about(target providers.Target) func(events.Finding) bool {
	return func(f events.Finding) bool { return f.Operation == target.Operation && f.Kind == target.Intent.Type }
}

// ownFinding is a finding about an operation, for which Stripe has no object to show.
func ownFinding(target providers.Target, status events.Status, reason events.Reason) events.Finding {
	found := events.Finding{Kind: target.Intent.Type, Status: status, Operation: target.Operation, Reason: reason}
	if found.Kind == events.KindPayment {
		found.Reference = paymentOf(target).Reference
	} else {
		found.Payment = target.Payment.Reference
	}
	return found
}

// replyFindings reads the object in a 200, unless it is not the one that was asked for.
func replyFindings(call providers.Call, answer *object) []events.Finding {
	if call.Intent.Type.IsMoneyOut() {
		return ownMoneyOut(call.Target, answer)
	}
	act, payment := actionOf(call), paymentOf(call.Target)
	if creates := act == actionCreate || act == actionRefund; creates && answer.operation() != "" &&
		answer.operation() != call.Operation {
		return nil
	}
	if act == actionRefund {
		found := refundFindings(answer)
		for i := range found {
			found[i].Operation, found[i].Payment, found[i].MayBeRelease = call.Operation, payment.Reference, false
		}
		return found
	}
	if !answer.is(objectIntent) || act != actionCreate && answer.reference() != payment.Reference {
		return nil
	}
	found := intentFindings(answer, payment.Operation)
	// Cancelling what is left of a partly captured hold leaves the intent succeeded.
	canceled := act == actionCancel && isFinal(answer)
	// The reply to a capture needs no mark to say whose it is.
	captured := act == actionCapture && answer.AmountReceived > 0 && !slices.ContainsFunc(found, about(call.Target))
	if canceled || captured {
		found = append(found, ownFinding(call.Target, events.StatusSucceeded, ""))
	}
	return found
}

func isFinal(intent *object) bool {
	status := intent.intentStatus()
	return status == sdk.PaymentIntentStatusSucceeded || status == sdk.PaymentIntentStatusCanceled
}

func classifyError(call providers.Call, reply providers.Reply, replayed bool) events.Classification {
	failure := readError(reply.Body)
	result := errorRule(reply.Status, failure, replayed)
	result.Reason = failure.reason()
	result = heedShouldRetry(result, reply, replayed)

	if result.Class == events.ClassRejected && failure.Code == sdk.ErrorCodeAccountInvalid && connectedAccount(call.Intent) != "" {
		result.Rule, result.Reason = "stripe.not_connected", events.ReasonDestinationUnavailable
	}
	payment := paymentOf(call.Target)
	if intent := failure.PaymentIntent; intent.is(objectIntent) && intent.reference() == payment.Reference {
		result.Findings = intentFindings(intent, payment.Operation)
		if actionOf(call) == actionCapture && !slices.ContainsFunc(result.Findings, about(call.Target)) {
			result.Findings = append(result.Findings, deduce(call.Target, intent, result.Findings)...)
		}
	}
	if result.Class != events.ClassFailed {
		return result
	}
	if actionOf(call) == actionClose { // That the intent stays open says nothing of the payment.
		result.Class, result.Advice = events.ClassRejected, events.AdviceStop
		return result
	}
	if !slices.ContainsFunc(result.Findings, func(f events.Finding) bool {
		return about(call.Target)(f) && f.Status == events.StatusFailed
	}) {
		failed := ownFinding(call.Target, events.StatusFailed, result.Reason)
		if actionOf(call) == actionConfirm {
			failed.Try = failure.try()
		}
		result.Findings = append(result.Findings, failed)
	}
	return result
}

// stateConflicts may mean that an earlier attempt worked.
var stateConflicts = []sdk.ErrorCode{
	sdk.ErrorCodePaymentIntentUnexpectedState, sdk.ErrorCodeChargeAlreadyRefunded, sdk.ErrorCodeChargeAlreadyCaptured,
}

func errorRule(status int, failure apiError, replayed bool) events.Classification {
	busy := status == http.StatusTooManyRequests || status == http.StatusBadRequest && failure.Code == sdk.ErrorCodeRateLimit
	refused := failure.Type != "" && failure.Type != sdk.ErrorTypeAPI &&
		(status == http.StatusBadRequest || status == http.StatusPaymentRequired || status == http.StatusNotFound)
	switch {
	case failure.Type == "" && !replayed && status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		// Whatever stands between us and Stripe may have passed the request on before it answered.
		return verdict(events.ClassAmbiguous, "stripe.not_from_stripe", events.AdviceRetry)
	case status == http.StatusConflict, failure.Code == sdk.ErrorCodeIdempotencyKeyInUse:
		return verdict(events.ClassAmbiguous, "stripe.key_in_use", events.AdviceRetry)
	case failure.Type == sdk.ErrorTypeIdempotency:
		return verdict(events.ClassAmbiguous, "stripe.idempotency_error", events.AdviceStop)
	case slices.Contains(stateConflicts, failure.Code):
		return verdict(events.ClassAmbiguous, "stripe.state_conflict", events.AdviceStop)
	case status == http.StatusInternalServerError && failure.Type != "", replayed && (busy || !refused):
		return verdict(events.ClassAmbiguous, "stripe.stored_error", events.AdviceStop)
	case busy && failure.Code == sdk.ErrorCodeLockTimeout:
		return verdict(events.ClassRejected, "stripe.lock_timeout", events.AdviceRetry)
	case busy:
		return verdict(events.ClassRejected, "stripe.rate_limited", events.AdviceRetry)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return verdict(events.ClassRejected, "stripe.unauthorized", "")
	case refused && status == http.StatusPaymentRequired && failure.Type == sdk.ErrorTypeCard:
		return verdict(events.ClassFailed, "stripe.declined", "")
	case refused && replayed:
		return verdict(events.ClassFailed, "stripe.stored_refusal", "")
	case refused:
		return verdict(events.ClassRejected, "stripe.invalid_request", "")
	case status >= http.StatusInternalServerError, status == http.StatusFailedDependency:
		return verdict(events.ClassAmbiguous, "stripe.unavailable", events.AdviceRetry)
	}
	return verdict(events.ClassAmbiguous, "stripe.unrecognized", "")
}

// heedShouldRetry lets Stripe's header decide on resending, never on the outcome.
func heedShouldRetry(result events.Classification, reply providers.Reply, replayed bool) events.Classification {
	switch shouldRetry := reply.Header.Get("Stripe-Should-Retry"); {
	case result.Class.Answered(), replayed:
	case shouldRetry == "true":
		result.Advice = events.AdviceRetry
	// If an earlier attempt is in doubt, a refusal is worth resending: its replay
	// proves that the key did nothing.
	case shouldRetry == "false" && result.Rule != "stripe.invalid_request":
		result.Advice = events.AdviceStop
	}
	return result
}
