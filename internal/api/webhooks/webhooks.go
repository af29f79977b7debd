// Package webhooks takes providers' webhooks in over HTTP.
package webhooks

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"time"

	"golang.org/x/time/rate"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/lobby"
	"github.com/opledger/opledger/providers"
)

const (
	maxBodyBytes   = 1 << 20
	usualBodyBytes = 64 << 10
	// maxStoring bounds one account's verified deliveries, so that a flood on one spares the others.
	maxStoring = 256
	// storeTimeout is inside the ten seconds that a provider waits.
	storeTimeout = 8 * time.Second
)

// Result is what became of a delivery.
type Result string

// The results. Only a stored delivery changes anything.
const (
	Stored       Result = "stored"
	BadSignature Result = "bad_signature"
	NotOurs      Result = "not_ours"
	Unreadable   Result = "unreadable"
	NotStored    Result = "not_stored"
)

// Ledger stores what is delivered, durably.
type Ledger interface {
	Receive(ctx context.Context, account events.AccountName, receipt events.Receipt) error
	// ReceiveForeign records an event on the operation that it names, if there is one.
	ReceiveForeign(ctx context.Context, webhook events.ForeignWebhook) error
}

// Options configures the handler. Delivered is optional.
type Options struct {
	Providers map[events.AccountName]providers.Provider
	Ledger    Ledger
	// Lobby holds each delivery until its signature is verified.
	Lobby     *lobby.Lobby
	Logger    *slog.Logger
	Delivered func(account events.AccountName, result Result)
}

type handler struct {
	Options
	// verifying bounds the bodies being decoded, which takes more memory than they do. Large ones have turns of their own.
	verifying map[bool]chan struct{}
	storing   map[events.AccountName]chan struct{}
	// warnings keeps a flood out of the process's log. The metric counts every delivery.
	warnings map[Result]*rate.Sometimes
}

// Handler serves a pattern that has the wildcard {account}.
func Handler(options Options) http.Handler {
	h := &handler{
		Options: options, verifying: map[bool]chan struct{}{false: make(chan struct{}, runtime.GOMAXPROCS(0)), true: make(chan struct{}, 1)},
		storing: map[events.AccountName]chan struct{}{}, warnings: map[Result]*rate.Sometimes{},
	}
	for name := range options.Providers {
		h.storing[name] = make(chan struct{}, maxStoring)
	}
	for _, result := range []Result{BadSignature, NotOurs, Unreadable, NotStored} {
		h.warnings[result] = &rate.Sometimes{First: 10, Interval: time.Second}
	}
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	account := events.AccountName(r.PathValue("account"))
	provider, ok := h.Providers[account]
	if !ok {
		http.Error(w, "there is no such account", http.StatusNotFound)
		return
	}
	result, err := h.take(w, r, account)
	if h.Delivered != nil {
		h.Delivered(account, result)
	}
	if err != nil {
		h.warnings[result].Do(func() { h.Logger.Warn("webhook not taken", "account", account, "result", result, "error", err) })
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case result == Stored || result == NotOurs:
		// Another merchant's event is acknowledged too, or its retries would hold up ours.
		_, _ = io.WriteString(w, provider.Contract().WebhookAck)
	case result == NotStored:
		http.Error(w, "the webhook could not be stored; deliver it again", http.StatusServiceUnavailable)
	case tooLarge:
		http.Error(w, "the webhook is larger than 1 MiB", http.StatusRequestEntityTooLarge)
	default:
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

func (h *handler) take(w http.ResponseWriter, r *http.Request, account events.AccountName) (Result, error) {
	news, err := h.verify(w, r, account)
	switch {
	case errors.Is(err, lobby.ErrTurnedOut), errors.Is(err, context.Canceled):
		return NotStored, err
	case errors.Is(err, providers.ErrBadSignature):
		return BadSignature, err
	case err != nil:
		return Unreadable, err
	}
	select {
	case h.storing[account] <- struct{}{}:
		defer func() { <-h.storing[account] }()
	default:
		return NotStored, errors.New("too many deliveries are being stored")
	}
	ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
	defer cancel()
	if err := news.store(ctx, h.Ledger); err != nil {
		return NotStored, err
	}
	if len(news.receipts) == 0 {
		return NotOurs, providers.ErrNotOurs
	}
	return Stored, nil
}

// verify reads a delivery while it waits in the lobby.
func (h *handler) verify(w http.ResponseWriter, r *http.Request, account events.AccountName) (delivery, error) {
	visit := h.Lobby.Enter(w, r)
	defer visit.Leave()
	body, err := visit.Body(maxBodyBytes)
	if err != nil {
		return delivery{}, err
	}
	turns := h.verifying[len(body) > usualBodyBytes]
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-visit.Context().Done():
		return delivery{}, context.Cause(visit.Context())
	}
	return read(h.Providers, account, r.Header, body)
}
