package webhooks

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// delivery is the events of one verified request.
type delivery struct {
	receipts []events.WebhookReceived
	// foreign holds those that no account takes as its own.
	foreign []events.ForeignWebhook
}

// read verifies a body for the account that it was sent to. One endpoint can serve
// several merchant accounts, so its foreign events are offered to the other accounts,
// each of which verifies them with its own secrets.
func read(adapters map[events.AccountName]providers.Provider, account events.AccountName, header http.Header, body []byte) (delivery, error) {
	var d delivery
	receipts, err := adapters[account].ReadWebhook(header, body, time.Now())
	for _, receipt := range receipts {
		d.receipts = append(d.receipts, events.WebhookReceived{Account: account, Receipt: receipt})
	}
	foreign, ok := errors.AsType[*providers.ForeignError](err)
	if !ok {
		return d, err
	}
	for _, webhook := range foreign.Webhooks {
		webhook.Account = account
		d.foreign = append(d.foreign, webhook)
	}
	for _, other := range slices.Sorted(maps.Keys(adapters)) {
		if other != account {
			receipts, _ := adapters[other].ReadWebhook(header, body, time.Now()) // An account that refuses them has none.
			d.claim(other, receipts)
		}
	}
	return d, nil
}

func (d *delivery) claim(account events.AccountName, receipts []events.Receipt) {
	for _, receipt := range receipts {
		if i := slices.IndexFunc(d.foreign, func(f events.ForeignWebhook) bool { return f.ID == receipt.ID }); i >= 0 {
			d.foreign = slices.Delete(d.foreign, i, i+1)
			d.receipts = append(d.receipts, events.WebhookReceived{Account: account, Receipt: receipt})
		}
	}
}

func (d *delivery) store(ctx context.Context, ledger Ledger) error {
	for _, webhook := range d.receipts {
		if err := ledger.Receive(ctx, webhook.Account, webhook.Receipt); err != nil {
			return err
		}
	}
	for _, webhook := range d.foreign {
		if err := ledger.ReceiveForeign(ctx, webhook); err != nil {
			return err
		}
	}
	return nil
}
