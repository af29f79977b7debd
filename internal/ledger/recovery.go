package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

const lossPause = "the log may have lost records: see ledger recovery"

// clocksDiffer is how far apart the clocks of two ledgers are allowed to be.
const clocksDiffer = 2 * time.Hour

// Recovery is where an account stands since its latest loss (rule 16).
type Recovery struct {
	events.Loss
	// EndedAt is zero while the recovery is under way.
	EndedAt time.Time
	// ProposedBy is the first approver of an override, and ApprovedBy its second.
	ProposedBy, ApprovedBy events.Actor

	sequence streams.Sequence
}

// UnderWay reports whether the account has had a loss that evidence does not yet cover.
func (r Recovery) UnderWay() bool { return r.Cause != "" && r.EndedAt.IsZero() }

// RecoveryID names an account's history of losses. Each record restates the
// latest loss, and has a Watch while its recovery is under way.
func RecoveryID(account events.AccountName) events.EntityID {
	return events.NewEntityID(events.EntityRecovery, string(account))
}

func recoveryIn(record events.Record) (account events.AccountName, r Recovery) {
	for _, event := range record.Events {
		switch event := event.(type) {
		case events.LossRecorded:
			account, r = event.Account, Recovery{Loss: event.Loss}
		case events.RecoveryProposed:
			account, r = event.Account, Recovery{Loss: event.Loss, ProposedBy: record.Actor}
		case events.RecoveryEnded:
			account, r = event.Account, Recovery{Loss: event.Loss, EndedAt: record.Time, ProposedBy: event.ProposedBy}
			if event.ProposedBy != "" {
				r.ApprovedBy = record.Actor
			}
		default:
		}
	}
	return account, r
}

func (l *Ledger) accountNames() []events.AccountName {
	return slices.Sorted(maps.Keys(l.config.Accounts))
}

