package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

const (
	// UnmatchedFor is how long an unmatched webhook waits for its operation. It stays in the log for ever.
	UnmatchedFor = 30 * 24 * time.Hour
	// pollFor covers the lag of the reference index. Later, only the arrival of
	// the operation or its reference gives cause to look again.
	pollFor = 10 * time.Minute
)

// UnmatchedID names the place where webhooks wait for an operation id or a provider's reference.
func UnmatchedID(account events.AccountName, awaited string) events.EntityID {
	return events.NewEntityID(events.EntityUnmatched, string(account), awaited)
}

// keep stores evidence that no order could take.
func (l *Ledger) keep(ctx context.Context, e evidence) error {
	awaited := cmp.Or(string(e.receipt.Operation), string(e.receipt.Payment), e.receipt.Report)
	entity := UnmatchedID(e.account, cmp.Or(awaited, string(e.receipt.ID)))
	return l.note(ctx, entity, e.caller(), func(history []streams.Stored) (events.Record, error) {
		all, _ := keptIn(history)
		if slices.ContainsFunc(all, func(kept evidence) bool { return kept.receipt.ID == e.receipt.ID }) {
			return events.Record{}, nil
		}
		record := events.Record{Events: []events.Event{e.event()}}
		if awaited != "" {
			// Due at once: the operation may have turned up since it was looked for.
			record.Watch = &events.Watch{Account: e.account, Since: l.now(), Due: l.now()}
		}
		return record, nil
	})
}

// keptIn returns an unmatched entity's evidence: all, and what is still waiting.
func keptIn(history []streams.Stored) (all, waiting []evidence) {
	matched := 0
	for _, stored := range history {
		for _, event := range stored.Record.Events {
			switch event := event.(type) {
			case events.WebhookReceived:
				all = append(all, evidence{account: event.Account, receipt: event.Receipt})
			case events.ReportMatched:
				all = append(all, evidence{account: event.Account, receipt: event.Receipt, fromReport: true})
			case events.WebhookMatched:
				matched = len(all)
			default:
			}
		}
	}
	return all, all[matched:]
}

// Rematch tries again to deliver an unmatched entity's evidence, and returns when
// to try next. A webhook that announces a report is for the caller to act on.
func (l *Ledger) Rematch(ctx context.Context, entity events.EntityID, seen streams.Sequence) (time.Time, *Announcement, error) {
	history, err := l.config.Log.Load(ctx, entity, streams.Tip{})
	if err == nil && seen > 0 && (len(history) == 0 || history[len(history)-1].Sequence < seen) {
		err = errStale
	}
	all, waiting := keptIn(history)
	if err != nil || len(waiting) == 0 {
		return time.Time{}, nil, err
	}
	age := l.now().Sub(lastRecord(history).Time)
	again := l.now().Add(min(max(age, time.Second), time.Hour))
	if first := waiting[0]; first.receipt.Report != "" && age < UnmatchedFor {
		if _, configured := l.config.Accounts[first.account]; !configured {
			return time.Time{}, nil, nil
		}
		return again, &Announcement{Account: first.account, Report: first.receipt.Report, entity: entity}, nil
	}
	matched, err := l.deliver(ctx, waiting)
	switch {
	case err != nil && age < UnmatchedFor:
		return again, nil, err
	case matched != "":
		return time.Time{}, nil, l.markDelivered(ctx, entity, len(all), matched)
	case age > pollFor:
		return time.Time{}, nil, nil
	default:
		return again, nil, nil
	}
}

// deliver routes evidence. It returns an operation only if all of it reached one.
func (l *Ledger) deliver(ctx context.Context, waiting []evidence) (matched events.OperationID, err error) {
	missed := false
	for _, e := range waiting {
		if matched, err = l.route(ctx, e); err != nil {
			return "", err
		}
		missed = missed || matched == ""
	}
	if missed {
		return "", nil
	}
	return matched, nil
}

// markDelivered ends the wait of an entity's first pieces of evidence.
func (l *Ledger) markDelivered(ctx context.Context, entity events.EntityID, count int, to events.OperationID) error {
	return l.note(ctx, entity, itself, func(history []streams.Stored) (events.Record, error) {
		// Evidence that came meanwhile has its own turn coming.
		if all, waiting := keptIn(history); len(all) != count || len(waiting) == 0 {
			return events.Record{}, nil
		}
		return events.Record{Events: []events.Event{events.WebhookMatched{Operation: to}}}, nil
	})
}

// deliverKept gives an operation's order what was kept under the ids of the operation and its payment.
func (l *Ledger) deliverKept(ctx context.Context, view View) error {
	op, payment := view.Operation, view.Order.PaymentOf(view.Operation)
	for _, awaited := range slices.Compact([]string{string(op.ID), string(payment.ID), string(payment.ProviderReference())}) {
		history, err := l.config.Log.Load(ctx, UnmatchedID(op.Account, awaited), streams.Tip{})
		if err != nil {
			return err
		}
		_, waiting := keptIn(history)
		if _, err := l.deliver(ctx, waiting); err != nil {
			return err
		}
	}
	return nil
}

// adoptUnmatched gives a new operation the evidence that waited for it, before
// anything is sent. After a restore that may be all that says it has already run.
func (l *Ledger) adoptUnmatched(ctx context.Context, d *aggregate.Decision, op *aggregate.Operation) error {
	entity := UnmatchedID(op.Account, string(op.ID))
	if !l.config.Index.Watches(entity) {
		return nil
	}
	history, err := l.config.Log.Load(ctx, entity, streams.Tip{})
	if err != nil {
		return err
	}
	all, _ := keptIn(history)
	for _, e := range all {
		if err := d.Decide(e.command()); err != nil {
			return err
		}
	}
	return nil
}
