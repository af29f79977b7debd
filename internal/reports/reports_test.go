package reports_test

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

func TestAnInterruptedImportCarriesOnAndARepeatWritesNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.charge(sandbox.Stripe, 500)
	d.sandbox.Advance(30 * day)
	to, content, requests := d.Importer("operator"), reportOf(t, d.sandbox, sandbox.StripeBalanceChanges), 0
	job := importOf(func(ctx context.Context, request reports.Request) (reports.Reply, error) {
		if requests++; requests == 3 {
			d.refuse = streams.ErrUnavailable
		}
		return to(ctx, request)
	}, "stripe", content)
	_, err := during(job, began.Add(-day), began.Add(day)).Run(t.Context())
	require.ErrorIs(t, err, streams.ErrUnavailable)
	assert.Equal(t, 200, d.linesLogged(), "lines that their orders have not seen are not stored")

	d.refuse, d.matched = nil, nil
	imported, err := job.Run(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int{300, 500, 500}, []int{imported.Recorded, len(d.matched), d.linesLogged()})

	before := d.records()
	_, err = job.Run(t.Context())
	require.NoError(t, err)
	assert.Equal(t, before, d.records())
	assert.False(t, d.covers("stripe", began, false), "a file may have been filtered")
	_, err = during(job, began.Add(-day), began.Add(day)).Run(t.Context())
	require.NoError(t, err)
	assert.True(t, d.covers("stripe", began, false))
}

func TestAFaultInTheLastFileImportsNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.charge(sandbox.Stripe, 300)
	content := reportOf(t, d.sandbox, sandbox.StripeBalanceChanges)
	_, err := importOf(d.Importer("operator"), "stripe", content, content[:len(content)-60]).Run(t.Context())
	require.ErrorContains(t, err, "nothing was imported: report.csv: line 301: the last row has")
	assert.EqualValues(t, 1, d.records())
	assert.Empty(t, d.matched)
}

func TestCoverageProvesOnlyWhatItsBasisLists(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.sandbox.Advance(40 * day)
	cover := func(basis events.Basis, fromDay, toDay time.Duration) error {
		_, err := d.Importer("operator")(t.Context(), reports.Request{
			Step: reports.StepCover, Account: "adyen", Basis: basis, From: began.Add(fromDay * day), To: began.Add(toDay * day),
		})
		return err
	}
	at := began.Add(day + time.Hour)
	require.NoError(t, cover(events.BasisSettlement, 1, 3))
	require.NoError(t, cover(events.BasisSettlement, 4, 9))
	assert.False(t, d.covers("adyen", at, false), "it could have settled in the gap")
	require.NoError(t, cover(events.BasisSettlement, 3, 4))
	assert.True(t, d.covers("adyen", at, false))
	assert.False(t, d.covers("adyen", at, true), "a hold never settles")
	assert.False(t, d.covers("adyen", began.Add(day+time.Minute), false), "the provider's clock may be behind")
	assert.False(t, d.covers("adyen", began.Add(7*day), false), "it could still settle")
	assert.False(t, d.covers("stripe", at, false))
	require.NoError(t, cover(events.BasisAttempts, 1, 2))
	assert.True(t, d.covers("adyen", at, true))

	before := d.records()
	require.NoError(t, cover(events.BasisSettlement, 2, 8))
	assert.Equal(t, before, d.records())
	require.ErrorContains(t, cover(events.BasisAttempts, 1, 41), "still to come")
}

func TestAFileCannotCoverWhatItIsNotOf(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.charge(sandbox.Adyen, 2)
	to, content := d.Importer("operator"), reportOf(t, d.sandbox, sandbox.AdyenPaymentAccounting)
	d.sandbox.Advance(9 * day)
	_, err := during(importOf(to, "adyen", content), began.Add(day), began.Add(2*day)).Run(t.Context())
	require.ErrorContains(t, err, "is not of that period")
	foreign := importOf(to, "adyen", bytes.ReplaceAll(content, []byte("ShopECOM"), []byte("Other")))
	_, err = during(foreign, began, began.Add(day)).Run(t.Context())
	require.ErrorContains(t, err, "none of its rows is of the merchant account ShopECOM")
	assert.EqualValues(t, 1, d.records())

	imported, err := importOf(to, "adyen", bytes.Replace(content, []byte("ShopECOM"), []byte("Other"), 3)).Run(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 3, imported.Recorded)
	assert.Equal(t, []string{"report.csv: 3 rows of other merchant accounts were left out"}, imported.Warnings)
}

func TestAPullStoresEachLineOnceAndCoversBehindThePresent(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	pull := func() int {
		recorded, err := d.Pull(t.Context(), "stripe")
		require.NoError(t, err)
		return recorded
	}
	d.charge(sandbox.Stripe, 130)
	d.sandbox.Advance(90 * time.Minute)
	d.charge(sandbox.Stripe, 1)
	assert.Equal(t, 131, pull())
	assert.False(t, d.covers("stripe", began, false))
	d.sandbox.Advance(3 * day)
	assert.Zero(t, pull())
	assert.True(t, d.covers("stripe", began, false))
	assert.False(t, d.covers("stripe", d.sandbox.Now().Add(-2*time.Hour), false))

	payouts, err := d.sandbox.Payout(sandbox.Stripe)
	require.NoError(t, err)
	pull()
	before := d.records()
	assert.Zero(t, pull())
	assert.Equal(t, before, d.records())
	assert.Equal(t, []events.PayoutRecorded{{
		Account: "stripe", ID: events.PayoutID(payouts[0].ID), Money: events.Money{Amount: events.Amount(payouts[0].Amount), Currency: "EUR"},
		Status: "paid", CreatedAt: payouts[0].Time, ArrivesAt: payouts[0].Time, Itemized: true,
	}}, logged[events.PayoutRecorded](d))
}

func TestAPullThatFailsMidwayCoversNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.charge(sandbox.Stripe, 130)
	d.sandbox.Advance(5 * time.Hour)
	require.NoError(t, d.sandbox.Script(
		sandbox.Fault{Call: sandbox.CallQuery, Kind: sandbox.Pass}, sandbox.Fault{Call: sandbox.CallQuery, Kind: sandbox.RateLimited}))
	_, err := d.Pull(t.Context(), "stripe")
	require.ErrorContains(t, err, "429")
	assert.False(t, d.covers("stripe", began, false))
	_, err = d.Pull(t.Context(), "stripe")
	require.NoError(t, err)
	assert.True(t, d.covers("stripe", began, false))
	assert.Equal(t, 130, d.linesLogged())
}

func TestTwoNodesPullOnSchedule(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.charge(sandbox.Stripe, 130)
	d.sandbox.Advance(5 * time.Hour)
	ctx, cancel := context.WithCancel(t.Context())
	var nodes sync.WaitGroup
	defer nodes.Wait()
	defer cancel()
	for _, node := range []*reports.Service{d.Service, reports.New(d.config)} {
		nodes.Go(func() { node.Run(ctx) })
	}
	require.Eventually(t, func() bool { return d.covers("stripe", began, false) }, time.Minute, 10*time.Millisecond)
	assert.Equal(t, 130, d.linesLogged())
}

func TestDownloadedBatchesCoverOnlyAnUnbrokenRun(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	var names []string
	for range 4 {
		d.charge(sandbox.Adyen, 1)
		payouts, err := d.sandbox.Payout(sandbox.Adyen)
		require.NoError(t, err)
		names = append(names, payouts[0].ID)
		d.sandbox.Advance(2 * day)
	}
	at := began.Add(time.Hour)
	for _, batch := range []int{0, 2, 3} {
		require.NoError(t, d.Download(t.Context(), "adyen", names[batch]))
	}
	assert.False(t, d.covers("adyen", at, false))
	require.NoError(t, d.Download(t.Context(), "adyen", names[1]))
	assert.True(t, d.covers("adyen", at, false))
	assert.False(t, d.covers("adyen", at.Add(day), false))

	before := d.records()
	require.NoError(t, d.Download(t.Context(), "adyen", names[1]))
	require.NoError(t, d.Download(t.Context(), "adyen", "dispute_report_2026_03_02.xlsx"))
	assert.Equal(t, before, d.records())
	for range 2 {
		require.ErrorContains(t, d.Download(t.Context(), "adyen", "settlement_detail_report_batch_9.csv"), "404")
	}
	require.Len(t, logged[events.DownloadFailed](d), 1)
	assert.Contains(t, logged[events.DownloadFailed](d)[0].Cause, "404")
}

func TestADownloadedDayIsCoveredOnlyAsFarAsItHasPassed(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.charge(sandbox.Adyen, 1)
	d.sandbox.Advance(3 * time.Hour)
	_, err := d.sandbox.Payout(sandbox.Adyen)
	require.NoError(t, err)
	d.sandbox.Advance(5 * time.Hour)
	const name = "payments_accounting_report_2026_03_02.csv"
	require.NoError(t, d.Download(t.Context(), "adyen", name))
	assert.True(t, d.covers("adyen", began.Add(-time.Hour), true))
	assert.False(t, d.covers("adyen", began.Add(4*time.Hour), true))
	d.sandbox.Advance(day)
	require.NoError(t, d.Download(t.Context(), "adyen", name))
	assert.True(t, d.covers("adyen", began.Add(4*time.Hour), true))
	assert.False(t, d.covers("adyen", began.Add(15*time.Hour), true))
}

func TestBadRequestsWriteNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	lines := func(change func(*events.ReportLine)) reports.Request {
		line := events.ReportLine{ID: "txn_1", Type: events.LineFee, At: began, Booked: events.Money{Amount: -1, Currency: "EUR"}}
		change(&line)
		return reports.Request{Step: reports.StepLines, Account: "stripe", Basis: events.BasisBalance, Lines: []events.ReportLine{line}}
	}
	for _, request := range []reports.Request{
		{Step: reports.StepDescribe, Account: "nobody"},
		{Step: "erase", Account: "stripe"},
		{Step: reports.StepPull, Account: "adyen"},
		{Step: reports.StepCover, Account: "stripe", Basis: events.BasisBalance, To: began},
		lines(func(l *events.ReportLine) { l.ID = "a\x00" }),
		lines(func(l *events.ReportLine) { l.Type = "gift" }),
		lines(func(l *events.ReportLine) { l.Fee = 1 << 62 }),
		lines(func(l *events.ReportLine) { l.Booked.Currency = "eur" }),
	} {
		_, err := d.Importer("operator")(t.Context(), request)
		_, refused := errors.AsType[*reports.InvalidError](err)
		assert.True(t, refused, "%+v", request)
	}
	id := events.BreakID(events.NewEntityID(events.EntityBreak, "x")).Checked()
	_, err := d.Explain(t.Context(), "operator", " ", id)
	require.ErrorContains(t, err, "needs a reason")
	_, err = d.Explain(t.Context(), "operator", "why", "op_01_00000000000000000000000000000001")
	require.ErrorContains(t, err, "is not a break's id")
	assert.EqualValues(t, 1, d.records())

	for range 2 {
		explained, err := d.Explain(t.Context(), "operator", "a test charge", id)
		require.NoError(t, err)
		assert.Equal(t, reports.Explanation{ID: id, Count: 1, Reason: "a test charge", Actor: "operator", Time: began}, explained)
	}
	assert.EqualValues(t, 2, d.records())
}
