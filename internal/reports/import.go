package reports

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/adyen"
	"github.com/opledger/opledger/providers/stripe"
)

// Step is one of the things that the import verb does. Each is safe to repeat.
type Step string

// The steps.
const (
	// StepDescribe asks how to read the account's files.
	StepDescribe Step = "describe"
	// StepLines records a part of a file.
	StepLines Step = "lines"
	// StepFile notes that all of a file is recorded.
	StepFile Step = "file"
	// StepCover records the period that the files recorded so far list in full.
	StepCover Step = "cover"
	// StepPull reads Stripe's balance now.
	StepPull Step = "pull"
)

// Timeout is how long the step may take. A first pull can have months to read.
func (s Step) Timeout() time.Duration {
	if s == StepPull {
		return time.Hour
	}
	return 2 * time.Minute
}

// Request is the import verb's.
type Request struct {
	Step    Step                `json:"step"`
	Account events.AccountName  `json:"account"`
	Basis   events.Basis        `json:"basis,omitempty"`
	Lines   []events.ReportLine `json:"lines,omitempty"`
	Name    string              `json:"name,omitempty"`
	Digest  events.Hash         `json:"digest,omitempty"`
	Count   int                 `json:"count,omitempty"`
	From    time.Time           `json:"from,omitzero"`
	To      time.Time           `json:"to,omitzero"`
}

// Reply is the import verb's.
type Reply struct {
	Description
	// Recorded counts the lines written to the log. The views may hold some of them already.
	Recorded int `json:"recorded"`
}

// Description is what reading an account's files takes.
type Description struct {
	Provider        string `json:"provider,omitempty"`
	MerchantAccount string `json:"merchant_account,omitempty"`
	TimeZone        string `json:"time_zone,omitempty"`
	// Now is the ledger's time, beyond which no period can be covered.
	Now time.Time `json:"now,omitzero"`
}

// zone is nil for an account that has none.
func (d Description) zone() (*time.Location, error) {
	if d.TimeZone == "" {
		return nil, nil
	}
	return time.LoadLocation(d.TimeZone)
}

const (
	providerStripe = "stripe"
	providerAdyen  = "adyen"
	maxNameBytes   = 255
)

// Importer carries a request to the ledger.
type Importer func(ctx context.Context, request Request) (Reply, error)

// Importer returns the import verb, in process and on behalf of an actor.
func (e *Evidence) Importer(actor events.Actor) Importer {
	return func(ctx context.Context, request Request) (Reply, error) {
		account, err := e.account(request.Account)
		if err != nil {
			return Reply{}, err
		}
		switch request.Step {
		case StepDescribe:
			return Reply{Description: e.describe(account)}, nil
		case StepPull:
			recorded, err := e.Pull(ctx, request.Account)
			return Reply{Recorded: recorded}, err
		case StepLines, StepFile, StepCover:
			return e.store(ctx, actor, request)
		default:
			return Reply{}, invalid("step", "the step must be describe, lines, file, cover or pull")
		}
	}
}

func (e *Evidence) describe(account Account) Description {
	description := Description{MerchantAccount: account.MerchantAccount, Now: e.config.Now().UTC()}
	switch account.Provider.(type) {
	case *stripe.Provider:
		description.Provider = providerStripe
	case *adyen.Provider:
		description.Provider = providerAdyen
	}
	if account.TimeZone != nil {
		description.TimeZone = account.TimeZone.String()
	}
	return description
}

func (e *Evidence) store(ctx context.Context, actor events.Actor, r Request) (Reply, error) {
	if r.Basis != events.BasisAttempts && r.Basis != events.BasisBalance && r.Basis != events.BasisSettlement {
		return Reply{}, invalid("basis", "the basis must be attempts, balance or settlement")
	}
	switch r.Step {
	case StepLines:
		if len(r.Lines) > chunkLines {
			return Reply{}, invalid("lines", "a request takes at most %d lines", chunkLines)
		}
		if i := slices.IndexFunc(r.Lines, malformed); i >= 0 {
			return Reply{}, invalid("lines", "line %d of the request has a bad id, type, time, currency or amount", i+1)
		}
		fresh, err := e.record(ctx, actor, events.LinesRecorded{Account: r.Account, Basis: r.Basis, Lines: r.Lines})
		if !fresh {
			return Reply{}, err
		}
		return Reply{Recorded: len(r.Lines)}, nil
	case StepFile:
		if len(r.Name) > maxNameBytes || len(r.Digest) != len(events.Sum(nil)) || r.Count < 0 {
			return Reply{}, invalid("name", "a file needs a name of at most %d bytes, a SHA-256 digest and a count", maxNameBytes)
		}
		imported := events.ReportImported{Account: r.Account, Name: r.Name, Basis: r.Basis, Digest: r.Digest, Lines: r.Count}
		return Reply{}, e.noteFile(ctx, actor, reportEntity(r.Account, "file", string(r.Digest)), imported)
	default:
		if err := (period{r.From, r.To}).check(e.config.Now()); err != nil {
			return Reply{}, err
		}
		return Reply{}, e.cover(ctx, actor, r.Account, r.Basis, r.From, r.To)
	}
}

func (e *Evidence) noteFile(ctx context.Context, actor events.Actor, entity events.EntityID, imported events.ReportImported) error {
	_, err := e.update(ctx, entity, actor, func(last events.Record) []events.Event {
		if before := eventsOf[events.ReportImported](last); len(before) == 1 && before[0].Digest == imported.Digest {
			return nil
		}
		return []events.Event{imported}
	})
	return err
}

// malformed keeps out of the log what no reader of ours makes, and what could stop a fold.
func malformed(line events.ReportLine) bool {
	const (
		maxText   = 300
		maxAmount = 100 * events.MaxAmount
	)
	for _, money := range []events.Money{line.Gross, line.Booked, {Amount: line.Fee, Currency: line.Booked.Currency}} {
		code, known := events.ParseCurrency(string(money.Currency))
		if money != (events.Money{}) && (!known || code != money.Currency || money.Amount > maxAmount || money.Amount < -maxAmount) {
			return true
		}
	}
	for _, text := range []string{string(line.ID), line.Name, string(line.Payment), string(line.Reference), string(line.Payout)} {
		if len(text) > maxText || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return true
		}
	}
	idle := []events.LineType{events.LineAttempt, events.LineHold, events.LineDecline, events.LineRelease, events.LineNote}
	return line.ID == "" || line.At.Year() < 1990 || line.At.Year() > 2200 || line.Operation != "" && !line.Operation.Valid() ||
		line.Payout != "" && line.Booked.Currency == "" ||
		!line.Type.OfPayment() && !line.Type.OfAccount() && !slices.Contains(idle, line.Type)
}
