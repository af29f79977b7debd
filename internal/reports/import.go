package reports

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/opledger/opledger/events"
)

// Step is one of the things that the import verb does. Each is safe to repeat.
type Step string

// The steps.
const (
	// StepDescribe asks how to read the account's files.
	StepDescribe Step = "describe"
	// StepLines records a part of a file, which should have all the lines of each payment in it.
	StepLines Step = "lines"
	// StepFile notes that all of a file is recorded.
	StepFile Step = "file"
	// StepCover records the period that the files recorded so far list in full.
	StepCover Step = "cover"
	// StepWithdraw takes a covered period back.
	StepWithdraw Step = "withdraw"
	// StepPull reads the balance from the provider's API now.
	StepPull Step = "pull"
	// StepStart states when the ledger took the account over.
	StepStart Step = "start"
)

// Timeout is how long the step may take. A first pull can have months to read, and so can the check of a period.
func (s Step) Timeout() time.Duration {
	if s == StepPull || s == StepCover || s == StepWithdraw {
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
	// Files name the reports that cover the period. Count is then the sum of their lines.
	Files []string `json:"files,omitempty"`
	// Reason says why a period is withdrawn.
	Reason string `json:"reason,omitempty"`
}

// Reply is the import verb's.
type Reply struct {
	Description
	// Recorded counts the lines written to the log. The views may hold some of them already.
	Recorded int `json:"recorded"`
	// Verdicts are the operations that may have been declared not charged on the word of a withdrawn period.
	Verdicts []events.OperationID `json:"verdicts,omitempty"`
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
	maxNameBytes   = 255
	maxReasonRunes = 2000
	// maxFilesNamed is how many of its files a period's record names.
	maxFilesNamed = 100
)

// Importer carries a request to the ledger.
type Importer func(ctx context.Context, request Request) (Reply, error)

// Importer returns the import verb, in process and on behalf of an actor.
func (s *Service) Importer(actor events.Actor) Importer {
	return func(ctx context.Context, request Request) (Reply, error) {
		account, err := s.account(request.Account)
		if err != nil {
			return Reply{}, err
		}
		switch request.Step {
		case StepDescribe:
			return Reply{Description: s.describe(account)}, nil
		case StepPull:
			recorded, err := s.Pull(ctx, request.Account)
			return Reply{Recorded: recorded}, err
		case StepLines:
			return s.importLines(ctx, actor, request)
		case StepFile:
			return Reply{}, s.importFile(ctx, actor, request)
		case StepCover:
			return Reply{}, s.importCover(ctx, actor, request)
		case StepWithdraw:
			return s.importWithdrawal(ctx, actor, request)
		case StepStart:
			if request.From.IsZero() || request.From.After(s.config.Now()) {
				return Reply{}, invalid("from", "the start must be a time that has passed")
			}
			return Reply{}, s.stateStart(ctx, actor, events.StartStated{Account: request.Account, At: request.From.UTC()})
		default:
			return Reply{}, invalid("step", "the step must be describe, lines, file, cover, withdraw, pull or start")
		}
	}
}

func (s *Service) describe(account Account) Description {
	return Description{
		Provider: account.Provider.Contract().Provider, MerchantAccount: account.Provider.Reports().MerchantAccount,
		TimeZone: account.zoneName(), Now: s.config.Now().UTC(),
	}
}

func (r Request) checkBasis() error {
	if r.Basis != events.BasisAttempts && r.Basis != events.BasisBalance && r.Basis != events.BasisSettlement {
		return invalid("basis", "the basis must be attempts, balance or settlement")
	}
	return nil
}

func (s *Service) importLines(ctx context.Context, actor events.Actor, r Request) (Reply, error) {
	if err := r.checkBasis(); err != nil {
		return Reply{}, err
	}
	if len(r.Lines) > chunkLines {
		return Reply{}, invalid("lines", "a request takes at most %d lines", chunkLines)
	}
	if i := slices.IndexFunc(r.Lines, malformed); i >= 0 {
		return Reply{}, invalid("lines", "line %d of the request has a bad id, type, time, currency or amount", i+1)
	}
	fresh, err := s.record(ctx, actor, events.LinesRecorded{Account: r.Account, Basis: r.Basis, Lines: r.Lines})
	if !fresh {
		return Reply{}, err
	}
	return Reply{Recorded: len(r.Lines)}, nil
}

func (s *Service) importFile(ctx context.Context, actor events.Actor, r Request) error {
	if err := r.checkBasis(); err != nil {
		return err
	}
	if len(r.Name) > maxNameBytes || len(r.Digest) != len(events.Sum(nil)) || r.Count < 0 {
		return invalid("name", "a file needs a name of at most %d bytes, a SHA-256 digest and a count", maxNameBytes)
	}
	imported := events.ReportImported{Account: r.Account, Name: r.Name, Basis: r.Basis, Digest: r.Digest, Lines: r.Count}
	return s.noteFile(ctx, actor, reportEntity(r.Account, "file", string(r.Digest)), imported)
}

func (s *Service) importCover(ctx context.Context, actor events.Actor, r Request) error {
	if err := cmp.Or(r.checkBasis(), period{r.From, r.To}.check(s.config.Now())); err != nil {
		return err
	}
	if len(r.Files) > maxFilesNamed || slices.ContainsFunc(r.Files, func(name string) bool { return len(name) > maxNameBytes }) {
		return invalid("files", "name at most %d files, of at most %d bytes each", maxFilesNamed, maxNameBytes)
	}
	refused, err := s.cover(ctx, claim{actor: actor, lines: r.Count, CoverageClaim: events.CoverageClaim{
		Account: r.Account, Basis: r.Basis, From: r.From, To: r.To, Origin: events.OriginStated, Files: r.Files,
	}})
	switch {
	case err != nil || refused == nil:
		return err
	case len(refused.Omitted) == 0:
		return invalid("from", "%s. Download the whole period again, with no filter", refused.Reason)
	default:
		return invalid("from", "%s. Each is now an ours_only break. Download the whole period again, with no filter; "+
			"or, if the provider really lacks them, explain those breaks and import again", refused.Reason)
	}
}

func (s *Service) importWithdrawal(ctx context.Context, actor events.Actor, r Request) (reply Reply, err error) {
	if r.Basis != "" {
		err = r.checkBasis()
	}
	reason := strings.TrimSpace(r.Reason)
	if reason == "" || utf8.RuneCountInString(reason) > maxReasonRunes {
		err = invalid("reason", "a withdrawal needs a reason, of at most %d characters", maxReasonRunes)
	}
	if err = cmp.Or(err, period{r.From, r.To}.check(r.To)); err == nil {
		reply.Verdicts, err = s.withdraw(ctx, actor, events.CoverageWithdrawn{Account: r.Account, Basis: r.Basis, From: r.From.UTC(), To: r.To.UTC(), Reason: reason})
	}
	return reply, err
}

func (s *Service) noteFile(ctx context.Context, actor events.Actor, entity events.EntityID, imported events.ReportImported) error {
	_, err := s.update(ctx, entity, actor, func(last events.Record) []events.Event {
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
	for _, text := range []string{string(line.ID), line.Name, string(line.Payment), string(line.Reference), string(line.Transfer), string(line.Payout), string(line.Reason), line.PayoutStatus} {
		if len(text) > maxText || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return true
		}
	}
	idle := []events.LineType{events.LineAttempt, events.LineHold, events.LineDecline, events.LineRelease, events.LineNote}
	return line.ID == "" || line.At.Year() < 1990 || line.At.Year() > 2200 || line.Operation != "" && !line.Operation.Valid() ||
		!line.PayoutAt.IsZero() && (line.PayoutAt.Year() < 1990 || line.PayoutAt.Year() > 2200) ||
		(line.Payout != "" || line.PayoutStatus != "") && line.Booked.Currency == "" ||
		!line.Type.OfPayment() && !line.Type.OfAccount() && !slices.Contains(idle, line.Type)
}
