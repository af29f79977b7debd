package providers

import (
	"io"
	"time"

	"github.com/opledger/opledger/events"
)

// The limits of one report file.
const (
	MaxReportBytes = 4 << 30
	MaxReportLines = 5_000_000
)

// ReportReader streams a provider's CSV report to visit. An error in the file
// names its line and cause; lines before it have been visited.
type ReportReader func(file *io.SectionReader, options ReportOptions, visit func(events.ReportLine) error) (ReportSummary, error)

// DateOrder says how to read a date such as 01/02/2026.
type DateOrder string

// The date orders.
const (
	DayFirst   DateOrder = "day-first"
	MonthFirst DateOrder = "month-first"
)

// DecimalMark says how to read an amount such as 1,234.
type DecimalMark string

// The decimal marks.
const (
	DecimalPoint DecimalMark = "point"
	DecimalComma DecimalMark = "comma"
)

// ReportOptions supply what a file does not say. The zero value works.
type ReportOptions struct {
	// TimeZone is the zone of times that name none.
	TimeZone *time.Location
	// MerchantAccount tells the account's own rows from other merchant
	// accounts'. SkipForeign leaves those out.
	MerchantAccount string
	SkipForeign     bool
	// DateOrder and DecimalMark are needed only where no value in the file settles them.
	DateOrder   DateOrder
	DecimalMark DecimalMark
	// Progress is told how many of the file's bytes have been read.
	Progress func(bytes int64)
}

// ReportSummary describes a file that was read to its end.
type ReportSummary struct {
	// Format is the report's name, such as "Adyen settlement details".
	Format string
	Basis  events.Basis
	// PaidOutOnly means that the file lists the balance basis only as far as it has settled.
	PaidOutOnly bool
	Lines       int
	// Foreign counts the rows of other merchant accounts, skipped or not.
	Foreign int
	// First and Last are the earliest and latest of the lines' times.
	First, Last time.Time
	// ClosedAt is the time of the last row that closes a settlement batch.
	ClosedAt time.Time
	// ZoneGuessed means that the times may be off, because no zone is configured.
	ZoneGuessed bool
	// Unfit, if set, says why the file cannot prove that an operation is absent.
	Unfit string
}

// Count adds a line to the summary.
func (s *ReportSummary) Count(line events.ReportLine) {
	if s.Lines == 0 || line.At.Before(s.First) {
		s.First = line.At
	}
	if s.Lines == 0 || line.At.After(s.Last) {
		s.Last = line.At
	}
	s.Lines++
}
