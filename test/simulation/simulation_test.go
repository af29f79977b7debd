package simulation

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/providers/sandbox"
)

func TestEveryPromiseHoldsUnderFaults(t *testing.T) {
	t.Parallel()
	const operations = 4000
	var total Tally
	var failure, missed *Failure
	Campaign(1, 1, 2, func(result Result) bool {
		total.Add(result.Tally)
		failure, missed = result.Failure, cmp.Or(missed, result.Missed)
		return failure == nil && total.Operations < operations
	})
	if failure != nil {
		t.Fatal(failure.Explain())
	}
	if err := total.Unaided.Err(); err != nil {
		t.Fatal(missed.Explain(), "\n", err)
	}
	require.NotContains(t, total.counters(), new(0), "something never happened:\n%s", &total)
}

func TestOneSeedGivesTheSameRunTwice(t *testing.T) {
	t.Parallel()
	first := Run(3)
	require.Equal(t, first, Run(3))
	require.NotEqual(t, first.Digest, Run(4).Digest)

	traced := newWorld(3, "order-1")
	traced.run()
	require.NotEmpty(t, traced.timeline)
	require.Equal(t, first.Digest, traced.digest.Sum64(), "writing a timeline must not change the run")
}

func TestALedgerWithoutRule16IsCaught(t *testing.T) {
	t.Parallel()
	for seed := uint64(2); seed < 200; seed += lossyEvery {
		w := newWorld(seed, "")
		w.losses.unnoticed = true
		if w.run(); w.failure != nil && w.failure.Check == CheckOneEffect {
			return
		}
	}
	t.Fatal("a ledger that only pauses after a loss never did anything twice")
}

func TestASecondChargeFailsTheRun(t *testing.T) {
	t.Parallel()
	w := newWorld(1, "")
	w.after(stormFor, func() {
		for _, effect := range w.sandbox.Effects() {
			if effect.Kind == sandbox.EffectCharge && effect.OperationID != "" {
				_, err := w.sandbox.ChargeOutside(sandbox.OutsideCharge{
					Provider: effect.Provider, OperationID: effect.OperationID, Amount: effect.Amount, Currency: effect.Currency,
				})
				require.NoError(t, err)
				return
			}
		}
	})
	w.run()
	require.NotNil(t, w.failure)
	require.Equal(t, CheckOneEffect, w.failure.Check)
}

func TestALedgerThatGivesUpMissesTheShareOfUnaidedEndings(t *testing.T) {
	t.Parallel()
	w := newWorld(unaidedEvery, "")
	w.settings.Retry.MaxAttempts = 1
	w.releases = append(w.releases[:0], w.openAccounts(1))
	for slot, p := range w.processes {
		p.dead = true
		w.boot(slot)
	}
	w.run()
	require.Nil(t, w.failure)
	require.Error(t, w.tally.Unaided.Err())
}
