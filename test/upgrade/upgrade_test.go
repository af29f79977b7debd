package upgrade

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams/embedded"
	"github.com/opledger/opledger/test/ledgertest"
)

// Both releases read this file. A request that was built anew would show the second return URL.
const settings = `namespace = "upgrade"
nats = {%s}
http.listen = "127.0.0.1:0"
projector.listen = "127.0.0.1:0"
retry = {max_attempts = 100, initial = "1s", max = "1s", first_query = "1h"}
[accounts.stripe-main]
provider = "stripe"
base_url = %q
api_key = "sk_test_sandbox"
webhook_secrets = [%q]
return_url = %[6]q
pull = false
[accounts.adyen-main]
provider = "adyen"
base_url = "%[4]s/v72"
api_key = "sandbox"
merchant_account = "ShopECOM"
webhook_secrets = [%[5]q]
return_url = %[6]q
`

var accounts = []events.AccountName{ledgertest.Stripe, ledgertest.Adyen}

// shop is a directory with settings, its providers, and the ledger that runs there now.
type shop struct {
	*require.Assertions
	*client.Client
	t         *testing.T
	dir       string
	providers *demo.Playground
	ledger    *running
	conn      *nats.Conn
}

func newShop(t *testing.T) *shop {
	providers, err := demo.StartPlayground(sandbox.Options{Seed: 1}, demo.AnyPort, demo.AnyPort)
	require.NoError(t, err)
	t.Cleanup(providers.Close)
	return &shop{Assertions: require.New(t), t: t, dir: t.TempDir(), providers: providers}
}

func (s *shop) configure(natsTable, returnPath string) {
	s.NoError(os.WriteFile(filepath.Join(s.dir, "ledger.toml"), fmt.Appendf(nil, settings, natsTable, s.providers.StripeURL,
		sandbox.DefaultStripeWebhookSecret, s.providers.AdyenURL, sandbox.DefaultAdyenWebhookSecret, "https://shop.example/"+returnPath), 0o600))
}

func (s *shop) serve(r release) {
	s.t.Helper()
	s.ledger = r.start(s.t, s.dir, "ledger", "serve")
	var err error
	s.conn, err = nats.Connect(s.ledger.natsURL, nats.NoReconnect())
	s.NoError(err)
	s.t.Cleanup(s.conn.Close)
	s.Client = client.New(s.conn)
}

func (s *shop) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(ledgertest.Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		s.True(time.Now().Before(deadline), "still waiting for "+what)
	}
}

func (s *shop) submit(intent events.Intent, wait time.Duration) client.Operation {
	op, err := s.Submit(s.t.Context(), intent, wait)
	s.NoError(err)
	return op
}

func (s *shop) get(id events.OperationID) client.Operation {
	op, err := s.Get(s.t.Context(), id)
	s.NoError(err)
	return op
}

func (s *shop) everyAccount(verb string) {
	for _, account := range accounts {
		s.NoError(s.Call(s.t.Context(), verb, map[string]string{"account": string(account), "reason": "upgrade"}, &struct{}{}))
	}
}

// trade leaves both accounts paused, with operations at rest and with open ones: unsent, sent in vain, and run with no reply.
func (s *shop) trade() (atRest, open []client.Operation) {
	for _, account := range accounts {
		payment := func(name string) events.Intent {
			return ledgertest.Payment(account, events.OrderID(name+" at "+string(account)))
		}
		hold, declined := payment("held"), payment("declined")
		hold.Capture, declined.PaymentMethod = events.CaptureManual, "pm_declined"
		refund := events.Intent{OrderID: payment("paid").OrderID, Type: events.KindRefund, Reference: "r", Amount: 1000}
		for _, intent := range []events.Intent{payment("paid"), refund, hold, declined} {
			atRest = append(atRest, s.submit(intent, ledgertest.Patience))
		}
		for _, kind := range []sandbox.FaultKind{sandbox.DisconnectBefore, sandbox.DisconnectAfter} {
			intent := payment(string(kind))
			id := events.NewOperationID("upgrade", intent.OrderID, events.KindPayment, "", 0)
			before := s.providers.Totals().Faults
			s.NoError(s.providers.Script(sandbox.Fault{Match: string(id), Call: sandbox.CallCharge, Kind: kind, Times: sandbox.Always}))
			open = append(open, s.submit(intent, 0))
			s.await("the charge to be sent", func() bool {
				sent := s.providers.Requests(string(id))
				return s.providers.Totals().Faults > before && len(sent) > 0 && sent[len(sent)-1].Fault == kind
			})
		}
	}
	s.everyAccount("pause")
	for _, account := range accounts {
		open = append(open, s.submit(ledgertest.Payment(account, "unsent at "+events.OrderID(account)), 0))
	}
	return atRest, open
}

