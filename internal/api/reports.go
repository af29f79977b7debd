package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/reports"
)

// importStep is far larger than other requests, and its lines are checked where they are stored.
type importStep struct{ reports.Request }

func (step *importStep) ReadRequest(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&step.Request); err != nil {
		return &client.Error{Code: client.ErrInvalidRequest, Message: "the request is not a step of an import: " + err.Error()}
	}
	return nil
}

func (s *Service) importReport(ctx context.Context, caller ledger.Caller, step importStep) (reports.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, step.Step.Timeout())
	defer cancel()
	reply, err := s.Reports.Importer(caller.Actor)(ctx, step.Request)
	if err = asRefusal(err); err != nil && step.Step == reports.StepPull && !errors.Is(err, client.ErrInvalidRequest) {
		// The operator needs to hear what the provider answered.
		err = &client.Error{Code: client.ErrUnavailable, Message: err.Error()}
	}
	return reply, err
}

type explainRequest struct {
	ID events.BreakID `json:"id,omitempty"`
	// IDs closes up to 200 breaks with the one reason, in place of id.
	IDs    []events.BreakID `json:"ids,omitempty"`
	Reason request.Prose    `json:"reason"`
}

func (s *Service) explain(ctx context.Context, caller ledger.Caller, r explainRequest) (reports.Explanation, error) {
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	if r.ID != "" {
		r.IDs = append([]events.BreakID{r.ID}, r.IDs...)
	}
	explanation, err := s.Reports.Explain(ctx, caller.Actor, string(r.Reason), r.IDs...)
	return explanation, asRefusal(err)
}

func asRefusal(err error) error {
	if invalid, ok := errors.AsType[*reports.InvalidError](err); ok {
		return &client.Error{Code: client.ErrInvalidRequest, Field: invalid.Field, Message: invalid.Message}
	}
	return err
}
