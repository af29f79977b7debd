package audit_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/internal/ledgertest"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

func TestSmoke(t *testing.T) {
	r := ledgertest.New(t)
	r.EnableWebhooks()
	for _, account := range []events.AccountName{ledgertest.Stripe, ledgertest.Adyen} {
		o := events.OrderID(account)
		r.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: sandbox.DisconnectAfter})
		r.Settle(ledgertest.Payment(account, o))
		r.UntilState(r.Settle(events.Intent{OrderID: o, Type: events.KindRefund, Reference: "r", Amount: 100, Currency: "EUR"}).ID, events.StateSucceeded)
		p := ledgertest.Payment(account, o+"d")
		p.PaymentMethod = "pm_declined"
		p.Supersedes = r.Settle(p).ID
		p.PaymentMethod = "pm_card"
		r.Settle(p)
	}
	dir := t.TempDir()
	m, err := audit.Export(t.Context(), streams.Open(r.Conn), dir, audit.ExportOptions{})
	require.NoError(t, err)
	t.Logf("%+v", m)
	report, err := audit.Verify(t.Context(), dir, audit.VerifyOptions{})
	require.NoError(t, err)
	require.Empty(t, report.Problems)
}
