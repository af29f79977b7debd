package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/drill"
)

func drillCommand(app *cli.App) *cobra.Command {
	var (
		options  drill.Options
		webhooks string
	)
	cmd := &cobra.Command{
		Use:   "drill --account NAME",
		Short: "Play the failure windows against your provider's test mode",
		Long: "Makes six test payments and a refund through a local proxy that loses, delays and repeats requests. It counts\n" +
			"the effects by the provider's own answers, and says which of the ledger's assumptions held. It runs a ledger of\n" +
			"its own, and refuses a live account. See docs/drill.md.",
		Example: "  ledger drill --account stripe-main --webhooks 127.0.0.1:8090",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Settings, err = app.RequiredConfig(); err != nil {
				return err
			}
			if webhooks != "" {
				if options.Webhooks, err = new(net.ListenConfig).Listen(cmd.Context(), "tcp", webhooks); err != nil {
					return fmt.Errorf("--webhooks: %w", err)
				}
				defer options.Webhooks.Close()
			}
			options.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
			if !app.JSON {
				options.Played = func(result drill.Result) { printWindow(cmd, result) }
			}
			results, err := drill.Run(cmd.Context(), options)
			if app.JSON && len(results) > 0 {
				err = errors.Join(err, cli.PrintJSON(cmd.OutOrStdout(), map[string][]drill.Result{"windows": results}))
			}
			return err
		},
	}
	flags, payment := cmd.Flags(), &options.Payment
	flags.StringVar((*string)(&payment.Account), "account", "", "the test account's `name` in the settings (required)")
	flags.Int64Var((*int64)(&payment.Amount), "amount", 4200, "each payment's amount, in minor `units`")
	flags.StringVar((*string)(&payment.Currency), "currency", "EUR", "the ISO 4217 `code`")
	flags.StringVar(&payment.PaymentMethod, "payment-method", "pm_card_visa", "a `token` that pays with no shopper; at Adyen, a stored card's id")
	flags.StringVar(&payment.Customer, "customer", "", "the provider's `id` of the token's customer")
	flags.StringVar((*string)(&payment.ProviderParams), "provider-params", "", "further provider fields, as a `JSON` object")
	flags.StringVar(&webhooks, "webhooks", "", "the `address` to which you forward the account's webhooks; without it the late webhook is not tested")
	flags.DurationVar(&options.Timeout, "timeout", 10*time.Second, "how long one attempt may take")
	cobra.CheckErr(cmd.MarkFlagRequired("account"))
	return cmd
}

func printWindow(cmd *cobra.Command, result drill.Result) {
	w := cmd.OutOrStdout()
	fmt.Fprintf(w, "%s: %s\n  Assumed: %s.\n", result.Window, strings.ToUpper(strings.ReplaceAll(string(result.Outcome), "_", " ")), result.Assumption)
	if result.Outcome != drill.NotTested {
		fmt.Fprintf(w, "  Effects at the provider: %d %v\n", len(result.Effects), result.Effects)
	}
	if result.Detail != "" {
		fmt.Fprintf(w, "  But %s.\n", result.Detail)
	}
}
