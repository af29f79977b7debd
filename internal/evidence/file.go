package evidence

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/adyen"
	"github.com/opledger/opledger/providers/stripe"
)

// Period runs from From up to, and not including, To.
type Period struct{ From, To time.Time }

func (p Period) check(now time.Time) error {
	switch {
	case p.From.IsZero() || p.To.IsZero():
		return invalid("from", "a period needs both its start and its end")
	case !p.From.Before(p.To):
		return invalid("to", "a period must end after it starts; its end is not included")
	case p.To.After(now):
		return invalid("to", "the period ends at %s, which is still to come", p.To.Format(time.RFC3339))
	}
	return nil
}

// File is a report that has been read to its end without fault.
type File struct {
	providers.ReportSummary
	Name string

	account events.AccountName
	content *io.SectionReader
	digest  events.Hash
	read    providers.ReportReader
	options providers.ReportOptions
}

// Zone returns the account's time zone, or nil if it has none.
func (d Description) Zone() (*time.Location, error) {
	if d.TimeZone == "" {
		return nil, nil
	}
	return time.LoadLocation(d.TimeZone)
}

// Check reads a whole file of the described account, and records nothing.
func Check(ctx context.Context, account events.AccountName, d Description, name string, content *io.SectionReader, options providers.ReportOptions) (*File, error) {
	read, ok := map[string]providers.ReportReader{providerStripe: stripe.ReadReport, providerAdyen: adyen.ReadReport}[d.Provider]
	if !ok {
		return nil, fmt.Errorf("the provider of account %s has no reports", account)
	}
	zone, err := d.Zone()
	if err != nil {
		return nil, err
	}
	options.TimeZone, options.MerchantAccount = zone, d.MerchantAccount
	f := &File{Name: name, account: account, content: content, read: read, options: options}
	accept := func(events.ReportLine) error { return ctx.Err() }
	f.ReportSummary, err = read(content, f.options, accept)
	// A company's report has every merchant account's rows, of which only ours belong here.
	if err == nil && f.Foreign > 0 && f.Foreign < f.Lines {
		f.options.SkipForeign = true
		f.ReportSummary, err = read(content, f.options, accept)
	}
	if err == nil {
		f.digest, err = digestOf(content)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if f.Foreign > 0 && !f.options.SkipForeign {
		f.Unfit = fmt.Sprintf("none of its rows is of the merchant account %s", d.MerchantAccount)
	}
	return f, nil
}

func digestOf(content *io.SectionReader) (events.Hash, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, io.NewSectionReader(content, 0, content.Size()))
	return events.Hash(hex.EncodeToString(hash.Sum(nil))), err
}

// Skipped counts the rows of other merchant accounts that are left out.
func (f *File) Skipped() int {
	if f.options.SkipForeign {
		return f.Foreign
	}
	return 0
}

// proves is the basis on which the file can cover a period.
func (f *File) proves() events.Basis {
	if f.PaidOutOnly {
		return events.BasisSettlement
	}
	return f.Basis
}

// Send records the file's lines, and returns how many were written. After an
// interruption, sending it again passes quickly over what is already stored.
func (f *File) Send(ctx context.Context, to Importer, progress func(bytes int64)) (recorded int, err error) {
	if recorded, err = f.sendLines(ctx, to, progress); err == nil {
		name := f.Name[max(0, len(f.Name)-maxNameBytes/3):] // A cut character grows to three bytes.
		_, err = to(ctx, Request{Step: StepFile, Account: f.account, Basis: f.Basis, Name: name, Digest: f.digest, Count: f.Lines})
	}
	return recorded, err
}

func (f *File) sendLines(ctx context.Context, to Importer, progress func(bytes int64)) (recorded int, err error) {
	var lines []events.ReportLine
	flush := func() error {
		reply, err := to(ctx, Request{Step: StepLines, Account: f.account, Basis: f.Basis, Lines: lines})
		// The log keeps what it is given, so the slice is not used again.
		recorded, lines = recorded+reply.Recorded, nil
		return err
	}
	options := f.options
	options.Progress = progress
	_, err = f.read(f.content, options, func(line events.ReportLine) error {
		if lines = append(lines, line); len(lines) < chunkLines {
			return nil
		}
		return flush()
	})
	if err == nil && len(lines) > 0 {
		err = flush()
	}
	if err != nil {
		return recorded, err
	}
	digest, err := digestOf(f.content)
	if err == nil && digest != f.digest {
		err = errors.New("the file changed while it was being imported")
	}
	return recorded, err
}

// CheckPeriod refuses a period that the files cannot be all the evidence of.
func CheckPeriod(files []*File, period Period, now time.Time) error {
	if err := period.check(now); err != nil {
		return err
	}
	for _, f := range files {
		switch {
		case f.Unfit != "":
			return fmt.Errorf("%s cannot cover a period, because %s", f.Name, f.Unfit)
		// What settles in a period can have been booked before it.
		case f.Lines > 0 && (!f.First.Before(period.To) || f.Last.Before(period.From) && f.proves() != events.BasisSettlement):
			return fmt.Errorf("%s is not of that period: its lines run from %s to %s", f.Name, f.First.Format(time.RFC3339), f.Last.Format(time.RFC3339))
		}
	}
	return nil
}

// Cover records that the files, all of them sent, list a period in full.
func Cover(ctx context.Context, to Importer, files []*File, period Period) error {
	for _, f := range files {
		if _, err := to(ctx, Request{Step: StepCover, Account: f.account, Basis: f.proves(), From: period.From, To: period.To}); err != nil {
			return err
		}
	}
	return nil
}
