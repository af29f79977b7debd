package reports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// Progress is told of each task, and returns what to tell how far that is.
type Progress func(task string) func(done, total int64)

// Import brings files of one account to the ledger.
type Import struct {
	To      Importer
	Account events.AccountName
	Sources []Source
	// Readers read each provider's files, by the provider's name.
	Readers map[string]providers.ReportReader
	// Period, if set, gives in the account's zone the period that the files list in full.
	Period      func(zone *time.Location) (from, to time.Time, err error)
	DateOrder   providers.DateOrder
	DecimalMark providers.DecimalMark
	// Progress is optional.
	Progress Progress
}

// Imported is what an import has done.
type Imported struct {
	Files []ImportedFile `json:"files,omitempty"`
	// Recorded counts the lines written to the log. The views may have held some of them already.
	Recorded int       `json:"recorded"`
	From     time.Time `json:"covered_from,omitzero"`
	To       time.Time `json:"covered_to,omitzero"`
	// Verdicts may have been declared not charged on the word of a period that is now withdrawn.
	Verdicts []events.OperationID `json:"verdicts,omitempty"`
	// Withdrawn means that the period from From to To is no longer covered.
	Withdrawn bool     `json:"withdrawn,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// ImportedFile is a file whose lines are all in the log.
type ImportedFile struct {
	Name   string `json:"name"`
	Format string `json:"format"`
	Lines  int    `json:"lines"`
}

// Pull has the ledger read the account's balance now.
func (i Import) Pull(ctx context.Context) (Imported, error) {
	reply, err := i.To(ctx, Request{Step: StepPull, Account: i.Account})
	return Imported{Recorded: reply.Recorded}, err
}

// Withdraw takes the period's coverage back.
func (i Import) Withdraw(ctx context.Context, reason string) (Imported, error) {
	zone, _, err := i.Describe(ctx)
	if err != nil {
		return Imported{}, err
	}
	from, to, err := i.Period(cmp.Or(zone, time.UTC))
	if err != nil {
		return Imported{}, err
	}
	reply, err := i.To(ctx, Request{Step: StepWithdraw, Account: i.Account, From: from, To: to, Reason: reason})
	return Imported{Withdrawn: true, From: from, To: to, Verdicts: reply.Verdicts}, err
}

// Run checks every file, then records their lines, and only then their period.
func (i Import) Run(ctx context.Context) (imported Imported, err error) {
	files, covered, err := i.check(ctx, &imported)
	if err != nil {
		return Imported{}, fmt.Errorf("nothing was imported: %w", err)
	}
	for _, ofBasis := range groupFiles(files, func(f *file) events.Basis { return f.Basis }) {
		recorded, err := i.send(ctx, ofBasis)
		if err != nil {
			return Imported{}, fmt.Errorf("the files are not wholly recorded, so import them again: %w", err)
		}
		imported.Recorded += recorded
	}
	for _, f := range files {
		imported.Files, imported.Warnings = append(imported.Files, ImportedFile{f.Name, f.Format, f.Lines}), append(imported.Warnings, f.warnings()...)
	}
	if i.Period == nil {
		return imported, nil
	}
	for _, proof := range groupFiles(files, (*file).proves) {
		request := Request{Step: StepCover, Account: i.Account, Basis: proof[0].proves(), From: covered.from, To: covered.to, Count: countLines(proof)}
		for _, f := range proof[:min(len(proof), maxFilesNamed)] {
			request.Files = append(request.Files, f.storedName())
		}
		if _, err := i.To(ctx, request); err != nil {
			return imported, fmt.Errorf("the lines are recorded, but the period is not covered: %w", err)
		}
	}
	imported.From, imported.To = covered.from, covered.to
	return imported, nil
}

func groupFiles(files []*file, basisOf func(*file) events.Basis) (groups [][]*file) {
	for _, f := range files {
		if at := slices.IndexFunc(groups, func(group []*file) bool { return basisOf(group[0]) == basisOf(f) }); at >= 0 {
			groups[at] = append(groups[at], f)
		} else {
			groups = append(groups, []*file{f})
		}
	}
	return groups
}

func countLines(files []*file) (count int) {
	for _, f := range files {
		count += f.Lines
	}
	return count
}

// send records files of one basis, and returns how many lines were written.
func (i Import) send(ctx context.Context, files []*file) (recorded int, err error) {
	recorded, err = i.sendLines(ctx, files)
	for _, f := range files {
		if err == nil {
			_, err = i.To(ctx, Request{Step: StepFile, Account: i.Account, Basis: f.Basis, Name: f.storedName(), Digest: f.digest, Count: f.Lines})
		}
	}
	return recorded, err
}

func (i Import) sendLines(ctx context.Context, files []*file) (recorded int, err error) {
	all := func(visit func(events.ReportLine) error) error {
		for _, f := range files {
			if err := f.each(i.progress("reading "+f.Name, f.Content.Size()), visit); err != nil {
				return err
			}
		}
		return nil
	}
	count, sent := countLines(files), 0
	progress := sync.OnceValue(func() func(int64) { return i.progress("recording", int64(count)) })
	err = eachChunk(all, count, func(lines []events.ReportLine) error {
		reply, err := i.To(ctx, Request{Step: StepLines, Account: i.Account, Basis: files[0].Basis, Lines: lines})
		recorded, sent = recorded+reply.Recorded, sent+len(lines)
		progress()(int64(sent))
		return err
	})
	return recorded, err
}

// Describe returns the account's time zone, which is nil if it has none.
func (i Import) Describe(ctx context.Context) (*time.Location, Description, error) {
	reply, err := i.To(ctx, Request{Step: StepDescribe, Account: i.Account})
	if err != nil {
		return nil, Description{}, err
	}
	zone, err := reply.zone()
	return zone, reply.Description, err
}

func (i Import) check(ctx context.Context, imported *Imported) (files []*file, covered period, err error) {
	switch {
	case i.DateOrder != "" && i.DateOrder != providers.DayFirst && i.DateOrder != providers.MonthFirst:
		return nil, covered, errors.New("the date order must be day-first or month-first")
	case i.DecimalMark != "" && i.DecimalMark != providers.DecimalPoint && i.DecimalMark != providers.DecimalComma:
		return nil, covered, errors.New("the decimal mark must be point or comma")
	}
	zone, account, err := i.Describe(ctx)
	if err != nil {
		return nil, covered, err
	}
	read := i.Readers[account.Provider]
	if read == nil {
		return nil, covered, fmt.Errorf("this program cannot read the reports of %s", account.Provider)
	}
	if i.Period != nil {
		if covered.from, covered.to, err = i.Period(cmp.Or(zone, time.UTC)); err == nil {
			err = covered.check(account.Now)
		}
		if err != nil {
			return nil, covered, err
		}
	}
	for _, source := range i.Sources {
		options := providers.ReportOptions{DateOrder: i.DateOrder, DecimalMark: i.DecimalMark, Progress: i.progress("checking "+source.Name, source.Content.Size())}
		f, err := checkFile(ctx, account, read, source, options)
		if err == nil && i.Period != nil {
			err = f.canCover(covered)
		}
		if err != nil {
			return nil, covered, err
		}
		files = append(files, f)
	}
	if i.Period != nil && zone == nil {
		covered, err = i.inAnyZone(covered, files, imported)
	}
	return files, covered, err
}

// inAnyZone narrows a period of dates to the hours that the files hold whatever zone they were downloaded in.
func (i Import) inAnyZone(inUTC period, files []*file, imported *Imported) (period, error) {
	if !slices.ContainsFunc(files, func(f *file) bool { return !f.InUTC }) {
		return inUTC, nil
	}
	from, _, westErr := i.Period(time.FixedZone("", -12*60*60))
	_, to, eastErr := i.Period(time.FixedZone("", 14*60*60))
	// A period that is given as a date and a time can be empty in one of those zones.
	if westErr != nil || eastErr != nil {
		from, to = inUTC.to, inUTC.from
	}
	for _, f := range files {
		// The files' own lines show that their days had begun, and not yet ended.
		if f.Lines > 0 && f.proves() != events.BasisSettlement {
			from, to = earlier(from, f.First), later(to, f.Last)
		}
	}
	sure := period{later(from, inUTC.from), earlier(to, inUTC.to)}
	const advice = `set the account's time_zone to that of its reports, such as "UTC", or give times such as 2026-11-01T00:00:00-08:00`
	switch {
	case !sure.from.Before(sure.to):
		return sure, errors.New("the account has no time_zone, so it is not known which hours those dates mean: " + advice)
	case !sure.from.Equal(inUTC.from) || !sure.to.Equal(inUTC.to):
		imported.Warnings = append(imported.Warnings, "only the hours that the files hold in any time zone are covered: "+advice)
	}
	return sure, nil
}

func (i Import) progress(task string, total int64) func(done int64) {
	if i.Progress == nil {
		return func(int64) {}
	}
	show := i.Progress(task)
	return func(done int64) { show(done, total) }
}
