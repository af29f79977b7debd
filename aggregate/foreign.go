package aggregate

import (
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// maxForeign bounds what a misdirected endpoint can add to one operation. The first has already asked for a person.
const maxForeign = 50

// RecordForeignWebhook records, once, a signed event of another merchant or mode that names an operation.
type RecordForeignWebhook struct {
	Operation events.OperationID
	Webhook   events.ForeignWebhook
}

func (c RecordForeignWebhook) decide(d *Decision) error {
	op, err := d.find(c.Operation)
	if err != nil {
		return err
	}
	webhook := c.Webhook
	if slices.Contains(op.foreign, webhook.ID) || slices.Contains(op.receipts, webhook.ID) || len(op.foreign) >= maxForeign {
		return nil
	}
	d.emit(op.ID, webhook)
	// Another account's endpoint may well hear of the operation. Its own should never call it foreign.
	if webhook.Account == op.Account && !op.raised(events.DiscrepancyForeignWebhook, "", true) {
		whose := map[events.Mismatch]string{events.MismatchMode: "the other mode (test or live)", events.MismatchMerchant: "another merchant account"}
		d.emit(op.ID, events.DiscrepancyRaised{Kind: events.DiscrepancyForeignWebhook, Detail: fmt.Sprintf(
			"the signed webhook %s names this operation but is of %s, so it was not applied: check the settings of %s, and the payment at the provider",
			webhook.Name, whose[webhook.Mismatch], op.Account)})
	}
	return nil
}
