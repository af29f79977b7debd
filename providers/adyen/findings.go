package adyen

import (
	"cmp"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// meaning is what an event code says when its success is "true". If it is
// refusable, "false" is that kind's failure; otherwise "false" says nothing.
type meaning struct {
	kind      events.Kind
	status    events.Status
	refusable bool
	reason    events.Reason
}

var eventCodes = map[string]meaning{
	"AUTHORISATION":    {events.KindPayment, events.StatusAuthorized, true, ""},
	"OFFER_CLOSED":     {events.KindPayment, events.StatusAbandoned, false, events.ReasonAbandoned},
	"EXPIRE":           {events.KindPayment, events.StatusCanceled, false, events.ReasonExpired},
	"CAPTURE":          {events.KindCapture, events.StatusSucceeded, true, ""},
	"CAPTURE_FAILED":   {events.KindCapture, events.StatusUndone, false, events.ReasonCaptureFailed},
	"CANCELLATION":     {events.KindCancel, events.StatusSucceeded, true, ""},
	"TECHNICAL_CANCEL": {events.KindCancel, events.StatusSucceeded, true, ""},
	"REFUND":           {events.KindRefund, events.StatusSucceeded, true, ""},
	// Which of the two it was is unsigned. As a refund it leaves the least to give back.
	"CANCEL_OR_REFUND":           {events.KindRefund, events.StatusSucceeded, false, "cancel_or_refund"},
	"REFUND_FAILED":              {events.KindRefund, events.StatusUndone, false, "refund_failed"},
	"REFUNDED_REVERSED":          {events.KindRefund, events.StatusUndone, false, "refund_reversed"},
	"NOTIFICATION_OF_CHARGEBACK": {events.KindDispute, events.StatusProcessing, false, ""},
	"CHARGEBACK":                 {events.KindDispute, events.StatusSucceeded, false, ""},
	"CHARGEBACK_REVERSED":        {events.KindDispute, events.StatusUndone, false, ""},
	"SECOND_CHARGEBACK":          {events.KindDispute, events.StatusLost, false, ""},
	"PREARBITRATION_LOST":        {events.KindDispute, events.StatusLost, false, ""},
}

// receipt reduces a verified item. Adyen gives no event id, so the signed text
// is its identity, with the date where one text can be news twice.
func (i *item) receipt() events.Receipt {
	receipt := events.Receipt{
		Name: string(adapter.Reason(i.EventCode, "UNKNOWN")), Operation: adapter.Operation(i.MerchantReference),
	}
	identity := i.signed()
	means, known := eventCodes[i.EventCode]
	switch {
	case i.EventCode == "REPORT_AVAILABLE":
		if i.Success == "true" {
			receipt.Report = string(adapter.Reference(i.PSPReference))
		}
	case i.EventCode == "AUTHORISATION":
		receipt.Payment = adapter.Reference(i.PSPReference)
	case !known, means.kind == events.KindPayment, means.kind == events.KindDispute:
		receipt.Payment = adapter.Reference(cmp.Or(i.OriginalReference, i.PSPReference))
	default:
		receipt.Payment = adapter.Reference(i.OriginalReference)
	}
	if found, ok := i.finding(means, receipt); ok {
		receipt.Findings = []events.Finding{found}
		if !found.At.IsZero() {
			identity += ":" + found.At.Format(time.RFC3339Nano)
		}
	}
	receipt.ID = events.ReceiptID(events.Sum([]byte(identity))[:32])
	return receipt
}

func (i *item) finding(means meaning, receipt events.Receipt) (events.Finding, bool) {
	found := events.Finding{
		Kind: means.kind, Status: means.status, Reason: means.reason, Operation: receipt.Operation,
		Reference: adapter.Reference(i.PSPReference), Payment: receipt.Payment,
	}
	if i.Success == "false" && means.refusable {
		found.Status, found.Reason = events.StatusFailed, "refused" // Adyen's own reason is unsigned prose.
	} else if i.Success != "true" || means.kind == "" {
		return events.Finding{}, false
	}
	if value, err := i.Amount.Value.Int64(); err == nil {
		found.Money = amount{Currency: i.Amount.Currency, Value: value}.found()
	}
	if means.kind == events.KindPayment {
		found.Reference, found.Payment = receipt.Payment, ""
	}
	if means.kind == events.KindCapture {
		found.At = i.date()
	}
	return found, true
}

// date is the one unsigned field in use: nothing else tells a recovered capture
// from a repeat of the first. It is zero if it cannot be stored.
func (i *item) date() time.Time {
	at, err := time.Parse(time.RFC3339, i.EventDate)
	if at = at.UTC(); err != nil || at.Year() < 2000 || at.Year() > 9999 {
		return time.Time{}
	}
	return at
}
