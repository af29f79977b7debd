package sandbox

import (
	"fmt"
	"iter"
	"time"
)

// recordType is a step of the payment accounting report, and how it moves the amount between the registers.
type recordType struct {
	name                           string
	received, authorised, captured int64
}

var (
	recordReceived           = &recordType{"Received", 1, 0, 0}
	recordRefused            = &recordType{"Refused", -1, 0, 0}
	recordAuthorised         = &recordType{"Authorised", -1, 1, 0}
	recordCancelled          = &recordType{"Cancelled", 0, -1, 0}
	recordExpired            = &recordType{"Expired", 0, -1, 0}
	recordSentForSettle      = &recordType{"SentForSettle", 0, -1, 1}
	recordSettled            = &recordType{"Settled", 0, 0, -1}
	recordCaptureFailed      = &recordType{"CaptureFailed", 0, 0, -1}
	recordSentForRefund      = &recordType{"SentForRefund", 0, 0, -1}
	recordRefunded           = &recordType{"Refunded", 0, 0, 1}
	recordRefundFailed       = &recordType{"RefundFailed", 0, 0, 1}
	recordRefundedReversed   = &recordType{"RefundedReversed", 0, 0, 1}
	recordChargeback         = &recordType{"Chargeback", 0, 0, -1}
	recordSecondChargeback   = &recordType{"SecondChargeback", 0, 0, -1}
	recordChargebackReversed = &recordType{"ChargebackReversed", 0, 0, 1}
)

type accountingRecord struct {
	kind     *recordType
	at       time.Time
	movement *movement
}

func (a *adyenAccount) note(kind *recordType, m *movement) {
	a.records = append(a.records, accountingRecord{kind, a.s.clock.now, m})
}

func (a *adyenAccount) book(record *recordType, kind lineKind, m *movement) {
	a.note(record, m)
	m.line = a.s.book(kind, m)
	// Such money is in no batch of Adyen's.
	m.line.void = m.payment.settledElsewhere()
}

func (p *payment) settledElsewhere() bool { return p.methodIs("paypal") || p.methodIs("amex") }

// adyenMethod is a payment's method as a reply names it.
func (p *payment) adyenMethod() map[string]string {
	switch {
	case p.methodIs("paypal"):
		return map[string]string{"type": "paypal"}
	case p.methodIs("ideal"):
		return map[string]string{"type": "ideal"}
	case p.methodIs("amex"):
		return map[string]string{"type": "scheme", "brand": "amex"}
	default:
		return map[string]string{"type": "scheme", "brand": "visa"}
	}
}

// unbook takes a failed capture or refund out of the open batch, or reverses it if it has been paid out.
func (a *adyenAccount) unbook(record *recordType, kind lineKind, m *movement) {
	a.note(record, m)
	if m.line.batch == nil {
		m.line.void = true
	} else {
		m.undoLine = a.s.book(kind, m)
	}
}

func (a *adyenAccount) accountingRows(records []accountingRecord) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		if !yield([]string{
			"Company Account", "Merchant Account", "Psp Reference", "Merchant Reference", "Payment Method", "Booking Date",
			"TimeZone", "Main Currency", "Main Amount", "Record Type", "Payment Currency", "Received (PC)", "Authorised (PC)",
			"Captured (PC)", "Settlement Currency", "Payable (SC)", "Commission (SC)", "Markup (SC)", "Scheme Fees (SC)",
			"Interchange (SC)", "Processing Fee Currency", "Processing Fee (FC)", "Payment Method Variant",
			"Modification Merchant Reference", "Modification Psp Reference",
		}) {
			return
		}
		for _, record := range records {
			if l := record.line(); (l == nil || !l.hidden) && !yield(a.accountingRow(record)) {
				return
			}
		}
	}
}

// line is the entry that the record must agree with. An automatic capture's stands for its whole payment.
func (r accountingRecord) line() *line {
	if p := r.movement.payment; r.movement.id == p.id && !p.manual && len(p.captures) > 0 {
		return p.captures[0].line
	}
	return r.movement.line
}

func (a *adyenAccount) accountingRow(r accountingRecord) []string {
	m, p, amount := r.movement, r.movement.payment, r.movement.money()
	if l := r.line(); l != nil {
		amount = money{max(l.gross.units, -l.gross.units), l.gross.currency}
	}
	register := func(sign int64) string { return adyenCell(money{sign * amount.units, amount.currency}) }
	var settlement, payable, commission, reference, psp string
	if l := m.line; r.kind == recordSettled || r.kind == recordRefunded || r.kind == recordChargeback {
		settlement, payable, commission = l.settled.currency, Adyen.major(l.net()), adyenCell(money{l.fee, l.settled.currency})
	}
	if m.id != p.id {
		reference, psp = m.reportedReference(), m.id
	}
	return []string{
		adyenCompany, a.s.options.AdyenMerchantAccount, p.id, p.operation, "visa", r.at.Format(time.DateTime),
		"UTC", amount.currency, Adyen.major(amount), r.kind.name, amount.currency, register(r.kind.received),
		register(r.kind.authorised), register(r.kind.captured), settlement, payable, commission, "", "", "", "", "",
		"visaclassic", reference, psp,
	}
}

// publishAccounting offers the records so far under today's name. Reports overlap, which an importer must bear.
func (a *adyenAccount) publishAccounting() {
	name := fmt.Sprintf("payments_accounting_report_%s.csv", a.s.clock.now.Format("2006_01_02"))
	a.publish(name, a.accountingRows(a.records))
}
