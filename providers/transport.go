package providers

import (
	"context"
	"net/http"

	"github.com/opledger/opledger/events"
)

// Transport puts a request on the wire at most once: it never retries, replays
// or follows a redirect.
type Transport interface {
	Send(ctx context.Context, request Outgoing) Reply
}

// Outgoing is an HTTP request with its credentials. It must not be logged.
type Outgoing struct {
	Method string
	URL    string
	Header http.Header
	Body   string
}

// Failure says why there is no reply.
type Failure string

// The ways in which a send can fail.
const (
	// FailureNotSent is certain: no byte of the request was written.
	FailureNotSent Failure = "not_sent"
	// FailureTimeout means that the time ran out after writing may have begun.
	FailureTimeout Failure = "timeout"
	// FailureConnection means that the connection broke, or the reply was unreadable.
	FailureConnection Failure = "connection_lost"
)

// Reply is what came back from one send: a whole response, or a Failure.
type Reply struct {
	Failure Failure
	// Unconnected says why no connection could be made, where that is known.
	Unconnected events.Trouble
	Status      int
	Header      http.Header
	Body        []byte
}
