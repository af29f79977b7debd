package api

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
)

type repinRequest struct {
	Account events.AccountName `json:"account"`
	// ProviderID is the provider's own id for the account that the name is to stand for.
	ProviderID string `json:"provider_id"`
	// Provider stays as it is unless it is given.
	Provider string `json:"provider,omitempty"`
	// Mode stays as it is unless it is given.
	Mode   events.Mode   `json:"mode,omitempty" enum:"test,live"`
	Reason request.Prose `json:"reason"`
}

func (s *Service) repin(ctx context.Context, caller ledger.Caller, r repinRequest) (client.Pinning, error) {
	if !s.Authenticated {
		return client.Pinning{}, &client.Error{Code: client.ErrForbidden, Message: "a new pin takes two named people, and NATS has no users: see nats.conf"}
	}
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	current, err := s.Log.Pin(ctx, r.Account)
	if err != nil {
		return client.Pinning{}, err
	}
	wanted := events.Pin{Provider: cmp.Or(strings.ToLower(r.Provider), current.Provider), Mode: cmp.Or(r.Mode, current.Mode), ProviderID: r.ProviderID}
	proposal := events.PinProposed{Account: r.Account, Pin: wanted, Reason: string(r.Reason)}
	reply := client.Pinning{Account: r.Account}
	if reply.Pin, err = s.Engine.Repin(ctx, caller, proposal, func() error { return s.atRest(r.Account) }); reply.Pin != wanted {
		reply.Proposed = &wanted
	}
	return reply, err
}

// atRest fails while a key of the account may still be sent, which another account would take for a new one.
func (s *Service) atRest(account events.AccountName) error {
	if !s.Engine.Paused(account) {
		return fmt.Errorf("pause %s first, and resume it once every ledger has the new settings", account)
	}
	open := 0
	s.Engine.Survey(func(entity events.EntityID, watch events.Watch) {
		ended := watch.State != events.StatePending && watch.State != events.StateUnknown &&
			watch.State != events.StateProcessing && watch.State != events.StateRequiresAction
		unsent := watch.State == events.StatePending && watch.SendBefore.IsZero() && !watch.InFlight
		if entity.Kind() == events.EntityOperation && watch.Account == account && !ended && !unsent {
			open++
		}
	})
	if open > 0 {
		return fmt.Errorf("%d operations of %s were sent and have not ended; let them finish, or resolve them", open, account)
	}
	return nil
}
