package server_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

const (
	sharedDefaultAccount = `jetstream {sync_interval: always}
		authorization {users: [{user: ledger, password: pass}, {user: operator1, password: pass}]}`
	sharedNamedAccount = `jetstream {sync_interval: always}
		accounts {SHOP {jetstream: enabled, users: [{user: ledger, password: pass}, {user: operator1, password: pass}]}}`
)

func TestAnUnsafeLiveStartIsRefusedWithItsRemedy(t *testing.T) {
	t.Parallel()
	secrets := func(name events.AccountName, secrets ...string) func(*liveShop) {
		return func(s *liveShop) { s.change(name, func(a *config.Account) { a.WebhookSecrets = secrets }) }
	}
	embed := func(conf string) func(*liveShop) {
		return func(s *liveShop) { s.settings.NATS.ConfigFile = writeConf(s.t, conf) }
	}
	external := func(conf string) func(*liveShop) { return func(s *liveShop) { s.useExternal(conf) } }
	for name, c := range map[string]struct {
		spoil func(*liveShop)
		want  string
	}{
		"no store":                 {func(*liveShop) {}, "ledger init"},
		"no store on the server":   {external(shippedConf(t)), "ledger init"},
		"no users":                 {func(s *liveShop) { s.settings.NATS.ConfigFile = "" }, `config_file = "nats.conf"`},
		"a file without users":     {embed("max_connections: 100"), "lets anyone in"},
		"a user without a login":   {embed(shippedConf(t) + "\nno_auth_user: service"), "lets anyone in"},
		"no login, on a server":    {external(shippedConf(t) + "\nno_auth_user: service"), "lets anyone in"},
		"a stock server":           {external(""), "lets anyone in"},
		"a stock server's sync":    {external(""), "sync_interval: always"},
		"a server that won't sync": {external(strings.ReplaceAll(shippedConf(t), "sync_interval: always", "")), "sync_interval: always"},
		"folders that don't sync":  {external(shippedConf(t)), "upgrade every node to 2.15.4"},
		"one account, embedded":    {embed(sharedDefaultAccount), "callers share"},
		"one named, embedded":      {embed(sharedNamedAccount), "callers share"},
		"one account":              {external(sharedDefaultAccount), "callers share"},
		"one named account":        {external(sharedNamedAccount), "callers share"},
		"no webhook secret":        {secrets(adyen), "accounts.adyen-main.webhook_secrets: a live account needs one"},
		"the example's secret":     {secrets(stripe, ownStripeSecret, sandbox.DefaultStripeWebhookSecret), "secret 2 is a published example"},
		"the example's HMAC key":   {secrets(adyen, strings.ToLower(sandbox.DefaultAdyenWebhookSecret)), "secret 1 is a published example"},
		"a placeholder secret":     {secrets(stripe, "whsec_..."), "secret 1 is too short"},
		"an Adyen key on loopback": {func(s *liveShop) {
			s.change(adyen, func(a *config.Account) { a.Live, a.APIKey = nil, "AQE"+strings.Repeat("x", 120) })
		}, "add live = true or live = false"},
		"a live key called test": {func(s *liveShop) { s.change(stripe, func(a *config.Account) { a.Live = new(false) }) }, "api_key is a live key"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newLiveShop(t)
			c.spoil(s)
			require.ErrorContains(t, refusedStart(t, s.settings), c.want)
			require.Contains(t, s.failedChecks(), c.want)
		})
	}
}

func TestALiveLedgerRunsOnceItsStoreIsCreated(t *testing.T) {
	t.Parallel()
	for _, external := range []bool{false, true} {
		s := newLiveShop(t)
		if external {
			s.useExternal(shippedConf(t))
			s.settings.NATS.Synced = true
		}
		identity := s.initialize()
		s.settings.StoreID = ""
		_, err := server.Init(t.Context(), options(s.settings), nil)
		require.ErrorContains(t, err, "already, with the namespace \"sandbox\" and the id "+identity.Store.String())
		require.Empty(t, s.failedChecks())
		require.Empty(t, s.Effects(), "a check moves no money")

		s.settings.StoreID = identity.Store.String()
		s.start()
		for _, account := range bothAccounts {
			op := s.pay(account, events.OrderID(account))
			require.Equal(t, events.NewOperationID(identity.Space(), op.OrderID, events.KindPayment, "", 0), op.ID)
		}
		s.settings.NATS.Listen = strings.TrimPrefix(s.server.NATSURL(), "nats://")
		s.settings.NATS.User, s.settings.NATS.Password = "ledger", natsPassword
		require.Empty(t, s.failedChecks(), "beside the running ledger")
	}
}

