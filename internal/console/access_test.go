package console_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/test/ledgertest"
)

func TestNothingIsShownWithoutALogin(t *testing.T) {
	s := securedSite(t)
	paid := s.pay(ledgertest.Adyen, "A-1")
	s.catchUp()
	v := s.visitor()
	for _, address := range []string{
		"/", "/search?q=A-1", "/operations", path(paid), "/breaks", "/breaks.csv", "/breaks/x", "/payouts", "/payouts.csv", "/sellers", "/sellers.csv",
		"/webhooks", "/webhooks.csv", "/refusals", "/damage", "/todo", "/todo.csv", "/order?id=A-1", "/operations.csv", "/health", "/payout", "/payout.csv",
	} {
		shown := v.get(address)
		require.True(t, strings.HasPrefix(shown.at, "/login"), address)
		require.NotContains(t, shown.body, "42.00")
	}
	unsent := v.send(http.MethodPost, path(paid)+"/refresh", nil)
	unsent.says(t, http.StatusOK, "Your session had ended, so your form was not sent")
	require.Equal(t, path(paid), unsent.find(t, `name="next" value="([^"]+)"`))

	next := v.get(path(paid)).find(t, `name="next" value="([^"]+)"`)
	arrived := v.send(http.MethodPost, "/login", url.Values{"user": {" support "}, "password": {password("support")}, "next": {next}})
	require.Equal(t, path(paid), arrived.at)
}

func TestALoginTakesTheUsersOwnPasswordAndARole(t *testing.T) {
	v := securedSite(t).visitor()
	v.login("support", "").says(t, http.StatusBadRequest, "Enter your user name and password")
	for user, wrong := range map[string]string{
		"support": password("operator1"), "projector": "wrong", "nobody": password("nobody"), "a b.*": "x", "long": strings.Repeat("x", 5000),
	} {
		refused := v.login(user, wrong)
		refused.says(t, http.StatusUnauthorized, "not accepted")
		require.NotContains(t, refused.body, `value="`+wrong)
	}
	v.login("admin", password("admin")).says(t, http.StatusForbidden, "no role in the ledger")
	require.Equal(t, "/login", v.get("/").at)
}

func TestLoginAttemptsAreLimited(t *testing.T) {
	v := securedSite(t).visitor()
	for range 5 {
		v.login("support", "wrong").says(t, http.StatusUnauthorized)
	}
	v.login("support", password("support")).says(t, http.StatusTooManyRequests, "Too many attempts")
	v.login("operator1", password("operator1")).says(t, http.StatusOK, "Overview")
}

func TestSessionsEnd(t *testing.T) {
	s := securedSite(t)
	other, oldest := s.signedIn("auditor"), s.signedIn("support")
	var newest *visitor
	for range 8 {
		newest = s.signedIn("support")
	}
	require.Equal(t, "/login", oldest.get("/").at)
	require.Equal(t, "/", other.get("/").at)

	address, err := url.Parse(s.projector.URL())
	require.NoError(t, err)
	cookies := newest.client.Jar.Cookies(address)
	require.Equal(t, "/login", newest.send(http.MethodPost, "/logout", url.Values{"token": {newest.token("/")}}).at)
	newest.client.Jar.SetCookies(address, cookies)
	require.Equal(t, "/login", newest.get("/").at)
}

func TestASessionEndsWhenNATSNoLongerTakesItsPassword(t *testing.T) {
	s := securedSite(t)
	revoked, kept := s.signedIn("support"), s.signedIn("auditor")
	conf, err := os.ReadFile(s.Config.NATS.ConfigFile)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(s.Config.NATS.ConfigFile, bytes.ReplaceAll(conf, []byte(password("support")), []byte("changed")), 0o600))
	s.Config.NATS.Listen = strings.TrimPrefix(s.Server.NATSURL(), "nats://")
	s.Stop()
	s.visitor().login("auditor", password("auditor")).says(t, http.StatusServiceUnavailable, "cannot be checked")
	s.Start()

	require.Eventually(t, func() bool { return revoked.get("/").at == "/login" }, ledgertest.Patience, poll)
	require.Equal(t, "/", kept.get("/").at)
}

