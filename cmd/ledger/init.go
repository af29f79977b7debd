package main

import (
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/server"
)

func initCommand(app *cli.App) *cobra.Command {
	var lostID, since string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create the store, and print its id",
		Long: "Creates the settings' store. A ledger with a live account never does that by itself, since an empty store\n" +
			"in place of the real one would charge old orders again. Keep the id: every key derives from it.\n\n" +
			"--recover replaces a store that was lost with no backup. The new one has the old keys, and starts in recovery.",
		Example: "  ledger init --config ledger.toml\n  ledger init --recover 4f1c0a-9be277-03d5c1-7a6e42-b81d9f --since 2026-01-01",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := app.RequiredConfig()
			if err != nil {
				return err
			}
			var replacement *server.Replacement
			if cmd.Flags().Changed("recover") || since != "" {
				if replacement, err = parseReplacement(lostID, since); err != nil {
					return err
				}
			}
			identity, err := server.Init(cmd.Context(), server.Options{Config: settings, Logger: warnings(cmd)}, replacement)
			if err != nil {
				return err
			}
			if app.JSON {
				return cli.PrintJSON(cmd.OutOrStdout(), identity)
			}
			return printInitialized(cmd.OutOrStdout(), identity, replacement != nil)
		},
	}
	cmd.Flags().StringVar(&lostID, "recover", "", "the `id` of a store that was lost with no backup; none for one of the first release")
	cmd.Flags().StringVar(&since, "since", "", "with --recover, a `date` no later than the lost store's first payment (default: all time)")
	return cmd
}

func parseReplacement(id, since string) (*server.Replacement, error) {
	store, err := events.ParseStoreID(id)
	if err != nil {
		return nil, fmt.Errorf("--recover: %w", err)
	}
	// A date begins here first, so the window covers it in every zone.
	earliest := time.FixedZone("UTC+14", 14*60*60)
	began, err := cli.ParseMoment("--since", since, earliest)
	return &server.Replacement{Store: store, Since: began}, err
}

func printInitialized(w io.Writer, identity events.Identity, replaced bool) error {
	next := "Put this line at the top of the settings, and keep a copy away from the store:"
	if replaced {
		next = "The ledger will start in recovery, with every account paused: see ledger recovery. The store's id is unchanged:"
	}
	_, err := fmt.Fprintf(w, "Created the store of %s.\n%s\n\nstore_id = %q\n", identity.Namespace, next, identity.Store)
	return err
}

// warnings is the logger of a short command that runs the embedded server.
func warnings(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}
