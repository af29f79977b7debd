package console_test

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/console/projector"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

// site is a real ledger with its projector.
type site struct {
	*ledgertest.Rig
	t         *testing.T
	projector *projector.Projector
	// operator is the API with the right to import.
	operator *client.Client
}

func password(user string) string { return "secret-" + user }

// openSite has no users, and so no login.
func openSite(t *testing.T, adjust ...func(*config.Config)) *site {
	t.Parallel()
	rig := ledgertest.New(t, adjust...)
	s := &site{Rig: rig, t: t, operator: rig.Client}
	s.startProjector(streams.Connection{URL: rig.Server.NATSURL()})
	return s
}

// securedSite runs under the repository's nats.conf.
func securedSite(t *testing.T) *site {
	t.Parallel()
	shipped, err := os.ReadFile("../../nats.conf")
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "nats.conf")
	withPasswords := regexp.MustCompile(`\$\w+_NATS_PASSWORD`).ReplaceAllStringFunc(string(shipped), func(name string) string {
		return `"` + password(strings.ToLower(strings.TrimSuffix(name[1:], "_NATS_PASSWORD"))) + `"`
	})
	require.NoError(t, os.WriteFile(file, []byte(withPasswords), 0o600))
	rig := ledgertest.New(t, func(c *config.Config) {
		c.NATS.ConfigFile, c.NATS.User, c.NATS.Password = file, "service", password("service")
	})
	operator, err := streams.Connect(streams.Connection{URL: rig.Server.NATSURL(), User: "operator1", Password: password("operator1")})
	require.NoError(t, err)
	t.Cleanup(operator.Close)
	s := &site{Rig: rig, t: t, operator: client.New(operator)}
	// A password in the URL must not carry over into people's logins.
	s.startProjector(streams.Connection{URL: strings.Replace(rig.Server.NATSURL(), "://", "://projector:"+password("projector")+"@", 1)})
	return s
}

func (s *site) startProjector(nats streams.Connection) {
	var err error
	s.projector, err = projector.Start(s.t.Context(), projector.Options{NATS: nats, Database: s.Config.Projector.Database, Listen: "127.0.0.1:0"})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, s.projector.Close()) })
	s.catchUp()
}

func (s *site) catchUp() { require.NoError(s.t, s.projector.CatchUp(s.t.Context())) }

func (s *site) pay(account events.AccountName, order events.OrderID) client.Operation {
	operation := s.SubmitAndWait(ledgertest.Payment(account, order))
	require.Equal(s.t, events.StateSucceeded, operation.State)
	return operation
}

// lose makes a payment whose every attempt meets a fault, which leaves it unknown.
func (s *site) lose(account events.AccountName, order events.OrderID, fault sandbox.FaultKind) client.Operation {
	s.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: fault, Times: s.Config.Retry.MaxAttempts})
	operation := s.SubmitAndWait(ledgertest.Payment(account, order))
	require.Equal(s.t, events.StateUnknown, operation.State)
	return operation
}

// settleAdyen has Adyen pay out, and imports its report.
func (s *site) settleAdyen() {
	ctx := s.t.Context()
	_, err := s.Sandbox.Payout(sandbox.Adyen)
	require.NoError(s.t, err)
	importer := func(ctx context.Context, request reports.Request) (reply reports.Reply, err error) {
		err = s.operator.Call(ctx, "import", request, &reply)
		return reply, err
	}
	source, done, err := reports.Spool("settlement.csv", func(into io.Writer) error {
		return s.Sandbox.WriteReport(into, sandbox.AdyenSettlementDetails, 0)
	})
	require.NoError(s.t, err)
	defer done()
	_, err = reports.Import{Readers: config.ReportReaders(), To: importer, Account: ledgertest.Adyen, Sources: []reports.Source{source}}.Run(ctx)
	require.NoError(s.t, err)
	s.catchUp()
}

func path(operation client.Operation) string { return "/operations/" + string(operation.ID) }

// visitor is a person's browser, without the drawing.
type visitor struct {
	site   *site
	origin string
	client *http.Client
	header http.Header
}

func (s *site) visitor() *visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(s.t, err)
	transport := &http.Transport{}
	s.t.Cleanup(transport.CloseIdleConnections)
	return &visitor{site: s, origin: s.projector.URL(), client: &http.Client{Jar: jar, Transport: transport}, header: http.Header{}}
}

func (s *site) signedIn(user string) *visitor {
	v := s.visitor()
	require.Equal(s.t, "/", v.login(user, password(user)).at)
	return v
}

// page is where a request ended, after redirects.
type page struct {
	status int
	at     string
	header http.Header
	body   string
}

var markup = regexp.MustCompile(`(<[^>]*>|[\s\x{a0}])+`)

// text returns the page's words, one space apart.
func (p page) text() string { return html.UnescapeString(markup.ReplaceAllString(p.body, " ")) }

func (p page) find(t *testing.T, pattern string) string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(p.body)
	require.NotNil(t, match, "no %s in %s", pattern, p.text())
	return html.UnescapeString(match[1])
}

func (p page) says(t *testing.T, status int, phrases ...string) {
	t.Helper()
	require.Equal(t, status, p.status, p.text())
	for _, phrase := range phrases {
		require.Contains(t, p.text(), phrase)
	}
}

func (v *visitor) send(method, address string, form url.Values) page {
	t := v.site.t
	request, err := http.NewRequestWithContext(t.Context(), method, v.origin+address, strings.NewReader(form.Encode()))
	require.NoError(t, err)
	request.Header, request.Host = v.header.Clone(), v.header.Get("Host")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return page{response.StatusCode, response.Request.URL.RequestURI(), response.Header, string(body)}
}

func (v *visitor) get(address string) page { return v.send(http.MethodGet, address, nil) }

func (v *visitor) login(user, password string) page {
	return v.send(http.MethodPost, "/login", url.Values{"user": {user}, "password": {password}})
}

func (v *visitor) token(address string) string {
	return v.get(address).find(v.site.t, `name="token" value="(\w+)"`)
}

// act opens a page and sends one of its forms, filled with pairs of name and value.
func (v *visitor) act(address, action string, fields ...string) page {
	form := url.Values{"token": {v.token(address)}}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	return v.send(http.MethodPost, address+"/"+action, form)
}
