package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

func writeOffCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "write-off",
		Short: "Go on without the damaged records that are no order's, and that no copy has",
		Long: "Begins each such history anew. If it held evidence, waiting intents or a recovery, that counts as a loss:\n" +
			"every account is paused, and its provider is asked again. So try ledger reinstate first.\n" + mendingNeeds,
		Example: "  ledger write-off",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return mend(cmd, app, func(store mendedStore) error {
				config := ledger.Config{Keys: streams.NewDataKeys(store.conn), Accounts: map[events.AccountName]ledger.Account{}}
				for name := range store.settings.Accounts {
					config.Accounts[name] = ledger.Account{}
				}
				done, err := ledger.WriteOff(cmd.Context(), store.log, config)
				if err != nil {
					return err
				}
				left, err := ledger.WithWhatIsLeft(cmd.Context(), store.log, nil)
				return errors.Join(printWrittenOff(cmd.OutOrStdout(), app.JSON, done), err, stillQuarantined(left))
			})
		},
	}
}

func printWrittenOff(w io.Writer, asJSON bool, done ledger.WrittenOff) error {
	if asJSON {
		return cli.PrintJSON(w, done)
	}
	text := ""
	for _, entity := range done.Histories {
		text += fmt.Sprintf("%s begins anew.\n", entity)
	}
	if text == "" {
		text = "There is nothing to write off.\n"
	}
	if done.Loss != nil {
		text += "Every account is paused and in recovery. With the ledger running, see: ledger recovery\n"
	}
	_, err := io.WriteString(w, text)
	return err
}
