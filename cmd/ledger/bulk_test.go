package main

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestListAndActOnAll(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	run := func(args ...string) (string, error) {
		var out bytes.Buffer
		root := rootCommand(&cli.App{})
		root.SetArgs(append(args, "--nats", r.Server.NATSURL()))
		root.SetOut(&out)
		err := root.ExecuteContext(t.Context())
		return out.String(), err
	}
	must := func(args ...string) string {
		out, err := run(args...)
		require.NoError(t, err)
		return out
	}
	const each = 7
	for n := range each {
		for _, account := range []events.AccountName{ledgertest.Stripe, ledgertest.Adyen} {
			r.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: sandbox.DisconnectAfter, Times: 3})
			require.Equal(t, events.StateUnknown, r.SubmitAndWait(ledgertest.Payment(account, events.OrderID(fmt.Sprint(account, n)))).State)
			r.SubmitAndWait(ledgertest.Payment(account, events.OrderID(fmt.Sprint("paid at ", account, n))))
		}
	}
	assert.Regexp(t, `adyen-main +up +0 +7 +0`, must("status"))
	assert.Contains(t, must("list", "--limit", "3"), "These are 3 of 14. Go on with --after op_")

	for cause, args := range map[string][]string{
		"either one operation id or --all": {"refresh"},
		"need --all":                       {"refresh", "op_1", "--dry-run"},
		"only operations that are unknown": {"resend", "--all", "--state", "pending", "--reason", "x"},
		`"reason" not set`:                 {"resend", "--all"},
		"state":                            {"list", "--state", "succeeded"},
		`no account named "adyen"`:         {"resend", "--all", "--account", "adyen", "--dry-run"},
	} {
		_, err := run(args...)
		require.ErrorContains(t, err, cause)
	}
	requests := r.Sandbox.Totals().Requests
	shown := must("resend", "--all", "--account", "adyen-main", "--dry-run")
	assert.Contains(t, shown, "adyen-main6")
	assert.NotContains(t, shown, "stripe-main")
	assert.Equal(t, requests, r.Sandbox.Totals().Requests)

	r.Script(sandbox.Fault{Call: sandbox.CallQuery, Kind: sandbox.Forbidden, Times: sandbox.Always})
	assert.Contains(t, must("refresh", "--all", "--account", "stripe-main"), "7 got no answer, as the API key lacks a permission")
	r.Sandbox.ClearFaults()
	r.Advance(time.Second)
	assert.Contains(t, must("refresh", "--all", "--account", "stripe-main"), "7 now succeeded")
	assert.Contains(t, must("resend", "--all", "--reason", "incident 42"), "7 now succeeded")
	assert.Contains(t, must("list"), "No open operation matches.")
	assert.Equal(t, 4*each, r.Sandbox.Totals().Charges)
}
