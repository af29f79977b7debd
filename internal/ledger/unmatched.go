package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

const (
	// UnmatchedFor is how long an unmatched webhook waits for its operation. It stays in the log for ever.
	UnmatchedFor = 30 * 24 * time.Hour
	// pollFor covers the lag of the reference index. Later, only the arrival of
	// the operation or its reference gives cause to look again.
	pollFor = 10 * time.Minute
	// pollForgottenFor replaces it for what a loss may have left in great number.
	pollForgottenFor = 5 * time.Second
	// shortHistory is the most records of one entity that are read for each new one, which keeps a flood's cost constant.
	shortHistory = 16
	// rememberedKept is how many pieces of evidence in longer histories are told from their repeats.
	rememberedKept = 16_384
)

// UnmatchedID names the place where webhooks wait for an operation id or a provider's reference.
func UnmatchedID(account events.AccountName, awaited string) events.EntityID {
	return events.NewEntityID(events.EntityUnmatched, string(account), awaited)
}

type keptID struct {
	entity  events.EntityID
	receipt events.ReceiptID
}

// keep stores evidence that no order could take, until what it awaits turns up. forgotten is
// set if that is an operation that the log may have lost. A repeat that is stored too does no harm.
func (l *Ledger) keep(ctx context.Context, e evidence, awaited string, forgotten events.OperationID) error {
	id := keptID{UnmatchedID(e.account, cmp.Or(awaited, string(e.receipt.ID))), e.receipt.ID}
	if l.keptLately.Contains(id) {
		return nil
	}
	last, err := l.noteOnLast(ctx, id.entity, e.caller(), func(last events.Record) (events.Record, error) {
		history, err := l.recent(ctx, id.entity, last)
		all, waiting := keptIn(history)
		if forgotten != "" {
			// What was delivered must wait again, since the log has lost the operation that took it.
			all = waiting
		}
		if err != nil || slices.ContainsFunc(all, func(kept evidence) bool { return kept.receipt.ID == e.receipt.ID }) {
			return events.Record{}, err
		}
		record := events.Record{Events: []events.Event{e.event()}}
		if awaited != "" {
			lasting := e.receipt.Report == "" && (l.Recovery(e.account).UnderWay() || (last.Watch != nil && last.Watch.Lasting))
			// Due at once: the operation may have turned up since it was looked for.
			record.Watch = &events.Watch{Account: e.account, Since: l.now(), Due: l.now(), Lasting: lasting, Forgotten: forgotten}
		}
		return record, nil
	})
	if err == nil && last.Version > shortHistory {
		l.keptLately.Add(id, struct{}{})
	}
	return err
}

// recent returns an unmatched entity's history if that is short, and otherwise its last record.
func (l *Ledger) recent(ctx context.Context, entity events.EntityID, last events.Record) ([]streams.Stored, error) {
	if last.Version <= 1 || last.Version > shortHistory {
		return []streams.Stored{{Record: last}}, nil
	}
	return l.config.Log.Load(ctx, entity, streams.Tip{})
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
	last, _, err := l.config.Log.Latest(ctx, entity)
	if err == nil && last.Sequence < seen {
		err = errStale
	}
	_, newest := keptIn([]streams.Stored{last})
	if err != nil || len(newest) == 0 || last.Record.Watch == nil {
		return time.Time{}, nil, err
	}
	watch, age := last.Record.Watch, l.now().Sub(last.Record.Time)
	again := l.now().Add(min(max(age, time.Second), time.Hour))
	if e := newest[0]; e.receipt.Report != "" && age < UnmatchedFor {
		if _, configured := l.config.Accounts[e.account]; !configured {
			return time.Time{}, nil, nil
		}
		return again, &Announcement{Account: e.account, Report: e.receipt.Report, entity: entity}, nil
	}
	delivered, err := l.deliverAll(ctx, entity, last.Record, newest)
	switch {
	case err != nil && (age < UnmatchedFor || watch.Lasting):
		return again, nil, err
	case delivered, age > pollFor, age > pollForgottenFor && watch.Forgotten != "":
		return time.Time{}, nil, nil
	default:
		return again, nil, nil
	}
}

// deliverAll ends the wait of an entity's evidence if all of it reaches an order. A long history is read only if its newest does.
func (l *Ledger) deliverAll(ctx context.Context, entity events.EntityID, last events.Record, newest []evidence) (bool, error) {
	if last.Version > shortHistory {
		if matched, err := l.deliver(ctx, newest, last.Watch.Forgotten); matched == "" {
			return false, err
		}
	}
	history, err := l.config.Log.Load(ctx, entity, streams.Tip{})
	if err != nil {
		return false, err
	}
	all, waiting := keptIn(history)
	if len(all) == 0 || lastRecord(history).Version < last.Version {
		return false, errStale
	}
	matched, err := l.deliver(ctx, waiting, last.Watch.Forgotten)
	if matched == "" {
		return len(waiting) == 0, err
	}
	return true, l.markDelivered(ctx, entity, len(all), matched)
}

// deliver routes evidence. It returns an operation only if all of it reached one, and the forgotten one, if any, is back.
func (l *Ledger) deliver(ctx context.Context, waiting []evidence, forgotten events.OperationID) (matched events.OperationID, err error) {
	missed := false
	for _, e := range waiting {
		view, err := l.route(ctx, e)
		if err != nil {
			return "", err
		}
		if view.Order == nil || (forgotten != "" && !admitted(view.Order, forgotten)) {
			missed = true
		} else {
			matched = view.Operation.ID
		}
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

// deliverKept gives an operation's order what was kept under the ids of the operation and of what it acts on.
func (l *Ledger) deliverKept(ctx context.Context, view View) error {
	op, subject := view.Operation, view.Order.SubjectOf(view.Operation)
	for _, awaited := range slices.Compact([]string{string(op.ID), string(subject.ID), string(subject.ProviderReference())}) {
		history, err := l.config.Log.Load(ctx, UnmatchedID(op.Account, awaited), streams.Tip{})
		if err != nil {
			return err
		}
		// What was delivered once may have gone with a damaged record.
		all, _ := keptIn(history)
		if _, err := l.deliver(ctx, all, ""); err != nil {
			return err
		}
	}
	return nil
}
