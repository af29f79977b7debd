package scenarios

import (
	"context"
	"strings"
	"testing"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/streams"
)

func TestMoneyOutReachesTheFeedsTheMetricsAndTheAudit(t *testing.T) {
	s := open(t, stripe)
	outcomes := s.consumeOutcomes("treasury")
	changes := consume(s, func(ctx context.Context, c *client.Client, handle func(context.Context, client.OrderChange) error) error {
		return c.ConsumeOrders(ctx, "treasury", handle)
	})
	sent := s.complete(transfer("share", 3000))
	s.complete(reversal(sent, "back", 500))
	s.NoError(s.Sandbox.PayPayout(string(s.expect(payout(seller, 2500), events.StateProcessing).ID)))
	s.deliver()

	for _, want := range []string{"transfer succeeded", "transfer_reversal succeeded", "payout processing", "payout succeeded"} {
		outcome := outcomes.next()
		s.Equal(want, string(outcome.Type)+" "+string(outcome.State))
	}
	change := changes.next()
	for change.Totals.PaidOut == 0 {
		change = changes.next()
	}
	s.Equal(client.Totals{Currency: "EUR", MoneyOut: events.MoneyOut{Transferred: 3000, TransfersReversed: 500, PaidOut: 2500}}, change.Totals)
	s.await("the metric", func() bool {
		return strings.Contains(s.scrape(), `ledger_operations_total{account="`+string(stripe)+`",type="payout"} 1`)
	})
	open, err := s.List(t.Context(), client.ListRequest{})
	s.NoError(err)
	s.Empty(open.Operations, "a paid payout's last look does not keep it open")

	log, dir := streams.Open(s.Conn), t.TempDir()
	defer log.Close()
	manifest, err := audit.Export(t.Context(), log, dir, audit.ExportOptions{})
	s.NoError(err)
	s.Equal([]audit.Total{{Currency: "EUR", Transferred: 3000, TransfersReversed: 500, PaidOut: 2500}}, manifest.Totals)
	s.Equal([]int64{1, 3, 0}, []int64{manifest.Counts.Orders, manifest.Counts.Operations, manifest.Counts.Fulfilments})
	report, err := audit.Verify(t.Context(), dir, audit.VerifyOptions{})
	s.NoError(err)
	s.Empty(report.Problems)
}
