package reports

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// Source is a report's name and bytes, which are read more than once.
type Source struct {
	Name    string
	Content *io.SectionReader
}

// Spool makes a source of what can be read only once. done removes its temporary file.
func Spool(name string, write func(into io.Writer) error) (source Source, done func(), err error) {
	spool, err := os.CreateTemp("", "opledger-report-*.csv")
	if err != nil {
		return source, nil, err
	}
	done = func() { _, _ = spool.Close(), os.Remove(spool.Name()) } // Nothing rests on it any more.
	var size int64
	if err = write(spool); err == nil {
		size, err = spool.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		done()
		return source, nil, err
	}
	return Source{name, io.NewSectionReader(spool, 0, size)}, done, nil
}

func (s Source) sum() (events.Hash, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, io.NewSectionReader(s.Content, 0, s.Content.Size()))
	return events.Hash(hex.EncodeToString(hash.Sum(nil))), err
}

// file is a report that has been read to its end without fault.
type file struct {
	Source
	providers.ReportSummary
	digest  events.Hash
	read    providers.ReportReader
	options providers.ReportOptions
}

// checkFile reads a whole file of the described account, and records nothing.
func checkFile(ctx context.Context, d Description, read providers.ReportReader, source Source, options providers.ReportOptions) (*file, error) {
	zone, err := d.zone()
	if err != nil {
		return nil, err
	}
	options.TimeZone, options.MerchantAccount = zone, d.MerchantAccount
	f := &file{Source: source, read: read, options: options}
	accept := func(events.ReportLine) error { return ctx.Err() }
	f.ReportSummary, err = read(f.Content, f.options, accept)
	// A company's report has every merchant account's rows, of which only ours belong here.
	if err == nil && f.Foreign > 0 && f.Foreign < f.Lines {
		f.options.SkipForeign = true
		f.ReportSummary, err = read(f.Content, f.options, accept)
	}
	if err == nil {
		f.digest, err = f.sum()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	if f.Foreign > 0 && !f.options.SkipForeign {
		f.Unfit = fmt.Sprintf("none of its rows is of the merchant account %s", d.MerchantAccount)
	}
	return f, nil
}

func (f *file) warnings() (warnings []string) {
	if f.options.SkipForeign {
		warnings = append(warnings, fmt.Sprintf("%s: %d rows of other merchant accounts were left out", f.Name, f.Foreign))
	}
	if f.Unfit != "" {
		warnings = append(warnings, f.Name+": "+f.Unfit)
	}
	if f.ZoneGuessed {
		warnings = append(warnings, f.Name+": its times may be off, since the account has no time_zone")
	}
	return warnings
}

// proves is the basis on which the file can cover a period.
func (f *file) proves() events.Basis {
	if f.PaidOutOnly {
		return events.BasisSettlement
	}
	return f.Basis
}

// canCover refuses a period that the file cannot be the evidence of.
func (f *file) canCover(p period) error {
	switch {
	case f.Unfit != "":
		return fmt.Errorf("%s cannot cover a period, because %s", f.Name, f.Unfit)
	case f.ZoneGuessed:
		return fmt.Errorf("%s cannot cover a period, because its times are not in UTC and the account has no time_zone", f.Name)
	// What settles in a period can have been booked before it.
	case f.Lines > 0 && (!f.First.Before(p.to) || f.Last.Before(p.from) && f.proves() != events.BasisSettlement):
		return fmt.Errorf("%s is not of that period: its lines run from %s to %s", f.Name, f.First.Format(time.RFC3339), f.Last.Format(time.RFC3339))
	}
	return nil
}

// each reads the file again. It fails, at the end, if that is no longer the file that was checked.
func (f *file) each(progress func(bytes int64), visit func(events.ReportLine) error) error {
	options := f.options
	options.Progress = progress
	if _, err := f.read(f.Content, options, visit); err != nil {
		return err
	}
	digest, err := f.sum()
	if err == nil && digest != f.digest {
		err = fmt.Errorf("%s changed while it was being read", f.Name)
	}
	return err
}

// storedName fits the limit although a byte that is not UTF-8 grows to three.
func (f *file) storedName() string { return f.Name[max(0, len(f.Name)-maxNameBytes/3):] }
