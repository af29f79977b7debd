package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestAFeedIsReplayedFromTheArchive(t *testing.T) {
	t.Parallel()
	url := "file://" + t.TempDir()
	r := ledgertest.New(t, func(c *config.Config) { c.Archive.URL, c.Archive.IndexDir = url, t.TempDir() })
	const orders = 3
	for n := range orders {
		if n > 0 {
			_, err := r.Archive(t.Context())
			require.NoError(t, err)
		}
		r.SubmitAndWait(ledgertest.Payment(ledgertest.Stripe, events.OrderID(fmt.Sprint(n))))
	}
	settings := fmt.Sprintf("nats.url = %q\narchive.url = %q\narchive.index_dir = %q", r.Server.NATSURL(), url, t.TempDir())
	js, err := jetstream.New(r.Conn)
	require.NoError(t, err)
	for _, feed := range streams.Feeds() {
		out, err := runWith(t, settings, "notices", feed.Name())
		require.NoError(t, err)
		lines := strings.Split(strings.TrimSpace(out), "\n")
		require.GreaterOrEqual(t, len(lines), orders)
		consumer, err := js.CreateConsumer(t.Context(), string(feed), jetstream.ConsumerConfig{Durable: "all"})
		require.NoError(t, err)
		for _, line := range lines {
			notice, err := consumer.Next(jetstream.FetchMaxWait(ledgertest.Patience))
			require.NoError(t, err)
			require.Equal(t, string(notice.Data()), line)
		}
	}
	out, err := runWith(t, settings, "notices", "fulfilments", "--since", "2200-01-01")
	require.NoError(t, err)
	require.Empty(t, out)
	_, err = runWith(t, settings, "notices", "fulfillments")
	require.ErrorContains(t, err, "give fulfilments")
}
