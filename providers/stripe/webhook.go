package stripe

import (
	"cmp"
	"crypto/hmac"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v85"
	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// event has only the fields that every API version shares.
type event struct {
	ID       string        `json:"id"`
	Type     sdk.EventType `json:"type"`
	Livemode bool          `json:"livemode"`
	Account  string        `json:"account"`
	// Context is a thin event's word for Account.
	Context string `json:"context"`
	Data    struct {
		Object json.RawMessage `json:"object"`
	} `json:"data"`
	// Related is all that a thin event says of its object.
	Related struct {
		ID   string `json:"id"`
		Type string `json:"type"`
	} `json:"related_object"`
}

// ReadWebhook verifies a delivery and returns its one receipt. An event of a
// type that the ledger does not use has no findings. One that is thin, or whose
// object has an unknown shape, says where Complete is to read it.
func (p *Provider) ReadWebhook(header http.Header, body []byte, now time.Time) ([]events.Receipt, error) {
	if err := p.verify(header.Get("Stripe-Signature"), body, now); err != nil {
		return nil, err
	}
	if err := adapter.CheckWebhookBody(body); err != nil {
		return nil, err
	}
	var news event
	if json.Unmarshal(body, &news) != nil || !adapter.IsToken(news.ID) || !adapter.IsToken(string(news.Type)) {
		return nil, errors.New("webhook is not a Stripe event with an id and a type")
	}
	subject := object{ID: news.Related.ID, Object: news.Related.Type}
	readable := json.Unmarshal(news.Data.Object, &subject) == nil
	receipt := events.Receipt{ID: events.ReceiptID(news.ID), Name: string(news.Type), BodyDigest: events.Sum(body)}
	account := cmp.Or(news.Account, news.Context)
	// Of all that a connected account does, the ledger makes only payouts.
	ours := subject.is(objectPayout) && adapter.IsToken(account) && (!readable || subject.operation() != "")
	switch subject.describe(&receipt); {
	case news.Livemode != p.live:
		return nil, &providers.ForeignError{Webhooks: []events.ForeignWebhook{receipt.Foreign(events.MismatchMode)}}
	case news.Account != "" && !ours:
		return nil, &providers.ForeignError{Webhooks: []events.ForeignWebhook{receipt.Foreign(events.MismatchMerchant)}}
	case readable:
		subject.addFindings(&receipt, news.Type, news.Account)
	case ours:
		receipt.Fetched = account + pathOf(subject.Object, subject.ID)
	default:
		receipt.Fetched, receipt.Findings = pathOf(subject.Object, subject.ID), ifUnknown(news.Type, &receipt)
	}
	return []events.Receipt{receipt}, nil
}

// describe tells a receipt whom its object concerns.
func (o *object) describe(receipt *events.Receipt) {
	receipt.Operation, receipt.Payment = o.operation(), o.payment()
	if o.is(objectIntent) {
		receipt.Payment = o.reference()
	}
}

// addFindings reads the object, which is the connected account's if there is one.
func (o *object) addFindings(receipt *events.Receipt, name sdk.EventType, account string) {
	if o.isMoneyOut() && o.operation() != "" {
		receipt.Findings = moneyOutFindings(o, account)
		return
	}
	if o.is(objectSession) {
		receipt.Findings = sessionFindings(o, name == sdk.EventTypeCheckoutSessionAsyncPaymentFailed)
		return
	}
	// An object of no payment comes of an API that the ledger does not use.
	if receipt.Payment != "" {
		receipt.Findings = append(eventFindings(name, o), ifUnknown(name, receipt)...)
	}
	if len(receipt.Findings) == 0 && o.is(objectCharge) {
		receipt.Others = []events.Reference{o.reference()}
	}
}

// ifUnknown flags an event of a type that is in no list, if it names a payment.
func ifUnknown(name sdk.EventType, receipt *events.Receipt) []events.Finding {
	if receipt.Payment == "" || knownEvent(name) {
		return nil
	}
	return []events.Finding{unrecognized(receipt.Operation, receipt.Name)}
}

func eventFindings(name sdk.EventType, subject *object) []events.Finding {
	switch {
	case subject.is(objectIntent):
		return intentFindings(subject, subject.operation())
	case subject.is(objectCharge):
		return chargeFindings(name, subject)
	case subject.is(objectRefund):
		return refundFindings(subject)
	case subject.is(objectDispute):
		return disputeFindings(subject)
	case subject.is(objectReview):
		return reviewFindings(subject)
	}
	return nil
}

// verify checks the signature against the ledger's clock. stripe-go's own check
// reads the machine's, and accepts any time in the future.
func (p *Provider) verify(header string, body []byte, now time.Time) error {
	var signedAt time.Time
	var signatures [][]byte
	for part := range strings.SplitSeq(header, ",") {
		switch scheme, value, _ := strings.Cut(strings.TrimSpace(part), "="); scheme {
		case "t":
			if seconds, err := strconv.ParseInt(value, 10, 64); err == nil {
				signedAt = time.Unix(seconds, 0)
			}
		case "v1":
			if signature, err := hex.DecodeString(value); err == nil {
				signatures = append(signatures, signature)
			}
		}
	}
	for _, secret := range p.secrets.Load().webhook {
		expected := webhook.ComputeSignature(signedAt, body, secret)
		for _, signature := range signatures {
			if !hmac.Equal(expected, signature) {
				continue
			}
			if now.Sub(signedAt).Abs() > webhook.DefaultTolerance {
				return fmt.Errorf("%w: its time is more than 5 minutes from this clock", providers.ErrBadSignature)
			}
			return nil
		}
	}
	return providers.ErrBadSignature
}
