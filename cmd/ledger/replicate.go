package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/streams"
)

func replicateCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "replicate",
		Short: "Give a store in a cluster its three copies",
		Long: "Raises the number of copies of every stream to nats.replicas, which is three unless set, and waits until\n" +
			"they are in step. The ledger may be serving. Under nats.conf only the user admin may do this.",
		Example: "  ledger replicate --user admin",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := app.RequiredConfig()
			if err != nil {
				return err
			}
			conn, err := app.ConnectToStore(cmd.Context())
			if err != nil {
				return err
			}
			defer conn.Close()
			copies, err := streams.Replicate(cmd.Context(), conn, settings.NATS.Replicas)
			if err != nil {
				return err
			}
			if app.JSON {
				return cli.PrintJSON(cmd.OutOrStdout(), map[string]int{"copies": copies})
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Copies of each stream: %d.\n", copies)
			return err
		},
	}
}
