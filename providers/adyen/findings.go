package adyen

import (
	"cmp"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// receipt reduces a verified item. Adyen gives no event id, so the signed text
// is its identity, with the date where one text can be news twice.
func (i *item) receipt() events.Receipt {
	receipt := events.Receipt{
		Name: string(adapter.Reason(i.EventCode, "UNKNOWN")), Operation: adapter.Operation(i.MerchantReference),
	}
	identity := i.signed()
	means := meaningOf(i.EventCode)
	switch {
	case i.EventCode == "REPORT_AVAILABLE":
		if i.Success == "true" {
			receipt.Report = string(adapter.Reference(i.PSPReference))
		}
	case i.EventCode == "AUTHORISATION":
		receipt.Payment = adapter.Reference(i.PSPReference)
	case means.kind == "", means.kind == events.KindPayment, means.kind == events.KindDispute:
		receipt.Payment = adapter.Reference(cmp.Or(i.OriginalReference, i.PSPReference))
	default:
		receipt.Payment = adapter.Reference(i.OriginalReference)
	}
	if found, ok := i.finding(means, receipt); ok {
		receipt.Findings = []events.Finding{found}
		if found.Status == events.StatusAuthorized {
			receipt.Findings = i.AdditionalData.beside(found)
		}
		if !found.At.IsZero() {
			identity += ":" + found.At.Format(time.RFC3339Nano)
		}
	}
	if i.EventCode == "TECHNICAL_CANCEL" && i.MerchantReference == "" {
		receipt.Cancel = adapter.Reference(i.PSPReference)
	}
	if receipt.Operation == "" && adapter.Reference(i.MerchantReference) != "" {
		receipt.Others = []events.Reference{events.Reference(i.MerchantReference)}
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
		found.Status, found.Reason = events.StatusFailed, events.ReasonDeclined // Adyen's own reason is unsigned prose.
	} else if i.Success != "true" || means.kind == "" {
		return events.Finding{}, false
	}
	if means == needsPerson {
		return events.Finding{Kind: means.kind, Status: means.status, Operation: receipt.Operation, Reason: events.Reason(receipt.Name)}, true
	}
	if value, err := i.Amount.Value.Int64(); err == nil {
		found.Money = amount{Currency: i.Amount.Currency, Value: value}.found()
	}
	switch means.kind {
	case events.KindPayment:
		found.Reference, found.Payment = receipt.Payment, ""
		if i.EventCode == "RECURRING_CONTRACT" {
			found.Reference, found.Money = adapter.Reference(i.OriginalReference), events.Money{}
			found.SavedPaymentMethod = string(adapter.Reference(i.PSPReference))
		}
	case events.KindCapture, events.KindRefund:
		// Nothing but this unsigned date tells one that is made again after a failure from a repeat of the first.
		found.At = storable(i.EventDate)
	case events.KindDispute:
		// Without an original reference, the one reference may be the payment's or the dispute's.
		found.Payment = adapter.Reference(i.OriginalReference)
		found.Reason, found.Deadline = adapter.Reason(strings.TrimSpace(i.AdditionalData.DisputeReason)), storable(i.AdditionalData.DefendBy)
	case events.KindCancel, events.KindTransfer, events.KindTransferReversal, events.KindPayout:
	}
	return found, true
}

// additionalData has the further fields that the ledger uses of a reply or a
// webhook. In a webhook they are unsigned, so none of them can make an order count as paid.
type additionalData struct {
	Signature     string `json:"hmacSignature"`
	ManualReview  string `json:"fraudManualReview"`
	Token         string `json:"tokenization.storedPaymentMethodId"`
	OlderToken    string `json:"recurring.recurringDetailReference"`
	DisputeReason string `json:"chargebackReasonCode"`
	DefendBy      string `json:"defensePeriodEndsAt"`
}

// beside returns an authorisation with what else these fields say of it.
func (a additionalData) beside(authorized events.Finding) []events.Finding {
	review := events.Finding{Kind: events.KindPayment, Status: events.StatusInReview, Operation: authorized.Operation, Reference: authorized.Reference}
	authorized.SavedPaymentMethod = string(adapter.Reference(cmp.Or(a.Token, a.OlderToken)))
	if a.ManualReview == "true" {
		return []events.Finding{authorized, review}
	}
	return []events.Finding{authorized}
}

// storable reads one of Adyen's times. It is zero if it cannot be stored.
func storable(text string) time.Time {
	at, err := time.Parse(time.RFC3339, text)
	if at = at.UTC(); err != nil || at.Year() < 2000 || at.Year() > 9999 {
		return time.Time{}
	}
	return at
}
