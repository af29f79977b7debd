package server

import (
	"context"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
)

// EngineStatus is what the gauges are read from.
func (s *Server) EngineStatus() engine.Status { return s.engine.Status() }

// Verified reports whether an account's requests may be sent.
func (s *Server) Verified(account events.AccountName) bool { return s.pinned[account].Verified.Load() }

// Paused reports whether an account is paused.
func (s *Server) Paused(account events.AccountName) bool { return s.engine.Paused(account) }

// LoopError returns how a background loop last failed.
func (s *Server) LoopError(name string) error {
	for _, status := range s.health.Statuses() {
		if status.Name == name {
			return status.Err
		}
	}
	return nil
}

// Pin returns an account's pin, or none if it cannot be read.
func (s *Server) Pin(ctx context.Context, account events.AccountName) events.Pin {
	pin, _ := s.log.Pin(ctx, account)
	return pin
}

// EngineGet reads an operation within any deadline.
func (s *Server) EngineGet(ctx context.Context, id events.OperationID) (ledger.View, error) {
	return s.engine.Get(ctx, id)
}
