package reports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// Progress is told of each pass over a file, and returns what to tell of the bytes read.
type Progress func(task string) func(read, size int64)

// Import brings files of one account to the ledger.
type Import struct {
	To      Importer
	Account events.AccountName
	Sources []Source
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
	Warnings []string  `json:"warnings,omitempty"`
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

// Run checks every file, then records their lines, and only then their period.
func (i Import) Run(ctx context.Context) (Imported, error) {
	files, covered, err := i.check(ctx)
	if err != nil {
		return Imported{}, fmt.Errorf("nothing was imported: %w", err)
	}
	imported := Imported{From: covered.from, To: covered.to}
	for _, f := range files {
		recorded, err := f.send(ctx, i.To, i.progress("recording", f.Source))
		if err != nil {
			return Imported{}, fmt.Errorf("%s is not wholly recorded, so import it again: %w", f.Name, err)
		}
		imported.Files = append(imported.Files, ImportedFile{f.Name, f.Format, f.Lines})
		imported.Recorded, imported.Warnings = imported.Recorded+recorded, append(imported.Warnings, f.warnings()...)
	}
	if i.Period == nil {
		return imported, nil
	}
	for _, f := range files {
		if _, err := i.To(ctx, Request{Step: StepCover, Account: i.Account, Basis: f.proves(), From: covered.from, To: covered.to}); err != nil {
			return Imported{}, fmt.Errorf("the period is not recorded, so import the files again: %w", err)
		}
	}
	return imported, nil
}

func (i Import) check(ctx context.Context) (files []*file, covered period, err error) {
	switch {
	case i.DateOrder != "" && i.DateOrder != providers.DayFirst && i.DateOrder != providers.MonthFirst:
		return nil, covered, errors.New("the date order must be day-first or month-first")
	case i.DecimalMark != "" && i.DecimalMark != providers.DecimalPoint && i.DecimalMark != providers.DecimalComma:
		return nil, covered, errors.New("the decimal mark must be point or comma")
	}
	reply, err := i.To(ctx, Request{Step: StepDescribe, Account: i.Account})
	if err != nil {
		return nil, covered, err
	}
	if i.Period != nil {
		if covered, err = i.statedPeriod(reply.Description); err != nil {
			return nil, covered, err
		}
	}
	for _, source := range i.Sources {
		options := providers.ReportOptions{DateOrder: i.DateOrder, DecimalMark: i.DecimalMark, Progress: i.progress("checking", source)}
		f, err := checkFile(ctx, i.Account, reply.Description, source, options)
		if err == nil && i.Period != nil {
			err = f.canCover(covered)
		}
		if err != nil {
			return nil, covered, err
		}
		files = append(files, f)
	}
	return files, covered, nil
}

func (i Import) statedPeriod(account Description) (stated period, err error) {
	zone, err := account.zone()
	if err != nil {
		return stated, err
	}
	if stated.from, stated.to, err = i.Period(cmp.Or(zone, time.UTC)); err != nil {
		return stated, err
	}
	return stated, stated.check(account.Now)
}

func (i Import) progress(verb string, source Source) func(int64) {
	if i.Progress == nil {
		return nil
	}
	show := i.Progress(verb + " " + source.Name)
	return func(read int64) { show(read, source.Content.Size()) }
}
