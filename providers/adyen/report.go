package adyen

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/reportcsv"
)

// Reports gives the account's reports, which are files. Unless the merchant says otherwise, any
// of these methods may be paid out by its own company, under a contract of the merchant's with it.
func (p *Provider) Reports() providers.Reports {
	return providers.Reports{
		Read: ReadReport, MerchantAccount: p.merchantAccount, Publisher: publisher{p},
		SettledElsewhere: []events.Method{"amex", "giftcard", "paypal"},
	}
}

// The columns that both reports have.
const (
	columnMerchant              reportcsv.Column = "Merchant Account"
	columnPSP                   reportcsv.Column = "Psp Reference"
	columnOperation             reportcsv.Column = "Merchant Reference"
	columnModificationOperation reportcsv.Column = "Modification Merchant Reference"
	columnZone                  reportcsv.Column = "TimeZone"
)

// reportReader turns the rows of one file into lines.
type reportReader struct {
	*reportcsv.Table
	options providers.ReportOptions
	summary providers.ReportSummary
	// seen counts the rows of each identity in the current section of the file.
	seen    map[[12]byte]uint32
	section int
}

// ReadReport is the providers.ReportReader of the settlement details and
// payment accounting reports.
func ReadReport(file *io.SectionReader, options providers.ReportOptions, visit func(events.ReportLine) error) (providers.ReportSummary, error) {
	table, err := reportcsv.Open(file, options, settlementReport, accountingReport)
	if _, unknown := errors.AsType[*reportcsv.HeaderError](err); unknown {
		err = fmt.Errorf("this report is not one that the ledger reads: download Settlement details or Payment accounting, as CSV (%w)", err)
	}
	if err != nil {
		return providers.ReportSummary{}, err
	}
	r := &reportReader{Table: table, options: options, seen: map[[12]byte]uint32{}}
	r.summary = providers.ReportSummary{Format: table.Format().Name, Basis: events.BasisSettlement}
	read := r.settlementLine
	if table.Format() == accountingReport {
		r.summary.Basis, read = events.BasisAttempts, r.accountingLine
	}
	if !table.Has(columnModificationOperation) {
		r.summary.Unfit = "its captures and refunds do not name their operations: add the column " + string(columnModificationOperation)
	}
	for table.Next() {
		foreign := r.foreignMerchant()
		if foreign != "" {
			if r.summary.Foreign++; options.SkipForeign {
				continue
			}
		}
		line := read(foreign)
		if table.Err() != nil {
			break
		}
		r.summary.Count(line)
		if err := visit(line); err != nil {
			return r.summary, err
		}
	}
	return r.summary, table.Err()
}

// foreignMerchant names the row's merchant account, unless it is the ledger's.
func (r *reportReader) foreignMerchant() string {
	merchant := r.ID(columnMerchant)
	if r.options.MerchantAccount == "" || strings.EqualFold(merchant, r.options.MerchantAccount) {
		return ""
	}
	return merchant
}

// identify names a row, which has no id of its own, by parts that survive a
// spreadsheet. Rows that are alike in one file are told apart by their count.
func (r *reportReader) identify(parts ...string) events.LineID {
	if r.Section() != r.section {
		r.section = r.Section()
		clear(r.seen)
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	identity := [12]byte(sum[:12])
	r.seen[identity]++
	return events.LineID(hex.EncodeToString(identity[:]) + "-" + strconv.FormatUint(uint64(r.seen[identity]), 10))
}

// startLine reads what both reports say of a row's type and payment.
func (r *reportReader) startLine(typeColumn, referenceColumn reportcsv.Column, fallback events.LineType) events.ReportLine {
	name := strings.ToLower(r.RequiredID(typeColumn))
	means := typeOf(name, r.Text(columnPSP) != "" || r.Operation(columnModificationOperation, columnOperation) != "", fallback)
	line := events.ReportLine{Name: name, Type: means.line, Installment: means.installment, Final: means.final, Reason: means.reason}
	if line.Type.OfPayment() && line.Type != events.LineUnrecognized {
		r.RequiredID(columnPSP)
		line.Reference = events.Reference(r.ID(referenceColumn))
	}
	line.Payment = events.Reference(r.ID(columnPSP))
	line.Operation = r.Operation(columnModificationOperation, columnOperation)
	if asked := r.Text(columnModificationOperation); line.Type == events.LineCharge && asked != "" && asked != "<auto>" &&
		asked != r.Text(columnOperation) {
		line.Type = events.LineCapture
	}
	// With no name of its own, a capture or refund must not pass for one that can be told from others.
	if line.Type.OfPayment() && line.Type != events.LineCharge && line.Type != events.LineChargeReversal &&
		line.Type != events.LineUnrecognized && line.Reference == "" {
		line.Operation = r.Operation(columnModificationOperation)
	}
	return line
}

// zone prefers the configured zone, because Adyen writes CET and PST in summer too.
func (r *reportReader) zone() *time.Location {
	name := strings.ToUpper(r.Text(columnZone))
	switch {
	case name == "UTC":
		r.summary.InUTC = true
		return time.UTC
	case r.options.TimeZone != nil:
		return r.options.TimeZone
	}
	r.summary.ZoneGuessed = true
	zone, ok := reportZones[name]
	if !ok {
		r.Fail("%s is %.20q, which does not say enough: set the account's time_zone", columnZone, name)
		return time.UTC
	}
	return zone
}

var reportZones = func() map[string]*time.Location {
	zones := map[string]*time.Location{}
	for name, hours := range map[string]int{
		"GMT": 0, "WET": 0, "BST": 1, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
		"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "BRT": -3,
		"SGT": 8, "HKT": 8, "JST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
	} {
		zones[name] = time.FixedZone(name, hours*60*60)
	}
	return zones
}()
