package sandbox

import "net/http"

const (
	invalidRequest = "invalid_request_error"
	shouldRetry    = "Stripe-Should-Retry"
)

type stripeError struct {
	Type          string            `json:"type"`
	Code          string            `json:"code,omitempty"`
	DeclineCode   string            `json:"decline_code,omitempty"`
	Message       string            `json:"message"`
	Param         string            `json:"param,omitempty"`
	Charge        string            `json:"charge,omitempty"`
	PaymentMethod map[string]string `json:"payment_method,omitempty"`
	PaymentIntent *intentView       `json:"payment_intent,omitempty"`
}

func (e stripeError) reply(status int) reply {
	return jsonReply(status, map[string]stripeError{"error": e})
}

// invalidParameter refuses a request before execution.
func invalidParameter(code, param, message string) reply {
	return stripeError{Type: invalidRequest, Code: code, Param: param, Message: message}.
		reply(http.StatusBadRequest).notStored()
}

// rejection refuses a request during execution, so the reply is stored.
func rejection(code, message string) reply {
	return stripeError{Type: invalidRequest, Code: code, Message: message}.reply(http.StatusBadRequest)
}

func missing(object string) reply {
	return stripeError{Type: invalidRequest, Code: "resource_missing", Param: object, Message: "No such " + object + "."}.
		reply(http.StatusNotFound).notStored()
}

func (a *stripeAccount) unexpectedState(p *payment) reply {
	return stripeError{
		Type: invalidRequest, Code: "payment_intent_unexpected_state", PaymentIntent: a.viewIntent(p),
		Message: "This is not possible for a PaymentIntent with a status of " + string(p.state) + ".",
	}.reply(http.StatusBadRequest)
}

func declineError(p *payment) *stripeError {
	method := map[string]string{"id": p.method, "object": "payment_method"}
	switch p.declineCode {
	case "":
		return nil
	case declinedAuthentication, declinedExpired:
		return &stripeError{Type: invalidRequest, Code: p.declineCode, PaymentMethod: method, Message: "The shopper did not complete the payment."}
	}
	e := &stripeError{Type: "card_error", Code: p.declineCode, DeclineCode: p.declineCode, PaymentMethod: method, Message: "Your card was declined."}
	if p.declineCode == declinedByIssuer {
		e.DeclineCode = "generic_decline"
	}
	if p.intent.charge != nil {
		e.Charge = p.intent.charge.id
	}
	return e
}

func (a *stripeAccount) failure(kind FaultKind) reply {
	switch kind {
	case Forbidden:
		return stripeError{Type: invalidRequest, Message: "The provided key does not have the required permissions for this endpoint."}.reply(http.StatusForbidden).notStored()
	case Unauthorized:
		return stripeError{Type: invalidRequest, Message: "Invalid API Key provided."}.reply(http.StatusUnauthorized).notStored()
	case RateLimited:
		return stripeError{Type: invalidRequest, Code: "rate_limit", Message: "Too many requests."}.
			reply(http.StatusTooManyRequests).notStored().with("Stripe-Rate-Limited-Reason", "global-rate")
	case LockTimeout:
		return stripeError{Type: invalidRequest, Code: "lock_timeout", Message: "Another request is accessing this object."}.
			reply(http.StatusTooManyRequests).with(shouldRetry, "true")
	case Unavailable:
		return stripeError{Type: "api_error", Message: "The service is temporarily unavailable."}.
			reply(http.StatusServiceUnavailable).notStored().with(shouldRetry, "true")
	case ValidationError:
		return invalidParameter("parameter_unknown", "sandbox", "Received unknown parameter: sandbox")
	case StoredRejection:
		return rejection("balance_insufficient", "The account has insufficient funds.")
	default:
		return stripeError{Type: "api_error", Message: "An unknown error occurred."}.reply(http.StatusInternalServerError)
	}
}
