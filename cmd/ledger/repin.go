package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/cli"
)

func repinCommand(app *cli.App) *cobra.Command {
	var request struct {
		Account    string `json:"account"`
		ProviderID string `json:"provider_id"`
		Provider   string `json:"provider,omitempty"`
		Mode       string `json:"mode,omitempty"`
		Reason     string `json:"reason"`
	}
	cmd := &cobra.Command{
		Use:   "repin ACCOUNT --id ID",
		Short: "Let an account's name stand for another provider account",
		Long: "The store pins each account to its provider, its mode and the provider's own id for it. Two operators\n" +
			"change that by each running this command within a day, while the account is paused and nothing that it sent is open.\n" +
			"Earlier payments stay at the earlier account, where the ledger can no longer refund them: prefer a new name.",
		Example: `  ledger repin stripe-main --id acct_1Nv0FGQ9RKHgCVdK --reason "Stripe migrated the account"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Account = args[0]
			return ask(cmd, app, printPinning, func(ctx context.Context, c *client.Client) (reply client.Pinning, err error) {
				err = c.Call(ctx, "repin", request, &reply)
				return reply, err
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.ProviderID, "id", "", "Stripe's account `id`, or Adyen's merchant account (required)")
	flags.StringVar(&request.Provider, "provider", "", "the provider's `name`, if it changes")
	flags.StringVar(&request.Mode, "mode", "", "live or test, if it changes")
	cobra.CheckErr(cmd.MarkFlagRequired("id"))
	reasonFlag(cmd, &request.Reason)
	return cmd
}

func printPinning(w io.Writer, pinning client.Pinning) error {
	t := cli.NewTable(w)
	t.Field("Account", string(pinning.Account))
	t.Field("Pinned to", pinning.Pin.String())
	if pinning.Proposed != nil {
		t.Field("Proposed", pinning.Proposed.String()+"; it takes effect when another operator gives it too")
	}
	return t.Flush()
}
