package adoption_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/adoption"
	"github.com/opledger/opledger/providers/reportcsv"
	"github.com/opledger/opledger/providers/sandbox"
)

type adopter func(context.Context, client.ExistingPayment) (client.Adopted, error)

func runOf(adopt adopter, account events.AccountName, text string, refusals map[int]string) adoption.Run {
	utc := func(events.AccountName) (*time.Location, error) { return time.UTC, nil }
	return adoption.Run{
		List: adoption.List{File: section(text), Account: account, Zone: utc, ReferenceColumns: []string{"psp_reference"}}, Adopt: adopt,
		Refused: func(r adoption.Refusal) { refusals[r.Line] = r.Cause }, Progress: func(int64, int64) {},
	}
}

func TestAListIsTriedAdoptedAndRunAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t, sandbox.OutsideCharge{Provider: sandbox.Stripe})
	a, b := s.old("", 0).ProviderReference, s.old("", 500).ProviderReference
	text := fmt.Sprintf("Order ID,Provider reference\nA,%[1]s\nB,%[2]s\nC,pi_missing\nD,%[1]s\n,pi_other\nA,%[1]s\n", a, b)
	for _, pass := range []struct {
		dryRun           bool
		adopted, repeats int
	}{{true, 2, 1}, {false, 2, 1}, {false, 0, 3}} {
		refusals := map[int]string{}
		run := runOf(s.Adopt, s.account, text, refusals)
		run.DryRun = pass.dryRun
		tally, err := run.Do(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []int{6, pass.adopted, pass.repeats, 3}, []int{tally.Rows, tally.Adopted, tally.Repeats, tally.Refused})
		assert.Contains(t, refusals[4], "no such payment")
		assert.Equal(t, "line 2 gives the same payment to another order", refusals[5])
		assert.Equal(t, "order_id is empty", refusals[6])
	}
}

func TestAListReadsTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	want := client.ExistingPayment{
		OrderID: "A", Account: "main", ProviderReference: "PSP", Amount: 123400, Currency: "EUR", Refunded: 500, PaidAt: time.Date(2024, 3, 14, 0, 0, 0, 0, time.UTC),
	}
	read := func(text string, units adoption.Units) (got client.ExistingPayment, err error) {
		run := runOf(func(_ context.Context, payment client.ExistingPayment) (client.Adopted, error) {
			got = payment
			return client.Adopted{}, nil
		}, "main", text, map[int]string{})
		run.List.Units = units
		_, err = run.Do(t.Context())
		return got, err
	}
	const header, whole = "order_id,provider_reference,amount,currency,refunded,paid_at\n", "A,PSP,123400,EUR,500,2024-03-14\n"
	for text, units := range map[string]adoption.Units{
		header + "A,PSP,1234.00,EUR,5.00,2024-03-14\n": "",
		"\ufeffOld payments\r\n\r\nOrder;PSP Reference;Amount;Currency;Amount Refunded;Paid at\r\nA; PSP ;1.234,00;eur;-5,00;14.03.2024\r\n;;;;;\r\n": "",
		"order_id (metadata),provider_reference,Amount,Currency,Captured,Amount Refunded,paid_at\nA,PSP,1234.00,eur,TRUE,5.00,2024-03-14\n":           "",
		header + whole: adoption.Minor,
	} {
		got, err := read(text, units)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := read(header+whole, "")
	require.ErrorContains(t, err, "say which with --amounts")
	_, err = read("order_id,provider_reference,reference,order_amount,currency\nA,PSP,deposit,10000,EUR\n", "")
	require.ErrorContains(t, err, "say which with --amounts")
	_, err = read("order_id,provider_reference,amount\nA,PSP,42.00\n", "")
	require.ErrorContains(t, err, "no column currency")
}

func TestADryRunRefusesWhatTheRealRunWould(t *testing.T) {
	t.Parallel()
	s := newShop(t, sandbox.OutsideCharge{Provider: sandbox.Stripe})
	old := func() events.Reference { return s.old("", 0).ProviderReference }
	intent := old()
	// A provider knows one payment by several ids.
	adopt := func(ctx context.Context, payment client.ExistingPayment) (client.Adopted, error) {
		payment.ProviderReference = events.Reference(strings.TrimPrefix(string(payment.ProviderReference), "alias_"))
		return s.Adopt(ctx, payment)
	}
	text := fmt.Sprintf("order_id,provider_reference,reference,order_amount,currency,amount\n"+
		"A,%[1]s,,,,\nB,alias_%[1]s,,,,\nC,%[2]s,one,150.00,EUR,\nC,%[3]s,two,150.00,EUR,\nD,%[4]s,one,200.00,EUR,\nD,%[5]s,two,300.00,EUR,\n"+
		"E,%[6]s,,,EUR,100.00\nE,%[6]s,,,EUR,20.00\n", intent, old(), old(), old(), old(), old())
	for _, dryRun := range []bool{true, false} {
		refusals := map[int]string{}
		run := runOf(adopt, s.account, text, refusals)
		run.DryRun = dryRun
		tally, err := run.Do(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []int{4, 4}, []int{tally.Adopted, tally.Refused}, refusals)
		assert.EqualValues(t, 40000, tally.Amounts["EUR"])
	}
}

func TestARowWithNoReferenceHasItReadFromTheFallback(t *testing.T) {
	t.Parallel()
	s := newShop(t, sandbox.OutsideCharge{Provider: sandbox.Stripe, WithoutIntent: true})
	charge := s.old("", 0).ProviderReference
	run := runOf(s.Adopt, s.account, fmt.Sprintf("id,PaymentIntent ID,order_id (metadata)\n%s,,A\n", charge), map[int]string{})
	run.List.ReferenceColumns, run.List.Fallbacks = []string{"payment_intent_id"}, map[reportcsv.Column][]reportcsv.Column{"payment_intent_id": {"charge_id", "id"}}
	_, err := run.Do(t.Context())
	require.NoError(t, err)
	assert.Equal(t, charge, s.order("A").Operations[0].ProviderReference)
}

func TestAListStopsWhileTheProviderIsDown(t *testing.T) {
	t.Parallel()
	down := func(context.Context, client.ExistingPayment) (client.Adopted, error) {
		return client.Adopted{}, &client.Error{Code: client.ErrUnavailable}
	}
	refusals := map[int]string{}
	_, err := runOf(down, "main", "order_id,provider_reference\nA,pi_1\n", refusals).Do(t.Context())
	require.ErrorContains(t, err, "run it again")
	assert.Empty(t, refusals)
}

// BenchmarkAdoptAList adopts as many rows as it has iterations: give it -benchtime 100000x. The process
// also holds the NATS server and the sandbox, so the heap that it reports is more than the ledger's.
func BenchmarkAdoptAList(b *testing.B) {
	s := newShop(b, sandbox.OutsideCharge{Provider: sandbox.Stripe})
	var text strings.Builder
	text.WriteString("order_id,provider_reference\n")
	for i := range b.N {
		fmt.Fprintf(&text, "order %d,%s\n", i, s.old("", 0).ProviderReference)
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse) / (1 << 20)
	}
	before, peak := heap(), 0.0
	run := runOf(s.Adopt, s.account, text.String(), map[int]string{})
	run.Progress = func(done, total int64) {
		if done%10_000 == 0 || done == total {
			peak = max(peak, heap())
		}
	}
	b.ResetTimer()
	tally, err := run.Do(b.Context())
	b.StopTimer()
	require.NoError(b, err)
	require.Equal(b, b.N, tally.Adopted)
	b.ReportMetric(peak-before, "MiB-more-heap")
}
