package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/streams"
)

// rebuilt is the command's result.
type rebuilt struct {
	Records streams.Sequence `json:"records"`
	Damaged int64            `json:"damaged_records"`
	Seconds float64          `json:"seconds"`
}

func rebuildCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "rebuild",
		Short: "Empty the views and fold the whole log again",
		Long: "Empties the views and folds the whole log again. It is safe beside a running projector,\n" +
			"which also finishes a rebuild that was interrupted. It exits non-zero if a record is damaged.",
		Example: "  projector rebuild --config ledger.toml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, started := cmd.Context(), time.Now()
			return app.withViews(ctx, func(views *projections.Store, log *streams.Log) error {
				if err := views.Rebuild(ctx, log, showProgress(cmd.ErrOrStderr())); err != nil {
					return err
				}
				position, err := views.Position(ctx)
				if err != nil {
					return err
				}
				damaged, err := views.CountDamagedRecords(ctx)
				if err != nil {
					return err
				}
				return printRebuilt(cmd.OutOrStdout(), app.JSON, rebuilt{position.Sequence, damaged, time.Since(started).Round(time.Millisecond).Seconds()})
			})
		},
	}
}

func printRebuilt(w io.Writer, asJSON bool, result rebuilt) (err error) {
	if asJSON {
		err = cli.PrintJSON(w, result)
	} else {
		_, err = fmt.Fprintf(w, "Rebuilt the views from %d records in %.1f s.\n", result.Records, result.Seconds)
	}
	if err == nil && result.Damaged > 0 {
		err = fmt.Errorf("%d of the records could not be used: see the table damaged_records", result.Damaged)
	}
	return err
}

func showProgress(w io.Writer) projections.Progress {
	show := cli.Progress(w, "Reading the log")
	return func(done, total streams.Sequence) { show(int64(done), int64(total)) }
}
