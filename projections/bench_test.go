package projections

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/embedded"
)

var benchOperations = flag.Int("operations", 100_000, "how many operations the benchmarks' log holds")

const benchSpan = 30 * 24 * time.Hour

// traffic yields a month of payments on three accounts, 250 at a time: first
// all their requests and then all their outcomes, as under load.
func traffic(yield func([]streams.Stored) bool) {
	const atOnce = 250
	accounts := []events.AccountName{"adyen", "stripe-eu", "stripe-us"}
	for first := 0; first < *benchOperations; first += atOnce {
		log := newScriptedLog()
		var open []*scripted
		at := func(n int) time.Time {
			return epoch.Add(benchSpan / time.Duration(*benchOperations) * time.Duration(n))
		}
		for n := first; n < min(first+atOnce, *benchOperations); n++ {
			log.now = at(n)
			requested := paymentOf(benchOrder(n), accounts[n%len(accounts)])
			requested.Customer, requested.Destination = fmt.Sprint("cus_", n/4), "acct_1"
			open = append(open, log.request(requested))
		}
		for i, operation := range open {
			switch log.now = at(first + i); {
			case i%100 == 1:
				operation.lose(22 * time.Hour)
			case i%20 == 2:
				operation.decline()
			default:
				operation.succeed(benchReference(first + i))
			}
		}
		for i := range log.records {
			log.records[i].Sequence += streams.Sequence(2 * first)
		}
		if !yield(log.records[:len(open)]) || !yield(log.records[len(open):]) {
			return
		}
	}
}

func benchOrder(n int) events.OrderID {
	return events.OrderID("A-" + events.Sum(fmt.Append(nil, n))[:10])
}

func benchReference(n int) events.Reference {
	return events.Reference("pi_" + events.Sum(fmt.Append(nil, -n))[:24])
}

func startLog(tb testing.TB) *streams.Log {
	server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: tb.TempDir()})
	require.NoError(tb, err)
	tb.Cleanup(server.Close)
	nc, err := streams.Connect(streams.Connection{URL: server.URL()})
	require.NoError(tb, err)
	tb.Cleanup(nc.Close)
	require.NoError(tb, streams.Setup(tb.Context(), nc, 1))
	log := streams.Open(nc)
	tb.Cleanup(log.Close)
	return log
}

// copyRecords appends records, one for each entity, to a real log at the same sequences.
func copyRecords(tb testing.TB, to *streams.Log, tips map[events.EntityID]streams.Sequence, records []streams.Stored) {
	writes := make([]streams.Write, len(records))
	for i, stored := range records {
		writes[i] = streams.Write{After: tips[stored.Record.Entity], Record: stored.Record, Data: stored.Data, Hash: stored.Hash}
		tips[stored.Record.Entity] = stored.Sequence
	}
	_, err := to.Append(tb.Context(), writes...)
	require.NoError(tb, err)
}

// BenchmarkRebuild reads a real log over loopback, and counts building the indexes.
func BenchmarkRebuild(b *testing.B) {
	log, tips := startLog(b), map[events.EntityID]streams.Sequence{}
	for records := range traffic {
		if records[0].Record.Version == 1 {
			clear(tips)
		}
		copyRecords(b, log, tips, records)
	}
	for name, create := range databases {
		b.Run(name, func(b *testing.B) {
			store := openStore(b, create(b))
			for b.Loop() {
				require.NoError(b, store.Rebuild(b.Context(), log, nil))
			}
			b.ReportMetric(float64(*benchOperations*b.N)/b.Elapsed().Seconds(), "operations/s")
			count, err := store.count(b.Context(), "SELECT count(*) FROM operations WHERE state <> 'pending'")
			require.NoError(b, err)
			require.Equal(b, int64(*benchOperations), count)
		})
	}
}

func BenchmarkQueries(b *testing.B) {
	for name, create := range databases {
		b.Run(name, func(b *testing.B) {
			store := openStore(b, create(b))
			var batch []streams.Stored
			for records := range traffic {
				if batch = append(batch, records...); len(batch) >= maxBatchRecords || int(records[len(records)-1].Sequence) == 2**benchOperations {
					require.NoError(b, store.apply(b.Context(), batch[0].Sequence-1, batch))
					batch = nil
				}
			}
			addReports(b, store)
			require.NoError(b, store.write(b.Context(), func(db session) error { return finishRebuild(b.Context(), db, 1) }))
			benchmarkQueries(b, store)
			benchmarkPages(b, store)
		})
	}
}

