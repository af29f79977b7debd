package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/streams"
)

// backupSummary is what backup and restore print.
type backupSummary struct {
	Directory string    `json:"directory"`
	BeganAt   time.Time `json:"began_at"`
	Records   int       `json:"records"`
	// Fault says what the backup lacks. It is empty for a whole one.
	Fault string `json:"fault,omitempty"`
}

func summarize(dir string, info streams.BackupInfo) backupSummary {
	summary := backupSummary{Directory: dir, BeganAt: info.Began, Records: info.Records}
	if err := info.Fault(); err != nil {
		summary.Fault = err.Error()
	}
	return summary
}

func backupCommand(app *cli.App) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "backup --out DIR",
		Short: "Copy the store while the ledger serves",
		Long: "Copies the log, the feeds with their consumers' positions, and the waiting intents into a new\n" +
			"directory, and reads the copy back. If the store could not give every record, the copy is kept, but the\n" +
			"command says what it lacks and fails. NATS must be running. Where it has users, sign in as ledger or admin.",
		Example: "  ledger backup --out backups/monday",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			info, err := backUp(cmd.Context(), app, dir)
			if err != nil {
				return err
			}
			if app.JSON {
				return errors.Join(cli.PrintJSON(cmd.OutOrStdout(), summarize(dir, info)), info.Fault())
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Backed up %d records into %s.\n", info.Records, dir)
			return errors.Join(err, info.Fault())
		},
	}
	cmd.Flags().StringVar(&dir, "out", "", "a new or empty `directory` (required)")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func backUp(ctx context.Context, app *cli.App, dir string) (streams.BackupInfo, error) {
	settings, err := app.Config()
	if err != nil {
		return streams.BackupInfo{}, err
	}
	files, err := settings.OpenArchive()
	if err != nil {
		return streams.BackupInfo{}, err
	} else if files != nil {
		defer files.Close()
	}
	conn, err := app.ConnectToStore(ctx)
	if err != nil {
		return streams.BackupInfo{}, err
	}
	defer conn.Close()
	if err := streams.Backup(ctx, conn, dir, streams.WithArchive(files)); err != nil {
		return streams.BackupInfo{}, err
	}
	return streams.CheckBackup(dir)
}

func restoreCommand(app *cli.App) *cobra.Command {
	var keysOnly bool
	cmd := &cobra.Command{
		Use:   "restore DIR",
		Short: "Fill an empty store from a backup",
		Long: "Fills the settings' store from a backup: nats.data_dir, or the server at nats.url. Stop every ledger first.\n" +
			"A store that has records is refused, and a restore that was interrupted can be run again.\n\n" +
			"The providers remember what the backup has forgotten, so the ledger then starts with every account paused.",
		Example: "  ledger restore backups/monday --config ledger.toml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := app.RequiredConfig()
			if err != nil {
				return err
			}
			if keysOnly {
				added, err := server.RestoreDataKeys(cmd.Context(), server.Options{Config: settings, Logger: warnings(cmd)}, args[0])
				if err == nil {
					_, err = fmt.Fprintf(cmd.OutOrStdout(), "Data keys put back: %d.\n", added)
				}
				return err
			}
			// Checked first, so that a mistyped name leaves no empty store behind.
			info, err := streams.CheckBackup(args[0])
			if err != nil {
				return err
			}
			if err := server.Restore(cmd.Context(), server.Options{Config: settings, Logger: warnings(cmd)}, args[0]); err != nil {
				return err
			}
			if info.Keyless {
				cmd.PrintErrln("Warning: the first release's command took this backup, so it lacks the data keys. Before you start the ledger,\n" +
					"put them back from the latest backup that this release took: ledger restore --keys DIR")
			}
			summary := summarize(args[0], info)
			if app.JSON {
				return cli.PrintJSON(cmd.OutOrStdout(), summary)
			}
			return printRestored(cmd.OutOrStdout(), summary)
		},
	}
	cmd.Flags().BoolVar(&keysOnly, "keys", false, "only put back the data keys that an existing store has lost")
	return cmd
}

func printRestored(w io.Writer, backup backupSummary) error {
	if backup.Fault != "" {
		if _, err := fmt.Fprintf(w, "Warning: %s. Damaged histories stay quarantined, and the loss is dated from before the first missing record.\n", backup.Fault); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(w, `Restored %d records. What happened after %s may be forgotten.

Next:
  1. Start the ledger. Every account will be paused.
  2. Run: ledger recovery. It shows what is in doubt, and each next step.
`, backup.Records, backup.BeganAt.Format(time.RFC3339))
	return err
}
