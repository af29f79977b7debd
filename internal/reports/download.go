package reports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

const downloadTimeout = 30 * time.Minute

// Download imports a report that a webhook has announced. It passes over a
// report that is not for reconciliation, or that the account is not set up to fetch.
func (s *Service) Download(ctx context.Context, name events.AccountName, report string) error {
	account, err := s.account(name)
	if err != nil {
		return err
	}
	d := download{Service: s, name: name, account: account, report: report, publisher: account.Provider.Reports().Publisher, asked: s.config.Now()}
	readable := d.publisher != nil
	if readable {
		d.holds, readable = d.publisher.Describe(report, cmp.Or(account.TimeZone, time.UTC))
	}
	if !readable {
		s.config.Logger.Info("an announced report is not one that reconciliation reads", "account", name, "report", report)
		return nil
	}
	err = d.run(ctx)
	if errors.Is(err, providers.ErrNoReportAccess) {
		s.config.Logger.Info("an announced report is left for ledger import", "account", name, "report", report, "cause", err)
		return nil
	}
	if err != nil && ctx.Err() == nil {
		err = errors.Join(err, d.noteFailure(ctx, err))
	}
	return err
}

// download is one announced report on its way into the log.
type download struct {
	*Service
	name      events.AccountName
	account   Account
	publisher providers.Publisher
	report    string
	holds     providers.Publication
	asked     time.Time
}

func (d download) entity(report string) events.EntityID {
	return reportEntity(d.name, "download", report)
}

func (d download) run(ctx context.Context) error {
	fetching, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	source, done, err := Spool(d.report, func(into io.Writer) error { return d.publisher.Download(fetching, d.report, into) })
	if err != nil {
		return err
	}
	defer done()
	f, err := checkFile(ctx, d.describe(d.account), d.account.Provider.Reports().Read, source, providers.ReportOptions{})
	if err != nil {
		return err
	}
	if _, err := (Import{To: d.Importer(reportActor(d.name)), Account: d.name}).sendLines(ctx, []*file{f}); err != nil {
		return err
	}
	return d.coverFile(ctx, f)
}

// noteFailure records a cause once, however often the download is tried.
func (d download) noteFailure(ctx context.Context, cause error) error {
	failed := events.DownloadFailed{Account: d.name, Name: d.report, Cause: fmt.Sprintf("%.500s", cause)}
	_, err := d.update(ctx, reportEntity(d.name, "failure", d.report), reportActor(d.name), func(last events.Record) []events.Event {
		const mostCauses = 20
		if last.Version >= mostCauses || slices.Contains(eventsOf[events.DownloadFailed](last), failed) {
			return nil
		}
		return []events.Event{failed}
	})
	return err
}

// coverFile takes a file for whole because the provider named and served it.
func (d download) coverFile(ctx context.Context, f *file) (err error) {
	if f.ZoneGuessed {
		f.Unfit = cmp.Or(f.Unfit, "the account has no time_zone")
	}
	imported := events.ReportImported{Account: d.name, Name: f.Name, Basis: f.Basis, Digest: f.digest, Lines: f.Lines}
	if d.holds.Batch > 0 && f.Unfit == "" {
		imported.ClosedAt = f.ClosedAt
	}
	if err := d.noteFile(ctx, reportActor(d.name), d.entity(d.report), imported); err != nil {
		return err
	}
	var covered period
	switch {
	case f.Unfit != "":
		d.config.Logger.Warn("a report covers no period", "account", d.name, "report", f.Name, "cause", f.Unfit)
	case !d.holds.Day.IsZero() && f.Basis == events.BasisAttempts && f.Lines > 0:
		covered = dayCovered(d.holds.Day, f.First, f.Last, d.asked)
	case !imported.ClosedAt.IsZero():
		if covered, err = d.batchesCovered(ctx, imported.ClosedAt); err != nil {
			return err
		}
	}
	refused, err := d.cover(ctx, claim{actor: reportActor(d.name), CoverageClaim: events.CoverageClaim{
		Account: d.name, Basis: f.Basis, From: covered.from, To: earlier(covered.to, d.asked), Origin: events.OriginDownloaded, Files: []string{f.Name},
	}})
	if refused != nil {
		d.config.Logger.Warn("a report covers no period", "account", d.name, "report", f.Name, "cause", refused.Reason)
	}
	return err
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

// batchesCovered is what a batch adds to the time between the closes of an unbroken run of batches. The run's
// last close is left out, since more batches may have closed with it. Earlier time may have been withdrawn.
func (d download) batchesCovered(ctx context.Context, closed time.Time) (period, error) {
	const reach = 64
	var closes []time.Time
	for _, run := range []struct{ start, step int }{{d.holds.Batch, -1}, {d.holds.Batch + 1, 1}} {
		for i := range reach {
			last, _, err := d.config.Log.Latest(ctx, d.entity(d.publisher.BatchName(run.start+i*run.step)))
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
	own := slices.IndexFunc(closes, closed.Equal)
	return period{closes[max(0, own-2)], closes[min(own+1, len(closes)-2)]}, nil
}