func benchmarkQueries(b *testing.B, store *Store) {
	now, id := epoch.Add(benchSpan), events.NewOperationID("test", benchOrder(3), events.KindPayment, "", 0)
	for name, filter := range map[string]Filter{
		"order":       {Text: string(benchOrder(3))},
		"key":         {Text: string(id.Key(execute))},
		"reference":   {Text: string(benchReference(3)), State: events.StateSucceeded, Account: "adyen", Type: events.KindPayment},
		"customer":    {Text: "cus_3"},
		"destination": {Text: "acct_1"},
		"amount":      {Text: "42"},
		"amount-day":  {Text: "42.00 EUR 2026-03-04"},
		"period":      {From: epoch, To: epoch.Add(24 * time.Hour)},
		"newest":      {},
		"account":     {Account: "adyen", Paging: Paging{Before: 1000}},
		"unknown":     {State: events.StateUnknown},
		"keys":        {Attention: AttentionKey, Now: now.Add(-24 * time.Hour)},
	} {
		b.Run("search-"+name, func(b *testing.B) {
			for b.Loop() {
				page, err := store.Operations(b.Context(), filter)
				require.NoError(b, err)
				require.NotEmpty(b, page.Rows)
			}
		})
	}
	for name, window := range map[string]Window{"hour": {now, time.Minute, 60}, "month": {now, 24 * time.Hour, 30}} {
		b.Run("overview-"+name, func(b *testing.B) {
			for b.Loop() {
				_, err := store.Overview(b.Context(), window)
				require.NoError(b, err)
			}
		})
	}
	b.Run("order-row", func(b *testing.B) {
		for b.Loop() {
			require.Len(b, selectText(b, store, "SELECT * FROM orders WHERE order_id = '"+string(benchOrder(3))+"'"), 1)
		}
	})
}

// addReports lists the payments of one account, with a payout for each day. One line in a hundred is an outsider's, and so a break.
func addReports(b *testing.B, store *Store) {
	const perRecord = 200
	after := streams.Sequence(2 * *benchOperations)
	for first := 0; first < *benchOperations; first += 3 * perRecord {
		var lines []events.ReportLine
		for n := first; n < min(first+3*perRecord, *benchOperations); n += 3 {
			at, money := epoch.Add(benchSpan/time.Duration(*benchOperations)*time.Duration(n)), events.Money{Amount: 4200, Currency: "EUR"}
			line := events.ReportLine{
				ID: events.LineID(fmt.Sprint("txn_", n)), Type: events.LineCharge, At: at, Payment: benchReference(n), Reference: events.Reference(fmt.Sprint("ch_", n)),
				Gross: money, Booked: money, Payout: events.PayoutID(at.Format("po_20060102")),
			}
			if n%100 == 1 || n%20 != 2 { // The others were declined.
				lines = append(lines, line)
			}
		}
		log := newScriptedLog()
		log.add(events.NewEntityID(events.EntityReport, fmt.Sprint(first)), events.LinesRecorded{Account: "adyen", Basis: events.BasisBalance, Lines: lines})
		log.records[0].Sequence = after + 1
		require.NoError(b, store.apply(b.Context(), after, log.records))
		after++
	}
}

// benchmarkPages times the other queries that the console's pages make.
func benchmarkPages(b *testing.B, store *Store) {
	ctx, now, payout := b.Context(), epoch.Add(benchSpan), PayoutKey{"adyen", "po_20260310", "EUR"}
	for name, query := range map[string]func() error{
		"order":         func() error { return failure(store.Order(ctx, benchOrder(3))) },
		"order-lines":   func() error { return failure(store.OrderLines(ctx, benchOrder(3))) },
		"order-breaks":  func() error { return failure(store.OrderBreaks(ctx, benchOrder(3))) },
		"nothing":       func() error { return failure(store.Operations(ctx, Filter{Text: "no such order"})) },
		"mentions":      func() error { return failure(store.Mentions(ctx, "ch_3", now)) },
		"accounts":      func() error { return failure(store.Activity(ctx, now)) },
		"task-counts":   func() error { return failure(store.CountTasks(ctx, TaskFilter{Now: now})) },
		"tasks":         func() error { return failure(store.Tasks(ctx, TaskFilter{Now: now})) },
		"tasks-breaks":  func() error { return failure(store.Tasks(ctx, TaskFilter{Now: now, Kind: TaskBreak})) },
		"payout-counts": func() error { return failure(store.CountPayoutBreaks(ctx)) },
		"payout-lines":  func() error { return failure(store.PayoutLines(ctx, payout, "")) },
		"payout-breaks": func() error { return failure(store.PayoutBreaks(ctx, payout)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, query())
			}
		})
	}
}

func failure[T any](_ T, err error) error { return err }
