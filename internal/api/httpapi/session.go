package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api"
)

// session is one caller's connection to NATS. It never reconnects: NATS closes it
// when the user is removed or its password changes, and the next request signs in anew.
type session struct {
	conn *nats.Conn
	// requests counts those that hold the session, under sessions.mu.
	requests int

	mu      sync.Mutex
	waiting map[*question]struct{}
}

// question is a request that waits for its answer.
type question struct {
	subject string
	end     context.CancelCauseFunc
}

// noteError ends the requests that NATS has denied, as it will never answer them.
func (s *session) noteError(_ *nats.Conn, _ *nats.Subscription, err error) {
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for q := range s.waiting {
		if strings.Contains(err.Error(), "Subscription") {
			q.end(&client.Error{Code: client.ErrForbidden, Message: "this user may not listen under _INBOX.<user>; a user's name has letters, digits, hyphens or underscores"})
		}
		if strings.Contains(err.Error(), strconv.Quote(q.subject)) {
			q.end(&client.Error{Code: client.ErrForbidden, Message: "this user may not call " + q.subject})
		}
	}
}

var errNoLedger = &client.Error{Code: client.ErrUnavailable, Message: "no ledger is running"}

// call repeats a request on the verb's subject for money out if the ledger says so. NATS then decides whether the user may.
func (s *session) call(ctx context.Context, verb *api.Verb, trace string, data []byte) (reply, error) {
	first, err := s.ask(ctx, verb.Subject(), trace, data)
	var said struct{ Error client.Error }
	if first.status != http.StatusForbidden || json.Unmarshal(first.body, &said) != nil || said.Error.Right != verb.MoneyOutSubject() {
		return first, err
	}
	second, err := s.ask(ctx, verb.MoneyOutSubject(), trace, data)
	switch {
	case errors.Is(err, client.ErrForbidden):
		return first, nil
	case errors.Is(err, errNoLedger):
		// Either the ledger has just stopped, or the user's NATS account does not import the subject.
		return s.ask(ctx, verb.Subject(), trace, data)
	default:
		return second, err
	}
}

func (s *session) ask(ctx context.Context, subject, trace string, data []byte) (reply, error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	q := &question{subject, end}
	s.mu.Lock()
	s.waiting[q] = struct{}{}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, q)
	}()
	msg := &nats.Msg{Subject: subject, Data: data}
	if trace != "" {
		msg.Header = nats.Header{"traceparent": {trace}}
	}
	answer, err := s.conn.RequestMsgWithContext(ctx, msg)
	switch {
	case err == nil:
		return reply{statusOf(client.Code(answer.Header.Get(micro.ErrorCodeHeader))), answer.Data}, nil
	case errors.Is(context.Cause(ctx), client.ErrForbidden):
		return reply{}, context.Cause(ctx)
	case errors.Is(err, nats.ErrMaxPayload):
		return reply{}, &client.Error{Code: client.ErrInvalidRequest, Message: "the request is too large"}
	case errors.Is(err, nats.ErrNoResponders):
		return reply{}, errNoLedger
	default:
		return reply{}, &client.Error{Code: client.ErrUnavailable, Message: "the ledger did not answer: " + err.Error()}
	}
}

// actor asks the ledger under which name it records the session's requests.
func (s *session) actor(ctx context.Context) (events.Actor, error) {
	answer, err := s.ask(ctx, "ledger.api.whoami", "", []byte("{}"))
	if err != nil {
		return "", err
	}
	var said struct {
		Actor events.Actor  `json:"actor"`
		Error *client.Error `json:"error"`
	}
	if err := json.Unmarshal(answer.body, &said); err != nil {
		return "", &client.Error{Code: client.ErrUnavailable, Message: "the ledger's answer is unreadable"}
	}
	if said.Error != nil {
		return "", said.Error
	}
	return said.Actor, nil
}
