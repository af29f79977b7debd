package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/adoption"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/providers/reportcsv"
)

// adoptJob is the command adopt, with its flags.
type adoptJob struct {
	app               *cli.App
	payment           client.ExistingPayment
	list              adoption.List
	paidAt, startDate string
}

func adoptCommand(app *cli.App) *cobra.Command {
	job := &adoptJob{app: app, list: adoption.List{
		ReferenceColumns: []string{"psp_reference", "payment_intent_id", "charge_id"},
		// Stripe's export of payments has no intent for an old charge, and calls the charge's column id.
		Fallbacks: map[reportcsv.Column][]reportcsv.Column{"payment_intent_id": {"charge_id", "id"}},
	}}
	cmd := &cobra.Command{
		Use:   "adopt [FILE]",
		Short: "Make existing payments their orders' own",
		Long: "Adopts one payment, or every row of a CSV file with the columns order_id and provider_reference.\n" +
			"An adopted payment is never charged or fulfilled again, and can be refunded like any other.\n" +
			"Where the provider cannot be asked, state amount, currency and what was refunded.\n" +
			"Only an unconfirmed adoption can be withdrawn, so try --dry-run first. Running it again changes nothing.",
		Example: "  ledger adopt --account stripe-main --order A-1042 --provider-reference pi_3Nx\n" +
			"  ledger adopt --account adyen-main --dry-run payments.csv\n" +
			"  ledger adopt --account adyen-main --start-date 2026-11-01",
		Args: cobra.MaximumNArgs(1),
		RunE: job.run,
	}
	flags, payment := cmd.Flags(), &job.payment
	flags.StringVar((*string)(&payment.Account), "account", "", "the account of the payment, or of the rows that name none")
	flags.StringVar((*string)(&payment.OrderID), "order", "", "the order's `id`")
	flags.StringVar((*string)(&payment.ProviderReference), "provider-reference", "", "the provider's `id` for the payment")
	flags.Int64Var((*int64)(&payment.Amount), "amount", 0, "what was authorized, in minor units")
	flags.StringVar((*string)(&payment.Currency), "currency", "", "the ISO 4217 `code`")
	flags.Int64Var((*int64)(&payment.Uncaptured), "uncaptured", 0, "the part of the amount that has not been captured")
	flags.Int64Var((*int64)(&payment.Refunded), "refunded", 0, "what has been refunded so far")
	flags.StringVar(&job.paidAt, "paid-at", "", "the `date` or time of the payment")
	flags.StringVar(&payment.Reference, "reference", "", "the part's name, for an order that is paid in parts")
	flags.Int64Var((*int64)(&payment.OrderAmount), "order-amount", 0, "the total of an order that is paid in parts")
	flags.BoolVar(&payment.DryRun, "dry-run", false, "make every check, and record nothing")
	flags.StringVar(&job.startDate, "start-date", "", "the `date` from which the ledger makes the account's payments; money from before it is no break")
	flags.StringVar((*string)(&job.list.Units), "amounts", "", "major or minor: the units of a file whose amounts have no decimals")
	flags.StringVar((*string)(&job.list.DateOrder), "date-order", "", "day-first or month-first, for a file whose dates do not show it")
	flags.StringVar((*string)(&job.list.DecimalMark), "decimal-mark", "", "point or comma, for a file whose amounts do not show it")
	cmd.MarkFlagsRequiredTogether("order", "provider-reference")
	return cmd
}

