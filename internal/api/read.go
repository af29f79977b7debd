package api

import (
	"context"
	"slices"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/present"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/ledger"
)

type byID struct {
	ID events.OperationID `json:"id"`
}

func (s *Service) load(ctx context.Context, id events.OperationID) (ledger.View, error) {
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	return s.Engine.Get(ctx, id)
}

func (s *Service) get(ctx context.Context, caller ledger.Caller, r byID) (client.Operation, error) {
	view, err := s.load(ctx, r.ID)
	if err != nil {
		return client.Operation{}, err
	}
	return s.showTo(ctx, caller, view), nil
}

func (s *Service) refresh(ctx context.Context, caller ledger.Caller, r byID) (client.Operation, error) {
	view, err := s.Engine.Refresh(ctx, caller, r.ID)
	if err != nil {
		return client.Operation{}, err
	}
	reply := s.showTo(ctx, caller, view)
	switch op := view.Operation; {
	case s.Engine.Policy(op.Account).Scope == "":
		reply.Notice = "The operation's account is not configured, so nothing was asked."
	case !s.Engine.Policy(op.Account).Queryable:
		reply.Notice = "This provider has no status query, so nothing was asked: its outcomes come by webhook or report."
		if op.Type == events.KindPayment && op.State == events.StateUnknown {
			reply.Notice += s.cancelAdvice(op)
		}
	case op.LastQuery == events.QueryFailed && op.Trouble.Cause != "":
		reply.Notice = "The status query failed, as " + op.Trouble.Explain() + "."
	case op.LastQuery == events.QueryFailed:
		reply.Notice = "The provider did not answer the status query in full; the history has the cause."
	case op.LastQuery == events.QueryNotFound:
		reply.Notice = "The provider found nothing. That is no proof that nothing happened."
	}
	return reply, nil
}

// cancelAdvice offers the cancel of an unknown payment only while the provider takes it.
func (s *Service) cancelAdvice(op *aggregate.Operation) string {
	if op.ProviderReference() != "" || op.Flow == events.FlowHosted {
		return " To end the wait, submit a cancel for the order."
	}
	deadline := op.MainCall().FirstAt.Add(s.Engine.Policy(op.Account).CancelWindow)
	if !s.Engine.Now().Before(deadline) {
		return " It is too late for a technical cancel: import the provider's report, or resolve it."
	}
	return " To end the wait, submit a cancel for the order before " + deadline.Format(time.RFC3339) +
		": it goes out as a technical cancel, by our own reference."
}

func (s *Service) outlook(account events.AccountName) present.Outlook {
	status := s.Engine.AccountStatus(account)
	return present.Outlook{Policy: s.Engine.Policy(account), Paused: status.Paused, Outage: status.Trouble}
}

func (s *Service) show(view ledger.View) client.Operation {
	return present.Operation(view.Order, view.Operation, s.outlook(view.Operation.Account))
}

// isActionUser reports whether a caller may see a shopper's secrets and personal data.
func (s *Service) isActionUser(caller ledger.Caller) bool {
	return !s.Authenticated || slices.Contains(s.ActionUsers, caller.Actor)
}

// showTo keeps the shopper's client secret from staff, who share the verb with services.
func (s *Service) showTo(ctx context.Context, caller ledger.Caller, view ledger.View) client.Operation {
	if !s.isActionUser(caller) {
		return s.show(view)
	}
	return s.showWithAction(ctx, caller, view)
}

// showWithAction adds what the shopper needs to go on, or shows the outcome if the provider has one by now.
func (s *Service) showWithAction(ctx context.Context, caller ledger.Caller, view ledger.View) client.Operation {
	reply := s.show(view)
	if !view.Operation.OffersAction() {
		return reply
	}
	ctx, cancel := context.WithTimeout(ctx, engine.LogTimeout)
	defer cancel()
	action, err := s.Engine.NextAction(ctx, view.Operation)
	if err == nil && action == "" {
		// The provider no longer waits for the shopper. Its webhook may be lost, and the next query hours away.
		if view, err = s.Engine.Refresh(ctx, caller, view.Operation.ID); err == nil {
			return s.show(view)
		}
	}
	if reply.NextAction = action; err != nil {
		reply.Notice = "next_action could not be fetched, so ask again: " + err.Error()
	}
	return reply
}

type identity struct {
	Actor events.Actor `json:"actor"`
	// Authenticated is false where NATS has no users, and every caller is anonymous.
	Authenticated bool          `json:"authenticated"`
	Ledger        client.Ledger `json:"ledger"`
}

func (s *Service) whoami(_ context.Context, caller ledger.Caller, _ struct{}) (identity, error) {
	store := s.Engine.Identity()
	return identity{caller.Actor, s.Authenticated, client.Ledger{Namespace: store.Namespace, StoreID: store.Store, Accounts: s.Engine.Modes()}}, nil
}
