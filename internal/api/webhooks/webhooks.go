// Package webhooks takes providers' webhooks in over HTTP.
package webhooks

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

const (
	maxBodyBytes = 1 << 20
	// maxInFlight bounds one account's deliveries, so that a flood on one spares the others.
	maxInFlight = 256
	// storeTimeout is inside the ten seconds that Adyen waits.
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

// Options configures the handler. Delivered is optional.
type Options struct {
	Providers map[events.AccountName]providers.Provider
	// Receive stores a receipt durably.
	Receive   func(ctx context.Context, account events.AccountName, receipt events.Receipt) error
	Logger    *slog.Logger
	Delivered func(account events.AccountName, result Result)
}

type handler struct {
	Options
	room map[events.AccountName]chan struct{}
}

// Handler serves a pattern that has the wildcard {account}.
func Handler(options Options) http.Handler {
	h := &handler{Options: options, room: map[events.AccountName]chan struct{}{}}
	for name := range options.Providers {
		h.room[name] = make(chan struct{}, maxInFlight)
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
	result, err := NotStored, errors.New("too many deliveries at once")
	select {
	case h.room[account] <- struct{}{}:
		defer func() { <-h.room[account] }()
		result, err = h.take(w, r, account, provider)
	default:
	}
	if h.Delivered != nil {
		h.Delivered(account, result)
	}
	if err != nil {
		h.Logger.Warn("webhook not taken", "account", account, "result", result, "error", err)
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

func (h *handler) take(w http.ResponseWriter, r *http.Request, account events.AccountName, provider providers.Provider) (Result, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		return Unreadable, err
	}
	receipts, err := provider.ReadWebhook(r.Header, body, time.Now())
	switch {
	case errors.Is(err, providers.ErrBadSignature):
		return BadSignature, err
	case errors.Is(err, providers.ErrNotOurs):
		return NotOurs, err
	case err != nil:
		return Unreadable, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
	defer cancel()
	for _, receipt := range receipts {
		if err := h.Receive(ctx, account, receipt); err != nil {
			return NotStored, err
		}
	}
	return Stored, nil
}