// RecordLoss pauses every account and starts its recovery. A zero loss.To is now.
// Call it as a process starts, before LoadRecoveries. Repeating it does no harm.
func (l *Ledger) RecordLoss(ctx context.Context, loss events.Loss) error {
	if loss.From, loss.To = loss.From.UTC(), loss.To.UTC(); loss.To.IsZero() {
		loss.To = l.now()
	}
	histories, err := l.recoveryHistories(ctx)
	if err != nil {
		return err
	}
	// The loss may have taken an earlier recovery's evidence, or one account's record of that recovery.
	lostFrom := loss.From.Add(-clocksDiffer)
	for _, history := range histories {
		for i, r := range history {
			if (r.UnderWay() && i == len(history)-1) || (!r.UnderWay() && !r.EndedAt.Before(lostFrom)) {
				loss = including(loss, r.Loss)
			}
		}
	}
	for _, account := range l.accountNames() {
		if err := l.recordLoss(ctx, account, loss); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) recordLoss(ctx context.Context, account events.AccountName, loss events.Loss) error {
	_, err := l.updateRecovery(ctx, account, itself, func(known Recovery) (events.Event, error) {
		return events.LossRecorded{Account: account, Loss: known.widen(loss)}, nil
	})
	if err != nil {
		return err
	}
	return l.SetPaused(ctx, itself, account, true, lossPause)
}

// ShareLosses gives an account the recovery from each loss that was recorded while the settings lacked it.
// The log cannot say that it was not in use then. Call it as a process starts, before LoadRecoveries.
func (l *Ledger) ShareLosses(ctx context.Context) error {
	histories, err := l.recoveryHistories(ctx)
	if err != nil {
		return err
	}
	all := slices.Concat(slices.Collect(maps.Values(histories))...)
	slices.SortFunc(all, func(a, b Recovery) int { return a.To.Compare(b.To) })
	for _, account := range slices.Sorted(maps.Keys(histories)) {
		var missed events.Loss
		for _, r := range all {
			if own := histories[account]; len(own) == 0 || r.To.After(own[len(own)-1].To) {
				missed = including(r.Loss, cmp.Or(missed, r.Loss))
			}
		}
		if missed.Cause == "" {
			continue
		}
		// The pause comes first, since nothing here is repeated once the loss is on record.
		if err := l.SetPaused(ctx, itself, account, true, lossPause); err != nil {
			return err
		}
		if err := l.recordLoss(ctx, account, missed); err != nil {
			return err
		}
	}
	return nil
}

// recoveryHistories returns how each account's recoveries have stood after each of their records.
func (l *Ledger) recoveryHistories(ctx context.Context) (map[events.AccountName][]Recovery, error) {
	histories := map[events.AccountName][]Recovery{}
	for _, account := range l.accountNames() {
		history, err := l.config.Log.Load(ctx, RecoveryID(account), streams.Tip{})
		if err != nil {
			return nil, fmt.Errorf("read the recoveries of %s: %w", account, err)
		}
		histories[account] = make([]Recovery, len(history))
		for i, stored := range history {
			_, histories[account][i] = recoveryIn(stored.Record)
		}
	}
	return histories, nil
}

// widen adds this recovery's window to a new loss, unless it ended before that
// began: the evidence that it gathered may be among what is lost.
func (r Recovery) widen(loss events.Loss) events.Loss {
	if r.Cause == "" || (!r.UnderWay() && r.EndedAt.Before(loss.From)) {
		return loss
	}
	return including(loss, r.Loss)
}

// including widens a loss's window to hold another's.
func including(loss, other events.Loss) events.Loss {
	if other.From.Before(loss.From) {
		loss.From = other.From
	}
	if other.To.After(loss.To) {
		loss.To = other.To
	}
	return loss
}

// EndRecovery records that the provider's evidence for a loss's whole window has
// reached the log. It does nothing if there has been another loss meanwhile.
func (l *Ledger) EndRecovery(ctx context.Context, account events.AccountName, covered events.Loss) error {
	_, err := l.updateRecovery(ctx, account, itself, func(known Recovery) (events.Event, error) {
		if !known.UnderWay() || known.From.Before(covered.From) || known.To.After(covered.To) {
			return nil, nil
		}
		return events.RecoveryEnded{Account: account, Loss: known.Loss}, nil
	})
	return err
}

// OverrideRecovery proposes to end a recovery without evidence or, if another person has proposed that, ends it.
func (l *Ledger) OverrideRecovery(ctx context.Context, caller Caller, account events.AccountName, reason string) (Recovery, error) {
	if _, err := l.account(account); err != nil {
		return Recovery{}, err
	}
	record, err := l.updateRecovery(ctx, account, caller, func(known Recovery) (events.Event, error) {
		switch {
		case !known.UnderWay():
			return nil, &aggregate.RefusalError{Code: aggregate.CodeInvalidState, Field: "account", Message: fmt.Sprintf("%s is not in recovery", account)}
		case known.ProposedBy == "":
			return events.RecoveryProposed{Account: account, Loss: known.Loss, Reason: reason}, nil
		case known.ProposedBy == caller.Actor:
			return nil, &aggregate.RefusalError{
				Code: aggregate.CodeForbidden, Message: fmt.Sprintf("%s proposed this override, so another operator must approve it", known.ProposedBy),
			}
		default:
			return events.RecoveryEnded{Account: account, Loss: known.Loss, ProposedBy: known.ProposedBy, Reason: reason}, nil
		}
	})
	_, r := recoveryIn(record)
	return r, err
}

// updateRecovery adds the event that next returns, if any, and returns the last record.
func (l *Ledger) updateRecovery(
	ctx context.Context, account events.AccountName, caller Caller, next func(known Recovery) (events.Event, error),
) (events.Record, error) {
	return l.noteOnLast(ctx, RecoveryID(account), caller, func(last events.Record) (events.Record, error) {
		_, known := recoveryIn(last)
		event, err := next(known)
		if event == nil || err != nil {
			return events.Record{}, err
		}
		record := events.Record{Time: l.now(), Events: []events.Event{event}}
		if _, after := recoveryIn(record); after.UnderWay() {
			record.Watch = &events.Watch{Account: account, Since: after.To}
		}
		return record, nil
	})
}
