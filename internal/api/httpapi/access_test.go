package httpapi_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/api/httpapi"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/apitest"
	"github.com/opledger/opledger/test/ledgertest"
)

type identity struct{ Actor string }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startNATS runs a server of its own, and returns it with a way to give it another configuration.
func startNATS(t *testing.T, conf string) (*natsserver.Server, func(string)) {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "nats.conf")
	write := func(conf string) {
		conf += fmt.Sprintf("\nlisten: \"127.0.0.1:-1\"\nstore_dir: %q\n", dir)
		require.NoError(t, os.WriteFile(path, []byte(conf), 0o600))
	}
	write(conf)
	options := must(natsserver.ProcessConfigFile(path))
	options.NoSigs = true
	s := must(natsserver.NewServer(options))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	require.True(t, s.ReadyForConnections(ledgertest.Patience))
	return s, func(conf string) { write(conf); require.NoError(t, s.Reload()) }
}

func TestWrongCredentialsAreRefused(t *testing.T) {
	l := start(t, withUsers)
	assert.Equal(t, "service", apitest.OK[identity](l.as("service"), "GET /v1/whoami", "").Actor)
	for _, caller := range []*apitest.Caller{l.http, l.http.As("service", "wrong"), l.http.As("service", ""), l.as("nobody"), l.http.As("ledger-embedded", "x")} {
		reply := caller.Call("GET /v1/whoami", "")
		refusal(t, reply, http.StatusUnauthorized, client.ErrForbidden)
		assert.Contains(t, reply.Header.Get("WWW-Authenticate"), "Basic")
	}
	refusal(t, l.as("ledger").Call("GET /v1/whoami", ""), http.StatusForbidden, client.ErrForbidden)
}

func TestChangesToAnExternalServersUsersHoldAtOnce(t *testing.T) {
	conf := string(must(os.ReadFile(natsConf)))
	external, reload := startNATS(t, conf)
	l := start(t, func(c *config.Config) {
		// Credentials in a URL outrank any others, so they must not be passed on.
		c.NATS.URL = "nats://ledger:" + passwordOf("ledger") + "@" + external.Addr().String()
		c.NATS.User, c.NATS.Password = "service", passwordOf("service")
	})
	assert.Equal(t, "support", apitest.OK[identity](l.as("support"), "GET /v1/whoami", "").Actor)
	refusal(t, l.http.As("support", "wrong").Call("GET /v1/whoami", ""), http.StatusUnauthorized, client.ErrForbidden)

	reload(strings.Replace(conf, "$SUPPORT_NATS_PASSWORD", "renewed", 1))
	for l.as("support").Call("GET /v1/whoami", "").Status != http.StatusUnauthorized {
		require.NotEqual(t, http.StatusOK, l.as("support").Call("GET /v1/whoami", "").Status)
	}
	assert.Equal(t, "support", apitest.OK[identity](l.http.As("support", "renewed"), "GET /v1/whoami", "").Actor)
}

// gateway serves the API in front of a NATS server that has no ledger.
func gateway(t *testing.T, signIn httpapi.SignIn) (*apitest.Caller, http.Handler) {
	t.Helper()
	a := httpapi.New(httpapi.Options{SignIn: signIn, Authenticated: true, Logger: slog.New(slog.DiscardHandler)})
	listening := httptest.NewServer(a.Server.Handler)
	t.Cleanup(func() { listening.Close(); a.Close() })
	return apitest.New(t, listening.URL), a.Server.Handler
}

func answerWhoami(t *testing.T, conn *nats.Conn, actor string) {
	t.Helper()
	t.Cleanup(conn.Close)
	must(conn.Subscribe("ledger.api.whoami", func(msg *nats.Msg) { _ = msg.Respond(fmt.Appendf(nil, `{"actor":%q,"authenticated":true}`, actor)) }))
	require.NoError(t, conn.Flush())
}

func TestACallerWhomNATSTakesForAnotherIsRefused(t *testing.T) {
	t.Parallel()
	external, _ := startNATS(t, "")
	caller, _ := gateway(t, func(_, _ string, options ...nats.Option) (*nats.Conn, error) {
		return nats.Connect(external.ClientURL(), options...)
	})
	reply := caller.As("operator1", "any").Call("GET /v1/whoami", "")
	refusal(t, reply, http.StatusServiceUnavailable, client.ErrUnavailable)
	assert.Equal(t, "1", reply.Header.Get("Retry-After"))

	answerWhoami(t, must(nats.Connect(external.ClientURL())), "the-user-of-a-certificate")
	refusal(t, caller.As("operator1", "any").Call("GET /v1/whoami", ""), http.StatusUnauthorized, client.ErrForbidden)
}

