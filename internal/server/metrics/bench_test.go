package metrics_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/server/metrics"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

// BenchmarkCountOnePayment is all the counting that an ordinary payment causes.
func BenchmarkCountOnePayment(b *testing.B) {
	m := metrics.New([]events.AccountName{adyen}, []string{"submit"})
	intent, id := ledgertest.Payment(adyen, "A"), aggregate.RootID("", "A")
	d := aggregate.NewDecision(&aggregate.Order{}, aggregate.Env{Now: time.Now(), Policy: func(events.AccountName) aggregate.Policy { return aggregate.Policy{} }})
	for _, command := range []aggregate.Command{
		aggregate.Submit{Intent: intent}, aggregate.Freeze{Operation: id}, aggregate.StartAttempt{Operation: id},
		aggregate.Classify{Operation: id, Call: events.CallID{Step: events.StepExecute}, Attempt: 1, Classification: events.Classification{
			Class: events.ClassSucceeded, Findings: []events.Finding{{Kind: events.KindPayment, Status: events.StatusAuthorized, Reference: "P"}},
		}},
	} {
		require.NoError(b, d.Decide(command))
	}
	commit := ledger.Commit{Writes: []streams.Write{{Record: d.Records()[0]}}, Order: d.Order()}
	b.ReportAllocs()
	for b.Loop() {
		m.Appended(time.Millisecond, nil)
		m.Appended(time.Millisecond, nil)
		m.Committed(commit)
		m.Submitted(intent, ledger.Submission{}, nil)
		m.Answered("submit", "", time.Millisecond)
	}
}
