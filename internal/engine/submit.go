package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/memory"
	"github.com/opledger/opledger/streams"
)

const (
	// LogTimeout bounds a request's use of the log, so that it is answered before a client's usual five seconds.
	LogTimeout = 4 * time.Second
	// closingWait is the least time that a successor waits for its predecessor to be cancelled.
	closingWait = 3 * time.Second
	// refreshInterval is the least time between the queries that callers ask for on one operation.
	refreshInterval = time.Second
)

// Why a request is to be repeated later.
var (
	ErrOverloaded = errors.New("try again later")
	errClosing    = fmt.Errorf("the payment to be superseded is still being cancelled at its provider, so submit again: %w", streams.ErrUnavailable)
	errUnchecked  = fmt.Errorf("the provider has not confirmed that the payment to be superseded is still reversed, so submit again: %w", streams.ErrUnavailable)
)

// NotPending is the usual end of a caller's wait: the operation has an outcome, or needs its shopper.
func NotPending(op *aggregate.Operation) bool { return op.State != events.StatePending }

// answered says when a submission's wait ends. The cancel of a checkout is never pending, since
// its payment sends the call. Where the provider has such a call, the caller waits for it all the same.
func answered(view ledger.View) func(*aggregate.Operation) bool {
	if view.Operation.Type != events.KindCancel {
		return NotPending
	}
	if payment := view.Order.PaymentOf(view.Operation); payment == nil || payment.Checkout().RunsOut {
		return NotPending
	}
	return func(op *aggregate.Operation) bool { return NotPending(op) && op.Reason != events.ReasonCheckoutClosing }
}

// Accept records an intent, starts on it, and waits for its first answer.
func (e *Engine) Accept(ctx context.Context, caller ledger.Caller, intent events.Intent, wait time.Duration) (ledger.View, error) {
	began := time.Now()
	if err := e.checkReversal(ctx, caller, intent); err != nil {
		return ledger.View{}, err
	}
	for {
		result, err := e.submit(ctx, caller, intent)
		if err != nil {
			return ledger.View{}, err
		}
		left := wait - time.Since(began)
		if !result.Closing {
			return e.launch(ctx, result, left), nil
		}
		if left = max(wait, closingWait) - time.Since(began); left <= 0 || caller.Background {
			return ledger.View{}, errClosing
		}
		e.Await(ctx, result.View, left, func(op *aggregate.Operation) bool { return op.Version > result.Operation.Version })
		if ctx.Err() != nil {
			return ledger.View{}, errClosing
		}
	}
}

// checkReversal asks the provider about a reversed payment that an intent would replace.
// A lost dispute can still be won, and the webhook that says so may be late or lost.
func (e *Engine) checkReversal(ctx context.Context, caller ledger.Caller, intent events.Intent) error {
	if intent.Type != events.KindPayment || intent.Supersedes == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, LogTimeout)
	defer cancel()
	view, err := e.Get(ctx, intent.Supersedes)
	if _, refused := errors.AsType[*aggregate.RefusalError](err); refused {
		// Submitting says why, or lets the intent wait for its predecessor.
		return nil
	}
	if err != nil {
		return err
	}
	old := view.Operation
	if old.OrderID != intent.OrderID || old.State != events.StateReversed || !view.Order.MayPayAgain(old) || !e.Policy(old.Account).Queryable {
		return nil
	}
	if view, err = e.Refresh(ctx, caller, old.ID); ctx.Err() != nil || err == nil && view.Operation.LastQuery == events.QueryFailed {
		return errUnchecked
	}
	return err
}

// submit holds a slot of the operation's lane if, and only if, it returns an attempt.
func (e *Engine) submit(ctx context.Context, caller ledger.Caller, intent events.Intent) (ledger.Submission, error) {
	if e.taking.Err() != nil {
		return ledger.Submission{}, ErrStopping
	}
	ctx, cancel := context.WithTimeout(ctx, LogTimeout)
	defer cancel()
	pacer := &requestPacer{engine: e, background: caller.Background}
	result, err := e.Submit(ctx, caller, intent, pacer)
	if pacer.held != nil && result.Attempt == nil {
		pacer.held.release()
	}
	if e.options.Observer != nil {
		e.options.Observer.Submitted(intent, result, err)
	}
	return result, err
}

// launch performs a submission's attempt apart from its request, which may end first.
func (e *Engine) launch(ctx context.Context, result ledger.Submission, wait time.Duration) ledger.View {
	if result.Attempt == nil {
		return e.Await(ctx, result.View, wait, answered(result.View))
	}
	op, lane := result.Operation, e.lanes[result.Operation.Account]
	var w *waiter
	if wait > 0 {
		w = e.waiters.add(result.View)
	}
	go func() {
		defer lane.release()
		memory.GrowStack()
		err := survive(func() error {
			_, err := e.Perform(e.working, result.Attempt, &jobPacer{engine: e, lane: lane})
			return err
		})
		if err != nil {
			e.schedule(job{entity: op.ID.Entity(), account: op.Account, sequence: result.Sequence}, time.Time{}, err)
		}
	}()
	if w == nil {
		return result.View
	}
	return e.await(ctx, w, result.View, wait, answered(result.View))
}

// Refresh queries the provider now. Within a second of an operation's last
// query it waits that second out, and callers who waited together share one.
func (e *Engine) Refresh(ctx context.Context, caller ledger.Caller, id events.OperationID) (ledger.View, error) {
	asked := e.options.Clock.Now()
	unlock, err := e.refreshing.Lock(ctx, id.Entity())
	if err != nil {
		return ledger.View{}, err
	}
	defer unlock()
	view, err := e.Get(ctx, id)
	if err != nil || !e.Policy(view.Operation.Account).Queryable || view.Operation.QueriedAt.After(asked) {
		return view, err
	}
	if !e.lanes[view.Operation.Account].refreshes.Allow() {
		return ledger.View{}, fmt.Errorf("the account is being refreshed too often: %w", ErrOverloaded)
	}
	if err := e.options.Clock.Sleep(ctx, min(view.Operation.QueriedAt.Add(refreshInterval).Sub(asked), refreshInterval)); err != nil {
		return ledger.View{}, err
	}
	return e.Query(ctx, caller, id)
}
