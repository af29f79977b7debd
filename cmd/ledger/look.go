package main

import (
	"context"
	"strings"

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

const asOfHelp = "as it was known at this RFC 3339 `time`, or as this date began in the account's time_zone"

func orderCommand(app *cli.App) *cobra.Command {
	var asOf string
	cmd := &cobra.Command{
		Use:     "order ORDER_ID",
		Short:   "Show an order's operations, totals and fulfilment",
		Example: "  ledger order A-1042\n  ledger order A-1042 --as-of 2026-04-01",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return ask(cmd, app, cli.PrintOrder, func(ctx context.Context, c *client.Client) (client.Order, error) {
				return c.OrderAsOf(ctx, events.OrderID(args[0]), asOf)
			})
		},
	}
	cmd.Flags().StringVar(&asOf, "as-of", "", "replay the order "+asOfHelp)
	return cmd
}

func historyCommand(app *cli.App) *cobra.Command {
	var asOf string
	cmd := &cobra.Command{
		Use:     "history ID|ORDER_ID",
		Short:   "Show the timeline of an operation, or of a whole order",
		Long:    "Replays an operation or an order from the log, with the state after each event and the rule behind each classification.",
		Example: "  ledger history A-1042\n  ledger history A-1042 --as-of 2026-04-01\n  ledger history ID --as-of 2026-03-01T12:00:00Z\n  ledger history ID --as-of 4",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			id := events.OperationID(strings.TrimSpace(args[0]))
			if !id.Valid() {
				return ask(cmd, app, cli.PrintOrderHistory, func(ctx context.Context, c *client.Client) (client.History, error) {
					return c.OrderHistory(ctx, events.OrderID(args[0]), asOf)
				})
			}
			return ask(cmd, app, cli.PrintHistory, func(ctx context.Context, c *client.Client) (client.History, error) {
				return c.History(ctx, id, asOf)
			})
		},
	}
	cmd.Flags().StringVar(&asOf, "as-of", "", "stop "+asOfHelp+"; for an operation, also a version")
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