// sent returns the requests so far that could move money.
func (s *shop) sent() []sandbox.Request {
	return slices.DeleteFunc(s.providers.Requests(""), func(r sandbox.Request) bool { return r.Method == http.MethodGet })
}

// notices counts the messages of every feed.
func (s *shop) notices() (count uint64) {
	js, err := jetstream.New(s.conn)
	s.NoError(err)
	for info := range js.ListStreams(s.t.Context()).Info() {
		for _, feed := range []string{"OUTCOMES", "FULFILMENTS", "ORDERS"} {
			if strings.HasSuffix(info.Config.Name, feed) {
				count += info.State.Msgs
			}
		}
	}
	return count
}

// finish resumes the accounts, and sees each open operation charged once, by the same bytes under each key.
func (s *shop) finish(open []client.Operation) {
	s.everyAccount("resume")
	for _, op := range open {
		s.await(string(op.OrderID), func() bool { return s.get(op.ID).State == events.StateSucceeded })
		s.Equal(op.IdempotencyKey, s.get(op.ID).IdempotencyKey)
		s.Equal(1, s.providers.Charges(string(op.ID)), op.OrderID)
		first := map[string]sandbox.Request{}
		for _, request := range s.providers.Requests(string(op.ID)) {
			if earlier, seen := first[request.IdempotencyKey]; !seen {
				first[request.IdempotencyKey] = request
			} else if request.Call != sandbox.CallQuery {
				s.Equal(earlier.Path+" "+earlier.Body, request.Path+" "+request.Body)
			}
		}
		s.Contains(first, string(op.IdempotencyKey))
	}
}

func (s *shop) assertKept(atRest []client.Operation) {
	for _, was := range atRest {
		is := s.get(was.ID)
		assert.Equal(s.t, []any{was.State, was.Reason, was.IdempotencyKey, was.Fingerprint, was.ProviderReference, was.MayPayAgain},
			[]any{is.State, is.Reason, is.IdempotencyKey, is.Fingerprint, is.ProviderReference, is.MayPayAgain}, was.OrderID)
	}
}

// views is a projector's database, and a dashboard's connection to it.
type views struct {
	address string
	db      *sql.DB
}

// allViews has PostgreSQL only if $OPLEDGER_TEST_POSTGRES names a database.
func (s *shop) allViews() []views {
	open := func(driver, address, source string) views {
		db, err := sql.Open(driver, source)
		s.NoError(err)
		s.t.Cleanup(func() { assert.NoError(s.t, db.Close()) })
		return views{address, db}
	}
	file := filepath.Join(s.dir, "views.db")
	all := []views{open("sqlite", file, "file:"+file+"?_pragma=busy_timeout(30000)")}
	address, err := url.Parse(os.Getenv("OPLEDGER_TEST_POSTGRES"))
	if s.NoError(err); address.Host == "" {
		s.t.Log("views in PostgreSQL are left out: OPLEDGER_TEST_POSTGRES does not hold a URL")
		return all
	}
	schema, query := "test_"+strings.ToLower(rand.Text()), address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	postgres := open("pgx", address.String(), address.String())
	_, err = postgres.db.ExecContext(s.t.Context(), "CREATE SCHEMA "+schema)
	s.NoError(err)
	s.t.Cleanup(func() {
		_, err := postgres.db.ExecContext(context.Background(), "DROP SCHEMA "+schema+" CASCADE")
		assert.NoError(s.t, err)
	})
	return append(all, postgres)
}

// project runs a release's projector until the views show each operation as the ledger does.
func (s *shop) project(r release, v views, operations []client.Operation) {
	s.t.Helper()
	projector := r.start(s.t, s.dir, "projector", "run", "--nats", s.ledger.natsURL, "--database", v.address)
	for _, op := range operations {
		s.await("the views to show "+string(op.OrderID), func() bool {
			var state events.State
			var count int
			err := v.db.QueryRowContext(s.t.Context(), "SELECT state, (SELECT count(*) FROM operations) FROM operations WHERE id = $1", op.ID).Scan(&state, &count)
			return err == nil && state == s.get(op.ID).State && count == len(operations)
		})
	}
	projector.stop(s.t)
}

