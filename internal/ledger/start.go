package ledger

import (
	"context"
	"errors"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/personal"
	"github.com/opledger/opledger/providers"
)

// startIf starts the attempt that is due, if there is one and it is admitted.
func (l *Ledger) startIf(ctx context.Context, d *aggregate.Decision, op *aggregate.Operation, pacer Pacer) (*Attempt, error) {
	work := l.Next(op)
	if (work.Kind != aggregate.WorkPrepare && work.Kind != aggregate.WorkSend) || work.At.After(d.Now()) {
		return nil, nil
	}
	if admitted, err := l.admit(d, op, pacer); !admitted {
		return nil, err
	}
	request, err := l.requestOf(ctx, d, op, work)
	switch {
	case errors.Is(err, personal.ErrUnreadable):
		return nil, d.Decide(aggregate.StopErased{Operation: op.ID})
	case err != nil:
		return nil, err
	case op.Next(l.Policy(op.Account)).Kind != aggregate.WorkSend:
		// Freezing has led the rules to stop the call.
		return nil, nil
	}
	if err := d.Decide(aggregate.StartAttempt{Operation: op.ID}); err != nil {
		return nil, err
	}
	if op.Next(l.Policy(op.Account)).Kind != aggregate.WorkAwait {
		return nil, nil
	}
	return &Attempt{order: d.Order(), op: op, call: *op.Call(work.Call), request: request}, nil
}

// requestOf returns the bytes of the call that is due, and freezes them first if it is new (rule 3).
func (l *Ledger) requestOf(ctx context.Context, d *aggregate.Decision, op *aggregate.Operation, work aggregate.Work) (events.Request, error) {
	if work.Kind == aggregate.WorkSend {
		request := op.Call(work.Call).Request
		if request == (events.Request{}) {
			// StopErased froze it with no bytes.
			return request, personal.ErrUnreadable
		}
		err := l.decrypt(ctx, &request)
		return request, err
	}
	account, err := l.account(op.Account)
	if err != nil {
		return events.Request{}, err
	}
	call := providers.Call{Target: target(d.Order(), op), Step: work.Call.Step}
	// Closing needs nothing of the shopper, so it works after an erasure.
	if call.Step != events.StepClose {
		if err := l.decrypt(ctx, &call.Intent); err != nil {
			return events.Request{}, err
		}
	}
	request, err := account.Provider.Prepare(call)
	if err != nil {
		return request, asRefusal(err)
	}
	stored := request
	if err := l.encrypt(ctx, op.OrderID, &stored); err != nil {
		return request, err
	}
	return request, d.Decide(aggregate.Freeze{Operation: op.ID, Request: stored})
}
