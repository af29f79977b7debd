package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
)

func reasonFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "why; it is recorded with your name (required)")
	cobra.CheckErr(cmd.MarkFlagRequired("reason"))
}

func resendCommand(app *cli.App) *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "resend {ID | --all}",
		Short: "Send an unknown operation once more, under the same key",
		Long:  "Sends the same bytes under the same key, so the provider performs the operation at most once.\nIt is refused past a payment's deadline, and once the provider may have forgotten the key.",
		Example: `  ledger resend ID --reason "the provider's outage is over"
  ledger resend --all --account adyen-main --dry-run`,
		PreRun: func(cmd *cobra.Command, _ []string) {
			if dryRun, _ := cmd.Flags().GetBool("dry-run"); dryRun {
				// A dry run records nothing, so it needs no reason.
				cmd.Flags().Lookup("reason").Changed = true
			}
		},
	}
	reasonFlag(cmd, &reason)
	return oneOrAll(cmd, app, events.StateUnknown, func(ctx context.Context, c *client.Client, id events.OperationID) (client.Operation, error) {
		return c.Resend(ctx, id, reason)
	})
}

func resolveCommand(app *cli.App) *cobra.Command {
	var (
		resolution events.Resolution
		override   bool
	)
	cmd := &cobra.Command{
		Use:   "resolve ID",
		Short: "Record your decision on an operation",
		Long: "Declares an open operation charged or not_charged, or marks its discrepancies or salvaged totals as reviewed.\n" +
			"not_charged needs proof: a cancel that the provider confirmed, or reconciliation that covers the\n" +
			"operation's window. Without proof, two different operators must each give it with --override.",
		Example: `  ledger resolve ID --outcome charged --provider-reference PSP123 --evidence "seen in the provider's portal" --reason "ticket 881"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			resolution.Verdict = events.Verdict(strings.ReplaceAll(string(resolution.Verdict), "-", "_"))
			return ask(cmd, app, cli.PrintOperation, func(ctx context.Context, c *client.Client) (client.Operation, error) {
				return c.Resolve(ctx, events.OperationID(args[0]), resolution, override)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&resolution.Verdict), "outcome", "", "charged, not_charged or reviewed (required)")
	flags.StringVar(&resolution.Evidence, "evidence", "", "what you saw, and where (required, except for reviewed)")
	flags.StringVar((*string)(&resolution.ProviderReference), "provider-reference", "", "the provider's `id` of what was charged; a later refund needs it")
	flags.BoolVar(&override, "override", false, "propose or approve an outcome that lacks proof")
	reasonFlag(cmd, &resolution.Reason)
	return cmd
}

func pauseCommand(app *cli.App) *cobra.Command {
	return accountCommand(app, "pause", "Stop sending an account's calls", "Intents are still recorded, and webhooks and status queries go on.", new(false))
}

func resumeCommand(app *cli.App) *cobra.Command {
	var override bool
	cmd := accountCommand(app, "resume", "Send a paused account's calls again", "What waited goes out at the account's rate.\n"+
		"While any account is in recovery, a resume can charge a forgotten order twice,\n"+
		"so two different operators must each give it with --override.", &override)
	cmd.Flags().BoolVar(&override, "override", false, "propose or approve a resume before every account has recovered")
	return cmd
}

func accountCommand(app *cli.App, verb, short, long string, override *bool) *cobra.Command {
	type request struct {
		Account  string `json:"account"`
		Reason   string `json:"reason"`
		Override bool   `json:"override,omitempty"`
	}
	type status struct {
		Account    events.AccountName `json:"account"`
		Paused     bool               `json:"paused"`
		ProposedBy events.Actor       `json:"proposed_by,omitempty"`
	}
	show := func(w io.Writer, s status) error {
		if s.ProposedBy != "" {
			_, err := fmt.Fprintf(w, "%s is still paused. Until every account has recovered, a resume can charge a forgotten order twice,\n"+
				"so it takes effect when another operator gives it too. See: ledger recovery\n", s.Account)
			return err
		}
		_, err := fmt.Fprintf(w, "%s is %s.\n", s.Account, map[bool]string{true: "paused", false: "sending"}[s.Paused])
		return err
	}
	var reason string
	cmd := &cobra.Command{
		Use: verb + " ACCOUNT", Short: short, Long: short + ". " + long, Args: cobra.ExactArgs(1),
		Example: "  ledger " + verb + ` stripe-main --reason "incident 42"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return ask(cmd, app, show, func(ctx context.Context, c *client.Client) (reply status, err error) {
				err = c.Call(ctx, verb, request{args[0], reason, *override}, &reply)
				return reply, err
			})
		},
	}
	reasonFlag(cmd, &reason)
	return cmd
}
