package ledger_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// bench is a ledger's log, index, pacer and provider, all in memory and for one goroutine.
type bench struct {
	providers.Provider
	histories map[events.EntityID][]streams.Stored
	last      streams.Sequence
	// read counts the records that were loaded, and damaged is a history that cannot be.
	read    int
	damaged events.EntityID
	paused  bool
}

func newBench() *bench { return &bench{histories: map[events.EntityID][]streams.Stored{}} }

func (b *bench) ledger(accounts ...events.AccountName) *ledger.Ledger {
	config := ledger.Config{Namespace: "test", Log: b, Index: b, Accounts: map[events.AccountName]ledger.Account{}}
	for _, name := range accounts {
		config.Accounts[name] = ledger.Account{Provider: b, Transport: b, Policy: aggregate.Policy{
			Limits: calls.Limits{Scope: "scope", KeyRetention: 24 * time.Hour, MaxAttempts: 1, Timeout: time.Minute}, TwoStep: true,
		}}
	}
	return ledger.New(config)
}

func (b *bench) Append(_ context.Context, writes ...streams.Write) (sequences []streams.Sequence, err error) {
	for _, write := range writes {
		if history := b.histories[write.Record.Entity]; len(history) > 0 && history[len(history)-1].Sequence != write.After {
			return nil, streams.ErrConflict
		}
	}
	for _, write := range writes {
		b.last++
		b.histories[write.Record.Entity] = append(b.histories[write.Record.Entity], streams.Stored{Sequence: b.last, Record: write.Record, Hash: write.Hash})
		sequences = append(sequences, b.last)
	}
	return sequences, nil
}

func (b *bench) Load(_ context.Context, entity events.EntityID, after streams.Tip) ([]streams.Stored, error) {
	if entity == b.damaged {
		return nil, streams.ErrDamaged
	}
	news := slices.DeleteFunc(slices.Clone(b.histories[entity]), func(s streams.Stored) bool { return s.Sequence <= after.Sequence })
	b.read += len(news)
	return news, nil
}

func (b *bench) Latest(_ context.Context, entity events.EntityID) (streams.Stored, bool, error) {
	history := b.histories[entity]
	if len(history) == 0 {
		return streams.Stored{}, false, nil
	}
	b.read++
	return history[len(history)-1], true, nil
}

func (*bench) Watches(events.EntityID) bool { return false }

func (*bench) Forgotten(events.OrderTag) []events.OperationID { return nil }

func (*bench) Lookup(context.Context, events.AccountName, events.Reference) (events.OperationID, error) {
	return "", nil
}

func (*bench) Room(events.AccountName) error      { return nil }
func (b *bench) MayStart(events.AccountName) bool { return !b.paused }
func (*bench) Check(events.Intent) error          { return nil }

// Prepare can build a payment's first call only.
func (*bench) Prepare(call providers.Call) (events.Request, error) {
	if call.Step != events.StepCreate {
		return events.Request{}, errors.New("it cannot be prepared")
	}
	return events.Request{Path: "/create"}, nil
}

func (*bench) Address(events.Request, events.Key) providers.Outgoing {
	return providers.Outgoing{Header: http.Header{}}
}

func (*bench) Send(context.Context, providers.Outgoing) providers.Reply {
	return providers.Reply{Status: http.StatusOK}
}

func (*bench) Classify(call providers.Call, _ providers.Reply) events.Classification {
	return events.Classification{Class: events.ClassAccepted, Rule: "test.created", Findings: []events.Finding{
		{Kind: events.KindPayment, Status: events.StatusCreated, Operation: call.Operation, Reference: "P"},
	}}
}

func (b *bench) pay(t *testing.T) ledger.Submission {
	t.Helper()
	intent := events.Intent{OrderID: "A-1", Type: events.KindPayment, Account: "main", Amount: 100, Currency: "EUR", PaymentMethod: "pm"}
	submission, err := b.ledger("main").Submit(t.Context(), ledger.Caller{Actor: "shop"}, intent, b)
	require.NoError(t, err)
	return submission
}

func TestANodeWithoutAnAccountLeavesItsWorkAlone(t *testing.T) {
	t.Parallel()
	b := newBench()
	b.paused = true
	id := b.pay(t).Operation.ID
	b.paused = false
	next, err := b.ledger("other").Advance(t.Context(), id, 0, b)
	require.NoError(t, err)
	require.Zero(t, next)
	require.EqualValues(t, 1, b.last, "it recorded something")
}

func TestAReplyIsKeptThoughTheNextCallCannotBePrepared(t *testing.T) {
	t.Parallel()
	b := newBench()
	view, err := b.ledger("main").Perform(t.Context(), b.pay(t).Attempt, b)
	require.NoError(t, err)
	require.EqualValues(t, "P", view.Operation.ProviderReference())
	require.True(t, view.Operation.MainCall().Answered)
}

func TestAReportsLineAboutAQuarantinedOrderIsHeardBeforeItsCoverCounts(t *testing.T) {
	t.Parallel()
	b := newBench()
	b.paused = true
	id, l := b.pay(t).Operation.ID, b.ledger("main")
	b.damaged = id.Entity()
	require.NoError(t, l.MatchReport(t.Context(), "main", events.Receipt{ID: "line", Operation: id, Findings: []events.Finding{
		{Kind: events.KindPayment, Status: events.StatusSucceeded, Operation: id, Reference: "P"},
	}}))
	b.damaged = ""
	_, err := l.Resolve(t.Context(), ledger.Caller{Actor: "operator"}, aggregate.Resolve{
		Operation: id, Resolution: events.Resolution{Verdict: events.VerdictNotCharged}, CoveredUntil: time.Now().Add(time.Hour),
	})
	require.Error(t, err)
	view, err := l.Get(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, events.StateSucceeded, view.Operation.State)
}

func TestAnIntentOfAnUnknownTypeIsTreatedAsNoOther(t *testing.T) {
	t.Parallel()
	b := newBench()
	b.pay(t)
	_, err := b.ledger("main").Submit(t.Context(), ledger.Caller{Actor: "shop"}, events.Intent{OrderID: "A-1", Type: "barter"}, b)
	require.ErrorContains(t, err, "not a type of operation")
	require.EqualValues(t, 1, b.last)
}

func TestWebhooksAboutAPaymentThatIsNotOursCostTheSameHoweverMany(t *testing.T) {
	t.Parallel()
	b := newBench()
	l, entity := b.ledger("main"), ledger.UnmatchedID("main", "theirs")
	reads := func(n int) int {
		b.read = 0
		require.NoError(t, l.Receive(t.Context(), "main", events.Receipt{ID: events.ReceiptID(strconv.Itoa(n)), Payment: "theirs"}))
		_, _, err := l.Rematch(t.Context(), entity, 0)
		require.NoError(t, err)
		return b.read
	}
	for n := range 1200 {
		if read := reads(n); n > 20 {
			require.Equal(t, 2, read)
		}
	}
	reads(600)
	require.Len(t, b.histories[entity], 1200, "a repeat was stored")
}
