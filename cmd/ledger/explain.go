package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/reports"
)

func explainCommand(app *cli.App) *cobra.Command {
	show := func(w io.Writer, explanation reports.Explanation) error {
		_, err := fmt.Fprintf(w, "The explanation of %s is recorded under the name %s.\n", explanation.ID, explanation.Actor)
		return err
	}
	var reason string
	cmd := &cobra.Command{
		Use:     "explain BREAK",
		Short:   "Close a reconciliation break with an explanation",
		Long:    "Closes the break whose id projector report shows. It changes no operation, and moves no money.",
		Example: `  ledger explain BREAK --reason "a test charge made in the dashboard"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return ask(cmd, app, show, func(ctx context.Context, c *client.Client) (reply reports.Explanation, err error) {
				err = c.Call(ctx, "explain", map[string]string{"id": args[0], "reason": reason}, &reply)
				return reply, err
			})
		},
	}
	reasonFlag(cmd, &reason)
	return cmd
}
