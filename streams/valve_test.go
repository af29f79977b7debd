package streams

import (
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/embedded"
)

func TestAServiceThatIsBehindDropsNoRequest(t *testing.T) {
	t.Parallel()
	const requests, size, room = 200, 48 << 10, 1 << 20
	s := start(t, embedded.Options{})
	for _, where := range []nats.Option{s.server.ConnectOption(), nats.Name("over a socket")} {
		nc := must(Connect(Connection{URL: s.server.URL()}, where, WithBackpressure))
		service := must(Serve(nc, micro.Config{Name: "slow"}, Endpoint{"slow", "slow", func(request *nats.Msg) {
			time.Sleep(time.Millisecond)
			_ = request.Respond(nil)
		}}))
		require.NoError(t, service.LimitWaiting(room))
		require.NoError(t, nc.Flush())

		inbox := s.nc.NewInbox() + "."
		replies := must(s.nc.SubscribeSync(inbox + "*"))
		for n := range requests {
			require.NoError(t, s.nc.PublishRequest("slow", inbox+strconv.Itoa(n), make([]byte, size)))
		}
		for n := range requests {
			require.Equal(t, inbox+strconv.Itoa(n), must(replies.NextMsg(patience)).Subject)
		}
		nc.Close()
	}
}
