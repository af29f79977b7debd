package server_test

import (
	"archive/zip"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/pins"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/disk"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestSettingsForAnotherAccountAreRefused(t *testing.T) {
	t.Parallel()
	other := liveProviders(t, 2)
	for name, change := range map[string]func(*config.Config){
		"a test key":             withAccount(stripe, func(a *config.Account) { a.APIKey = "sk_test_simulated" }),
		"another account's key":  withAccount(stripe, func(a *config.Account) { a.BaseURL = other.StripeURL }),
		"another merchant":       withAccount(adyen, func(a *config.Account) { a.MerchantAccount = "OtherECOM" }),
		"no longer called live":  withAccount(adyen, func(a *config.Account) { a.Live = nil }),
		"another provider's key": func(c *config.Config) { c.Accounts[stripe] = c.Accounts[adyen] },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newLiveShop(t)
			s.initialize()
			s.start()
			s.stop()
			change(&s.settings)
			require.ErrorIs(t, refusedStart(t, s.settings), pins.ErrMismatch)
			require.Contains(t, s.failedChecks(), "ledger repin")
		})
	}
}

func TestALiveKeyIsRefusedOnAStoreOfTestPayments(t *testing.T) {
	t.Parallel()
	s := newLiveShop(t)
	s.change(stripe, func(a *config.Account) { a.APIKey = "sk_test_simulated" })
	s.initialize()
	s.start()
	s.pay(stripe, "A")
	s.stop()
	s.change(stripe, func(a *config.Account) { a.APIKey = liveStripeAPIKey })
	require.ErrorContains(t, refusedStart(t, s.settings), "it has the stripe test account acct_sandbox1, and they give the stripe live account")
}

func TestAnUnreachableProviderHoldsUpItsOwnAccountOnly(t *testing.T) {
	t.Parallel()
	s, board := newLiveShop(t), newSwitchboard(t)
	s.change(stripe, func(a *config.Account) { a.BaseURL = board.URL })
	s.initialize()
	s.start()
	s.pay(adyen, "meanwhile")
	require.False(t, s.server.Verified(stripe))

	board.connect(t, s.StripeURL)
	eventually(t, "the account is still held up", func() bool { return s.server.Verified(stripe) })
	s.pay(stripe, "afterwards")
}

func TestAnotherAccountThatAnswersOnlyAfterTheStartIsSentNothing(t *testing.T) {
	t.Parallel()
	s, other, board := newLiveShop(t), liveProviders(t, 2), newSwitchboard(t)
	s.initialize()
	s.start()
	s.stop()
	s.change(stripe, func(a *config.Account) { a.BaseURL = board.URL })
	s.start()
	board.connect(t, other.StripeURL)
	eventually(t, "the mismatch does not show", func() bool { return errors.Is(s.server.LoopError("verify stripe-main"), pins.ErrMismatch) })

	service := s.as("service")
	op, err := service.Submit(t.Context(), ledgertest.Payment(stripe, "A"), 0)
	require.NoError(t, err)
	eventually(t, "nothing was attempted", func() bool { op, _ = service.Get(t.Context(), op.ID); return op.Attempts > 0 })
	_, err = s.server.Reports().Pull(t.Context(), stripe)
	require.Error(t, err)
	s.stop()
	require.Zero(t, other.Totals().Requests)
}

func TestAnAccountThatStaysHeldUpShowsInReadinessAndMetrics(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	r.Stop()
	withAccount(stripe, func(a *config.Account) { a.BaseURL = newSwitchboard(t).URL })(&r.Config)
	r.Start()
	get := func(path string) string {
		asking, err := http.NewRequestWithContext(t.Context(), http.MethodGet, r.Server.HTTPURL()+path, nil)
		require.NoError(t, err)
		asking.Close = true
		response, err := http.DefaultClient.Do(asking)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return string(body)
	}
	eventually(t, "it does not fail", func() bool { return r.Server.LoopError("verify stripe-main") != nil })
	r.Advance(time.Minute)
	eventually(t, "it does not show", func() bool { return strings.HasPrefix(get("/readyz"), "ready\nverify stripe-main has been failing") })
	require.Contains(t, get("/readyz"), "status 503 from Stripe")
	require.Contains(t, get("/metrics"), `ledger_loop_failing{loop="verify stripe-main"} 1`)
}

