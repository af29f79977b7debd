package api

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/ledger"
)

type salvageRequest struct {
	OrderID events.OrderID `json:"order_id"`
	Reason  request.Prose  `json:"reason"`
	// Evidence says what the provider shows of the order.
	Evidence request.Prose `json:"evidence"`
	// Intents are those whose own request is damaged, each as it was given to submit.
	Intents []events.JSON `json:"intents,omitempty"`
}

func (s *Service) salvage(ctx context.Context, caller ledger.Caller, r salvageRequest) (client.Salvaged, error) {
	if caller.Actor == Anonymous {
		return client.Salvaged{}, errNoUsers
	}
	asked := ledger.SalvageRequest{OrderID: r.OrderID, Reason: string(r.Reason), Evidence: string(r.Evidence)}
	for _, text := range r.Intents {
		intent, _, err := request.Intent([]byte(text))
		if err != nil {
			return client.Salvaged{}, err
		}
		if intent.OrderID != r.OrderID {
			return client.Salvaged{}, &client.Error{Code: client.ErrInvalidRequest, Field: "intents", Message: "an intent is of another order"}
		}
		asked.Intents = append(asked.Intents, intent)
	}
	awaiting, err := s.Engine.Salvage(ctx, s.Log, caller, asked)
	if err == nil && awaiting == "" {
		if _, err = ledger.CloseDamage(ctx, s.Log); err != nil {
			err = fmt.Errorf("the order is salvaged, but its damage is not marked as mended, which ledger reinstate will do: %w", err)
		}
	}
	return client.Salvaged{OrderID: r.OrderID, Salvaged: awaiting == "", ProposedBy: awaiting}, err
}
