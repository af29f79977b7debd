package providers

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/opledger/opledger/events"
)

const detailBytesMax = 200

// Trouble says why the reply is no answer, if the reason lies with the account or the network.
func (r Reply) Trouble() events.Trouble {
	switch r.Failure {
	case FailureNotSent:
		return cmp.Or(r.Unconnected, events.Trouble{Cause: events.CauseNoConnection})
	case FailureTimeout:
		return events.Trouble{Cause: events.CauseTimeout}
	case FailureConnection:
		return events.Trouble{Cause: events.CauseConnectionLost}
	}
	var cause events.Cause
	switch {
	case r.Status >= http.StatusInternalServerError:
		cause = events.CauseServerError
	case r.Status == http.StatusTooManyRequests:
		cause = events.CauseRateLimited
	case r.Status == http.StatusUnauthorized:
		cause = events.CauseUnauthorized
	case r.Status == http.StatusForbidden:
		cause = events.CauseForbidden
	case r.Status >= http.StatusMultipleChoices && r.Status < http.StatusBadRequest:
		cause = events.CauseRedirected
	}
	return events.Trouble{Cause: cause}
}

// TroubleAt is Trouble, which also counts a refusal that is not the provider's own.
func (r Reply) TroubleAt(provider Inspector) events.Trouble {
	trouble := r.Trouble()
	if trouble.Cause == "" && r.Status >= http.StatusBadRequest && !provider.Recognizes(r) {
		trouble.Cause = events.CauseIntercepted
	}
	return trouble
}

// unconnected reads the error of a connection that could not be made. No byte
// of the request was written, so the error cannot quote it.
func unconnected(err error, handshaking bool) events.Trouble {
	text := err.Error()
	trouble := events.Trouble{Cause: events.CauseNoConnection, Detail: strings.ToValidUTF8(text[:min(len(text), detailBytesMax)], "")}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		trouble.Cause = events.CauseDNS
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		trouble.Cause = events.CauseCertificate
	} else if handshaking {
		trouble.Cause = events.CauseHandshake
	}
	return trouble
}

// LastTrouble is a Transport that notes how its latest request went. It serves one caller at a time.
type LastTrouble struct {
	Transport
	Provider Inspector
	Sent     bool
	Trouble  events.Trouble
}

// Send implements Transport.
func (t *LastTrouble) Send(ctx context.Context, request Outgoing) Reply {
	reply := t.Transport.Send(ctx, request)
	t.Sent, t.Trouble = true, reply.TroubleAt(t.Provider)
	return reply
}
