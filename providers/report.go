package providers

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/opledger/opledger/events"
)

// The limits of one report file.
const (
	MaxReportBytes = 4 << 30
	MaxReportLines = 5_000_000
)

// Reports is how an account's money is reported.
type Reports struct {
	Read ReportReader
	// MerchantAccount tells the account's rows from others' in the same file.
	MerchantAccount string
	// SettledElsewhere are the payment methods whose money another company may pay out,
	// and which the provider's settlement reports then do not list.
	SettledElsewhere []events.Method
	// Balance is nil unless the provider's API lists the account's money.
	Balance Balance
	// Publisher is nil unless the provider announces files that can be downloaded.
	Publisher Publisher
}

// Balance lists an account's money. Each method succeeds only if the provider said that the list has ended.
type Balance interface {
	// Lines hands visit one page of lines after another.
	Lines(ctx context.Context, transport Transport, query BalanceQuery, visit func([]events.ReportLine) error) error
	// Payouts visits the payouts created since a time, with no account set. Itemized says that Lines can list one's lines.
	Payouts(ctx context.Context, transport Transport, since time.Time, visit func(events.PayoutRecorded) error) error
}

// BalanceQuery picks the lines of a payout, or those created from From up to To. A zero time sets no bound.
type BalanceQuery struct {
	From, To time.Time
	Payout   events.PayoutID
}

// Publisher serves the files that a provider's webhooks announce.
type Publisher interface {
	// Describe says what a file's name promises of it. A day is in the given zone. It is false for a file that Read cannot read.
	Describe(name string, zone *time.Location) (Publication, bool)
	// BatchName names the file of a settlement batch.
	BatchName(batch int) string
	// Download copies a file. It fails with ErrNoReportAccess if the account is not set up for that.
	Download(ctx context.Context, name string, into io.Writer) error
}

// Publication is what a published file holds in full. It is empty for one that somebody has filtered.
type Publication struct {
	// Day is the start of the day whose attempts it lists.
	Day time.Time
	// Batch is the number of the settlement batch that it lists, counted from one.
	Batch int
}

// ErrNoReportAccess means that the account is not set up to download reports.
var ErrNoReportAccess = errors.New("downloading a report needs the account's report_url and report_api_key")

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
	// Format is the report's name, as the provider's users know it.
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
	// InUTC means that the file says that the account's own time zone is UTC.
	InUTC bool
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
