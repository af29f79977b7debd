package api

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/ledger"
)

type rebuildRequest struct {
	OrderID events.OrderID `json:"order_id"`
	Reason  request.Prose  `json:"reason"`
	// Evidence says what the provider shows of the order.
	Evidence request.Prose `json:"evidence"`
	// Intents are those whose own request is damaged, each as it was given to submit.
	Intents []events.JSON `json:"intents,omitempty"`
}

func (s *Service) rebuild(ctx context.Context, caller ledger.Caller, r rebuildRequest) (client.Rebuilt, error) {
	if caller.Actor == Anonymous {
		return client.Rebuilt{}, errNoUsers
	}
	rebuilding := ledger.Rebuilding{OrderID: r.OrderID, Reason: string(r.Reason), Evidence: string(r.Evidence)}
	for _, text := range r.Intents {
		intent, _, err := request.Intent([]byte(text))
		if err != nil {
			return client.Rebuilt{}, err
		}
		if intent.OrderID != r.OrderID {
			return client.Rebuilt{}, &client.Error{Code: client.ErrInvalidRequest, Field: "intents", Message: "an intent is of another order"}
		}
		rebuilding.Intents = append(rebuilding.Intents, intent)
	}
	awaiting, err := s.Engine.Rebuild(ctx, s.Log, caller, rebuilding)
	if err == nil && awaiting == "" {
		if _, err = ledger.CloseDamage(ctx, s.Log); err != nil {
			err = fmt.Errorf("the order is rebuilt, but its damage is not marked as mended, which ledger reinstate will do: %w", err)
		}
	}
	return client.Rebuilt{OrderID: r.OrderID, Rebuilt: awaiting == "", ProposedBy: awaiting}, err
}
