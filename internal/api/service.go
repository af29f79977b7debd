// Package api serves the ledger's verbs as a NATS micro service, and takes
// published intents in. docs/api.md describes them.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"golang.org/x/sync/semaphore"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/events/plainjson"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/memory"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/streams"
)

const (
	// A request holds a goroutine and its order, and its data many times over: as intent, frozen body and records, encrypted, encoded and in NATS.
	requestBytes  = 64 << 10
	dataCopies    = 24
	reservedBytes = 128 * requestBytes
)

// Version is that of the interface, not of the build.
const Version = "2.0.0"

// Anonymous is the actor on a server that has no users.
const Anonymous events.Actor = "anonymous"

// Options configures the service. Answered is optional.
type Options struct {
	Conn      *nats.Conn
	Log       *streams.Log
	Engine    *engine.Engine
	Reports   *reports.Service
	Recoverer *reports.Recoverer
	Logger    *slog.Logger
	// Authenticated means that NATS has users, and says which one is calling.
	Authenticated bool
	// ActionUsers are shown next_action by the verbs that every role has.
	ActionUsers []events.Actor
	// Answered is told of each reply; the code is empty for a success.
	Answered func(verb string, code client.Code, took time.Duration)
}

// Service is the running API.
type Service struct {
	Options
	endpoints *streams.Service
	// room bounds the requests being served, and reserved those of the urgent verbs. More are answered overloaded.
	room, reserved *semaphore.Weighted
	roomBytes      int64
	// serving ends when a shutdown cuts waits short.
	serving context.Context
	cut     context.CancelFunc
}

// Start returns once the service is subscribed.
func Start(options Options) (*Service, error) {
	s := &Service{Options: options, roomBytes: memory.Share(4, 512<<20)}
	s.room, s.reserved = semaphore.NewWeighted(s.roomBytes), semaphore.NewWeighted(reservedBytes)
	s.serving, s.cut = context.WithCancel(context.Background())
	var endpoints []streams.Endpoint
	for _, verb := range Table() {
		take := func(r *nats.Msg) { s.take(&verb, r) }
		endpoints = append(endpoints, streams.Endpoint{Name: verb.Name, Subject: verb.Subject(), Handle: take})
		if verb.MoneyOut {
			endpoints = append(endpoints, streams.Endpoint{Name: verb.Name + "_money_out", Subject: verb.MoneyOutSubject(), Handle: take})
		}
	}
	var err error
	identity := micro.Config{Name: "ledger", Version: Version, Description: "opledger: the ledger of payment operations"}
	if s.endpoints, err = streams.Serve(s.Conn, identity, endpoints...); err != nil {
		return nil, err
	}
	if err := s.endpoints.LimitWaiting(int(memory.Share(8, 64<<20))); err != nil {
		return nil, err
	}
	s.Engine.Go(s.takeIntents)
	return s, s.Conn.Flush()
}

// Unsubscribe takes no more requests, so that they go to other ledgers.
func (s *Service) Unsubscribe() error { return s.endpoints.Stop() }

// Finish answers the requests that are still waiting, with what is known now.
func (s *Service) Finish(ctx context.Context) error {
	s.cut()
	return cmp.Or(s.room.Acquire(ctx, s.roomBytes), s.reserved.Acquire(ctx, reservedBytes))
}

// take leaves the endpoint's goroutine at once, as an endpoint's requests arrive one by one.
func (s *Service) take(verb *Verb, r *nats.Msg) {
	name := verb.Name
	// A reply to anything but an inbox could land in a stream.
	if r.Reply != "" && !streams.IsInbox(r.Reply) {
		s.Logger.Warn("request dropped: its reply subject is no inbox", "verb", name)
		return
	}
	began, weight := time.Now(), int64(requestBytes+dataCopies*len(r.Data))
	room := s.room
	if verb.Urgent {
		room = s.reserved
	}
	caller, err := s.callerOf(r)
	if err == nil && !room.TryAcquire(weight) {
		err = fmt.Errorf("too many requests are being served: %w", engine.ErrOverloaded)
	}
	if err != nil {
		s.reply(name, r.Reply, began, nil, err)
		return
	}
	inbox, data := r.Reply, r.Data
	go func() {
		defer room.Release(weight)
		memory.GrowStack()
		answer, err := recovering(func() (any, error) { return verb.serve(s, s.serving, caller, data) })
		s.reply(name, inbox, began, answer, err)
	}()
}

// recovering turns a panic into an error: one bad operation must not take down every payment under way.
func recovering[Result any](work func() (Result, error)) (result Result, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("panic: %v\n%s", fault, debug.Stack())
		}
	}()
	return work()
}

func (s *Service) callerOf(r *nats.Msg) (ledger.Caller, error) {
	caller := ledger.Caller{Actor: Anonymous, MoneyOut: strings.HasPrefix(r.Subject, client.MoneyOutPrefix)}
	for name, values := range r.Header {
		if strings.EqualFold(name, "traceparent") && len(values) > 0 {
			caller.Trace = request.Trace(values[0])
		}
	}
	if !s.Authenticated {
		return caller, nil
	}
	var vouched bool
	if caller.Actor, vouched = streams.Caller(r); !vouched {
		return caller, &client.Error{Code: client.ErrForbidden, Message: "NATS did not say who is calling: import this subject from another account with share: true, as nats.conf does"}
	}
	return caller, nil
}

func (s *Service) reply(name, inbox string, began time.Time, answer any, err error) {
	msg := &nats.Msg{Subject: inbox}
	if err == nil {
		msg.Data, err = plainjson.Marshal(answer)
	}
	if err == nil && int64(len(msg.Data)) > s.Conn.MaxPayload() {
		err = &client.Error{Code: client.ErrInvalidRequest, Message: "the reply is larger than NATS allows; ask for less"}
	}
	var refusal client.Error
	if err != nil {
		refusal = *s.asError(name, err)
		msg.Header = nats.Header{micro.ErrorHeader: {strings.Join(strings.Fields(refusal.Message), " ")}, micro.ErrorCodeHeader: {string(refusal.Code)}}
		msg.Data, _ = json.Marshal(map[string]client.Error{"error": refusal}) // Strings always encode.
	}
	// A request that is sent on to another subject is counted there.
	if s.Answered != nil && refusal.Right == "" {
		s.Answered(name, refusal.Code, time.Since(began))
	}
	if inbox != "" {
		_ = s.Conn.PublishMsg(msg) // The caller times out and asks again.
	}
}
