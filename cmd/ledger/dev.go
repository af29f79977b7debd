package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/demo"
)

func devCommand(app *cli.App) *cobra.Command {
	options := demo.DevOptions{}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run the ledger, sandbox, projector and console, with no set-up",
		Long: "Runs everything in one process on loopback, with sample orders and faults. It keeps off a real\n" +
			"ledger's ports, so set NATS_URL to the address that it prints. It reads no settings, and keeps nothing when it stops.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Logger, err = app.Logger(config.Log{Level: "error", Format: "text"}, cmd.ErrOrStderr()); err != nil {
				return err
			}
			options.Ready = func(at demo.Addresses) error {
				if app.JSON {
					return cli.PrintJSON(cmd.OutOrStdout(), at)
				}
				t := cli.NewTable(cmd.OutOrStdout())
				t.Row("Console", at.Console)
				t.Row("NATS API", at.NATS)
				t.Row("HTTP API", at.API)
				t.Row("Webhooks and metrics", at.HTTP)
				t.Row("Simulated Stripe", at.Stripe, fmt.Sprint("account ", demo.Stripe))
				t.Row("Simulated Adyen", at.Adyen, fmt.Sprint("account ", demo.Adyen))
				t.Row("Ctrl-C stops it.")
				return t.Flush()
			}
			return demo.Dev(cmd.Context(), options)
		},
	}
	cmd.Flags().BoolVar(&options.Traffic, "traffic", true, "make sample orders and inject faults; --traffic=false leaves the sandbox to you")
	return cmd
}
