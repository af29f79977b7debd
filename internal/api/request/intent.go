package request

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
)

var (
	paymentOnly  = []string{"order_amount", "customer", "payment_method", "destination", "return_url", "capture", "flow", "send_within"}
	intentFields = slices.Concat(
		[]string{"order_id", "type", "reference", "account", "amount", "currency"},
		paymentOnly, []string{"payment_id", "transfer", "supersedes", "provider_params", "wait"})
)

// IntentFields names what a caller may give of an intent. The ledger fills in the rest.
func IntentFields() []string { return slices.Clone(intentFields) }

// Submission is the request of the verb submit.
type Submission struct {
	events.Intent
	// Wait is how long to wait for the operation to leave pending, such as "5s". Without it, the reply comes once the intent is durable.
	Wait Wait `json:"wait,omitempty"`
}

// ReadRequest reads it as a published intent is read.
func (s *Submission) ReadRequest(data []byte) error {
	intent, wait, err := Intent(data)
	*s = Submission{intent, Wait(wait)}
	return err
}

// Intent reads an intent and its wait. With an error it still returns the order
// id, if that could be read.
func Intent(data []byte) (events.Intent, time.Duration, error) {
	f := Read(data, intentFields...)
	f.Require("order_id", "type")
	intent := events.Intent{
		OrderID:        events.OrderID(f.Text("order_id", maxToken)),
		Type:           OneOf(f, "type", events.KindPayment, events.KindCapture, events.KindCancel, events.KindRefund, events.KindTransfer, events.KindTransferReversal, events.KindPayout),
		Reference:      f.CallersID("reference"),
		Account:        events.AccountName(f.Token("account")),
		Amount:         events.Amount(f.Count("amount", 1, int64(events.MaxAmount), "minor units")),
		Currency:       f.currency("currency"),
		Customer:       f.Token("customer"),
		PaymentMethod:  f.Token("payment_method"),
		Destination:    f.Token("destination"),
		ReturnURL:      f.returnURL(),
		Capture:        OneOf(f, "capture", events.CaptureAutomatic, events.CaptureManual),
		Flow:           OneOf(f, "flow", events.FlowHosted),
		Supersedes:     f.OperationID("supersedes"),
		OrderAmount:    events.Amount(f.Count("order_amount", 1, int64(events.MaxAmount), "minor units")),
		PaymentID:      f.OperationID("payment_id"),
		Transfer:       f.OperationID("transfer"),
		ProviderParams: f.Object("provider_params"),
		SendWithin:     f.sendWithin(),
	}
	// An order that exists stays refundable, whatever its id holds.
	if !intent.Type.ChangesPayment() {
		intent.OrderID = events.OrderID(f.CallersID("order_id"))
	}
	wait := f.Wait(0)
	f.checkShape(intent.Type)
	if f.err != nil {
		return events.Intent{OrderID: intent.OrderID}, 0, f.err
	}
	return intent, wait, nil
}

func (f *Fields) checkShape(kind events.Kind) {
	foreign := paymentOnly
	switch kind {
	case events.KindPayment:
		foreign = []string{"payment_id"}
		f.Require("account", "amount", "currency")
		if f.Has("reference") && !f.Has("order_amount") {
			f.Refuse("reference", "makes a payment one part of an order, which needs order_amount")
		} else if f.Has("order_amount") {
			f.Require("reference")
		}
	case events.KindRefund:
		f.Require("reference", "amount")
	case events.KindCancel:
		foreign = append([]string{"amount"}, paymentOnly...)
	case events.KindTransfer:
		foreign = without(paymentOnly, "destination")
		f.Require("reference", "account", "amount", "currency", "destination")
	case events.KindTransferReversal:
		foreign = append([]string{"payment_id"}, paymentOnly...)
		f.Require("transfer")
	case events.KindPayout:
		foreign = append([]string{"payment_id"}, without(paymentOnly, "destination")...)
		f.Require("account", "amount", "currency")
	case events.KindCapture, events.KindDispute:
	}
	if kind != events.KindTransferReversal && f.Has("transfer") {
		f.Refuse("transfer", "does not apply to a "+string(kind))
	}
	for _, name := range foreign {
		if f.Has(name) {
			f.Refuse(name, "does not apply to a "+string(kind))
		}
	}
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(each string) bool { return each == name })
}

func (f *Fields) currency(name string) events.Currency {
	currency, known := events.ParseCurrency(f.Text(name, maxToken))
	if f.Has(name) && !known {
		f.Refuse(name, `is not an ISO 4217 code, such as "EUR"`)
	}
	return currency
}

func (f *Fields) returnURL() string {
	address := f.screened("return_url", maxProse, sensitive)
	if address == "" {
		return ""
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme == "" || parsed.User != nil {
		f.Refuse("return_url", "must be an absolute URL without a user or password")
	}
	return address
}

// sendWithinMax is far beyond the life of any provider's key.
const sendWithinMax = 90 * 24 * time.Hour

func (f *Fields) sendWithin() events.Duration {
	if !f.Has("send_within") {
		return 0
	}
	within, err := time.ParseDuration(strings.Trim(string(f.values["send_within"]), `"`))
	if err != nil || within < time.Millisecond || within > sendWithinMax {
		f.Refuse("send_within", `must be a duration such as "15m", from 1ms to 2160h`)
	}
	return events.Duration(within)
}
