package ledger

import (
	"context"
	"errors"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// ReceiveForeign records a signed event of another merchant or mode on the
// operation that it names. One that names none of ours is dropped.
func (l *Ledger) ReceiveForeign(ctx context.Context, webhook events.ForeignWebhook) error {
	byReference, err := l.config.Index.Lookup(ctx, webhook.Account, webhook.Payment)
	if err != nil {
		return err
	}
	for _, id := range []events.OperationID{webhook.Operation, byReference} {
		if id == "" {
			continue
		}
		_, err := l.change(ctx, id, evidence{account: webhook.Account}.caller(), aggregate.RecordForeignWebhook{Operation: id, Webhook: webhook})
		if errors.Is(err, streams.ErrDamaged) {
			// It is kept for the quarantined order as a webhook that says nothing.
			receipt := events.Receipt{ID: "foreign." + webhook.ID, Name: webhook.Name, BodyDigest: webhook.BodyDigest, Operation: id}
			return l.keep(ctx, evidence{account: webhook.Account, receipt: receipt}, string(id), "")
		}
		if !notFound(err) {
			return err
		}
	}
	return nil
}