func TestABearerTokenSignsInToAServerInOperatorMode(t *testing.T) {
	t.Parallel()
	operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	external, _ := startNATS(t, fmt.Sprintf("operator: %s\nresolver: MEMORY\nresolver_preload: {%s: %s}",
		must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
		must(account.PublicKey()), must(jwt.NewAccountClaims(must(account.PublicKey())).Encode(operator))))
	token := func(bearer bool, issuer nkeys.KeyPair) string {
		claims := jwt.NewUserClaims(must(user.PublicKey()))
		claims.BearerToken = bearer
		return must(claims.Encode(issuer))
	}
	answerWhoami(t, must(nats.Connect(external.ClientURL(), nats.UserJWTAndSeed(token(false, account), string(must(user.Seed()))))), must(user.PublicKey()))
	caller, _ := gateway(t, func(user, password string, options ...nats.Option) (*nats.Conn, error) {
		return streams.Connect(streams.Connection{URL: external.ClientURL(), User: user, Password: password}, options...)
	})
	for token, status := range map[string]int{
		token(true, account): http.StatusOK, token(false, account): http.StatusUnauthorized,
		token(true, must(nkeys.CreateAccount())): http.StatusUnauthorized, "nonsense": http.StatusUnauthorized,
	} {
		request := caller.Request(http.MethodGet, "/v1/whoami", "")
		request.Header.Set("Authorization", "Bearer "+token)
		assert.Equal(t, status, caller.Send(request).Status)
	}
}

func TestNoPasswordIsTakenInTheClear(t *testing.T) {
	t.Parallel()
	_, handler := gateway(t, func(string, string, ...nats.Option) (*nats.Conn, error) { return nil, nats.ErrAuthorization })
	for _, c := range []struct {
		peer, scheme string
		status       int
	}{
		{"192.0.2.1:1", "", http.StatusForbidden}, {"127.0.0.1:1", "http", http.StatusForbidden},
		{"192.0.2.1:1", "https", http.StatusUnauthorized}, {"127.0.0.1:1", "", http.StatusUnauthorized},
	} {
		request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/v1/whoami", nil), httptest.NewRecorder()
		request.RemoteAddr = c.peer
		request.Header.Set("X-Forwarded-Proto", c.scheme)
		request.SetBasicAuth("service", "wrong")
		handler.ServeHTTP(reply, request)
		assert.Equal(t, c.status, reply.Code, c)
	}
}

func TestWithoutUsersOnlyThisMachinesProgramsAreAnswered(t *testing.T) {
	l := start(t)
	assert.Equal(t, "anonymous", apitest.OK[identity](l.http.As("operator1", "claimed"), "GET /v1/whoami", "").Actor)
	for name, alter := range map[string]func(*http.Request){
		"a rebound name":   func(r *http.Request) { r.Host = "shop.invalid" },
		"a proxy":          func(r *http.Request) { r.Header.Set("X-Forwarded-For", "192.0.2.1") },
		"another site":     func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "cross-site") },
		"an older browser": func(r *http.Request) { r.Header.Set("Origin", "https://shop.invalid") },
	} {
		request := l.http.Request(http.MethodPost, "/v1/operations", payment("A", byCard))
		alter(request)
		assert.Equal(t, http.StatusForbidden, l.http.Send(request).Status, name)
	}
	assert.Zero(t, l.Sandbox.Totals().Charges)

	l.Stop()
	l.Config.API.Listen = "shop.invalid:0" // It is refused before anything is looked up or bound.
	_, err := server.Start(t.Context(), server.Options{Config: l.Config, Logger: slog.New(slog.DiscardHandler)})
	require.ErrorContains(t, err, "api.listen: NATS has no users")
}

func TestTheAPIServesTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	rig := ledgertest.New(t, withUsers, func(c *config.Config) {
		c.API.Listen, c.API.CertFile = demo.AnyPort, write("CERTIFICATE", donor.Certificate().Raw)
		c.API.KeyFile = write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)))
	})
	require.True(t, strings.HasPrefix(rig.Server.APIURL(), "https://"))
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, rig.Server.APIURL()+"/v1/whoami", nil))
	request.SetBasicAuth("auditor", passwordOf("auditor"))
	reply, err := (&http.Client{Transport: donor.Client().Transport, Timeout: time.Minute}).Do(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	assert.Equal(t, http.StatusOK, reply.StatusCode)
}
