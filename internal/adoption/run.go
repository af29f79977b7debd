package adoption

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

const (
	// atOnce keeps a provider's rate in use, and leaves live payments a short wait for their turn at it.
	atOnce = 8
	// tries is how often a row is offered to a ledger or a provider that does not answer.
	tries = 5
)

// Run has a list adopted.
type Run struct {
	List   List
	Adopt  func(context.Context, client.ExistingPayment) (client.Adopted, error)
	DryRun bool
	// Pause is the first wait before a row is tried again. Each further one is twice as long.
	Pause time.Duration
	// Refused is told of each row that is not adopted, and Progress of each that is done. Neither is called concurrently.
	Refused  func(Refusal)
	Progress func(done, total int64)
}

// Refusal is a row that was not adopted.
type Refusal struct {
	Line              int              `json:"line"`
	OrderID           events.OrderID   `json:"order_id"`
	ProviderReference events.Reference `json:"provider_reference"`
	Cause             string           `json:"cause"`
}

// Tally counts a list's rows.
type Tally struct {
	DryRun bool `json:"dry_run"`
	Rows   int  `json:"rows"`
	// Adopted are new, and Repeats were adopted before.
	Adopted int `json:"adopted"`
	Repeats int `json:"repeats"`
	Refused int `json:"refused"`
	// Amounts adds up the new payments.
	Amounts map[events.Currency]events.Amount `json:"amounts"`
}

// Do reads the whole list before it adopts anything. It stops if the ledger or a provider stays unavailable.
func (r Run) Do(ctx context.Context) (Tally, error) {
	rows, err := r.List.check()
	if err != nil {
		return Tally{}, fmt.Errorf("nothing was adopted: %w", err)
	}
	tally := Tally{DryRun: r.DryRun, Rows: rows, Amounts: map[events.Currency]events.Amount{}}
	var counting sync.Mutex
	tried := rehearsal{payments: map[string]int{}, taken: map[events.OrderID]events.Amount{}}
	count := func(row Row, adopted client.Adopted) {
		counting.Lock()
		defer counting.Unlock()
		if r.DryRun && row.Err == nil && !adopted.Repeat {
			row.Err = tried.note(row, adopted)
		}
		switch {
		case row.Err != nil:
			tally.Refused++
			r.Refused(Refusal{row.Line, row.OrderID, row.ProviderReference, strings.TrimPrefix(row.Err.Error(), fmt.Sprintf("line %d: ", row.Line))})
		case adopted.Repeat:
			tally.Repeats++
		default:
			tally.Adopted++
			tally.Amounts[adopted.Currency] += adopted.Amount
		}
		r.Progress(int64(tally.Adopted+tally.Repeats+tally.Refused), int64(rows))
	}
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	earlier := firstLines{}
	err = r.List.each(func(row Row) bool {
		again := false
		if row.Err == nil {
			again, row.Err = earlier.note(row)
		}
		if again || row.Err != nil {
			count(row, client.Adopted{Repeat: true})
			return true
		}
		group.Go(func() error {
			adopted, err := r.offer(working, row.ExistingPayment)
			if err != nil && !refusal(err) {
				return fmt.Errorf("stopped at line %d; run it again to go on: %w", row.Line, err)
			}
			row.Err = err
			count(row, adopted)
			return nil
		})
		return working.Err() == nil
	})
	return tally, errors.Join(group.Wait(), err)
}

func (r Run) offer(ctx context.Context, payment client.ExistingPayment) (adopted client.Adopted, err error) {
	payment.DryRun = r.DryRun
	for try := range tries {
		if adopted, err = r.Adopt(ctx, payment); !errors.Is(err, client.ErrUnavailable) && !errors.Is(err, client.ErrOverloaded) {
			break
		}
		select {
		case <-ctx.Done():
			return adopted, ctx.Err()
		case <-time.After(r.Pause << try):
		}
	}
	return adopted, err
}

// refusal reports whether an error is about its row alone.
func refusal(err error) bool {
	for _, code := range []client.Code{client.ErrInvalidRequest, client.ErrInvalidState, client.ErrParametersChanged, client.ErrAmountExceeded} {
		if errors.Is(err, code) {
			return true
		}
	}
	return false
}

// firstLines finds the rows that contradict earlier ones, which the ledger cannot in a dry run.
type firstLines map[string]firstLine

type firstLine struct {
	line int
	// order is set for a payment.
	order string
	// money is a payment's as the row gives it, or an order's total.
	money events.Money
}

// note reports whether an earlier row has the same order and payment.
func (f firstLines) note(row Row) (again bool, err error) {
	order, payment := fmt.Sprintf("order %q %q", row.OrderID, row.Reference), fmt.Sprint("payment ", row.Account, " ", row.ProviderReference)
	money := events.Money{Amount: row.Amount, Currency: row.Currency}
	if first, seen := f[payment]; seen {
		if first.order != order {
			return false, fmt.Errorf("line %d gives the same payment to another order", first.line)
		}
		if first.money != money {
			return false, fmt.Errorf("line %d gives the same payment another amount", first.line)
		}
		return true, nil
	}
	if first, seen := f[order]; seen {
		return false, fmt.Errorf("line %d gives the order another payment; an order with several needs reference and order_amount", first.line)
	}
	// A plain payment has no reference, so its key is also that of its whole order.
	whole, total := fmt.Sprintf("order %q %q", row.OrderID, ""), events.Money{Amount: row.OrderAmount, Currency: row.Currency}
	if first, seen := f[whole]; !seen {
		f[whole] = firstLine{line: row.Line, money: total}
	} else if first.money != total {
		return false, fmt.Errorf("line %d gives the order another order_amount or currency", first.line)
	}
	f[payment], f[order] = firstLine{row.Line, order, money}, firstLine{line: row.Line, money: total}
	return false, nil
}

// rehearsal stands in for what a dry run does not record. It finds the conflicts that only the provider's answers show.
type rehearsal struct {
	// payments has each one's line, by the reference that the provider prefers. A list may use another.
	payments map[string]int
	taken    map[events.OrderID]events.Amount
}

func (r rehearsal) note(row Row, adopted client.Adopted) error {
	payment := fmt.Sprint(row.Account, " ", adopted.ProviderReference)
	if line, seen := r.payments[payment]; seen {
		return fmt.Errorf("line %d gives the same payment to another order", line)
	}
	if row.OrderAmount > 0 {
		if r.taken[row.OrderID]+adopted.Amount > row.OrderAmount {
			return errors.New("the order's parts add up to more than order_amount")
		}
		r.taken[row.OrderID] += min(adopted.Amount, adopted.Totals.Captured+adopted.Totals.Held-adopted.Totals.Refunded)
	}
	r.payments[payment] = row.Line
	return nil
}
