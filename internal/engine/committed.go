package engine

import (
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
)

// committed acts on this process's own records at once, ahead of the follower.
func (e *Engine) committed(commit ledger.Commit) {
	for i := range commit.Writes {
		record, sequence := &commit.Writes[i].Record, commit.Sequences[i]
		switch watch := record.Watch; {
		case record.Entity.Kind() == events.EntityAccount:
			e.notePause(record, sequence)
		case watch != nil && !watch.Due.IsZero() && !watch.InFlight:
			j := jobFor(record.Entity, watch, sequence)
			asked := commit.Caller.Actor != events.ActorLedger && !watch.Held && !watch.Due.After(record.Time)
			j.background = commit.Caller.Background || (j.background && !asked)
			j.awaited = asked && commit.Caller.Waits
			e.timers.replace(j, watch.Due)
		}
		e.waiters.wake(record.Entity, sequence, commit.Order)
		e.logRecord(record)
	}
	if e.options.Observer != nil {
		e.options.Observer.Committed(commit)
	}
}

func (e *Engine) logRecord(record *events.Record) {
	logger := e.options.Logger
	for _, event := range record.Events {
		switch event := event.(type) {
		case events.StateChanged:
			if event.To == events.StateUnknown {
				logger.Warn("outcome unknown", "operation", record.Entity, "account", event.Account, "reason", event.Reason, "trace", record.Trace)
			}
		case events.AttemptClassified:
			if !event.Class.Answered() {
				logger.Info("attempt unanswered", "operation", record.Entity, "call", event.String(), "attempt", event.Attempt,
					"class", event.Class, "rule", event.Rule, "cause", event.Cause, "detail", event.Detail, "trace", record.Trace)
			}
		case events.StatusQueried:
			if event.Result == events.QueryFailed {
				logger.Warn("query failed", "operation", record.Entity, "rule", event.Rule, "cause", event.Cause, "why", event.Explain())
			}
		case events.DeadlinePassed:
			logger.Warn("deadline passed", "operation", record.Entity, "deadline", event.Deadline, "trace", record.Trace)
		case events.DiscrepancyRaised:
			logger.Warn("discrepancy raised", "operation", record.Entity, "kind", event.Kind, "detail", event.Detail)
		case events.IntentRefused:
			logger.Warn("published intent refused", "source", event.Source, "code", event.Code, "field", event.Field)
		case events.LossRecorded:
			logger.Error("the log may have lost records: run ledger recovery", "account", event.Account, "cause", event.Cause, "from", event.From, "to", event.To, "detail", event.Detail)
		case events.RecoveryEnded:
			logger.Info("account recovered", "account", event.Account, "actor", record.Actor, "proposed_by", event.ProposedBy)
		case events.AccountPaused:
			logger.Warn("account paused", "account", event.Account, "actor", record.Actor, "reason", event.Reason)
		case events.AccountResumed:
			logger.Info("account resumed", "account", event.Account, "actor", record.Actor, "reason", event.Reason)
		default:
		}
	}
}
