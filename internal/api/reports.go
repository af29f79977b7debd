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
	"github.com/opledger/opledger/internal/reports"
)

func (s *Service) importReport(ctx context.Context, c call) (any, error) {
	var step reports.Request
	decoder := json.NewDecoder(bytes.NewReader(c.data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&step); err != nil {
		return nil, &client.Error{Code: client.ErrInvalidRequest, Message: "the request is not a step of an import: " + err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, step.Step.Timeout())
	defer cancel()
	reply, err := s.Evidence.Importer(c.caller.Actor)(ctx, step)
	if err = asRefusal(err); err != nil && step.Step == reports.StepPull && !errors.Is(err, client.ErrInvalidRequest) {
		// The operator needs to hear what the provider answered.
		err = &client.Error{Code: client.ErrUnavailable, Message: err.Error()}
	}
	return reply, err
}

func (s *Service) explain(ctx context.Context, c call) (any, error) {
	f := request.Read(c.data, "id", "reason")
	f.Require("id", "reason")
	id, reason := events.BreakID(f.Token("id")), f.Prose("reason")
	if f.Err() != nil {
		return nil, f.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	explanation, err := s.Evidence.Explain(ctx, c.caller.Actor, id, reason)
	return explanation, asRefusal(err)
}

func asRefusal(err error) error {
	if invalid, ok := errors.AsType[*reports.InvalidError](err); ok {
		return &client.Error{Code: client.ErrInvalidRequest, Field: invalid.Field, Message: invalid.Message}
	}
	return err
}
