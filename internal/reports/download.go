package reports

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/adyen"
)

const downloadTimeout = 30 * time.Minute

// Download imports a report that a webhook has announced. It passes over a
// report that is not for reconciliation, or that the account is not set up to fetch.
func (e *Evidence) Download(ctx context.Context, name events.AccountName, announced string) error {
	account, report := e.config.Accounts[name], adyen.ReportName(announced)
	provider, ok := account.Provider.(*adyen.Provider)
	if !ok || !report.Readable() {
		e.config.Logger.Info("an announced report is not one that reconciliation reads", "account", name, "report", report)
		return nil
	}
	asked := e.config.Now()
	fetching, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	source, done, err := Spool(announced, func(into io.Writer) error { return provider.DownloadReport(fetching, report, into) })
	if errors.Is(err, adyen.ErrNoReportAccess) {
		e.config.Logger.Info("an announced report is left for ledger import", "account", name, "report", report, "cause", err)
		return nil
	}
	if err != nil {
		return err
	}
	defer done()
	f, err := checkFile(ctx, name, e.describe(account), source, providers.ReportOptions{})
	if err != nil {
		return err
	}
	if _, err := f.sendLines(ctx, e.Importer(reportActor(name)), nil); err != nil {
		return err
	}
	return e.coverDownload(ctx, f, asked)
}

func downloadEntity(account events.AccountName, report adyen.ReportName) events.EntityID {
	return reportEntity(account, "download", string(report))
}

// coverDownload trusts a file to be whole because the provider named and served it.
func (e *Evidence) coverDownload(ctx context.Context, f *file, asked time.Time) error {
	if f.ZoneGuessed {
		f.Unfit = cmp.Or(f.Unfit, "the account has no time_zone")
	}
	report, actor := adyen.ReportName(f.Name), reportActor(f.account)
	imported := events.ReportImported{Account: f.account, Name: f.Name, Basis: f.Basis, Digest: f.digest, Lines: f.Lines}
	batch, isBatch := report.Batch()
	if isBatch && f.Unfit == "" {
		imported.ClosedAt = f.ClosedAt
	}
	if err := e.noteFile(ctx, actor, downloadEntity(f.account, report), imported); err != nil {
		return err
	}
	var covered period
	switch day, isDay := report.Day(cmp.Or(f.options.TimeZone, time.UTC)); {
	case f.Unfit != "":
		e.config.Logger.Warn("a report covers no period", "account", f.account, "report", f.Name, "cause", f.Unfit)
	case isDay && f.Basis == events.BasisAttempts && f.Lines > 0:
		covered = dayCovered(day, f.First, f.Last, asked)
	case !imported.ClosedAt.IsZero():
		var err error
		if covered, err = e.batchesCovered(ctx, f.account, batch); err != nil {
			return err
		}
	}
	return e.cover(ctx, actor, f.account, f.Basis, covered.from, earlier(covered.to, asked))
}

// dayCovered is the whole day if that is over and the rows bear the name out.
// Otherwise it ends at the last row.
func dayCovered(day, first, last, asked time.Time) period {
	end := day.AddDate(0, 0, 1)
	switch {
	case first.Before(day) || !last.Before(end):
		return period{first, last}
	case asked.Before(end):
		return period{day, last}
	default:
		return period{day, end}
	}
}

// batchesCovered is the time between the closes of an unbroken run of batches.
// The last close is left out, since more batches may have closed with it.
func (e *Evidence) batchesCovered(ctx context.Context, account events.AccountName, batch int) (period, error) {
	const reach = 64
	var closes []time.Time
	for _, run := range []struct{ start, step int }{{batch, -1}, {batch + 1, 1}} {
		for i := range reach {
			last, _, err := e.config.Log.Latest(ctx, downloadEntity(account, adyen.BatchReport(run.start+i*run.step)))
			if err != nil {
				return period{}, err
			}
			imported := eventsOf[events.ReportImported](last.Record)
			if len(imported) == 0 || imported[0].ClosedAt.IsZero() {
				break
			}
			closes = append(closes, imported[0].ClosedAt)
		}
	}
	slices.SortFunc(closes, time.Time.Compare)
	if closes = slices.CompactFunc(closes, time.Time.Equal); len(closes) < 3 {
		return period{}, nil
	}
	return period{closes[0], closes[len(closes)-2]}, nil
}
