package api

import (
	"context"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
)

func (s *Service) submit(ctx context.Context, caller ledger.Caller, r request.Submission) (client.Operation, error) {
	if err := s.allowKind(caller, "submit", r.Type); err != nil {
		return client.Operation{}, err
	}
	caller.Waits = r.Wait > 0
	view, err := s.Engine.Accept(ctx, caller, r.Intent, time.Duration(r.Wait))
	if err != nil {
		return client.Operation{}, err
	}
	return s.showWithAction(ctx, caller, view), nil
}

type continueRequest struct {
	ID events.OperationID `json:"id"`
	// Details is the result of the shopper's action, for a provider that needs it.
	Details events.JSON  `json:"details,omitempty"`
	Wait    request.Wait `json:"wait,omitempty" default:"4s"`
}

func (s *Service) proceed(ctx context.Context, caller ledger.Caller, r continueRequest) (client.Operation, error) {
	view, err := s.load(ctx, r.ID)
	if err != nil {
		return client.Operation{}, err
	}
	if op := view.Operation; op.Type == events.KindPayment && op.Flow != events.FlowHosted && s.Engine.Policy(op.Account).TakesDetails {
		recording, cancel := context.WithTimeout(ctx, engine.LogTimeout)
		defer cancel()
		view, err = s.Engine.Continue(recording, caller, r.ID, r.Details)
	} else {
		// The browser told the provider itself, so there is only the outcome to fetch.
		view, err = s.Engine.Refresh(ctx, caller, r.ID)
	}
	if err != nil {
		return client.Operation{}, err
	}
	return s.showWithAction(ctx, caller, s.Engine.Await(ctx, view, time.Duration(r.Wait), engine.NotPending)), nil
}
