package main

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestOrderAndHistoryReplayAWholeOrder(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	run := func(args ...string) string {
		var out bytes.Buffer
		root := rootCommand(&cli.App{})
		root.SetArgs(append(args, "--nats", r.Server.NATSURL()))
		root.SetOut(&out)
		require.NoError(t, root.ExecuteContext(t.Context()))
		return out.String()
	}
	paid := r.SubmitAndWait(ledgertest.Payment(ledgertest.Stripe, "A-1042"))
	r.Advance(72 * time.Hour)
	refund := r.SubmitAndWait(events.Intent{OrderID: "A-1042", Type: events.KindRefund, Reference: "return-1", Amount: 1000})
	between := paid.CreatedAt.UTC().Add(48 * time.Hour).Format(time.DateOnly)

	assert.Contains(t, run("order", "A-1042"), string(refund.ID))
	then := run("order", "A-1042", "--as-of", between)
	assert.Contains(t, then, between+" 00:00:00 UTC")
	assert.NotContains(t, then, string(refund.ID))

	timeline := run("history", "A-1042")
	t.Log(timeline)
	assert.Regexp(t, `(?s)payment 1 .*Requested a payment.*refund 1 .*Requested a refund.*refund 1 +`+string(refund.ID), timeline)
	assert.NotContains(t, run("history", "A-1042", "--as-of", between), "refund")
	assert.NotContains(t, run("history", string(paid.ID)), "Requested a refund")
}
