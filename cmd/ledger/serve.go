package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/memory"
	"github.com/opledger/opledger/internal/server"
)

func serveCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the ledger",
		Long: "Runs the ledger: its API on NATS, and webhooks, health checks and metrics on HTTP.\n" +
			"It embeds a NATS server unless nats.url names one. SIGTERM lets the attempts under way finish.",
		Example: "  ledger serve --config ledger.toml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := app.RequiredConfig()
			if err != nil {
				return err
			}
			logger, err := app.Logger(settings.Log, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if err := memory.Limit(); err != nil {
				return err
			}
			ledger, err := server.Start(cmd.Context(), server.Options{Config: settings, Logger: logger})
			if err != nil {
				return err
			}
			logger.Info("ready", "nats", ledger.NATSURL(), "http", ledger.HTTPURL(), "namespace", settings.Namespace, "version", cli.Version())
			select {
			case <-cmd.Context().Done():
			case err = <-ledger.Failed():
			}
			logger.Info("draining")
			return errors.Join(err, ledger.Stop(context.WithoutCancel(cmd.Context())))
		},
	}
}
