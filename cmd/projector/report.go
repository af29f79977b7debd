package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/report"
	"github.com/opledger/opledger/streams"
)

// reportJob is the command report, with its flags.
type reportJob struct {
	*app
	account events.AccountName
	period  cli.PeriodFlags
	asOf    string
	format  report.Format
}

func reportCommand(app *app) *cobra.Command {
	job := &reportJob{app: app}
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Reconcile the ledger with the providers' reports",
		Long: "Brings the views up to date, then prints control totals, corrections, payouts, coverage and breaks.\n" +
			"It exits non-zero if a break is open. Close one with ledger explain.\n" +
			"With --as-of it prints what was known then, and prints the same whenever it is run.",
		Example: "  projector report --from 2026-11-01 --to 2026-12-01 --format csv > november.csv\n" +
			"  projector report --from 2026-11-01 --to 2026-12-01 --as-of 2026-12-04",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if app.JSON {
				job.format = report.JSON
			}
			if _, _, err := job.period.In(time.UTC); err != nil {
				return err
			}
			if err := job.format.Check(); err != nil {
				return err
			}
			return app.withViews(cmd.Context(), func(views *projections.Store, log *streams.Log) error {
				return job.run(cmd.Context(), views, log, cmd.OutOrStdout(), cmd.ErrOrStderr())
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&job.account), "account", "", "only this account")
	flags.StringVar((*string)(&job.format), "format", string(report.Table), "table, json or csv")
	flags.StringVar(&job.asOf, "as-of", "", "leave out what the ledger learned from this `date` or time on")
	job.period.Add(cmd, "the period")
	return cmd
}

func (j *reportJob) run(ctx context.Context, views *projections.Store, log *streams.Log, out, progress io.Writer) error {
	if err := views.CatchUp(ctx, log, showProgress(progress)); err != nil {
		return err
	}
	zones, err := j.zones(ctx, views)
	if err != nil {
		return err
	}
	selection, err := report.Select(j.account, zones, j.period.In)
	if err != nil {
		return err
	}
	write := views.WriteReport
	if j.asOf != "" {
		asOf, err := j.moment(ctx, views, zones)
		if err != nil {
			return err
		}
		past, err := projections.OpenPast(ctx, log, asOf, showProgress(progress))
		if err != nil {
			return err
		}
		defer past.Close()
		views, write = past.Store, past.WriteReport
	}
	summary, err := write(ctx, out, selection, j.format)
	if err != nil {
		return err
	}
	return j.judge(ctx, views, summary)
}

// zones returns the time zones of the accounts in the report: as the settings have them, or else as the log last did.
func (j *reportJob) zones(ctx context.Context, views *projections.Store) (map[events.AccountName]*time.Location, error) {
	settings, err := j.settings()
	if err != nil {
		return nil, err
	}
	names := map[events.AccountName]string{}
	logged, err := views.ReportAccounts(ctx)
	if err != nil {
		return nil, err
	}
	for _, account := range logged {
		names[account.Account] = account.TimeZone
	}
	for name, account := range settings.Accounts {
		names[name] = cmp.Or(account.TimeZone, names[name])
	}
	zones := map[events.AccountName]*time.Location{}
	for name, zone := range names {
		if cmp.Or(j.account, name) != name {
			continue
		}
		if zones[name], err = time.LoadLocation(zone); err != nil {
			return nil, fmt.Errorf("accounts.%s.time_zone: %w", name, err)
		}
	}
	return zones, nil
}

// moment reads --as-of. Among accounts in several zones, a date begins when it has begun for them all.
func (j *reportJob) moment(ctx context.Context, views *projections.Store, zones map[events.AccountName]*time.Location) (asOf time.Time, err error) {
	all := slices.Collect(maps.Values(zones))
	if len(all) == 0 {
		all = append(all, time.UTC)
	}
	for _, zone := range all {
		at, err := cli.ParseMoment("--as-of", j.asOf, zone)
		if err != nil {
			return asOf, err
		}
		if at.After(asOf) {
			asOf = at
		}
	}
	position, err := views.Position(ctx)
	if err == nil && asOf.After(time.Now()) && asOf.After(position.RecordedAt) {
		err = errors.New("--as-of is still to come, so the report could still change")
	}
	return asOf, err
}

// judge passes only a report that is clean, and not for want of looking.
func (j *reportJob) judge(ctx context.Context, views *projections.Store, summary report.Summary) error {
	if summary.OpenBreaks > 0 {
		return fmt.Errorf("open breaks: %d", summary.OpenBreaks)
	}
	damaged, err := views.CountDamagedRecords(ctx)
	if err != nil {
		return err
	}
	if damaged > 0 {
		return fmt.Errorf("the report lacks %d damaged records: see the table damaged_records", damaged)
	}
	settings, err := j.settings()
	_, configured := settings.Accounts[j.account]
	if err == nil && j.account != "" && !configured && len(summary.Ours)+len(summary.Theirs)+len(summary.Payouts)+len(summary.Coverage) == 0 {
		return fmt.Errorf("the account %q is not in the settings, and has nothing in the period", j.account)
	}
	return err
}
