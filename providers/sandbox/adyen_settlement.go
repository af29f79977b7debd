package sandbox

import (
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const adyenCompany = "Sandbox"

func (a *adyenAccount) announceBatch(b *batch) {
	for _, l := range b.lines {
		switch l.kind {
		case lineCapture:
			a.note(recordSettled, l.movement)
		case lineRefund:
			a.note(recordRefunded, l.movement)
		default:
		}
	}
	a.publish(b.id, a.settlementRows([]*batch{b}))
}

func (a *adyenAccount) publish(file string, rows iter.Seq[[]string]) {
	a.reports[file] = func() []byte { return encodeCSV(rows) }
	a.send(nil, notificationItem{
		Amount: adyenAmount{Currency: "EUR"}, EventCode: "REPORT_AVAILABLE", PSPReference: file, Success: true,
		// The reason is unsigned, so a receiver must not follow it. This one leads nowhere.
		Reason: "https://reports.sandbox.invalid/reports/download/MerchantAccount/" +
			url.PathEscape(a.s.options.AdyenMerchantAccount) + "/" + file,
	})
}

func (a *adyenAccount) download(c *call, r *http.Request, _ []byte) {
	account, file := r.PathValue("account"), r.PathValue("file")
	c.name = CallQuery
	c.execute = func() reply {
		report := a.reports[file]
		if report == nil || account != a.s.options.AdyenMerchantAccount {
			return gatewayError(http.StatusNotFound)
		}
		return reply{status: http.StatusOK, body: report()}.with("Content-Type", "text/csv")
	}
}

func (a *adyenAccount) settlementRows(batches []*batch) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		if !yield([]string{
			"Company Account", "Merchant Account", "Psp Reference", "Merchant Reference", "Payment Method", "Creation Date",
			"TimeZone", "Type", "Modification Reference", "Gross Currency", "Gross Debit (GC)", "Gross Credit (GC)",
			"Exchange Rate", "Net Currency", "Net Debit (NC)", "Net Credit (NC)", "Commission (NC)", "Markup (NC)",
			"Scheme Fees (NC)", "Interchange (NC)", "Payment Method Variant", "Modification Merchant Reference", "Batch Number",
			"Reserved4", "Reserved5", "Reserved6", "Reserved7", "Reserved8", "Reserved9", "Reserved10",
		}) {
			return
		}
		for _, b := range batches {
			for _, l := range b.lines {
				if !l.hidden && !yield(a.settlementRow(l)) {
					return
				}
			}
		}
	}
}

func (a *adyenAccount) settlementRow(l *line) []string {
	var psp, merchantReference, method, grossCurrency, grossDebit, grossCredit, rate, variant string
	rowType, modification, modificationReference := l.adyenType()
	if m := l.movement; m != nil {
		psp, merchantReference, method, variant = m.payment.id, m.payment.operation, "visa", "visaclassic"
		modification, modificationReference = m.id, m.reportedReference()
		grossCurrency, rate = l.gross.currency, decimal(l.rate, 6)
		grossDebit, grossCredit = debitAndCredit(l.gross)
	}
	netDebit, netCredit := debitAndCredit(l.net())
	return []string{
		adyenCompany, a.s.options.AdyenMerchantAccount, psp, merchantReference, method, l.created.Format(time.DateTime),
		"UTC", rowType, modification, grossCurrency, grossDebit, grossCredit,
		rate, l.settled.currency, netDebit, netCredit, adyenCell(money{l.fee, l.settled.currency}), "",
		"", "", variant, modificationReference, strconv.Itoa(l.batch.number),
		"", "", "", "", "", "", "",
	}
}

// adyenType also gives the two free-text references of an account row.
func (l *line) adyenType() (rowType, modification, modificationReference string) {
	switch l.kind {
	case lineCapture:
		rowType = "Settled"
	case lineCaptureUndone:
		rowType = "CaptureFailed"
	case lineRefund:
		rowType = "Refunded"
	case lineRefundUndone:
		rowType = "RefundedReversed"
	case lineDispute:
		rowType = "Chargeback"
	case lineDisputeAgain:
		rowType = "SecondChargeback"
	case lineDisputeUndone:
		rowType = "ChargebackReversed"
	case lineFee:
		return "Fee", fmt.Sprintf("Transaction Fees batch %d", l.batch.number), ""
	case linePayout:
		return "MerchantPayout", fmt.Sprintf("TX%sXT batch %d, %s", l.id, l.batch.number, adyenCompany), ""
	case lineCarriedOut:
		return "Balancetransfer", "", fmt.Sprintf("Balancetransfer to batch %d", l.batch.number+1)
	case lineCarriedIn:
		return "Balancetransfer", "", l.id
	}
	return rowType, "", ""
}

func (m *movement) reportedReference() string {
	if m.automatic {
		return "<auto>"
	}
	return m.reference
}

func debitAndCredit(m money) (debit, credit string) {
	if m.units < 0 {
		return Adyen.major(money{-m.units, m.currency}), ""
	}
	return "", Adyen.major(m)
}

// adyenCell leaves zero blank.
func adyenCell(m money) string {
	if m.units == 0 {
		return ""
	}
	return Adyen.major(m)
}
