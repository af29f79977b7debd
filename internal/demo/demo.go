// Package demo holds the showpieces, which all run on the sandbox: the Playground of
// `ledger sandbox`, Dev for `ledger dev`, and Run for `ledger demo`.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/providers/sandbox"
)

const (
	// patience bounds each wait, and limit the whole demo.
	patience = 30 * time.Second
	limit    = 5 * time.Minute
)

// Result is how one failure window ended at one provider.
type Result struct {
	Window    string             `json:"window"`
	Account   events.AccountName `json:"account"`
	OrderID   events.OrderID     `json:"order_id"`
	Operation events.OperationID `json:"operation_id"`
	State     events.State       `json:"state"`
	// Charges is the provider's count, Payments the order's, and Fulfilments the feed's.
	Charges     int `json:"charges"`
	Payments    int `json:"payment_operations"`
	Fulfilments int `json:"fulfilment_decisions"`
}

func (r Result) right() bool {
	return r.State == events.StateSucceeded && r.Charges == 1 && r.Payments == 1 && r.Fulfilments == 1
}

type demo struct {
	out       io.Writer
	providers *Playground
	*service
}

// Run plays the failure windows through the ledger command at program, and tells
// their story to out. It fails if any of the providers' own counts is wrong.
func Run(ctx context.Context, program string, out io.Writer) ([]Result, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	dir, err := os.MkdirTemp("", "opledger-demo-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	providers, err := StartPlayground(sandbox.Options{Seed: 1}, AnyPort, AnyPort)
	if err != nil {
		return nil, err
	}
	defer providers.Close()
	d := &demo{out: out, providers: providers, service: &service{program: program, dir: dir, providers: providers}}
	defer d.kill()
	if err := d.start(ctx, 0); err != nil {
		return nil, err
	}
	results, err := d.playWindows(ctx)
	if err != nil {
		return results, err
	}
	if err := d.tally(ctx, results); err != nil {
		return results, err
	}
	if err := d.reconcile(ctx); err != nil {
		return results, err
	}
	return results, d.audit(ctx)
}

func (d *demo) playWindows(ctx context.Context) ([]Result, error) {
	var results []Result
	for i, window := range windows {
		for _, account := range window.accounts {
			order := events.OrderID(fmt.Sprintf("%c-%d", strings.ToUpper(string(account))[0], i+1))
			d.heading(fmt.Sprintf("%d. %s (%s)", i+1, window.title, account))
			// Webhooks would end most windows before a retry had anything to show.
			d.providers.HoldWebhooks()
			p := &play{demo: d, intent: events.Intent{
				OrderID: order, Type: events.KindPayment, Account: account, Amount: 4200, Currency: "EUR", Customer: "cus_demo", PaymentMethod: "pm_card",
			}}
			if err := errors.Join(window.play(ctx, p), p.show(ctx)); err != nil {
				return results, fmt.Errorf("%s at %s: %w", window.title, account, err)
			}
			results = append(results, Result{Window: window.title, Account: account, OrderID: order, Operation: p.op.ID})
			for _, other := range p.others {
				results = append(results, Result{Window: window.title, Account: account, OrderID: other.OrderID, Operation: other.ID})
			}
		}
	}
	return results, nil
}

// tally counts once more at the end, after every held webhook has had its chance to do harm.
func (d *demo) tally(ctx context.Context, results []Result) error {
	d.heading("One payment operation, one charge and one fulfilment decision for each order")
	d.providers.ReleaseWebhooks(sandbox.Reversed)
	if err := until(ctx, "the webhooks to be delivered", func() bool { return d.providers.Totals().WebhooksWaiting == 0 }); err != nil {
		return err
	}
	decisions, err := d.fulfilments(ctx, len(results))
	if err != nil {
		return err
	}
	table := cli.NewTable(d.out)
	table.Row("ORDER", "WINDOW", "STATE", "PAYMENTS", "CHARGES", "FULFILMENTS", "")
	var wrong error
	for i := range results {
		r := &results[i]
		order, err := d.client.Order(ctx, r.OrderID)
		if err != nil {
			return err
		}
		r.State = order.Operations[0].State
		r.Payments = len(slices.DeleteFunc(order.Operations, func(op client.Operation) bool { return op.Type.IsMoneyOut() }))
		r.Charges, r.Fulfilments = d.providers.Charges(string(r.Operation)), decisions[r.OrderID]
		mark := "ok"
		if !r.right() {
			mark, wrong = "WRONG", errors.Join(wrong, fmt.Errorf("order %s has a wrong count", r.OrderID))
		}
		table.Row(string(r.OrderID), r.Window, string(r.State), strconv.Itoa(r.Payments), strconv.Itoa(r.Charges), strconv.Itoa(r.Fulfilments), mark)
	}
	if total := d.providers.Totals().Charges; total != len(results) {
		wrong = errors.Join(wrong, fmt.Errorf("the providers made %d charges for %d orders", total, len(results)))
	}
	return errors.Join(table.Flush(), wrong)
}

// fulfilments reads the feed as a warehouse would, and a while longer in case there are too many.
func (d *demo) fulfilments(ctx context.Context, expected int) (map[events.OrderID]int, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	decisions := map[events.OrderID]int{}
	err := d.client.ConsumeFulfilments(ctx, "demo", func(_ context.Context, decision client.Fulfilment) error {
		if decisions[decision.OrderID]++; len(decisions) == expected {
			time.AfterFunc(300*time.Millisecond, cancel)
		}
		return nil
	})
	if ctx.Err() != nil {
		err = nil
	}
	return decisions, err
}

func (d *demo) heading(title string) {
	fmt.Fprintf(d.out, "\n%s\n%s\n", title, strings.Repeat("=", len(title)))
}

func (d *demo) say(text string) { fmt.Fprintln(d.out, "* "+text) }

func until(ctx context.Context, what string, holds func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !holds() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		}
	}
	return nil
}
