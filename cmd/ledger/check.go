package main

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/server"
)

func checkCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Test the settings, the server, the store and each account",
		Long: "Runs the checks of a start, and tries out each key's permissions. It moves no money and writes no record.\n" +
			"It can run beside the ledger; where NATS has users, sign in as ledger.",
		Example: "  ledger check --config ledger.toml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := app.RequiredConfig()
			if err != nil {
				return err
			}
			results := server.Check(cmd.Context(), server.Options{Config: settings, Logger: warnings(cmd)})
			if app.JSON {
				err = cli.PrintJSON(cmd.OutOrStdout(), map[string][]server.CheckResult{"checks": results})
			} else {
				err = printChecks(cmd.OutOrStdout(), results)
			}
			if slices.ContainsFunc(results, func(r server.CheckResult) bool { return !r.OK }) {
				return errors.Join(err, errors.New("a check failed"))
			}
			return err
		},
	}
}

func printChecks(w io.Writer, results []server.CheckResult) error {
	t := cli.NewTable(w)
	for _, result := range results {
		mark := "ok"
		if !result.OK {
			mark = "FAILED"
		}
		for line := range strings.SplitSeq(result.Detail, "\n") {
			t.Row(mark, result.Name, line)
		}
	}
	return t.Flush()
}
