package ledger

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

const earlyResume = "an account is still in recovery, so a resume can charge a forgotten order twice: one that a successor paid, " +
	"or that comes back with another account. Wait for the recovery, or have two operators rule both out and each resume with override"

// Resume lifts a pause on an operator's word. While any account is in recovery, a key cannot keep a forgotten
// order from being paid again, so it takes the override of two operators. It returns the first while the second is awaited.
func (l *Ledger) Resume(ctx context.Context, caller Caller, account events.AccountName, reason string, override bool) (awaiting events.Actor, err error) {
	if _, err := l.account(account); err != nil {
		return "", err
	}
	last, err := l.noteOnLast(ctx, AccountID(account), caller, func(last events.Record) (events.Record, error) {
		if last.Watch == nil {
			return events.Record{}, nil
		}
		recovering, err := l.anyRecovering(ctx)
		resumed := events.AccountResumed{Account: account, Reason: reason}
		switch {
		case err != nil:
			return events.Record{}, err
		case !recovering:
		case !override:
			return events.Record{}, &aggregate.RefusalError{Code: aggregate.CodeInvalidState, Field: "override", Message: earlyResume}
		case !proposesResume(last):
			return events.Record{Events: []events.Event{events.ResumeProposed{Account: account, Reason: reason}}, Watch: last.Watch}, nil
		case last.Actor == caller.Actor:
			return events.Record{}, &aggregate.RefusalError{
				Code: aggregate.CodeForbidden, Message: fmt.Sprintf("%s proposed this resume during a recovery, so another operator must approve it", last.Actor),
			}
		default:
			resumed.ProposedBy = last.Actor
		}
		return events.Record{Events: []events.Event{resumed}}, nil
	})
	if err != nil || !proposesResume(last) {
		return "", err
	}
	return last.Actor, nil
}

func proposesResume(record events.Record) bool {
	_, proposed := firstEvent[events.ResumeProposed](record)
	return proposed
}

// anyRecovering asks the log, since this process may not have followed it as far as a loss.
func (l *Ledger) anyRecovering(ctx context.Context) (bool, error) {
	for _, account := range l.accountNames() {
		last, _, err := l.config.Log.Latest(ctx, RecoveryID(account))
		if _, r := recoveryIn(last.Record); err != nil || r.UnderWay() {
			return err == nil, err
		}
	}
	return false, nil
}
