package streams

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
)

// pay stores what a payment stores: two records, of about 1,100 and 600 bytes.
func pay(b *testing.B, log *Log, n int) {
	var tip Tip
	for _, size := range []int{800, 300} {
		r := record(entity(n))
		r.Events = append(r.Events, events.RequestFrozen{Request: events.Request{Body: strings.Repeat("x", size)}})
		write, err := tip.Next(r)
		var at []Sequence
		if err == nil {
			at, err = log.Append(b.Context(), write)
		}
		if err != nil {
			b.Error(err)
			return
		}
		tip = write.Tip(at[0])
	}
}

func payMany(b *testing.B, log *Log, payments, callers int) {
	var started atomic.Int64
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			for n := int(started.Add(1)); n <= payments; n = int(started.Add(1)) {
				pay(b, log, n)
			}
		})
	}
	group.Wait()
}

// relayPayments offers each feed one notice for each payment, and returns when all are durable.
func relayPayments(b *testing.B, log *Log, payments int) (wait func()) {
	for _, feed := range Feeds() {
		runRelay(b, log.Relay(feed))
	}
	body, done := make([]byte, 300), make(chan struct{})
	background(b, func(ctx context.Context) error {
		return log.Follow(ctx, 0, func(batch []Stored) error {
			for _, stored := range batch {
				if id, at := events.OperationID(stored.Record.Entity), stored.Sequence; stored.Record.Version > 1 {
					assert.NoError(b, log.Relay(FeedOutcomes).Offer(ctx, Notice{Source: at, Subject: OutcomeSubject("succeeded", id), Data: body}))
					assert.NoError(b, log.Relay(FeedFulfilments).Offer(ctx, Notice{Source: at, Subject: FulfilmentSubject(id), Data: body}))
					if payments--; payments == 0 {
						close(done)
					}
				}
			}
			return nil
		})
	})
	return func() {
		<-done
		for _, feed := range Feeds() {
			require.NoError(b, log.Relay(feed).Flush(b.Context()))
		}
	}
}

// BenchmarkPayment measures all that the log and feeds do for one payment.
func BenchmarkPayment(b *testing.B) { benchmarkPayment(b, true) }

// BenchmarkUncheckedPayment leaves out the checks for loss, to show what they cost.
func BenchmarkUncheckedPayment(b *testing.B) { benchmarkPayment(b, false) }

func benchmarkPayment(b *testing.B, checked bool) {
	for _, setting := range []struct {
		name string
		open func(*testing.B) *Log
	}{
		{"embedded", func(b *testing.B) *Log { return newStore(b).Log }},
		{"tcp", func(b *testing.B) *Log { return newStore(b).other(b) }},
		{"cluster", func(b *testing.B) *Log { return open(b, startCluster(b)[0].as(b, "ledger")) }},
	} {
		for _, callers := range []int{1, 16, 256} {
			b.Run(fmt.Sprintf("%s/callers=%d", setting.name, callers), func(b *testing.B) {
				log := setting.open(b)
				relayed := relayPayments(b, log, b.N)
				if checked {
					guard(b, log)
					runChecks(b, log)
				}
				b.ReportAllocs()
				b.ResetTimer()
				payMany(b, log, b.N, callers)
				relayed()
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "payments/s")
			})
		}
	}
}

func BenchmarkReading(b *testing.B) {
	const payments = 25_000
	s := newStore(b)
	payMany(b, s.Log, payments, 256)
	b.Run("all", func(b *testing.B) {
		log := s.other(b)
		for b.Loop() {
			require.NoError(b, log.Read(b.Context(), 0, 2*payments, func([]Stored) error { return nil }))
		}
		b.ReportMetric(float64(b.N*2*payments)/b.Elapsed().Seconds(), "records/s")
	})
	for name, first := range map[string]int{"stored": 1, "unused": payments + 1} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := s.Load(b.Context(), entity(first+rand.IntN(payments)), Tip{})
				require.NoError(b, err)
			}
		})
	}
}
