package main

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestReportFailsWhileABreakIsOpen(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	printed := func(args ...string) ([]byte, error) {
		var out bytes.Buffer
		root := rootCommand(&app{})
		root.SetArgs(append([]string{"report", "--nats", r.Server.NATSURL(), "--database", r.Config.Projector.Database}, args...))
		root.SetOut(&out)
		root.SetErr(t.Output())
		err := root.ExecuteContext(t.Context())
		return out.Bytes(), err
	}
	r.SubmitAndWait(ledgertest.Payment(ledgertest.Stripe, "A"))
	_, err := r.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Stripe, Amount: 900, Currency: "EUR"})
	require.NoError(t, err)
	_, err = r.Server.Reports().Pull(t.Context(), ledgertest.Stripe)
	require.NoError(t, err)

	out, err := printed("--json")
	require.EqualError(t, err, "open breaks: 1")
	var parsed struct{ Breaks []reconcile.Break }
	require.NoError(t, json.Unmarshal(out, &parsed))
	_, err = printed("--to", "2020-01-01")
	require.NoError(t, err, "the break is of another period")
	_, err = printed("--account", "stripe-mian")
	require.ErrorContains(t, err, "is not in the settings")

	_, err = r.Server.Reports().Explain(t.Context(), "operator", "a test charge", parsed.Breaks[0].ID)
	require.NoError(t, err)
	out, err = printed()
	require.NoError(t, err)
	assert.Contains(t, string(out), "Open breaks: 0. Explained: 1. Operations not due yet: 0.")
}