func TestTheSessionCookieIsKeptFromScriptsAndPlainHTTP(t *testing.T) {
	v := securedSite(t).visitor()
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	v.header.Set("X-Forwarded-Proto", "https")
	require.Contains(t, v.login("support", password("support")).header.Get("Set-Cookie"), "HttpOnly; Secure; SameSite=Lax")
}

func TestAFormMustComeFromItsOwnSession(t *testing.T) {
	s := securedSite(t)
	paid := s.pay(ledgertest.Stripe, "A-1")
	v := s.signedIn("support")
	for _, token := range []string{"", s.signedIn("auditor").token("/")} {
		v.send(http.MethodPost, path(paid)+"/refresh", url.Values{"token": {token}}).says(t, http.StatusForbidden, "That form has expired")
	}
	require.Equal(t, path(paid), v.get(path(paid)+"/refresh").at)
	v.act(path(paid), "refresh", "padding", strings.Repeat("x", 70_000)).says(t, http.StatusBadRequest, "longer than 64 KiB")
	v.header.Set("Sec-Fetch-Site", "same-site")
	v.act(path(paid), "refresh").says(t, http.StatusForbidden, "came from another site")
	v.login("support", password("support")).says(t, http.StatusForbidden, "came from another site")

	after, err := s.Get(t.Context(), paid.ID)
	require.NoError(t, err)
	require.Equal(t, paid.Version, after.Version)
}

func TestWithoutALoginOnlyLoopbackNamesAreAnswered(t *testing.T) {
	v := openSite(t).visitor()
	for host, status := range map[string]int{
		"localhost:8081": http.StatusOK, "[::1]:8081": http.StatusOK, "127.0.0.1": http.StatusOK,
		"shop.example": http.StatusMisdirectedRequest, "127.0.0.1.shop.example:8081": http.StatusMisdirectedRequest,
	} {
		v.header.Set("Host", host)
		shown := v.get("/")
		require.Equal(t, status, shown.status, host)
		require.Contains(t, shown.header.Get("Content-Security-Policy"), "default-src 'none'")
		require.NotContains(t, shown.header.Get("Content-Security-Policy"), "unsafe")
	}
}

func TestWithoutALoginNoProxyIsAnswered(t *testing.T) {
	s := openSite(t)
	console, err := url.Parse(s.projector.URL())
	require.NoError(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(console) // The console sees its own loopback address as the host.
		r.SetXForwarded()
	}})
	defer proxy.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, proxy.URL, nil)
	require.NoError(t, err)
	response, err := proxy.Client().Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusMisdirectedRequest, response.StatusCode)

	for name, value := range map[string]string{"Forwarded": "for=192.0.2.1", "X-Real-Ip": "192.0.2.1", "Origin": "https://console.example"} {
		v := s.visitor()
		v.header.Set(name, value)
		v.get("/").says(t, http.StatusMisdirectedRequest, "not through a proxy")
	}
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", console.Host)
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "GET / HTTP/1.0\r\nHost: %s\r\n\r\n", console.Host) // As nginx sends it, unless told otherwise.
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Contains(t, string(answer), "not through a proxy")
}

func TestBeyondItsOwnMachineAPasswordNeedsHTTPS(t *testing.T) {
	v := securedSite(t).visitor()
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	v.header.Set("Host", "console.example")
	v.get("/login").says(t, http.StatusForbidden, "it needs HTTPS")
	v.login("support", password("support")).says(t, http.StatusForbidden, "it needs HTTPS")
	v.header.Set("X-Forwarded-Proto", "https")
	require.Equal(t, http.StatusSeeOther, v.login("support", password("support")).status)
}
