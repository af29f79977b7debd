package events

import "time"

// Basis says what a period's evidence lists in full.
type Basis string

// The bases of coverage.
const (
	// BasisAttempts lists every payment tried, holds and declines included.
	BasisAttempts Basis = "attempts"
	// BasisBalance lists money as soon as it is captured or refunded.
	BasisBalance Basis = "balance"
	// BasisSettlement lists money only once it has settled.
	BasisSettlement Basis = "settlement"
)

var _ = enumerate(
	BasisAttempts,
	BasisBalance,
	BasisSettlement,
)

// Method is a provider's name for a kind of payment method or a card's brand, in lower case, such as "paypal".
type Method string

// CoverageRecorded says that the log holds all of an account's evidence from From up to To, and that
// every operation it names has been told. A record that changes coverage restates all the account's periods.
type CoverageRecorded struct {
	Account AccountName `json:"account"`
	Basis   Basis       `json:"basis"`
	From    time.Time   `json:"from"`
	To      time.Time   `json:"to"`
	// DueBefore is To less the time that money may take to be listed: what took
	// effect between From and then must be among the lines.
	DueBefore time.Time `json:"due_before"`
	// Except are the payment methods that the period's reports do not list.
	Except []Method `json:"except,omitempty"`
}

func (CoverageRecorded) eventType() Type { return "coverage.recorded" }

var _ = register[CoverageRecorded]()

// Origin says on whose word a period is complete.
type Origin string

// The origins of coverage.
const (
	// OriginStated is the word of the person who imported the files.
	OriginStated Origin = "stated"
	// OriginPulled is a list that was read to its end from the provider's API.
	OriginPulled Origin = "pulled"
	// OriginDownloaded is a file that the provider named and served.
	OriginDownloaded Origin = "downloaded"
)

var _ = enumerate(
	OriginStated,
	OriginPulled,
	OriginDownloaded,
)

// CoverageClaim is somebody's word that reports list a period in full.
type CoverageClaim struct {
	Account AccountName `json:"account"`
	Basis   Basis       `json:"basis"`
	From    time.Time   `json:"from"`
	To      time.Time   `json:"to"`
	Origin  Origin      `json:"origin"`
	Files   []string    `json:"files,omitempty"`
	// TimeZone is the account's, if it has one.
	TimeZone string `json:"time_zone,omitempty"`
}

// CoverageGranted accepts a claim.
type CoverageGranted struct {
	CoverageClaim
}

func (CoverageGranted) eventType() Type { return "coverage.granted" }

var _ = register[CoverageGranted]()

// CoverageRefused turns a claim down, because the ledger knows of operations that the reports lack.
type CoverageRefused struct {
	CoverageClaim
	Reason string `json:"reason"`
	// Omitted are those operations, or the first of them if they are many.
	Omitted []OperationID `json:"omitted,omitempty"`
}

func (CoverageRefused) eventType() Type { return "coverage.refused" }

var _ = register[CoverageRefused]()

// CoverageWithdrawn takes a period back, with its refusals.
type CoverageWithdrawn struct {
	Account AccountName `json:"account"`
	// Basis is empty for every basis.
	Basis  Basis     `json:"basis,omitempty"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	Reason string    `json:"reason"`
}

func (CoverageWithdrawn) eventType() Type { return "coverage.withdrawn" }

var _ = register[CoverageWithdrawn]()

// StartStated says when the ledger took an account over. Money that moved before then needs no operation.
type StartStated struct {
	Account AccountName `json:"account"`
	At      time.Time   `json:"at"`
}

func (StartStated) eventType() Type { return "start.stated" }

var _ = register[StartStated]()

// DownloadFailed says why an announced report could not be fetched or read. It is tried again.
type DownloadFailed struct {
	Account AccountName `json:"account"`
	Name    string      `json:"name"`
	Cause   string      `json:"cause"`
}

func (DownloadFailed) eventType() Type { return "download.failed" }

var _ = register[DownloadFailed]()
