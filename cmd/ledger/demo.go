package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/demo"
)

func demoCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Play the failure windows against the sandbox, and check the charges",
		Long: "Starts a ledger and the sandbox in a temporary directory, and pays through lost replies, kills and an\n" +
			"expired key at both providers. It prints each timeline with the provider's own count of charges, then\n" +
			"reconciles and verifies an export. It exits non-zero if any count is wrong.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			program, err := os.Executable()
			if err != nil {
				return err
			}
			story := cmd.OutOrStdout()
			if app.JSON {
				story = io.Discard
			}
			results, err := demo.Run(cmd.Context(), program, story)
			if app.JSON {
				return errors.Join(err, cli.PrintJSON(cmd.OutOrStdout(), map[string][]demo.Result{"windows": results}))
			}
			if err == nil {
				fmt.Fprintf(story, "\nAll %d orders were charged once and fulfilled once.\n", len(results))
			}
			return err
		},
	}
}
