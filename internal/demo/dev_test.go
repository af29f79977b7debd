package demo

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/internal/config"
)

func TestDevKeepsOffARealLedgersPorts(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var at Addresses
	require.NoError(t, Dev(ctx, DevOptions{Logger: slog.New(slog.DiscardHandler), Ready: func(addresses Addresses) error {
		at = addresses
		stop()
		return nil
	}}))
	usual := config.Default()
	require.NotEmpty(t, at.NATS)
	require.NotContains(t, at.NATS, usual.NATS.Listen)
	require.NotContains(t, at.HTTP, usual.HTTP.Listen)
}
