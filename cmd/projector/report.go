package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/streams"
)

func reportCommand(app *app) *cobra.Command {
	var (
		selection projections.Selection
		period    cli.PeriodFlags
		format    projections.ReportFormat
	)
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Reconcile the ledger with the providers' reports",
		Long: "Brings the views up to date, then prints control totals, payouts, coverage and breaks.\n" +
			"It exits non-zero if a break is open. Close one with ledger explain.",
		Example: "  projector report --from 2026-11-01 --to 2026-12-01 --format csv > november.csv",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if selection.From, selection.To, err = period.In(time.UTC); err != nil {
				return err
			}
			if app.JSON {
				format = projections.ReportJSON
			}
			ctx := cmd.Context()
			return app.withViews(ctx, func(views *projections.Store, log *streams.Log) error {
				if err := views.CatchUp(ctx, log, showProgress(cmd.ErrOrStderr())); err != nil {
					return err
				}
				report, err := views.WriteReport(ctx, cmd.OutOrStdout(), selection, format)
				if err != nil {
					return err
				}
				return app.judge(ctx, views, report)
			})
		},
	}
	cmd.Flags().StringVar((*string)(&selection.Account), "account", "", "only this account")
	cmd.Flags().StringVar((*string)(&format), "format", string(projections.ReportTable), "table, json or csv")
	period.Add(cmd, "the period", "UTC")
	return cmd
}

// judge passes only a report that is clean, and not for want of looking.
func (a *app) judge(ctx context.Context, views *projections.Store, report projections.Reconciliation) error {
	if report.OpenBreaks > 0 {
		return fmt.Errorf("open breaks: %d", report.OpenBreaks)
	}
	damaged, err := views.CountDamagedRecords(ctx)
	if err != nil {
		return err
	}
	if damaged > 0 {
		return fmt.Errorf("the report lacks %d damaged records: see the table damaged_records", damaged)
	}
	settings, err := a.settings()
	_, configured := settings.Accounts[report.Account]
	if err == nil && report.Account != "" && !configured && len(report.Ours)+len(report.Theirs)+len(report.Payouts)+len(report.Coverage) == 0 {
		return fmt.Errorf("the account %q is not in the settings, and has nothing in the period", report.Account)
	}
	return err
}
