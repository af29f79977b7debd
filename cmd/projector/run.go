package main

import (
	"cmp"
	"context"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/console/projector"
)

func runCommand(app *app) *cobra.Command {
	var listen string
	command := &cobra.Command{
		Use:     "run",
		Short:   "Follow the log, and serve the console",
		Long:    "Keeps the views current, and serves the console, /metrics and /healthz.",
		Example: "  projector run --config ledger.toml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := app.settings()
			if err == nil && listen == "" {
				err = settings.Need("projector.listen")
			}
			if err != nil {
				return err
			}
			logger, err := app.Logger(settings.Log, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			files, err := settings.OpenArchive()
			if err != nil {
				return err
			} else if files != nil {
				defer files.Close()
			}
			running, err := projector.Start(cmd.Context(), projector.Options{
				NATS: settings.NATS.Connection(), Archive: files, Database: settings.Projector.Database,
				Listen: cmp.Or(listen, settings.Projector.Listen), Logger: logger,
				CheckStore: func(ctx context.Context, conn *nats.Conn) error { return cli.CheckStore(ctx, &settings, conn) },
			})
			if err != nil {
				return err
			}
			logger.Info("ready", "console", running.URL(), "version", cli.Version())
			return running.Wait()
		},
	}
	command.Flags().StringVar(&listen, "listen", "", "the console's `host:port`, instead of the settings'")
	return command
}
