package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/cli"
)

// intentFlags maps each flag to its field of the intent.
var intentFlags = map[string]string{
	"order": "order_id", "type": "type", "reference": "reference", "account": "account", "amount": "amount", "currency": "currency",
	"customer": "customer", "payment-method": "payment_method", "destination": "destination", "return-url": "return_url",
	"capture": "capture", "flow": "flow", "supersedes": "supersedes", "send-within": "send_within", "provider-params": "provider_params",
	"order-amount": "order_amount", "payment-id": "payment_id", "transfer": "transfer",
}

func submitCommand(app *cli.App) *cobra.Command {
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "submit [JSON | FILE | -]",
		Short: "Submit a payment, a change to one, a transfer or a payout",
		Long: "Submits an intent, given by flags or as JSON, and prints its operation. Submitting it again is safe.\n" +
			"A declined payment is an answer, not a failure: the exit code is non-zero only if the intent was not taken.",
		Example: "  ledger submit --order A-1042 --account stripe-main --amount 4200 --currency EUR --payment-method pm_card\n" +
			"  ledger submit --order A-1042 --type refund --reference return-7 --amount 1000\n" +
			"  ledger submit --order A-1042 --type transfer --reference seller-1 --account stripe-main --destination acct_1 --amount 3000 --currency EUR\n" +
			"  ledger submit intent.json",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			data, err := intentJSON(cmd, args)
			if err != nil {
				return err
			}
			intent, ownWait, err := request.Intent(data)
			if err != nil {
				return cli.AsAPIError(err)
			}
			if ownWait > 0 && !cmd.Flags().Changed("wait") {
				wait = ownWait
			}
			return ask(cmd, app, cli.PrintOperation, func(ctx context.Context, c *client.Client) (client.Operation, error) {
				return c.Submit(ctx, intent, wait)
			})
		},
	}
	flags := cmd.Flags()
	flags.String("order", "", "your `id` of the order")
	flags.String("type", string(events.KindPayment), "payment, capture, cancel, refund, transfer, transfer_reversal or payout")
	flags.String("reference", "", "your name for this refund, capture, part or transfer, unique within the order")
	flags.String("order-amount", "", "the whole order's amount in minor `units`, for a payment that is one part of it")
	flags.String("payment-id", "", "the `id` of the part that a capture, cancel, refund or transfer is for")
	flags.String("transfer", "", "the `id` of the transfer that a reversal takes back")
	flags.String("account", "", "the provider account's `name` in the settings")
	flags.String("amount", "", "the amount in minor `units`: 4200 is 42.00 EUR")
	flags.String("currency", "", "the ISO 4217 `code`")
	flags.String("customer", "", "the provider's `id` of the customer")
	flags.String("payment-method", "", "the provider's `token`; without one, the shopper's browser confirms at Stripe")
	flags.String("destination", "", "the connected Stripe `account` of a destination charge, a transfer or a payout")
	flags.String("return-url", "", "the `url` that the shopper comes back to")
	flags.String("capture", "", "automatic (the default) or manual")
	flags.String("flow", "", "hosted, for a payment that the provider's checkout takes")
	flags.String("supersedes", "", "the `id` of the operation that this one replaces")
	flags.String("send-within", "", "for how long the payment may still be sent, as a `duration` such as 15m")
	flags.String("provider-params", "", "further provider fields, as a `JSON` object")
	flags.DurationVar(&wait, "wait", 10*time.Second, "how long to wait for the operation to leave pending")
	return cmd
}

func intentJSON(cmd *cobra.Command, args []string) ([]byte, error) {
	fields := map[string]json.RawMessage{}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		field, value := intentFlags[flag.Name], flag.Value.String()
		switch {
		case (field == "amount" || field == "order_amount" || field == "provider_params") && json.Valid([]byte(value)):
			fields[field] = json.RawMessage(value)
		case field != "":
			fields[field], _ = json.Marshal(value) // A string always encodes.
		}
	})
	switch {
	case len(args) > 0 && len(fields) > 0:
		return nil, errors.New("give the intent by flags or as JSON, not both")
	case len(args) > 0:
		return readArgument(cmd, args[0])
	case len(fields) == 0:
		return nil, fmt.Errorf("give the intent by flags or as JSON; see %s --help", cmd.CommandPath())
	case fields["type"] == nil:
		fields["type"] = json.RawMessage(`"payment"`)
	}
	return json.Marshal(fields)
}

func readArgument(cmd *cobra.Command, argument string) ([]byte, error) {
	if strings.HasPrefix(strings.TrimSpace(argument), "{") {
		return []byte(argument), nil
	}
	source := cmd.InOrStdin()
	if argument != "-" {
		file, err := os.Open(argument)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	return io.ReadAll(io.LimitReader(cli.Text(source), request.MaxBytes+1))
}
