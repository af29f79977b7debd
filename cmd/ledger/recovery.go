package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
)

func recoveryCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recovery",
		Short: "Show what a loss of records has left in doubt, and what to do next",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return ask(cmd, app, printRecovery, func(ctx context.Context, c *client.Client) (client.Recovery, error) { return c.Recovery(ctx) })
		},
	}
	var reason string
	end := &cobra.Command{
		Use:   "end ACCOUNT",
		Short: "End an account's recovery without the provider's evidence",
		Long: "Two different operators must each run this. From then on, an intent that the log lacks and that no\n" +
			"webhook or report has named is taken for a new one: if the provider has forgotten its key, it is performed again.",
		Example: `  ledger recovery end adyen-main --reason "the portal shows no payment in the window"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return ask(cmd, app, printRecovery, func(ctx context.Context, c *client.Client) (client.Recovery, error) {
				return c.EndRecovery(ctx, events.AccountName(args[0]), reason)
			})
		},
	}
	reasonFlag(end, &reason)
	cmd.AddCommand(end)
	return cmd
}

func printRecovery(w io.Writer, recovery client.Recovery) error {
	var text strings.Builder
	if len(recovery.Accounts) == 0 && recovery.QuarantinedRecords+recovery.MendedRecords == 0 {
		text.WriteString("The log has never lost a record.\n")
	}
	for i, a := range recovery.Accounts {
		if i > 0 {
			text.WriteString("\n")
		}
		describeRecovery(&text, a)
	}
	if recovery.SetAside > 0 {
		fmt.Fprintf(&text, "\nOrders with an intent that waits for its payment or predecessor to be submitted again: %d\n", recovery.SetAside)
	}
	if recovery.QuarantinedRecords+recovery.MendedRecords > 0 && text.Len() > 0 {
		text.WriteString("\n")
	}
	if recovery.MendedRecords > 0 {
		fmt.Fprintf(&text, "Damaged records that were reinstated or written off: %d. Export and verify the log to see which.\n", recovery.MendedRecords)
	}
	if recovery.QuarantinedRecords > 0 {
		describeQuarantine(&text, recovery)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func describeQuarantine(w io.Writer, recovery client.Recovery) {
	fmt.Fprintf(w, "Damaged records, whose histories are quarantined: %d\n", recovery.QuarantinedRecords)
	for _, entity := range recovery.Quarantined {
		fmt.Fprintf(w, "    %s\n", entity)
	}
	fmt.Fprint(w, "  1. With the latest backup or export, run: ledger reinstate DIR. It names the orders that it cannot bring back.\n"+
		"  2. For each of those, two operators each run: ledger salvage ORDER --evidence TEXT --reason TEXT\n"+
		"  3. For what is left and is no order's, run: ledger write-off\n")
}

func describeRecovery(w io.Writer, a client.AccountRecovery) {
	stamp := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	state, from := "in recovery", "an unknown time"
	switch {
	case a.ApprovedBy != "":
		state = fmt.Sprintf("recovered at %s on the word of %s and %s", stamp(a.EndedAt), a.ProposedBy, a.ApprovedBy)
	case !a.EndedAt.IsZero():
		state = "recovered at " + stamp(a.EndedAt)
	}
	if a.Paused {
		state += ", paused"
	}
	if !a.From.IsZero() {
		from = stamp(a.From)
	}
	fmt.Fprintf(w, "%s: %s\n  Window:    %s to %s (%s)\n", a.Account, state, from, stamp(a.To), strings.TrimSuffix(string(a.Cause)+": "+a.Detail, ": "))
	fmt.Fprintf(w, "  In doubt:  %d that may have been sent\n  Forgotten: %d that the provider has and the log lacks\n", a.InDoubt, a.ForgottenCount)
	for _, op := range a.Forgotten {
		fmt.Fprintf(w, "    %s", op.ID)
		for _, f := range op.Findings {
			fmt.Fprintf(w, "  %s %s", f.Kind, f.Status)
			if f.Amount > 0 {
				fmt.Fprintf(w, " %s", f.Money)
			}
			fmt.Fprintf(w, " %s", f.Reference)
		}
		fmt.Fprintln(w)
	}
	for i, step := range a.NextSteps {
		fmt.Fprintf(w, "  %d. %s\n", i+1, step)
	}
}
