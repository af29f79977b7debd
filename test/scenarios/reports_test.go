package scenarios

import (
	"bytes"
	"context"
	"io"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/providers/sandbox"
)

// onlyImports keeps the ledger from finding out by itself.
var onlyImports = eachAccount(func(a *config.Account) {
	a.FirstQuery, a.CancelAfter, a.SettleMargin = config.For(day), config.For(30*day), config.For(time.Hour)
})

// importReport imports the provider's report through the API, as listing in full the day up to now.
func (s *shop) importReport() {
	s.t.Helper()
	var report bytes.Buffer
	now := s.Sandbox.Now()
	s.NoError(s.Sandbox.WriteReport(&report, either(s, sandbox.StripeBalanceChanges, sandbox.AdyenPaymentAccounting), 0))
	job := reports.Import{
		Readers: config.ReportReaders(),
		Account: s.account,
		Sources: []reports.Source{{Name: "report.csv", Content: io.NewSectionReader(bytes.NewReader(report.Bytes()), 0, int64(report.Len()))}},
		Period:  func(*time.Location) (from, to time.Time, err error) { return now.Add(-day), now, nil },
		To: func(ctx context.Context, request reports.Request) (reply reports.Reply, err error) {
			err = s.Call(ctx, "import", request, &reply)
			return reply, err
		},
	}
	_, err := job.Run(s.t.Context())
	s.NoError(err)
}

func TestReportRowSettlesAnUnknownAtItsValue(t *testing.T) {
	t.Parallel()
	for _, money := range []events.Money{{Amount: 2790, Currency: "ISK"}, {Amount: 5000, Currency: "UGX"}, {Amount: 80, Currency: "JPY"}} {
		t.Run(string(money.Currency), func(t *testing.T) {
			onBoth(t, func(s *shop) {
				intent := s.payment()
				intent.Amount, intent.Currency = money.Amount, money.Currency
				op := s.lose(intent, sandbox.DisconnectAfter)
				s.Advance(5 * time.Hour)
				s.importReport()
				s.paidOnce(op)
				s.Equal(money.Amount, s.order().Totals.Captured)
				s.Empty(s.discrepancies(op))
			}, onlyImports)
		})
	}
}

func TestReportThatCoversItsWindowProvesNotCharged(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.complete(s.paymentFor("B"))
		op := s.lose(s.payment(), sandbox.DisconnectBefore)
		s.importReport()
		_, err := s.Resolve(s.t.Context(), op.ID, notCharged, false)
		s.refusal(err, client.ErrInvalidState)

		s.Advance(5 * time.Hour)
		s.importReport()
		s.is(op, events.StateUnknown)
		s.True(s.in(s.must(s.Resolve(s.t.Context(), op.ID, notCharged, false)), events.StateFailed).MayPayAgain)
		s.Equal(1, s.Charges(s.expect(s.successor(op), events.StateSucceeded).ID))
		s.charged(2)
	}, onlyImports)
}

func TestCaptureThatAReportShowsCannotBeDeclaredNotCharged(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.complete(s.paymentFor("B"))
		s.expect(s.hold(), events.StateAuthorized)
		op := s.lose(capture("", 0), sandbox.DisconnectAfter)
		s.Advance(5 * time.Hour)
		s.importReport()
		_, err := s.Resolve(s.t.Context(), op.ID, notCharged, false)
		s.refusal(err, client.ErrInvalidState)
		s.Equal(s.moved(sandbox.EffectCapture), s.order().Totals.Captured)
	}, onlyImports)
}
