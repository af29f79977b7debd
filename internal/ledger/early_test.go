package ledger_test

import (
	"context"
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

func TestAnIntentThatAnotherAccountHasIsNotSetAside(t *testing.T) {
	t.Parallel()
	b := newBench()
	l := b.ledger("main", "other")
	require.NoError(t, l.RecordLoss(t.Context(), events.Loss{Cause: events.LossRestore}))
	require.NoError(t, l.LoadRecoveries(t.Context()))
	first, second := aggregate.RootID("test", "A-1"), events.NewOperationID("test", "A-1", events.KindPayment, "", 1)
	require.NoError(t, l.MatchReport(t.Context(), "other", events.Receipt{ID: "line", Operation: second, Findings: []events.Finding{
		{Kind: events.KindPayment, Status: events.StatusSucceeded, Operation: second, Reference: "P"},
	}}))

	intent := events.Intent{OrderID: "A-1", Type: events.KindPayment, Account: "main", Amount: 100, Currency: "EUR", Supersedes: first}
	_, err := l.Submit(t.Context(), ledger.Caller{Actor: "shop"}, intent, b)
	refusal, refused := errors.AsType[*aggregate.RefusalError](err)
	require.True(t, refused, err)
	require.Equal(t, []any{aggregate.CodeParametersChanged, "account"}, []any{refusal.Code, refusal.Field})

	intent.Account = "other"
	submission, err := l.Submit(t.Context(), ledger.Caller{Actor: "shop"}, intent, b)
	require.NoError(t, err, "the refused one must not keep the place of the one that ran")
	require.True(t, submission.Operation.Waits())
}

func TestAnAccountRecoversFromEveryLossThatItMissed(t *testing.T) {
	t.Parallel()
	b := newBench()
	l, day := b.ledger("main"), func(n int) time.Time { return time.Now().UTC().Truncate(time.Hour).AddDate(0, 0, n) }
	losses := []events.Loss{{Cause: events.LossRestore, From: day(-3), To: day(-2)}, {Cause: events.LossRestore, From: day(2), To: day(3)}}
	for _, loss := range losses {
		require.NoError(t, l.RecordLoss(t.Context(), loss))
		require.NoError(t, l.EndRecovery(t.Context(), "main", loss))
	}
	l = b.ledger("main", "other")
	require.NoError(t, l.ShareLosses(t.Context()))
	require.NoError(t, l.LoadRecoveries(t.Context()))
	require.False(t, l.Recovery("main").UnderWay())
	require.True(t, l.Recovery("other").UnderWay())
	require.Equal(t, events.Loss{Cause: events.LossRestore, From: losses[0].From, To: losses[1].To}, l.Recovery("other").Loss)
}

func TestEvidenceWaitsAgainWhenAFurtherLossTakesItsOperation(t *testing.T) {
	t.Parallel()
	b := newBench()
	b.paused = true
	id := aggregate.RootID("test", "A-1")
	kept := ledger.UnmatchedID("main", string(id))
	for range 2 {
		l := b.ledger("main")
		require.NoError(t, l.RecordLoss(t.Context(), events.Loss{Cause: events.LossDamage}))
		require.NoError(t, l.LoadRecoveries(t.Context()))
		require.NoError(t, l.MatchReport(t.Context(), "main", events.Receipt{ID: "line", Operation: id, Findings: []events.Finding{
			{Kind: events.KindPayment, Status: events.StatusSucceeded, Operation: id, Reference: "P"},
		}}))
		last, _, err := b.Latest(t.Context(), kept)
		require.NoError(t, err)
		require.NotNil(t, last.Record.Watch)

		b.pay(t)
		_, _, err = l.Rematch(t.Context(), kept, 0)
		require.NoError(t, err)
		delete(b.histories, id.Entity())
	}
}

// at is a clock that shows one time.
type at struct {
	ledger.SystemClock
	now *time.Time
}

func (c at) Now() time.Time { return *c.now }

func TestALossReopensEveryRecoveryWhoseEvidenceItMayHaveTaken(t *testing.T) {
	t.Parallel()
	b := newBench()
	var now time.Time
	day := func(n int) time.Time { return time.Date(2026, 3, n, 0, 0, 0, 0, time.UTC) }
	l := ledger.New(ledger.Config{Log: b, Index: b, Clock: at{now: &now}, Accounts: map[events.AccountName]ledger.Account{"main": {}}})
	lose := func(from, to, ended int) time.Time {
		now = day(to)
		require.NoError(t, l.RecordLoss(t.Context(), events.Loss{Cause: events.LossDamage, From: day(from)}))
		require.NoError(t, l.LoadRecoveries(t.Context()))
		now = day(ended)
		require.NoError(t, l.EndRecovery(t.Context(), "main", l.Recovery("main").Loss))
		return l.Recovery("main").From
	}
	require.Equal(t, []time.Time{day(1), day(6), day(11), day(6)}, []time.Time{lose(1, 2, 3), lose(6, 7, 10), lose(11, 12, 13), lose(9, 14, 15)})
}

// awake is a clock on which no wait takes time.
type awake struct{ ledger.SystemClock }

func (awake) Sleep(context.Context, time.Duration) error { return nil }

func TestAListDropsAnIntentThatAFurtherLossTook(t *testing.T) {
	t.Parallel()
	b := newBench()
	l := ledger.New(ledger.Config{Namespace: "test", Log: b, Index: b, Clock: awake{}, Accounts: map[events.AccountName]ledger.Account{"main": {}}})
	require.NoError(t, l.RecordLoss(t.Context(), events.Loss{Cause: events.LossDamage}))
	require.NoError(t, l.LoadRecoveries(t.Context()))
	_, err := l.Submit(t.Context(), ledger.Caller{Actor: "shop"}, events.Intent{OrderID: "A-1", Type: events.KindRefund, Reference: "a", Amount: 1}, b)
	require.NoError(t, err)

	list := ledger.EarlyID("A-1")
	maps.DeleteFunc(b.histories, func(id events.EntityID, _ []streams.Stored) bool {
		return id.Kind() == events.EntityEarly && id != list
	})
	require.NoError(t, l.TakeUp(t.Context(), list, 0))
	require.Nil(t, b.histories[list][1].Record.Watch)
}
