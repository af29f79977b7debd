package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
)

func getCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "get ID",
		Short: "Show an operation",
		Long:  "Shows an operation from the log: its state, what to tell the customer, and what happens next.\nledger order lists an order's operation ids.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return ask(cmd, app, cli.PrintOperation, func(ctx context.Context, c *client.Client) (client.Operation, error) {
				return c.Get(ctx, events.OperationID(args[0]))
			})
		},
	}
}

func orderCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "order ORDER_ID",
		Short:   "Show an order's operations, totals and fulfilment",
		Example: "  ledger order A-1042",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return ask(cmd, app, cli.PrintOrder, func(ctx context.Context, c *client.Client) (client.Order, error) {
				return c.Order(ctx, events.OrderID(args[0]))
			})
		},
	}
}

func historyCommand(app *cli.App) *cobra.Command {
	var asOf string
	cmd := &cobra.Command{
		Use:     "history ID",
		Short:   "Show an operation's timeline",
		Long:    "Replays an operation from the log, with the state after each event and the rule behind each classification.",
		Example: "  ledger history ID --as-of 2026-03-01T12:00:00Z\n  ledger history ID --as-of 4",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return ask(cmd, app, cli.PrintHistory, func(ctx context.Context, c *client.Client) (client.History, error) {
				return c.History(ctx, events.OperationID(args[0]), asOf)
			})
		},
	}
	cmd.Flags().StringVar(&asOf, "as-of", "", "stop at this RFC 3339 time, or at this version")
	return cmd
}

func refreshCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "refresh {ID | --all}",
		Short:   "Ask the provider where an operation stands",
		Long:    "Asks the provider now, and records its answer. It never moves money.",
		Example: "  ledger refresh ID\n  ledger refresh --all --account stripe-main --state unknown",
	}
	return oneOrAll(cmd, app, "", func(ctx context.Context, c *client.Client, id events.OperationID) (client.Operation, error) {
		return c.Refresh(ctx, id)
	})
}
