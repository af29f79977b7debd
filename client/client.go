// Package client is the Go client of the ledger's NATS API, and the API's types.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"go.opentelemetry.io/otel/propagation"

	"github.com/opledger/opledger/events/plainjson"
)

const (
	// replyTimeout bounds a request whose context has no deadline.
	replyTimeout = 40 * time.Second
	// denialCheck is how often a silent request is suspected of having been denied.
	denialCheck = 250 * time.Millisecond
)

// MoneyOutPrefix begins the subjects on which a verb may act on a transfer, its reversal or a payout.
const MoneyOutPrefix = "ledger.money_out."

// noLedger is the answer when nothing serves a subject.
var noLedger = Error{Code: ErrUnavailable, Message: "no ledger is running"}

// Client calls the ledger. It is safe for concurrent use.
type Client struct {
	nc *nats.Conn
}

// New returns a client on a connection, which stays the caller's to close.
func New(nc *nats.Conn) *Client { return &Client{nc: nc} }

// Call sends a request to ledger.api.<verb> and decodes the reply, both as JSON.
// A refusal, and a ledger that does not answer, come back as an *Error.
func (c *Client) Call(ctx context.Context, verb string, request, reply any) error {
	return c.call(ctx, verb, 0, request, reply)
}

// call repeats a request on the subject for money out if the ledger says so. NATS then decides whether the user may.
func (c *Client) call(ctx context.Context, verb string, wait time.Duration, request, reply any) error {
	subject := "ledger.api." + verb
	err := c.ask(ctx, subject, wait, request, reply)
	needs, _ := errors.AsType[*Error](err)
	if needs == nil || needs.Right != MoneyOutPrefix+verb {
		return err
	}
	err = c.ask(ctx, needs.Right, wait, request, reply)
	refusal, _ := errors.AsType[*Error](err)
	switch {
	case refusal == nil:
		return err
	case *refusal == notAllowed(needs.Right):
		return needs
	case *refusal == noLedger:
		// Either the ledger has just stopped, or the user's NATS account does not import the subject.
		return c.ask(ctx, subject, wait, request, reply)
	default:
		return err
	}
}

func (c *Client) ask(ctx context.Context, subject string, wait time.Duration, request, reply any) error {
	msg, err := newMessage(ctx, subject, request)
	if err != nil {
		return err
	}
	timeout := replyTimeout + wait
	if deadline, ok := ctx.Deadline(); ok {
		timeout = time.Until(deadline)
	}
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	denied := c.denial(subject)
	suspicion := time.AfterFunc(denialCheck, func() {
		for checks := time.Tick(denialCheck); !denied(); {
			select {
			case <-checks:
			case <-waiting.Done():
				return
			}
		}
		cancel()
	})
	defer suspicion.Stop()
	answer, err := c.nc.RequestMsgWithContext(waiting, msg)
	if err != nil {
		return unanswered(ctx, subject, denied(), err)
	}
	if answer.Header.Get(micro.ErrorCodeHeader) == "" {
		return decodeReply(answer.Data, reply)
	}
	var refusal struct {
		Error Error `json:"error"`
	}
	if err := json.Unmarshal(answer.Data, &refusal); err != nil {
		return fmt.Errorf("read the ledger's refusal: %w", err)
	}
	return &refusal.Error
}

// decodeReply reads an operation, the usual reply, with the faster library. A caller's own type may rely on encoding/json's ways.
func decodeReply(data []byte, reply any) error {
	if op, ok := reply.(*Operation); ok {
		return jsonv2.Unmarshal(data, op, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	}
	return json.Unmarshal(data, reply)
}

func newMessage(ctx context.Context, subject string, body any) (*nats.Msg, error) {
	data, err := plainjson.Marshal(body)
	if err != nil {
		return nil, &Error{Code: ErrInvalidRequest, Message: err.Error()}
	}
	msg := &nats.Msg{Subject: subject, Data: data}
	trace := propagation.MapCarrier{}
	if (propagation.TraceContext{}).Inject(ctx, trace); trace["traceparent"] != "" {
		msg.Header = nats.Header{"traceparent": {trace["traceparent"]}}
	}
	return msg, nil
}

// denial returns a test of whether a publish that follows was forbidden. NATS does not answer one, but sets the
// connection's last error. An earlier error does not count, since the user may have been given the right since.
func (c *Client) denial(subject string) func() bool {
	earlier := c.nc.LastError()
	return func() bool {
		last := c.nc.LastError()
		return errors.Is(last, nats.ErrPermissionViolation) && !errors.Is(last, earlier) && strings.Contains(last.Error(), strconv.Quote(subject))
	}
}

func notAllowed(subject string) Error {
	return Error{Code: ErrForbidden, Message: "this user may not call " + subject}
}

func unanswered(ctx context.Context, subject string, denied bool, err error) error {
	switch {
	case denied:
		return new(notAllowed(subject))
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case errors.Is(err, nats.ErrMaxPayload):
		return &Error{Code: ErrInvalidRequest, Message: "the request is too large"}
	case errors.Is(err, nats.ErrNoResponders):
		return new(noLedger)
	default:
		return &Error{Code: ErrUnavailable, Message: "the ledger did not answer: " + err.Error()}
	}
}
