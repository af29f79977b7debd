package projections

import (
	"context"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// providerObject is an id that a provider has used of an operation beyond its own, such as its charge's or a dispute's.
type providerObject struct {
	Reference events.Reference   `db:"provider_reference"`
	Operation events.OperationID `db:"operation_id"`
}

var objectsTable = &table{name: "provider_objects", columns: columnsOf[providerObject](), key: []string{"provider_reference", "operation_id"}}

func objectsIn(record *events.Record, o *Operation) (found []*providerObject) {
	note := func(reference, payment events.Reference) {
		if reference != o.ProviderReference && reference != payment {
			found = append(found, &providerObject{bounded(reference), o.ID})
		}
	}
	for _, event := range record.Events {
		for _, f := range events.FindingsOf(event) {
			for _, reference := range f.References() {
				note(reference, f.Payment)
			}
		}
		if webhook, ok := event.(events.WebhookReceived); ok {
			for _, reference := range webhook.Others {
				note(reference, webhook.Payment)
			}
		}
	}
	return found
}

// Dispute is a row of the disputes table.
type Dispute struct {
	Payment events.OperationID `db:"payment_id"`
	ID      events.Reference
	Status  events.DisputeStatus
	events.Money
	Reason   events.Reason
	Deadline time.Time
}

var disputesTable = &table{name: "disputes", columns: columnsOf[Dispute](), key: []string{"payment_id", "id"}}

func replaceDisputes(ctx context.Context, db session, payment events.EntityID, disputes []events.Dispute) error {
	if err := db.exec(ctx, "DELETE FROM disputes WHERE payment_id = ?", payment); err != nil {
		return err
	}
	rows := make([]*Dispute, len(disputes))
	for i, d := range disputes {
		rows[i] = &Dispute{events.OperationID(payment), bounded(d.ID), d.Status, d.Money, d.Reason, d.Deadline}
	}
	return insert(ctx, db, disputesTable, disputesTable.keeping(), rows)
}

// lastWebhook is when an account's provider was last heard from.
type lastWebhook struct {
	Account    events.AccountName
	ReceivedAt time.Time `db:"received_at"`
}

var lastWebhooksTable = &table{name: "last_webhooks", columns: columnsOf[lastWebhook](), key: []string{"account"}}

func saveLastWebhooks(ctx context.Context, db session, batch []streams.Stored) error {
	var rows []*lastWebhook
	for i := len(batch) - 1; i >= 0; i-- {
		for _, event := range batch[i].Record.Events {
			if e, ok := event.(events.WebhookReceived); ok && !batch[i].Reinstated && !slices.ContainsFunc(rows, func(r *lastWebhook) bool { return r.Account == e.Account }) {
				rows = append(rows, &lastWebhook{e.Account, batch[i].Record.Time})
			}
		}
	}
	return insert(ctx, db, lastWebhooksTable, lastWebhooksTable.replacing(), rows)
}
