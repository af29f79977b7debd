package engine

import (
	"context"
	"errors"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/events/plainjson"
	"github.com/opledger/opledger/streams"
)

var feeds = streams.Feeds()

// announce offers a batch's notices to the feeds. Every ledger derives the same
// ones from the log, and the relays see to it that each is written once.
func (e *Engine) announce(ctx context.Context, batch []streams.Stored) error {
	notices, err := noticesOf(batch)
	if err != nil {
		return err
	}
	for _, feed := range feeds {
		err = errors.Join(err, e.options.Log.Relay(feed).Offer(ctx, notices[feed]...))
	}
	return err
}

// NoticesFor derives a feed again, as for what it has lost or trimmed.
func NoticesFor(feed streams.Feed) streams.Derive {
	return func(batch []streams.Stored) ([]streams.Notice, error) {
		notices, err := noticesOf(batch)
		return notices[feed], err
	}
}

func noticesOf(batch []streams.Stored) (map[streams.Feed][]streams.Notice, error) {
	notices := map[streams.Feed][]streams.Notice{}
	for i := range batch {
		stored := &batch[i]
		if stored.Reinstated {
			continue
		}
		for index, event := range stored.Record.Events {
			feed, notice, err := noticeOf(&stored.Record, index, event)
			if err != nil {
				return nil, err
			}
			if feed != "" {
				notice.Source, notice.Index = stored.Sequence, index
				notices[feed] = append(notices[feed], notice)
			}
		}
	}
	return notices, nil
}

func noticeOf(record *events.Record, index int, event events.Event) (feed streams.Feed, notice streams.Notice, err error) {
	id := events.OperationID(record.Entity)
	switch event := event.(type) {
	case events.StateChanged:
		if adopts(record) || event.Reason == events.ReasonWithdrawn {
			return "", notice, nil
		}
		feed, notice.Subject = streams.FeedOutcomes, streams.OutcomeSubject(event.To, id)
		notice.Data, err = plainjson.Marshal(client.Outcome{
			ID: id, OrderID: event.OrderID, Type: event.Kind, Reference: event.Reference, Account: event.Account,
			Amount: event.Amount, Currency: event.Currency, State: event.To, PreviousState: event.From, Reason: event.Reason,
			ProviderReference: event.ProviderReference, MayPayAgain: event.MayPayAgain, SavedPaymentMethod: event.SavedPaymentMethod,
			CustomerMessage: aggregate.CustomerMessage(event.Kind, event.To, event.Reason, event.MayPayAgain),
			Version:         int(event.VersionBase) + record.Version + index, Time: record.Time,
		})
	case events.OrderChanged:
		change := client.ChangeOf(event)
		change.Version, change.Time = int(event.VersionBase)+record.Version+index, record.Time
		feed, notice.Subject = streams.FeedOrders, streams.OrderSubject(record.Entity)
		notice.Data, err = plainjson.Marshal(change)
	case events.IntentRefused:
		feed, notice.Subject = streams.FeedOutcomes, streams.RefusedSubject(event.Source)
		notice.Data, err = plainjson.Marshal(client.Refusal{
			Source: event.Source, MessageID: event.MessageID, Sequence: event.Sequence, OrderID: event.OrderID, Time: record.Time,
			Error: client.Error{Code: client.Code(event.Code), Message: event.Message, Field: event.Field},
		})
	case events.FulfilmentDecided:
		feed, notice.Subject = streams.FeedFulfilments, streams.FulfilmentSubject(event.Operation)
		notice.Data, err = plainjson.Marshal(client.Fulfilment{
			ID: event.ID, OrderID: event.OrderID, OperationID: event.Operation, Amount: event.Amount, Currency: event.Currency, DecidedAt: record.Time,
		})
	default:
	}
	return feed, notice, err
}

// adopts reports whether a record adopts a payment. Its outcome is old news, on which a service must not act again.
func adopts(record *events.Record) bool {
	return len(record.Events) > 1 && events.TypeOf(record.Events[1]) == events.TypeOf(events.PaymentAdopted{})
}
