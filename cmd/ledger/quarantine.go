package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// salvageTimeout allows for a reading of the whole log.
const salvageTimeout = 30 * time.Minute

func reinstateCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "reinstate DIR [ID...]",
		Short: "Bring damaged histories back from a backup or an export",
		Long: "Writes each damaged history anew, if the copy in DIR has what the log lacks. Nothing else changes, and nothing\n" +
			"is announced again. Name an operation only if its records can be read and still fail their checks.\n" +
			mendingNeeds,
		Example: "  ledger reinstate backups/monday",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			results, err := reinstate(cmd, app, args[0], args[1:])
			return errors.Join(err, printReinstated(cmd.OutOrStdout(), app.JSON, results, err == nil))
		},
	}
}

func reinstate(cmd *cobra.Command, app *cli.App, dir string, ids []string) (results []ledger.Reinstated, err error) {
	named := make([]events.EntityID, len(ids))
	for i, id := range ids {
		if named[i] = events.EntityID(id); !named[i].Valid() {
			return nil, fmt.Errorf("%q is not an operation's id", id)
		}
	}
	read := streams.ReadBackup
	if _, err := os.Stat(filepath.Join(dir, audit.LogFile)); err == nil {
		read = audit.ReadRecords
	}
	source := func(visit func(streams.Stored) error) error { return read(dir, visit) }
	err = mend(cmd, app, func(store mendedStore) (err error) {
		if results, err = ledger.Reinstate(cmd.Context(), store.log, source, named...); err == nil {
			results, err = ledger.WithWhatIsLeft(cmd.Context(), store.log, results, source)
		}
		return err
	})
	return results, err
}

func historyName(result ledger.Reinstated) string {
	if result.OrderID == "" {
		return string(result.Entity)
	}
	return fmt.Sprintf("%s of order %q", result.Entity, result.OrderID)
}

func stillQuarantined(results []ledger.Reinstated) (err error) {
	for _, result := range results {
		if result.Problem != "" {
			err = errors.Join(err, fmt.Errorf("%s stays quarantined: %s", historyName(result), result.Problem))
		}
	}
	return err
}

func printReinstated(w io.Writer, asJSON bool, results []ledger.Reinstated, finished bool) error {
	text, err := "", stillQuarantined(results)
	for _, result := range results {
		if result.Problem == "" {
			text += fmt.Sprintf("%s is whole again, with %d records.\n", historyName(result), result.Records)
		}
	}
	if asJSON {
		return errors.Join(cli.PrintJSON(w, append([]ledger.Reinstated{}, results...)), err)
	}
	if len(results) == 0 && finished {
		text = "The copy has no record that the log cannot read.\n"
	}
	_, writing := io.WriteString(w, text)
	return errors.Join(writing, err)
}

func salvageCommand(app *cli.App) *cobra.Command {
	var reason, evidence string
	var texts []string
	show := func(w io.Writer, r client.Salvaged) error {
		text := fmt.Sprintf("Order %s is salvaged. See what is still unknown with ledger order.\n", r.OrderID)
		if !r.Salvaged {
			text = "The salvage is proposed. It takes effect when another operator gives it too.\n"
		}
		_, err := io.WriteString(w, text)
		return err
	}
	cmd := &cobra.Command{
		Use:   "salvage ORDER",
		Short: "Bring a quarantined order back with no copy, on two operators' decision",
		Long: "Replaces the order's history by what can still be read of it. Nothing of it is ever sent again: each operation is\n" +
			"unknown until the provider's evidence or a verdict says what became of it. Two different operators must each run this.",
		Example: `  ledger salvage A-1042 --evidence "the portal shows one charge" --reason "ticket 881"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			intents := make([]events.JSON, len(texts))
			for i, text := range texts {
				intents[i] = events.JSON(text)
			}
			return ask(cmd, app, show, func(ctx context.Context, c *client.Client) (client.Salvaged, error) {
				ctx, cancel := context.WithTimeout(ctx, salvageTimeout)
				defer cancel()
				return c.Salvage(ctx, events.OrderID(args[0]), reason, evidence, intents...)
			})
		},
	}
	cmd.Flags().StringVar(&evidence, "evidence", "", "what the provider shows of the order (required)")
	cmd.Flags().StringArrayVar(&texts, "intent", nil, "the `JSON` of an intent whose own request is damaged; may be repeated")
	cobra.CheckErr(cmd.MarkFlagRequired("evidence"))
	reasonFlag(cmd, &reason)
	return cmd
}
