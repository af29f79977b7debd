package stripe

import (
	"cmp"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/reportcsv"
)

// The columns of the payouts report, and of the exports of the Dashboard's lists.
const (
	columnPayoutID       reportcsv.Column = "payout_id"
	columnPayoutStatus   reportcsv.Column = "payout_status"
	columnEffectiveAt    reportcsv.Column = "effective_at"
	columnEffectiveAtUTC reportcsv.Column = "effective_at_utc"

	columnListID      reportcsv.Column = "id"
	columnListType    reportcsv.Column = "Type"
	columnListSource  reportcsv.Column = "Source"
	columnListAmount  reportcsv.Column = "Amount"
	columnListCreated reportcsv.Column = "Created (UTC)"
	columnListPayout  reportcsv.Column = "Transfer"
	columnListArrival reportcsv.Column = "Arrival Date (UTC)"
	columnListStatus  reportcsv.Column = "Status"
)

var payoutsReport = &reportcsv.Format{
	Name:     "Stripe payouts",
	Required: []reportcsv.Column{columnPayoutID, columnID, columnCurrency, columnGross, columnFee, columnNet, columnCategory},
	Optional: []reportcsv.Column{columnEffectiveAt, columnEffectiveAtUTC, columnPayoutStatus},
	Amounts:  []reportcsv.Column{columnGross, columnFee, columnNet},
	Times:    []reportcsv.Column{columnEffectiveAt, columnEffectiveAtUTC},
}

var historyExport = &reportcsv.Format{
	Name:     "Stripe balance history",
	Required: []reportcsv.Column{columnListID, columnListType, columnListSource, columnListAmount, columnFee, columnNet, columnCurrency, columnListCreated},
	Optional: []reportcsv.Column{columnShopperAmount, columnShopperCurrency, columnListPayout},
	Amounts:  []reportcsv.Column{columnListAmount, columnFee, columnNet, columnShopperAmount},
	Times:    []reportcsv.Column{columnListCreated},
}

var payoutsExport = &reportcsv.Format{
	Name:     "Stripe list of payouts",
	Required: []reportcsv.Column{columnListID, columnListAmount, columnCurrency, columnListArrival, columnListStatus},
	Amounts:  []reportcsv.Column{columnListAmount},
	Times:    []reportcsv.Column{columnListArrival},
}

// historyLine reads a balance transaction that does not say whose payment it is.
func (r *reportReader) historyLine() events.ReportLine {
	line := events.ReportLine{ID: events.LineID(r.RequiredID(columnListID)), Reference: events.Reference(r.ID(columnListSource))}
	line.Booked, line.Fee = r.booked(columnListAmount)
	line.At = r.Time(columnListCreated, time.UTC).UTC()
	line.Name = categoryOf(strings.ReplaceAll(strings.ToLower(r.RequiredID(columnListType)), " ", "_"), line.Reference, line.Booked.Amount)
	if line.Type = lineType(line.Name, false); line.Type.OfPayment() {
		line.Gross, line.Unnamed = r.shopperMoney(line.Booked), true
	}
	if payout := r.ID(columnListPayout); strings.HasPrefix(payout, "po_") {
		line.Payout = events.PayoutID(payout)
	}
	return line
}

// payoutsReportLine reads a payout, or its return. The report counts what the bank got as positive.
func (r *reportReader) payoutsReportLine() events.ReportLine {
	line := events.ReportLine{
		ID: events.LineID(r.RequiredID(columnID)), Name: strings.ToLower(r.RequiredID(columnCategory)),
		Reference: events.Reference(r.RequiredID(columnPayoutID)), At: r.time(columnEffectiveAtUTC, columnEffectiveAt),
	}
	currency := r.Currency(columnCurrency)
	gross, net := r.RequiredAmount(columnGross, currency), r.RequiredAmount(columnNet, currency)
	if fee := r.Amount(columnFee, currency); net != gross-fee && net != gross+fee {
		r.Fail("gross %s and fee %s do not give net %s", r.Text(columnGross), r.Text(columnFee), r.Text(columnNet))
	}
	line.Booked, line.Fee = events.Money{Amount: -gross, Currency: currency}, net-gross
	if line.Type = lineType(line.Name, false); line.Type == events.LinePayout {
		line.PayoutStatus = cmp.Or(strings.ToLower(r.ID(columnPayoutStatus)), "unknown")
	}
	return line
}

// payoutsExportLine describes a payout. The export lacks its fee, so the line is not one of the balance.
func (r *reportReader) payoutsExportLine() events.ReportLine {
	id, currency := r.RequiredID(columnListID), r.Currency(columnCurrency)
	return events.ReportLine{
		ID: events.LineID(id), Type: events.LineNote, Name: "payout", Reference: events.Reference(id), At: r.Time(columnListArrival, time.UTC).UTC(),
		Booked:       events.Money{Amount: -r.RequiredAmount(columnListAmount, currency), Currency: currency},
		PayoutStatus: strings.ToLower(r.RequiredID(columnListStatus)),
	}
}
