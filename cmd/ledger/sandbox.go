package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/providers/sandbox"
)

func sandboxCommand(app *cli.App) *cobra.Command {
	var (
		options                              sandbox.Options
		stripeListen, adyenListen, ledgerURL string
		faultRate                            float64
		latency                              time.Duration
	)
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Run simulated Stripe and Adyen servers",
		Long: "Serves a simulated Stripe and Adyen on loopback, held in memory, with their idempotency rules,\n" +
			"faults, signed webhooks and reports. Steer it under /sandbox/; see docs/sandbox.md.",
		Example: "  ledger sandbox --webhooks http://127.0.0.1:8080 --fault-rate 0.2",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			providers, err := demo.StartPlayground(options, stripeListen, adyenListen)
			if err != nil {
				return err
			}
			defer providers.Close()
			providers.SetLatency(latency)
			if err = providers.SetFaultRate(faultRate); ledgerURL != "" {
				err = errors.Join(err, providers.SendWebhooksTo(strings.TrimSuffix(ledgerURL, "/")))
			}
			if err == nil {
				err = printSandbox(cmd.OutOrStdout(), app, providers, options)
			}
			if err == nil {
				<-cmd.Context().Done()
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&stripeListen, "stripe", demo.StripeListen, "the `address` of the simulated Stripe")
	flags.StringVar(&adyenListen, "adyen", demo.AdyenListen, "the `address` of the simulated Adyen")
	flags.StringVar(&ledgerURL, "webhooks", "", fmt.Sprintf("a ledger's HTTP `url`, to send webhooks to its accounts %s and %s", demo.Stripe, demo.Adyen))
	flags.StringVar(&options.StripeWebhookSecret, "stripe-webhook-secret", sandbox.DefaultStripeWebhookSecret, "the `secret` that signs Stripe's webhooks")
	flags.StringVar(&options.AdyenWebhookSecret, "adyen-webhook-secret", sandbox.DefaultAdyenWebhookSecret, "the hexadecimal `key` that signs Adyen's webhooks")
	flags.BoolVar(&options.Behavior.Live, "live", false, "mark webhooks as live, to rehearse the settings of a live account")
	flags.Uint64Var(&options.Seed, "seed", 1, "decides every id and random fault")
	flags.Float64Var(&faultRate, "fault-rate", 0, "the share of requests, from 0 to 1, that meet a random fault")
	flags.DurationVar(&latency, "latency", 0, "how long each request takes")
	return cmd
}

func printSandbox(w io.Writer, app *cli.App, providers *demo.Playground, options sandbox.Options) error {
	if app.JSON {
		return cli.PrintJSON(w, map[string]string{"stripe": providers.StripeURL, "adyen": providers.AdyenURL + "/v72"})
	}
	t := cli.NewTable(w)
	t.Row("Stripe", providers.StripeURL, "webhook secret "+shown(options.StripeWebhookSecret, sandbox.DefaultStripeWebhookSecret))
	t.Row("Adyen", providers.AdyenURL+"/v72", "merchant "+sandbox.DefaultAdyenMerchantAccount+", HMAC key "+shown(options.AdyenWebhookSecret, sandbox.DefaultAdyenWebhookSecret))
	return t.Flush()
}

// shown prints only a secret that is public anyway.
func shown(secret, public string) string {
	if secret == "" || secret == public {
		return public
	}
	return "as given"
}
