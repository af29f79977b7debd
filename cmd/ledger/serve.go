package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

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
			"It embeds a NATS server unless nats.url names one. SIGTERM lets the attempts under way finish.\n" +
			"SIGHUP takes the settings' keys and secrets into use, and changes nothing if one of them is wrong.",
		Example: "  ledger serve --config ledger.toml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// First, since a SIGHUP that nobody listens for ends the process.
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			defer signal.Stop(hangups)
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
			logger.Info("ready", "nats", ledger.NATSURL(), "http", ledger.HTTPURL(), "api", ledger.APIURL(),
				"namespace", settings.Namespace, "store_id", ledger.Identity().Store.String(), "version", cli.Version())
			err = serve(cmd.Context(), app, ledger, hangups, logger)
			logger.Info("draining")
			return errors.Join(err, ledger.Stop(context.WithoutCancel(cmd.Context())))
		},
	}
}

// serve reloads on each hangup, until the context ends or the ledger fails.
func serve(ctx context.Context, app *cli.App, ledger *server.Server, hangups <-chan os.Signal, logger *slog.Logger) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-ledger.Failed():
			return err
		case <-hangups:
		}
		settings, err := app.RequiredConfig()
		if err == nil {
			err = ledger.Reload(ctx, settings)
		}
		if err != nil {
			logger.Error("reload refused; nothing has changed", "error", err)
		} else {
			logger.Info("reloaded", "what", "keys and secrets; any other change takes a restart")
		}
	}
}