func TestAllThatTheFirstReleaseStoredOpensAndFinishes(t *testing.T) {
	t.Parallel()
	old, current := releases(t)
	s := newShop(t)
	const store = `listen = "127.0.0.1:0", data_dir = "data"`
	s.configure(store, "before")
	s.serve(old)
	atRest, open := s.trade()
	all, databases := slices.Concat(atRest, open), s.allViews()
	for _, v := range databases {
		s.project(old, v, all)
	}
	// After a clean stop, every notice has been written.
	s.ledger.stop(t)
	s.serve(old)
	announced := s.notices()
	old.must(t, s.dir, "export", "--out", "before", "--nats", s.ledger.natsURL)
	old.must(t, s.dir, "backup", "--out", "backup", "--nats", s.ledger.natsURL)
	s.ledger.stop(t)
	s.providers.ClearFaults()

	s.configure(store, "after")
	sent := s.sent()
	s.serve(current)
	s.assertKept(atRest)
	s.ledger.stop(t)
	s.serve(current)
	s.NotZero(announced)
	s.Equal(announced, s.notices(), "an upgrade alone announces nothing")
	s.Equal(sent, s.sent(), "the pauses stand")

	s.finish(open)
	charges := s.providers.Totals().Charges
	s.Equal(atRest[0].ID, s.submit(ledgertest.Payment(atRest[0].Account, atRest[0].OrderID), 0).ID, "a repeat meets its operation")
	for _, v := range databases {
		s.project(current, v, all)
	}
	current.must(t, s.dir, "export", "--out", "after", "--nats", s.ledger.natsURL)
	current.must(t, s.dir, "verify", "before")
	current.must(t, s.dir, "verify", "after", "--extends", "before/manifest.json")
	old.must(t, s.dir, "backup", "--out", "keyless", "--nats", s.ledger.natsURL)
	s.ledger.stop(t)

	output, err := old.run(t, s.dir, "serve")
	s.Error(err)
	s.Contains(output, "stream LEDGER_INTENTS is not safe for a ledger")

	s.configure(`listen = "127.0.0.1:0", data_dir = "from-keyless"`, "after")
	output, err = current.run(t, s.dir, "restore", "keyless")
	s.NoError(err)
	s.Contains(output, "lacks the data keys")

	s.configure(`listen = "127.0.0.1:0", data_dir = "restored"`, "after")
	output, err = current.run(t, s.dir, "restore", "backup")
	s.NoError(err)
	s.NotContains(output, "Warning")
	s.serve(current)
	s.assertKept(atRest)
	s.finish(open[:4])
	s.Equal(charges, s.providers.Totals().Charges, "the restored backup charges nothing again")
}

func TestOneEarlyNodeCannotStopAFleet(t *testing.T) {
	t.Parallel()
	old, current := releases(t)
	s := newShop(t)
	server, err := embedded.Start(embedded.Options{Listen: demo.AnyPort, DataDir: t.TempDir(), ConfigFile: "../../nats.conf"})
	s.NoError(err)
	t.Cleanup(server.Close)
	connection := fmt.Sprintf(`url = %q, user = "ledger", password = "test-password"`, server.URL())
	s.configure(connection, "return")
	fleet := old.start(t, s.dir, "ledger", "serve")

	output, err := current.run(t, s.dir, "serve")
	s.Error(err)
	s.Contains(output, "an earlier release is still running")
	status := current.command(t, s.dir, "ledger", "status", "--user", "operator1")
	status.Env = append(os.Environ(), "NATS_PASSWORD=test-password")
	refusal, err := status.CombinedOutput()
	s.Error(err)
	s.Contains(string(refusal), "is of the first release")
	fleet.stop(t)

	settings, err := os.ReadFile(filepath.Join(s.dir, "ledger.toml"))
	s.NoError(err)
	s.NoError(os.WriteFile(filepath.Join(s.dir, "wrong.toml"), []byte(strings.Replace(string(settings), `"upgrade"`, `"another"`, 1)), 0o600))
	output, err = current.run(t, s.dir, "serve", "--config", "wrong.toml")
	s.Error(err)
	s.Contains(output, "namespace")
	old.start(t, s.dir, "ledger", "serve").stop(t)

	current.start(t, s.dir, "ledger", "serve")
	current.start(t, s.dir, "ledger", "serve")
}
