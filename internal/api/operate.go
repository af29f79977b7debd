package api

import (
	"context"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/engine"
)

func (s *Service) resend(ctx context.Context, c call) (any, error) {
	f := request.Read(c.data, "id", "reason", "wait")
	f.Require("id", "reason")
	id, reason, wait := f.OperationID("id"), f.Prose("reason"), f.Wait(defaultWait)
	if f.Err() != nil {
		return nil, f.Err()
	}
	recording, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	view, err := s.Engine.Resend(recording, c.caller, id, reason)
	if err != nil {
		return nil, err
	}
	policy := s.Engine.Policy(view.Operation.Account)
	return s.show(s.Engine.Await(ctx, view, wait, func(op *aggregate.Operation) bool {
		next := op.Next(policy).Kind
		return next != aggregate.WorkSend && next != aggregate.WorkAwait && engine.NotPending(op)
	})), nil
}

func (s *Service) resolve(ctx context.Context, c call) (any, error) {
	f := request.Read(c.data, "id", "outcome", "reason", "evidence", "provider_reference", "override")
	f.Require("id", "outcome", "reason")
	id, override := f.OperationID("id"), f.Flag("override")
	resolution := events.Resolution{
		Verdict: request.OneOf(f, "outcome", events.VerdictCharged, events.VerdictNotCharged, events.VerdictReviewed),
		Reason:  f.Prose("reason"), Evidence: f.Prose("evidence"), ProviderReference: f.Reference("provider_reference"),
	}
	if resolution.Verdict != events.VerdictReviewed {
		f.Require("evidence")
	}
	if resolution.Verdict != events.VerdictCharged && resolution.ProviderReference != "" {
		f.Refuse("provider_reference", "applies only to the outcome charged")
	}
	if f.Err() != nil {
		return nil, f.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	command := aggregate.Resolve{Operation: id, Resolution: resolution, Override: override}
	if resolution.Verdict == events.VerdictNotCharged {
		var err error
		if command.CoveredUntil, err = s.coveredUntil(ctx, id); err != nil {
			return nil, err
		}
	}
	view, err := s.Engine.Resolve(ctx, c.caller, command)
	if err != nil {
		return nil, err
	}
	reply := s.show(view)
	if reply.OverrideProposedBy != "" && resolution.Verdict != events.VerdictReviewed {
		reply.Notice = "The override is proposed. It takes effect when another operator gives it too."
	}
	return reply, nil
}

// coveredUntil returns the end of an operation's attempts if the reports cover them all, or else the zero time.
func (s *Service) coveredUntil(ctx context.Context, id events.OperationID) (time.Time, error) {
	view, err := s.Engine.Get(ctx, id)
	if err != nil {
		return time.Time{}, err
	}
	op := view.Operation
	from, to := op.Window()
	if covered, err := s.Evidence.Covers(ctx, op.Account, from, to, op.Capture == events.CaptureManual); !covered {
		return time.Time{}, err
	}
	return to, nil
}

func (s *Service) setPaused(paused bool) verb {
	return func(ctx context.Context, c call) (any, error) {
		f := request.Read(c.data, "account", "reason")
		f.Require("account", "reason")
		account, reason := events.AccountName(f.Token("account")), f.Prose("reason")
		if f.Err() != nil {
			return nil, f.Err()
		}
		ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
		defer cancel()
		return struct {
			Account events.AccountName `json:"account"`
			Paused  bool               `json:"paused"`
		}{account, paused}, s.Engine.SetPaused(ctx, c.caller, account, paused, reason)
	}
}
