package audit_test

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/streams"
)

var benchPayments = flag.Int("payments", 50_000, "the size of the benchmark's log")

// madeLog makes its records as they are read: payments of two records each, in
// waves whose every payment is requested before the first is answered.
type madeLog struct {
	t              testing.TB
	payments, wave int
	at             streams.Sequence
	visit          func([]streams.Stored) error
}

type madeOrder struct {
	order *aggregate.Order
	tip   streams.Tip
}

func (m *madeLog) Last(context.Context) (streams.Sequence, error) {
	return streams.Sequence(1 + 2*m.payments), nil
}

func (m *madeLog) Read(_ context.Context, _, _ streams.Sequence, visit func([]streams.Stored) error) error {
	m.at, m.visit = 0, visit
	m.store(new(streams.Tip), events.Record{Entity: events.NewEntityID(events.EntityLedger), Events: []events.Event{events.LedgerInitialized{Namespace: "sandbox"}}})
	for first := 0; first < m.payments; first += m.wave {
		orders := make([]madeOrder, min(m.wave, m.payments-first))
		for i := range orders {
			name := events.OrderID(fmt.Sprint("order-", first+i))
			orders[i].order = &aggregate.Order{}
			m.decide(&orders[i],
				aggregate.Submit{Intent: events.Intent{OrderID: name, Type: events.KindPayment, Account: "main", Amount: 4200, Currency: "EUR"}},
				aggregate.Freeze{Operation: paymentOf(name), Request: events.Request{Path: "/v72/payments", Body: strings.Repeat("x", 300)}},
				aggregate.StartAttempt{Operation: paymentOf(name)})
		}
		for i := range orders {
			id := orders[i].order.Operations[0].ID
			m.decide(&orders[i], aggregate.Classify{Operation: id, Call: events.CallID{Step: events.StepExecute}, Attempt: 1, Classification: events.Classification{
				Class: events.ClassSucceeded, Rule: "test.authorised",
				Findings: []events.Finding{{Kind: events.KindPayment, Status: events.StatusAuthorized, Reference: events.Reference(id)}},
			}})
		}
	}
	return nil
}

func (m *madeLog) decide(o *madeOrder, commands ...aggregate.Command) {
	d := aggregate.NewDecision(o.order, aggregate.Env{
		Namespace: "sandbox", Now: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), Actor: events.ActorLedger,
		Policy: func(events.AccountName) aggregate.Policy {
			return aggregate.Policy{Limits: calls.Limits{KeyRetention: time.Hour}}
		},
	})
	for _, command := range commands {
		require.NoError(m.t, d.Decide(command))
	}
	m.store(&o.tip, d.Records()[0])
	o.order = d.Order()
}

func (m *madeLog) store(tip *streams.Tip, record events.Record) {
	write, err := tip.Next(record)
	require.NoError(m.t, err)
	m.at++
	*tip = write.Tip(m.at)
	require.NoError(m.t, m.visit([]streams.Stored{{Sequence: m.at, Record: write.Record, Data: write.Data, Hash: write.Hash}}))
}

func TestAnOrderThatHasLeftMemoryIsReadAgain(t *testing.T) {
	t.Parallel()
	const payments = 8500 // More than are cached.
	dir := t.TempDir()
	_, err := audit.Export(t.Context(), &madeLog{t: t, payments: payments, wave: payments}, dir, audit.ExportOptions{})
	require.NoError(t, err)
	rewriteLines(t, dir, func(lines []string) []string {
		lines = slices.Delete(lines, 2, 3)
		return []string{"\ufeff", strings.ReplaceAll(strings.Join(lines, ""), "\n", "\r\n")}
	})
	var kinds []audit.Kind
	report := verify(t, dir, audit.VerifyOptions{})
	for _, problem := range report.Problems {
		kinds = append(kinds, problem.Kind)
	}
	assert.Equal(t, []audit.Kind{audit.KindSequence, audit.KindChain, audit.KindManifest}, kinds, "only the order that lost a record may fail")
	assert.Equal(t, paymentOf("order-1").Entity(), report.Problems[1].Entity)
}

func BenchmarkVerify(b *testing.B) {
	dir := b.TempDir()
	_, err := audit.Export(b.Context(), &madeLog{t: b, payments: *benchPayments, wave: 1000}, dir, audit.ExportOptions{})
	require.NoError(b, err)
	var live runtime.MemStats
	measure := func(done, total int64) {
		if done == total {
			runtime.GC()
			runtime.ReadMemStats(&live)
		}
	}
	for b.Loop() {
		require.Empty(b, verify(b, dir, audit.VerifyOptions{Progress: measure}).Problems)
	}
	b.ReportMetric(float64(b.N**benchPayments)/b.Elapsed().Seconds(), "payments/s")
	b.ReportMetric(float64(live.HeapAlloc>>20), "live-MiB")
}
