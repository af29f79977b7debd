package events

import "time"

// Cause says why a provider could not be reached, or would not serve a request.
// It speaks of the account or the network, and never of the operation.
type Cause string

// The causes.
const (
	CauseDNS            Cause = "dns"
	CauseNoConnection   Cause = "no_connection"
	CauseCertificate    Cause = "tls_certificate"
	CauseHandshake      Cause = "tls_handshake"
	CauseTimeout        Cause = "timeout"
	CauseConnectionLost Cause = "connection_lost"
	CauseServerError    Cause = "server_error"
	CauseRateLimited    Cause = "rate_limited"
	CauseUnauthorized   Cause = "unauthorized"
	CauseForbidden      Cause = "forbidden"
	CauseRedirected     Cause = "redirected"
	CauseIntercepted    Cause = "intercepted"
)

var _ = enumerate(Causes()...)

// Causes lists every cause.
func Causes() []Cause {
	return []Cause{
		CauseDNS, CauseNoConnection, CauseCertificate, CauseHandshake, CauseTimeout, CauseConnectionLost,
		CauseServerError, CauseRateLimited, CauseUnauthorized, CauseForbidden, CauseRedirected, CauseIntercepted,
	}
}

// Explain gives the cause in words, for an operator.
func (c Cause) Explain() string {
	switch c {
	case CauseDNS:
		return "the provider's host name does not resolve"
	case CauseNoConnection:
		return "no connection to the provider can be made"
	case CauseCertificate:
		return "the provider's TLS certificate is not trusted"
	case CauseHandshake:
		return "the TLS handshake with the provider fails"
	case CauseTimeout:
		return "the provider does not answer in time"
	case CauseConnectionLost:
		return "the connection breaks before the provider's reply"
	case CauseServerError:
		return "the provider answers with a server error"
	case CauseRateLimited:
		return "the provider limits the rate of requests"
	case CauseUnauthorized:
		return "the provider does not accept the API key"
	case CauseForbidden:
		return "the API key lacks a permission"
	case CauseRedirected:
		return "the provider's address answers with a redirect"
	case CauseIntercepted:
		return "something other than the provider refuses the requests"
	}
	return ""
}

// Trouble is why a request failed, where that was not the operation's own doing.
type Trouble struct {
	Cause Cause `json:"cause,omitempty"`
	// Detail is the system's own error for a connection that could not be made.
	// It never quotes a request or a reply, so it holds no secret.
	Detail string `json:"detail,omitempty"`
}

// Explain gives the trouble in words, for an operator.
func (t Trouble) Explain() string {
	if t.Detail == "" {
		return t.Cause.Explain()
	}
	return t.Cause.Explain() + ": " + t.Detail
}

// The reasons that come of outages and deadlines.
const (
	ReasonAccountDown     Reason = "account_down"
	ReasonDeadlinePassed  Reason = "deadline_passed"
	ReasonTooLateToCancel Reason = "too_late_to_cancel"
)

// SendingHeld notes that an operation waits because its account is down.
type SendingHeld struct {
	Trouble
}

func (SendingHeld) eventType() Type { return "sending.held" }

var _ = register[SendingHeld]()

// SendingReleased notes that a held operation no longer waits for an outage.
type SendingReleased struct {
	// At is when the outage ended. The operation may have stood in a queue since.
	At time.Time `json:"at"`
}

func (SendingReleased) eventType() Type { return "sending.released" }

var _ = register[SendingReleased]()

// SendingSlowed says that a call in doubt will get no quick answer. Slow resends follow.
type SendingSlowed struct {
	CallID
	Reason Reason `json:"reason"`
}

func (SendingSlowed) eventType() Type { return "sending.slowed" }

var _ = register[SendingSlowed]()

// DeadlinePassed ends the time in which a payment may be sent.
type DeadlinePassed struct {
	Deadline time.Time `json:"deadline"`
}

func (DeadlinePassed) eventType() Type { return "deadline.passed" }

var _ = register[DeadlinePassed]()

// Duration is a time.Duration that JSON spells with its unit, as in "15m".
type Duration time.Duration

// MarshalText spells the duration.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads a duration with its unit.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
