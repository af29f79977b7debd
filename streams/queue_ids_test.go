package streams

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/embedded"
)

func TestAReusedMessageIDDropsNoIntent(t *testing.T) {
	t.Parallel()
	for _, older := range []bool{false, true} {
		options := embedded.Options{DataDir: t.TempDir(), ConfigFile: "../nats.conf"}
		s := start(t, options)
		if older {
			config := streamNamed(streamIntents).config(1)
			config.Duplicates, config.Sources = time.Minute, nil
			must(jetStream(t, s.nc).CreateStream(t.Context(), config))
		}
		require.NoError(t, Setup(t.Context(), s.as(t, "ledger"), 0))
		if older {
			require.Empty(t, must(jetStream(t, s.nc).Stream(t.Context(), streamIntents)).CachedInfo().Config.Sources, "after a refused start the first release must still run")
		}
		ledger := Open(s.as(t, "ledger"))
		require.NoError(t, ledger.UpgradeQueue(t.Context()))
		ledger.Close()
		s.nc.Close()
		s.server.Close()

		s = start(t, options)
		js, intents := jetStream(t, s.as(t, "service")), consumeIntents(t, s.Log, 4)
		for n := range 3 {
			require.False(t, must(js.Publish(t.Context(), "ledger.intents.shop", fmt.Append(nil, n), jetstream.WithMsgID("same"))).Duplicate)
		}
		for n := range 3 {
			require.Equal(t, fmt.Sprint(n), string(receive(t, intents).Data))
		}
	}
}