func withdrawAdoptionCommand(app *cli.App) *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "withdraw-adoption ID",
		Short: "Take back a stated adoption that was a mistake",
		Long: "Frees the order and the provider reference, so that each can be adopted anew. It sends nothing.\n" +
			"It is refused once the provider has confirmed the adoption, or if money may have moved since.",
		Example: `  ledger withdraw-adoption ID --reason "the reference was mistyped"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			show := func(w io.Writer, op client.Operation) error {
				_, err := fmt.Fprintf(w, "The adoption %s of the order %q is withdrawn.\n", op.ID, op.OrderID)
				return err
			}
			return ask(cmd, app, show, func(ctx context.Context, c *client.Client) (client.Operation, error) {
				return c.WithdrawAdoption(ctx, events.OperationID(args[0]), reason)
			})
		},
	}
	reasonFlag(cmd, &reason)
	return cmd
}

func (j *adoptJob) run(cmd *cobra.Command, args []string) error {
	one, many := j.payment.OrderID != "", len(args) > 0
	switch {
	case one && many, !one && !many && j.startDate == "":
		return errors.New("give either --order and --provider-reference, or a file")
	case j.payment.Account == "" && (one || j.startDate != ""):
		return errors.New("give --account")
	case one:
		return ask(cmd, j.app, j.printOne, j.adoptOne)
	case !many:
		return ask(cmd, j.app, j.printStart, j.stateStart)
	}
	var result listResult
	err := ask(cmd, j.app, printList, func(ctx context.Context, c *client.Client) (_ listResult, err error) {
		result, err = j.adoptList(ctx, c, args[0], cmd)
		return result, err
	})
	if err == nil && result.Refused > 0 {
		err = fmt.Errorf("%d of %d rows were refused", result.Refused, result.Rows)
	}
	return err
}

// moment reads a date in the account's time zone.
func (j *adoptJob) moment(ctx context.Context, c *client.Client, flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	zone, err := j.zone(ctx, c, j.payment.Account)
	if err != nil {
		return time.Time{}, err
	}
	return cli.ParseMoment(flag, text, zone)
}

func (j *adoptJob) zone(ctx context.Context, c *client.Client, account events.AccountName) (*time.Location, error) {
	zone, _, err := reports.Import{To: importerOf(c), Account: account}.Describe(ctx)
	return cmp.Or(zone, time.UTC), err
}

func (j *adoptJob) stateStart(ctx context.Context, c *client.Client) (start events.StartStated, err error) {
	start.Account = j.payment.Account
	if start.At, err = j.moment(ctx, c, "--start-date", j.startDate); err == nil && !start.At.IsZero() && !j.payment.DryRun {
		_, err = importerOf(c)(ctx, reports.Request{Step: reports.StepStart, Account: start.Account, From: start.At})
	}
	return start, err
}

func (j *adoptJob) printStart(w io.Writer, start events.StartStated) error {
	_, err := fmt.Fprintf(w, "%sMoney that moved on %s before %s is no break.\n", dryRunNote(j.payment.DryRun), start.Account, start.At.Format(time.RFC3339))
	return err
}

func (j *adoptJob) adoptOne(ctx context.Context, c *client.Client) (adopted client.Adopted, err error) {
	if j.payment.PaidAt, err = j.moment(ctx, c, "--paid-at", j.paidAt); err != nil {
		return adopted, err
	}
	if _, err := j.stateStart(ctx, c); err != nil {
		return adopted, err
	}
	return c.Adopt(ctx, j.payment)
}

func dryRunNote(dryRun bool) string {
	if dryRun {
		return "A dry run, so nothing is recorded. "
	}
	return ""
}

func (j *adoptJob) printOne(w io.Writer, adopted client.Adopted) error {
	in := func(amount events.Amount) events.Money {
		return events.Money{Amount: amount, Currency: adopted.Currency}
	}
	how := "is adopted"
	if adopted.Repeat {
		how = "was adopted before"
	}
	_, err := fmt.Fprintf(w, "%s%s %s as %s, and is %s. The order has %s captured, %s refunded and %s disputed.\n", dryRunNote(j.payment.DryRun),
		adopted.ProviderReference, how, adopted.ID, adopted.State, in(adopted.Totals.Captured), in(adopted.Totals.Refunded), in(adopted.Totals.Disputed))
	return err
}

type listResult struct {
	adoption.Tally
	// Refusals are listed in JSON. As text, each is printed when it comes.
	Refusals []adoption.Refusal `json:"refusals"`
}

func (j *adoptJob) adoptList(ctx context.Context, c *client.Client, path string, cmd *cobra.Command) (result listResult, err error) {
	source, done, err := openSource(path)
	if err != nil {
		return result, err
	}
	defer done()
	if _, err := j.stateStart(ctx, c); err != nil {
		return result, err
	}
	j.list.File, j.list.Account = source.Content, j.payment.Account
	j.list.Zone = func(account events.AccountName) (*time.Location, error) { return j.zone(ctx, c, account) }
	result.Refusals = []adoption.Refusal{}
	result.Tally, err = adoption.Run{
		List: j.list, Adopt: c.Adopt, DryRun: j.payment.DryRun, Pause: time.Second, Progress: cli.Progress(cmd.ErrOrStderr(), "adopting"),
		Refused: func(r adoption.Refusal) {
			if j.app.JSON {
				result.Refusals = append(result.Refusals, r)
			} else {
				fmt.Fprintf(cmd.OutOrStdout(), "line %d, order %q, payment %q: %s\n", r.Line, r.OrderID, r.ProviderReference, r.Cause)
			}
		},
	}.Do(ctx)
	return result, err
}

func printList(w io.Writer, result listResult) error {
	t := cli.NewTable(w)
	t.Row(fmt.Sprintf("%sRows: %d. Adopted: %d. Adopted before: %d. Refused: %d.", dryRunNote(result.DryRun), result.Rows, result.Adopted, result.Repeats, result.Refused))
	for _, currency := range slices.Sorted(maps.Keys(result.Amounts)) {
		t.Row(fmt.Sprintf("The new payments in %s add up to %s.", currency, events.Money{Amount: result.Amounts[currency], Currency: currency}))
	}
	return t.Flush()
}