func TestAStoreMadeWithoutUsersIsNotOverlookedOnceThereAreSome(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	paid := succeed(t, r, ledgertest.Payment(adyen, "A"))
	r.Stop()
	n := &r.Config.NATS
	n.ConfigFile, n.User, n.Password = writeConf(t, shippedConf(t)), "service", natsPassword
	_, err := server.Init(t.Context(), options(r.Config), nil)
	require.ErrorContains(t, err, "the store is in the NATS account $G")

	_, remedy, _ := strings.Cut(refusedStart(t, r.Config).Error(), "move it there with: ")
	require.NoError(t, exec.CommandContext(t.Context(), "sh", "-c", remedy).Run())
	r.Start()
	require.Equal(t, paid.ID, succeed(t, r, ledgertest.Payment(adyen, "A")).ID)
	succeed(t, r, ledgertest.Payment(adyen, "B"))
	require.Equal(t, 2, r.Sandbox.Totals().Charges)
}

func TestCheckNamesAKeyThatTheProviderRefuses(t *testing.T) {
	t.Parallel()
	s := newLiveShop(t)
	s.initialize()
	s.change(stripe, func(a *config.Account) { a.APIKey = "sk_live_invalid" })
	s.change(adyen, func(a *config.Account) { a.MerchantAccount = "OtherECOM" })
	failed := s.failedChecks()
	require.Contains(t, failed, "status 401 from Stripe")
	require.Contains(t, failed, "cannot use Checkout for OtherECOM: status 403")
	require.NotContains(t, failed, "sk_live")
}

func TestCheckNamesALostDataKey(t *testing.T) {
	t.Parallel()
	s := newLiveShop(t)
	s.useExternal(shippedConf(t))
	s.settings.NATS.Synced = true
	s.initialize()
	s.start()
	s.stop()
	require.Empty(t, s.failedChecks())

	admin, err := streams.Connect(streams.Connection{URL: s.settings.NATS.URL, User: "admin", Password: natsPassword})
	require.NoError(t, err)
	defer admin.Close()
	require.NoError(t, streams.NewDataKeys(admin).Destroy(t.Context(), events.PermanentDataKey+1))
	require.Contains(t, s.failedChecks(), "data key 1 is lost")

	_, err = admin.Request("$JS.API.STREAM.DELETE.LEDGER_KEYS", nil, ledgertest.Patience)
	require.NoError(t, err)
	require.Contains(t, s.failedChecks(), "permanent data key is missing")
	require.ErrorContains(t, refusedStart(t, s.settings), "permanent data key is missing")
}

func TestSettingsThatNameAStoreRefuseAnyOther(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	own := r.Server.Identity().Store.String()
	r.Stop()
	settings := r.Config
	settings.StoreID = events.NewStoreID().String()
	require.ErrorContains(t, refusedStart(t, settings), "the store's id is "+own)
	settings.StoreID, settings.NATS.DataDir = own, t.TempDir()
	require.ErrorContains(t, refusedStart(t, settings), "there is no store at")
	_, err := server.Init(t.Context(), options(settings), nil)
	require.ErrorContains(t, err, "not a new ledger")
}

func TestTwoShopsWithOneSettingsFileNeverShareAKey(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	first := succeed(t, r, ledgertest.Payment(adyen, "1001"))
	r.Stop()
	r.Config.NATS.DataDir = t.TempDir()
	r.Start()
	second := succeed(t, r, ledgertest.Payment(adyen, "1001"))
	require.NotEqual(t, first.IdempotencyKey, second.IdempotencyKey)
	require.Equal(t, 2, r.Sandbox.Totals().Charges)
}

func TestAReplacedStoreHasTheOldKeysAndSendsNothing(t *testing.T) {
	t.Parallel()
	for _, released := range []bool{false, true} {
		s := newLiveShop(t)
		lost := events.NewStoreID()
		if released {
			lost = ""
		}
		identity, err := server.Init(t.Context(), options(s.settings), &server.Replacement{Store: lost})
		require.NoError(t, err)
		require.Equal(t, lost, identity.Store)
		s.start()
		op, err := s.as("service").Submit(t.Context(), ledgertest.Payment(adyen, "old"), 0)
		require.NoError(t, err)
		require.Equal(t, events.NewOperationID(identity.Space(), "old", events.KindPayment, "", 0), op.ID)
		for _, account := range bothAccounts {
			require.True(t, s.server.Paused(account))
		}
		s.stop()
		require.Empty(t, s.Requests(string(op.ID)))
	}
}

func TestANameClaimedWithinTheLedgersAccountIsNotBelieved(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t, func(c *config.Config) {
		c.NATS.ConfigFile, c.NATS.User, c.NATS.Password = writeConf(t, sharedNamedAccount), "operator1", natsPassword
	})
	conn, err := streams.Connect(streams.Connection{URL: r.Server.NATSURL(), User: "operator1", Password: natsPassword})
	require.NoError(t, err)
	defer conn.Close()
	claim := nats.Header{"Nats-Request-Info": {`{"user":"operator2"}`}}
	reply, err := conn.RequestMsg(&nats.Msg{Subject: "ledger.api.whoami", Header: claim, Data: []byte("{}")}, ledgertest.Patience)
	require.NoError(t, err)
	require.Contains(t, string(reply.Data), `"code":"forbidden"`)
}
