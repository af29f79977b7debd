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

func (l *Ledger) keepUnmatched(ctx context.Context, account events.AccountName, receipt events.Receipt) error {
	awaited := cmp.Or(string(receipt.Operation), string(receipt.Payment), receipt.Report)
	entity := UnmatchedID(account, cmp.Or(awaited, string(receipt.ID)))
	return l.note(ctx, entity, webhookCaller(account), func(history []streams.Stored) (events.Record, error) {
		all, _ := webhooksIn(history)
		if slices.ContainsFunc(all, func(w events.WebhookReceived) bool { return w.ID == receipt.ID }) {
			return events.Record{}, nil
		}
		record := events.Record{Events: []events.Event{events.WebhookReceived{Account: account, Receipt: receipt}}}
		if awaited != "" {
			// Due at once: the operation may have turned up since it was looked for.
			record.Watch = &events.Watch{Account: account, Since: l.now(), Due: l.now()}
		}
		return record, nil
	})
}

// webhooksIn returns an unmatched entity's webhooks: all, and those still waiting.
func webhooksIn(history []streams.Stored) (all, waiting []events.WebhookReceived) {
	matched := 0
	for _, stored := range history {
		for _, event := range stored.Record.Events {
			switch event := event.(type) {
			case events.WebhookReceived:
				all = append(all, event)
			case events.WebhookMatched:
				matched = len(all)
			}
		}
	}
	return all, all[matched:]
}

// rematch tries again to deliver waiting webhooks, and returns when to try next.
func (l *Ledger) rematch(ctx context.Context, entity events.EntityID, seen streams.Sequence) (time.Time, error) {
	history, err := l.config.Log.Load(ctx, entity, streams.Tip{})
	if err == nil && seen > 0 && (len(history) == 0 || history[len(history)-1].Sequence < seen) {
		err = errStale
	}
	all, waiting := webhooksIn(history)
	if err != nil || len(waiting) == 0 {
		return time.Time{}, err
	}
	age := l.now().Sub(history[len(history)-1].Record.Time)
	again := l.now().Add(min(max(age, time.Second), time.Hour))
	var matched events.OperationID
	delivered := 0
	for _, webhook := range waiting {
		id, done, err := l.deliver(ctx, webhook)
		switch {
		case err != nil && age < UnmatchedFor:
			return again, err
		case done:
			matched, delivered = id, delivered+1
		}
	}
	if delivered < len(waiting) {
		if age > pollFor {
			return time.Time{}, nil
		}
		return again, nil
	}
	return time.Time{}, l.note(ctx, entity, itself, func(latest []streams.Stored) (events.Record, error) {
		// A webhook that came meanwhile has its own turn coming.
		if now, still := webhooksIn(latest); len(now) != len(all) || len(still) == 0 {
			return events.Record{}, nil
		}
		return events.Record{Events: []events.Event{events.WebhookMatched{Operation: matched}}}, nil
	})
}

func (l *Ledger) deliver(ctx context.Context, webhook events.WebhookReceived) (events.OperationID, bool, error) {
	if webhook.Report != "" && l.config.Evidence != nil {
		err := l.config.Evidence.Download(ctx, webhook.Account, webhook.Report)
		return "", err == nil, err
	}
	command := aggregate.ReceiveWebhook{Account: webhook.Account, Receipt: webhook.Receipt}
	id, err := l.route(ctx, webhook.Account, webhook.Receipt, webhookCaller(webhook.Account), command)
	return id, err == nil && id != "", err
}

// adoptUnmatched gives a new operation the webhooks that waited for it, before
// anything is sent. After a restore they may be all that says it has already run.
func (l *Ledger) adoptUnmatched(ctx context.Context, d *aggregate.Decision, op *aggregate.Operation) error {
	entity := UnmatchedID(op.Account, string(op.ID))
	if !l.config.Host.Watches(entity) {
		return nil
	}
	history, err := l.config.Log.Load(ctx, entity, streams.Tip{})
	if err != nil {
		return err
	}
	all, _ := webhooksIn(history)
	for _, webhook := range all {
		if err := d.Decide(aggregate.ReceiveWebhook{Account: webhook.Account, Receipt: webhook.Receipt}); err != nil {
			return err
		}
	}
	return nil
}
