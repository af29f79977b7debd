package client_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
)

func TestASlowAnswerIsNotTakenForAnEarlierDenial(t *testing.T) {
	t.Parallel()
	options := func(denied string) *server.Options {
		return &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, Users: []*server.User{{
			Username: "u", Password: "p", Permissions: &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{denied}}},
		}}}
	}
	s, err := server.NewServer(options("ledger.api.get"))
	require.NoError(t, err)
	s.Start()
	defer s.Shutdown()
	require.True(t, s.ReadyForConnections(time.Minute))
	nc, err := nats.Connect(s.ClientURL(), nats.UserInfo("u", "p"), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	require.NoError(t, err)
	defer nc.Close()
	_, err = nc.Subscribe("ledger.api.get", func(request *nats.Msg) {
		time.Sleep(time.Second) // Longer than the client waits before it suspects a denial.
		_ = request.Respond([]byte("{}"))
	})
	require.NoError(t, err)

	get := func() error { return client.New(nc).Call(t.Context(), "get", struct{}{}, &struct{}{}) }
	require.ErrorIs(t, get(), client.ErrForbidden)
	require.ErrorIs(t, get(), client.ErrForbidden)
	require.NoError(t, s.ReloadOptions(options("other")))
	require.NoError(t, get())
}
