package stripe

import (
	"encoding/json"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// bookedSource is the transfer, reversal or payout behind a balance transaction.
type bookedSource struct {
	ID          string            `json:"id"`
	Object      string            `json:"object"`
	Amount      int64             `json:"amount"`
	Currency    string            `json:"currency"`
	Metadata    map[string]string `json:"metadata"`
	Transaction expandable        `json:"balance_transaction"`

	// Of a transfer.
	Charge    expandable          `json:"source_transaction"`
	Reversals *page[bookedSource] `json:"reversals"`
	// Of a reversal.
	Transfer expandable `json:"transfer"`
	Refund   expandable `json:"source_refund"`
	// Of a payout.
	Automatic   bool   `json:"automatic"`
	Status      string `json:"status"`
	FailureCode string `json:"failure_code"`
}

// nameMoneyOut adds to a line what its source says. It fails if Stripe gave only the source's id.
func nameMoneyOut(line *events.ReportLine, data json.RawMessage) bool {
	var source bookedSource
	if json.Unmarshal(data, &source) != nil {
		// A payout that is ours is also known by its id, and Stripe's own need no name.
		return line.Type == events.LinePayout || line.Type == events.LinePayoutReversal
	}
	if source.Automatic {
		return true
	}
	if line.Type == events.LineTransferReversal && source.Object != "transfer_reversal" {
		// The source is the transfer, which lists only its newest reversals.
		line.Transfer = line.Reference
		reversal, listed := source.reversalBookedAs(line.ID)
		if !listed {
			return true
		}
		source, line.Reference = reversal, adapter.Reference(reversal.ID)
	}
	line.Operation = adapter.Operation(source.Metadata[metadataOperation])
	if line.Gross = foundMoney(source.Amount, source.Currency); line.Gross.Currency == line.Booked.Currency {
		line.Gross = line.Booked
	}
	line.Gross = signedLike(line.Gross, line.Booked)
	if source.Transfer != "" {
		line.Transfer = source.Transfer.reference()
	}
	switch {
	case line.Type == events.LinePayout:
		line.Pending = source.Status != "paid"
	case line.Type == events.LinePayoutReversal && source.Status == "canceled":
		line.Reason = events.ReasonCancelRequested
	case line.Type == events.LinePayoutReversal:
		line.Reason = adapter.Reason(source.FailureCode, "payout_failed")
	default:
		// One that is drawn on a charge may be the transfer that a destination charge makes by itself.
		line.Outside = line.Operation == "" && source.Charge == "" && source.Refund == ""
	}
	return true
}

func (s bookedSource) reversalBookedAs(line events.LineID) (bookedSource, bool) {
	if s.Reversals == nil {
		return bookedSource{}, false
	}
	at := slices.IndexFunc(s.Reversals.Data, func(r bookedSource) bool { return events.LineID(r.Transaction) == line && adapter.IsToken(r.ID) })
	if at < 0 {
		return bookedSource{}, false
	}
	return s.Reversals.Data[at], true
}

// nameMoneyOut reads a row of a file. Only a transfer's says whose it is: a reversal's row may repeat its transfer's metadata.
func (r *reportReader) nameMoneyOut(line *events.ReportLine) {
	if line.Type == events.LineTransfer {
		line.Operation, line.Gross = r.Operation(columnTransferOperation), r.shopperMoney(line.Booked)
	}
}
