package api

import (
	"context"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/engine"
)

// defaultWait applies to continue and resend, whose callers always want the outcome.
const defaultWait = 4 * time.Second

func (s *Service) submit(ctx context.Context, c call) (any, error) {
	intent, wait, err := request.Intent(c.data)
	if err != nil {
		return nil, err
	}
	view, err := s.Engine.Accept(ctx, c.caller, intent, wait)
	if err != nil {
		return nil, err
	}
	return s.showWithAction(ctx, view), nil
}

func (s *Service) proceed(ctx context.Context, c call) (any, error) {
	f := request.Read(c.data, "id", "details", "wait")
	f.Require("id")
	id, details, wait := f.OperationID("id"), f.Object("details"), f.Wait(defaultWait)
	if f.Err() != nil {
		return nil, f.Err()
	}
	view, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if op := view.Operation; op.Type == events.KindPayment && s.Engine.Policy(op.Account).TakesDetails {
		recording, cancel := context.WithTimeout(ctx, engine.LogTimeout)
		defer cancel()
		view, err = s.Engine.Continue(recording, c.caller, id, details)
	} else {
		// The browser told the provider itself, so there is only the outcome to fetch.
		view, err = s.Engine.Refresh(ctx, c.caller, id)
	}
	if err != nil {
		return nil, err
	}
	return s.showWithAction(ctx, s.Engine.Await(ctx, view, wait, engine.NotPending)), nil
}
