package ledger

import (
	"context"
	"errors"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// orderSubject is an order, whose first payment's subject guards all its operations.
type orderSubject struct {
	ledger   *Ledger
	caller   Caller
	root     events.OperationID
	snapshot *snapshot
	commands func(*aggregate.Decision) error
	decision *aggregate.Decision
	// recalled means that the decision only brought the order up to date after a loss, and the commands are still to run.
	recalled bool
}

func (s *orderSubject) read(ctx context.Context) (err error) {
	s.snapshot, err = s.ledger.refresh(ctx, s.snapshot)
	return err
}

func (s *orderSubject) decide(ctx context.Context) ([]events.Record, error) {
	l := s.ledger
	if s.snapshot == nil {
		s.snapshot = l.cached(s.root)
	}
	s.decision = aggregate.NewDecision(s.snapshot.order, aggregate.Env{
		Namespace: l.config.Namespace, Now: l.now(), Actor: s.caller.Actor, Trace: s.caller.Trace, PublishedAt: s.caller.PublishedAt, Policy: l.policies(),
	})
	if s.recalled = false; l.HadLoss() {
		if err := l.recall(ctx, s.decision); err != nil {
			return nil, err
		}
		if records := s.decision.Records(); len(records) > 0 {
			s.recalled = true
			return records, nil
		}
	}
	if err := s.commands(s.decision); err != nil {
		return nil, err
	}
	return s.decision.Records(), nil
}

func (s *orderSubject) tip(entity events.EntityID) streams.Tip {
	return s.snapshot.tipOf(events.OperationID(entity))
}

func (s *orderSubject) stored(commit *Commit) {
	commit.Order = s.decision.Order()
	s.snapshot = s.snapshot.successor(commit.Order)
	for i, write := range commit.Writes {
		s.snapshot.setTip(events.OperationID(write.Record.Entity), write.Tip(commit.Sequences[i]))
	}
	s.ledger.remember(s.snapshot)
}

// transact runs commands on an order and stores the result. They may be run more than once.
func (l *Ledger) transact(ctx context.Context, root events.OperationID, caller Caller, commands func(*aggregate.Decision) error) (*snapshot, error) {
	s := &orderSubject{ledger: l, caller: caller, root: root}
	shared := sharing{ledger: l}
	s.commands = func(d *aggregate.Decision) error {
		if err := commands(d); err != nil {
			return err
		}
		return shared.check(ctx, d)
	}
	for range maxRecalls {
		switch err := l.write(ctx, root.Entity(), caller, s, true); {
		case errors.Is(err, errAdopterUntold):
			if err := shared.tell(ctx, caller); err != nil {
				return nil, err
			}
		case err != nil:
			return nil, err
		case !s.recalled:
			return s.snapshot, nil
		}
	}
	return nil, errContended
}

// change is transact for the order of an operation that must exist.
func (l *Ledger) change(ctx context.Context, id events.OperationID, caller Caller, command aggregate.Command) (View, error) {
	// Only the root is needed here: write reads the order unless its guard proves the cached one current.
	s, cached := l.orders.Get(id)
	if !cached || s.order.Find(id) == nil {
		var err error
		if s, err = l.current(ctx, id); err != nil {
			return View{}, err
		}
	}
	s, err := l.transact(ctx, s.root, caller, func(d *aggregate.Decision) error { return d.Decide(command) })
	if err != nil {
		return View{}, err
	}
	return s.view(id), nil
}
