package api

import (
	"errors"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// asError gives every failure one of the API's codes.
func (s *Service) asError(verb string, err error) *client.Error {
	if known, ok := errors.AsType[*client.Error](err); ok {
		return known
	}
	if refusal, ok := errors.AsType[*aggregate.RefusalError](err); ok {
		return &client.Error{Code: client.Code(refusal.Code), Field: refusal.Field, Message: refusal.Message}
	}
	switch {
	case errors.Is(err, engine.ErrOverloaded), errors.Is(err, streams.ErrOverloaded):
		return &client.Error{Code: client.ErrOverloaded, Message: err.Error()}
	case errors.Is(err, streams.ErrInvalid):
		return &client.Error{Code: client.ErrInvalidRequest, Message: err.Error()}
	case errors.Is(err, streams.ErrDamaged):
		s.Logger.Error("a quarantined operation was asked for", "verb", verb, "error", err)
		return &client.Error{Code: client.ErrUnavailable, Message: "the operation is quarantined: " + err.Error()}
	case ledger.Transient(err):
		return &client.Error{Code: client.ErrUnavailable, Message: err.Error()}
	default:
		s.Logger.Error("request failed", "verb", verb, "error", err)
		return &client.Error{Code: client.ErrUnavailable, Message: "the ledger could not serve the request; its own log has the cause"}
	}
}
