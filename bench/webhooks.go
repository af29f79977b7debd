package main

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

const webhookSecret = "bench-bench-bench-bench-bench-!!"

// approval is how the provider knows a payment.
type approval struct {
	PSPReference      string `json:"pspReference"`
	MerchantReference string `json:"merchantReference"`
}

// authorisationTemplate is the one webhook that Adyen sends for a card payment which it captures itself.
const authorisationTemplate = `{"live":"false","notificationItems":[{"NotificationRequestItem":{` +
	`"additionalData":{"authCode":"051234","cardSummary":"1111","expiryDate":"03/2030","hmacSignature":%q},` +
	`"amount":{"currency":"EUR","value":4200},"eventCode":"AUTHORISATION","eventDate":"2026-03-01T12:00:00+01:00",` +
	`"merchantAccountCode":%q,"merchantReference":%q,"operations":["CANCEL","CAPTURE","REFUND"],"paymentMethod":"visa",` +
	`"pspReference":%q,"reason":"051234:1111:03/2030","success":"true"}}]}`

func (a approval) signature() string {
	mac := hmac.New(sha256.New, []byte(webhookSecret))
	fmt.Fprintf(mac, "%s::%s:%s:4200:EUR:AUTHORISATION:true", a.PSPReference, merchantAccount, a.MerchantReference)
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (a approval) webhook() []byte {
	return fmt.Appendf(nil, authorisationTemplate, a.signature(), merchantAccount, a.MerchantReference, a.PSPReference)
}

// readWebhook is a peer's check of a delivery.
func readWebhook(r *http.Request) (approval, error) {
	var delivery struct {
		Items []struct {
			Item struct {
				approval
				AdditionalData struct {
					Signature string `json:"hmacSignature"`
				} `json:"additionalData"`
			} `json:"NotificationRequestItem"`
		} `json:"notificationItems"`
	}
	if json.NewDecoder(r.Body).Decode(&delivery) != nil || len(delivery.Items) != 1 {
		return approval{}, errors.New("the webhook is unreadable")
	}
	item := delivery.Items[0].Item
	if !hmac.Equal([]byte(item.AdditionalData.Signature), []byte(item.signature())) {
		return approval{}, errors.New("the webhook's signature is wrong")
	}
	return item.approval, nil
}

// withWebhook has each caller deliver its payment's webhook before it starts the next, so that none is left for later.
func (c *contender) withWebhook() {
	provider, pay := keepAlive(), c.pay
	c.pay = func(ctx context.Context, o order) (approval, error) {
		approved, err := pay(ctx, o)
		if err != nil {
			return approved, err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.webhookURL, bytes.NewReader(approved.webhook()))
		if err != nil {
			return approved, err
		}
		request.Header.Set("Content-Type", "application/json")
		_, err = exchange(provider, request)
		return approved, err
	}
}

func (b *bench) webhooks(ctx context.Context) error {
	l, err := b.startLedger(ctx, deployment{})
	if err != nil {
		return err
	}
	table, err := b.startPeer(ctx, "table", b.tablePool)
	if err != nil {
		return err
	}
	l.withWebhook()
	table.withWebhook()
	results, err := b.race(ctx, "with webhooks", b.fullLoad(), &l.contender, table)
	if err != nil {
		return err
	}
	b.note("with webhooks: %.2fx the table", results[0].rate/results[1].rate)
	return l.checkWebhooks(ctx)
}

// checkWebhooks makes sure that the ledger did not merely acknowledge them, or keep them as unmatched.
func (l *ledger) checkWebhooks(ctx context.Context) error {
	metrics, err := fetch(ctx, http.MethodGet, l.httpURL+"/metrics")
	if err != nil {
		return err
	}
	if stored := fmt.Sprintf("\nledger_webhooks_total{account=%q,result=\"stored\"} %v\n", l.account, float64(l.next())); !strings.Contains(string(metrics), stored) {
		return fmt.Errorf("the ledger has not stored one webhook for each of %d payments", l.next())
	}
	last, err := l.client.Submit(ctx, (l.next() - 1).intent(l.account), 0)
	if err != nil {
		return err
	}
	history, err := l.client.History(ctx, last.ID, "")
	if err == nil && !slices.ContainsFunc(history.Events, func(e client.Event) bool { return e.Type == events.TypeOf(events.WebhookReceived{}) }) {
		err = fmt.Errorf("the history of %s lacks its webhook", last.OrderID)
	}
	return err
}
