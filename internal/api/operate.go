package api

import (
	"context"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
)

type resendRequest struct {
	ID     events.OperationID `json:"id"`
	Reason request.Prose      `json:"reason"`
	Wait   request.Wait       `json:"wait,omitempty" default:"4s"`
}

func (s *Service) resend(ctx context.Context, caller ledger.Caller, r resendRequest) (client.Operation, error) {
	if err := s.allowOperation(ctx, caller, "resend", r.ID); err != nil {
		return client.Operation{}, err
	}
	recording, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	view, err := s.Engine.Resend(recording, caller, r.ID, string(r.Reason))
	if err != nil {
		return client.Operation{}, err
	}
	return s.show(s.Engine.Await(ctx, view, time.Duration(r.Wait), func(op *aggregate.Operation) bool {
		return !op.MainCall().Active() && engine.NotPending(op)
	})), nil
}

type resolveRequest struct {
	ID      events.OperationID `json:"id"`
	Outcome events.Verdict     `json:"outcome" enum:"charged,not_charged,reviewed"`
	Reason  request.Prose      `json:"reason"`
	// Evidence says what the verdict rests on. It is required unless the outcome is reviewed.
	Evidence request.Prose `json:"evidence,omitempty"`
	// ProviderReference is the provider's id for what was charged.
	ProviderReference events.Reference `json:"provider_reference,omitempty"`
	// Override proposes a verdict that lacks proof. It takes effect when another operator gives it too.
	Override bool `json:"override,omitempty"`
}

func (r resolveRequest) Check(f *request.Fields) {
	if r.Outcome != events.VerdictReviewed {
		f.Require("evidence")
	}
	if r.Outcome != events.VerdictCharged && r.ProviderReference != "" {
		f.Refuse("provider_reference", "applies only to the outcome charged")
	}
}

func (s *Service) resolve(ctx context.Context, caller ledger.Caller, r resolveRequest) (client.Operation, error) {
	if r.Override && !s.Authenticated {
		return client.Operation{}, &client.Error{Code: client.ErrForbidden, Field: "override", Message: "an override takes two named people, and NATS has no users: see nats.conf"}
	}
	if err := s.allowOperation(ctx, caller, "resolve", r.ID); err != nil {
		return client.Operation{}, err
	}
	resolution := events.Resolution{Verdict: r.Outcome, Reason: string(r.Reason), Evidence: string(r.Evidence), ProviderReference: r.ProviderReference}
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	command := aggregate.Resolve{Operation: r.ID, Resolution: resolution, Override: r.Override}
	if resolution.Verdict == events.VerdictNotCharged {
		var err error
		if command.CoveredUntil, err = s.coveredUntil(ctx, r.ID); err != nil {
			return client.Operation{}, err
		}
	}
	view, err := s.Engine.Resolve(ctx, caller, command)
	if err != nil {
		return client.Operation{}, err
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
	_, to := view.Operation.Window()
	if covered, err := s.Reports.CoversOperation(ctx, view); !covered {
		return time.Time{}, err
	}
	return to, nil
}

type pauseRequest struct {
	Account events.AccountName `json:"account"`
	Reason  request.Prose      `json:"reason"`
}

type resumeRequest struct {
	Account events.AccountName `json:"account"`
	Reason  request.Prose      `json:"reason"`
	// Override accepts the risk of a resume during a recovery. It takes effect when another operator gives it too.
	Override bool `json:"override,omitempty"`
}

type pauseState struct {
	Account events.AccountName `json:"account"`
	Paused  bool               `json:"paused"`
	// ProposedBy is who asked for a resume during a recovery. The account stays paused until another operator does too.
	ProposedBy events.Actor `json:"proposed_by,omitempty"`
}

func (s *Service) pause(ctx context.Context, caller ledger.Caller, r pauseRequest) (pauseState, error) {
	return s.setPaused(ctx, caller, r, true)
}

func (s *Service) resume(ctx context.Context, caller ledger.Caller, r resumeRequest) (pauseState, error) {
	if caller.Actor == Anonymous {
		// Without users there is no second operator, and no live account either.
		return s.setPaused(ctx, caller, pauseRequest{Account: r.Account, Reason: r.Reason}, false)
	}
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	awaiting, err := s.Engine.Resume(ctx, caller, r.Account, string(r.Reason), r.Override)
	return pauseState{Account: r.Account, Paused: awaiting != "", ProposedBy: awaiting}, err
}

func (s *Service) setPaused(ctx context.Context, caller ledger.Caller, r pauseRequest, paused bool) (pauseState, error) {
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	return pauseState{Account: r.Account, Paused: paused}, s.Engine.SetPaused(ctx, caller, r.Account, paused, string(r.Reason))
}
