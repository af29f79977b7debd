package providertest

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/sandbox"
)

func repeatsReceipts(t *testing.T, a *Account) {
	require.NoError(t, a.Sandbox.ScriptWebhooks(sandbox.WebhookFault{Kind: sandbox.WebhookRepeat, Delay: time.Hour, Times: -1}))
	payment := a.Pay(Payment("pm_card"))
	a.Execute(Change(payment, events.KindRefund, "a", 100))
	first := a.Receipts()
	seen := map[events.ReceiptID]bool{}
	for _, receipt := range first {
		require.False(t, seen[receipt.ID], "two events share an id")
		seen[receipt.ID] = true
		require.NotEmpty(t, receipt.Operation)
		require.Equal(t, payment.Reference, receipt.Payment)
	}
	require.NotEmpty(t, first)
	a.Sandbox.Advance(2 * time.Hour)
	require.ElementsMatch(t, first, a.Receipts())
}

func verifiesWebhooks(t *testing.T, a *Account) {
	a.Pay(Payment("pm_card"))
	webhook := a.Sandbox.DueWebhooks()[0]
	read := func(body []byte, secrets ...string) error {
		_, err := a.with(func(s *providers.Settings) { s.WebhookSecrets = secrets }).ReadWebhook(webhook.Header, body, time.Now())
		return err
	}
	current, other := a.Settings.WebhookSecrets[0], a.subject.OtherSecret
	require.NoError(t, read(webhook.Body, other, current))
	require.NoError(t, read(webhook.Body, current, other))
	require.ErrorIs(t, read(webhook.Body, other), providers.ErrBadSignature)
	require.ErrorIs(t, read(webhook.Body), providers.ErrBadSignature)
	require.ErrorIs(t, read(bytes.ReplaceAll(webhook.Body, []byte("4200"), []byte("4201")), current), providers.ErrBadSignature)
	require.Error(t, read(nil, current))
}

func refusesOtherMode(t *testing.T, a *Account) {
	require.NoError(t, a.Sandbox.SetBehavior(sandbox.Behavior{Live: true}))
	a.Pay(Payment("pm_card"))
	webhook := a.Sandbox.DueWebhooks()[0]
	_, err := a.ReadWebhook(webhook.Header, webhook.Body, time.Now())
	require.ErrorIs(t, err, providers.ErrNotOurs)
}