func TestADamagedPinIsReplacedOnlyByOneThatAgreesWithTheHistory(t *testing.T) {
	t.Parallel()
	s, other := newLiveShop(t), liveProviders(t, 2)
	s.initialize()
	s.start()
	s.pay(stripe, "A")
	s.stop()
	log, err := disk.Find(s.settings.NATS.DataDir, "LEDGER")
	require.NoError(t, err)
	pinned, err := log.With(s.StripeAccountID())
	require.NoError(t, err)
	require.NoError(t, pinned[0].Suffer(disk.FlipData))

	s.change(stripe, func(a *config.Account) { a.BaseURL = other.StripeURL })
	require.Contains(t, s.failedChecks(), "the key cannot read the stored payment")
	s.change(stripe, func(a *config.Account) { a.BaseURL = s.StripeURL })
	s.start()
	require.True(t, s.server.Verified(stripe))
	eventually(t, "the pin stays damaged", func() bool { return s.server.Pin(t.Context(), stripe).ProviderID == s.StripeAccountID() })
}

func TestTwoOperatorsPinAnAccountAnew(t *testing.T) {
	t.Parallel()
	s, other := newLiveShop(t), liveProviders(t, 2)
	s.initialize()
	s.start()
	repin := func(user, id string) (reply client.Pinning, err error) {
		err = s.as(user).Call(t.Context(), "repin", map[string]string{"account": string(stripe), "provider_id": id, "reason": "migrated"}, &reply)
		return reply, err
	}
	operate := func(verb string) {
		require.NoError(t, s.as("operator1").Call(t.Context(), verb, map[string]string{"account": string(stripe), "reason": "migrating"}, &struct{}{}))
	}
	waiting := ledgertest.Payment(stripe, "waiting")
	waiting.PaymentMethod = "pm_card_3ds"
	open, err := s.as("service").Submit(t.Context(), waiting, ledgertest.Patience)
	require.NoError(t, err)

	_, err = repin("operator1", other.StripeAccountID())
	require.ErrorContains(t, err, "pause stripe-main first")
	operate("pause")
	eventually(t, "an open payment is no obstacle", func() bool {
		_, err = repin("operator1", other.StripeAccountID())
		return err != nil && strings.Contains(err.Error(), "1 operations of stripe-main were sent")
	})
	operate("resume")
	_, err = s.as("service").Submit(t.Context(), events.Intent{OrderID: open.OrderID, Type: events.KindCancel}, ledgertest.Patience)
	require.NoError(t, err)
	operate("pause")
	eventually(t, "the payment stays open", func() bool { _, err = repin("operator1", "acct_mistyped"); return err == nil })

	_, err = repin("service", other.StripeAccountID())
	require.ErrorIs(t, err, client.ErrForbidden)
	for range 2 {
		alone, err := repin("operator2", other.StripeAccountID())
		require.NoError(t, err)
		require.Equal(t, s.StripeAccountID(), alone.Pin.ProviderID, "another's different proposal, or one's own, approves nothing")
	}
	agreed, err := repin("operator1", other.StripeAccountID())
	require.NoError(t, err)
	require.Equal(t, client.Pinning{Account: stripe, Pin: events.Pin{Provider: "stripe", Mode: events.ModeLive, ProviderID: other.StripeAccountID()}}, agreed)

	s.stop()
	require.ErrorIs(t, refusedStart(t, s.settings), pins.ErrMismatch)
	s.change(stripe, func(a *config.Account) { a.BaseURL = other.StripeURL })
	s.start()
	operate("resume")
	require.Equal(t, 1, other.Charges(string(s.pay(stripe, "B").ID)))
}

// The sample was written by the first release, against a sandbox that no longer exists.
func TestAReleasedAccountIsPinnedOnlyIfItAgreesWithItsHistory(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader("../audit/testdata/version1.zip")
	require.NoError(t, err)
	defer archive.Close()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, archive))
	s := newLiveShop(t)
	s.settings.NATS.DataDir = filepath.Join(dir, "store")
	require.ErrorContains(t, refusedStart(t, s.settings), "it has the stripe/test/loopback, and they give the stripe/live/loopback")

	// Behind a proxy, a live account's key need not show its mode.
	s.change(stripe, func(a *config.Account) { a.APIKey, a.Live = "proxy", new(true) })
	s.change(adyen, func(a *config.Account) { a.MerchantAccount = "OtherECOM" })
	require.ErrorContains(t, refusedStart(t, s.settings), "adyen/test/loopback/ShopECOM")

	s.change(adyen, func(a *config.Account) { a.MerchantAccount = sandbox.DefaultAdyenMerchantAccount })
	require.Contains(t, s.failedChecks(), "the key cannot read the stored payment pi_")
	s.start()
	require.Empty(t, s.server.Identity().Store)
	require.True(t, s.server.Verified(adyen))
	require.False(t, s.server.Verified(stripe))
}
