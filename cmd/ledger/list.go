package main

import (
	"context"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/cli"
)

func filterFlags(cmd *cobra.Command, filter *client.ListRequest) {
	cmd.Flags().StringVar((*string)(&filter.Account), "account", "", "only this account's operations")
	cmd.Flags().StringVar((*string)(&filter.State), "state", "", "only those in this `state`: pending, requires_action, processing, unknown or authorized")
}

// listAll reads pages until it has limit operations, or all of them if limit is zero.
func listAll(ctx context.Context, c *client.Client, filter client.ListRequest, limit int) (client.Page, error) {
	const pageMax = 500
	all := client.Page{Operations: []client.Operation{}}
	for {
		if filter.Limit = pageMax; limit > 0 {
			filter.Limit = min(pageMax, limit-len(all.Operations))
		}
		page, err := c.List(ctx, filter)
		if err != nil {
			return all, err
		}
		all.Operations, all.Total, all.Next = append(all.Operations, page.Operations...), page.Total, page.Next
		if filter.After = page.Next; page.Next == "" || (limit > 0 && len(all.Operations) >= limit) {
			return all, nil
		}
	}
}

func listCommand(app *cli.App) *cobra.Command {
	var (
		filter client.ListRequest
		limit  uint
	)
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "Show the open operations",
		Long:    "Shows the operations whose outcome is still to come, with what happens to each next.",
		Example: "  ledger list --account stripe-main --state unknown",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return ask(cmd, app, cli.PrintPage, func(ctx context.Context, c *client.Client) (client.Page, error) {
				return listAll(ctx, c, filter, int(limit))
			})
		},
	}
	filterFlags(cmd, &filter)
	cmd.Flags().StringVar((*string)(&filter.After), "after", "", "go on after this operation `id`")
	cmd.Flags().UintVar(&limit, "limit", 0, "show at most this many (default all)")
	return cmd
}

func statusCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show whether each account is up, down or paused",
		Long:  "Shows each account as the ledger that answers sees it, with the cause of an outage and the work that waits.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return ask(cmd, app, printStatus, func(ctx context.Context, c *client.Client) (client.Status, error) { return c.Status(ctx) })
		},
	}
}

func printStatus(w io.Writer, status client.Status) error {
	t := cli.NewTable(w)
	t.Row("ACCOUNT", "STATE", "PENDING", "UNKNOWN", "BACKLOG", "OUTAGE")
	for _, a := range status.Accounts {
		outage := ""
		if a.Cause != "" {
			outage = "since " + a.DownSince.Format(time.DateTime) + " UTC: " + a.Why
		}
		t.Row(string(a.Account), string(a.State), strconv.Itoa(a.Pending), strconv.Itoa(a.Unknown), strconv.Itoa(a.Backlog), outage)
	}
	if err := t.Flush(); err != nil || status.Log.Segment == 0 {
		return err
	}
	if _, err := io.WriteString(w, "\n"); err != nil {
		return err
	}
	return printLogStatus(w, status.Log)
}
