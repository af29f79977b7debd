package adyen

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// itemsMax is well above the one item of a JSON delivery.
const itemsMax = 100

type delivery struct {
	Live  string  `json:"live"`
	Items []entry `json:"notificationItems"`
}

type entry struct {
	Item *item `json:"NotificationRequestItem"`
}

// item has the eight signed fields, then the unsigned ones.
type item struct {
	PSPReference      string `json:"pspReference"`
	OriginalReference string `json:"originalReference"`
	MerchantAccount   string `json:"merchantAccountCode"`
	MerchantReference string `json:"merchantReference"`
	Amount            struct {
		Value    json.Number `json:"value"`
		Currency string      `json:"currency"`
	} `json:"amount"`
	EventCode      string         `json:"eventCode"`
	Success        string         `json:"success"`
	EventDate      string         `json:"eventDate"`
	AdditionalData additionalData `json:"additionalData"`
}

// ReadWebhook verifies every item of a delivery and returns a receipt for each
// that is this merchant account's.
func (p *Provider) ReadWebhook(_ http.Header, body []byte, _ time.Time) ([]events.Receipt, error) {
	if err := adapter.CheckWebhookBody(body); err != nil {
		return nil, err
	}
	var news delivery
	if json.Unmarshal(body, &news) != nil || len(news.Items) == 0 {
		return nil, errors.New("webhook is not an Adyen notification in JSON")
	}
	if len(news.Items) > itemsMax {
		return nil, errors.New("webhook has more than 100 items")
	}
	if slices.ContainsFunc(news.Items, func(e entry) bool { return e.Item == nil || !p.verify(e.Item) }) {
		return nil, providers.ErrBadSignature
	}
	var receipts []events.Receipt
	var foreign []events.ForeignWebhook
	digest := events.Sum(body)
	for _, entry := range news.Items {
		receipt := entry.Item.receipt()
		switch receipt.BodyDigest = digest; {
		case entry.Item.MerchantAccount != p.merchantAccount:
			foreign = append(foreign, receipt.Foreign(events.MismatchMerchant))
		case news.Live != strconv.FormatBool(p.live) && !p.modeGuessed:
			foreign = append(foreign, receipt.Foreign(events.MismatchMode))
		default:
			receipts = append(receipts, receipt)
		}
	}
	if len(foreign) > 0 {
		return receipts, &providers.ForeignError{Webhooks: foreign}
	}
	return receipts, nil
}

// Complete has nothing to read: Adyen's webhooks are whole.
func (*Provider) Complete(_ context.Context, _ providers.Transport, receipt events.Receipt) (events.Receipt, error) {
	return receipt, nil
}

// signed returns the text that Adyen signs. Nothing in it is escaped.
func (i *item) signed() string {
	return strings.Join([]string{
		i.PSPReference, i.OriginalReference, i.MerchantAccount, i.MerchantReference,
		string(i.Amount.Value), i.Amount.Currency, i.EventCode, i.Success,
	}, ":")
}

func (p *Provider) verify(i *item) bool {
	const separators = 7
	signed := i.signed()
	// A colon in any other field would let one signature fit two different items.
	if strings.Count(signed, ":") != separators+strings.Count(i.MerchantReference, ":") {
		return false
	}
	signature, err := base64.StdEncoding.DecodeString(i.AdditionalData.Signature)
	if err != nil {
		return false
	}
	for _, key := range p.secrets.Load().webhookKeys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(signed))
		if hmac.Equal(mac.Sum(nil), signature) {
			return true
		}
	}
	return false
}
