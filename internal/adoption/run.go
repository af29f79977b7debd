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
	count := func(row Row, adopted client.Adopted) {
		counting.Lock()
		defer counting.Unlock()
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
}

// note reports whether an earlier row has the same order and payment.
func (f firstLines) note(row Row) (again bool, err error) {
	order, payment := fmt.Sprintf("order %q %q", row.OrderID, row.Reference), fmt.Sprint("payment ", row.Account, " ", row.ProviderReference)
	if first, seen := f[payment]; seen {
		if first.order != order {
			return false, fmt.Errorf("line %d gives the same payment to another order", first.line)
		}
		return true, nil
	}
	if first, seen := f[order]; seen {
		return false, fmt.Errorf("line %d gives the order another payment; an order with several needs reference and order_amount", first.line)
	}
	f[payment], f[order] = firstLine{row.Line, order}, firstLine{line: row.Line}
	return false, nil
}
