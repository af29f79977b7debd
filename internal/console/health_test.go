package console_test

import (
	"crypto/rand"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/console"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/embedded"
	"github.com/opledger/opledger/test/disk"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestAnAccountIsDownWithItsCauseUntilItAnswersAgain(t *testing.T) {
	s := openSite(t, func(c *config.Config) { c.Retry.MaxAttempts = 0 })
	s.pay(ledgertest.Stripe, "paid")
	s.Script(sandbox.Fault{Provider: sandbox.Adyen, Kind: sandbox.Unauthorized, Times: sandbox.Always})
	var waiting []events.OperationID
	for _, order := range []events.OrderID{"A-1", "A-2", "A-3", "A-4", "A-5", "A-6"} {
		op, err := s.Submit(t.Context(), ledgertest.Payment(ledgertest.Adyen, order), 0)
		require.NoError(t, err)
		waiting = append(waiting, op.ID)
	}
	v := s.visitor()
	v.until("/health", "adyen-main Down 6").says(t, http.StatusOK, "Not all sending", "the provider does not accept the API key", "stripe-main Up 0 0")
	v.get("/order?id=A-1").says(t, http.StatusOK, "adyen-main is not sending", "does not accept the API key")

	s.Sandbox.ClearFaults()
	for _, id := range waiting {
		s.UntilState(id, events.StateSucceeded)
	}
	v.until("/", "adyen-main Up 0 0").says(t, http.StatusOK, "· Test", "Running")
}

// recorder returns a function that appends to an entity's history, and lets the views catch up.
func (s *site) recorder(entity events.EntityID) func(events.Actor, events.Event) {
	t, log, tip := s.t, streams.Open(s.Conn), streams.Tip{}
	t.Cleanup(log.Close)
	return func(actor events.Actor, event events.Event) {
		write, err := tip.Next(events.Record{ID: rand.Text(), Entity: entity, Time: time.Now().UTC(), Actor: actor, Events: []events.Event{event}})
		require.NoError(t, err)
		last, err := log.Append(t.Context(), write)
		require.NoError(t, err)
		tip = write.Tip(last[0])
		s.catchUp()
	}
}

func TestAProposedResumeIsShownUntilAPauseWithdrawsIt(t *testing.T) {
	s := openSite(t)
	record, v := s.recorder(events.NewEntityID(events.EntityAccount, string(ledgertest.Adyen))), s.visitor()
	record(events.ActorLedger, events.AccountPaused{Account: ledgertest.Adyen, Reason: "a loss"})
	record("operator1", events.ResumeProposed{Account: ledgertest.Adyen, Reason: "the shop has checked"})
	v.get("/health").says(t, http.StatusOK, "operator1 proposes to resume it", "The shop has checked", "until a second operator runs")
	v.get("/todo").says(t, http.StatusOK, "adyen-main is paused", "operator1 proposes to resume it")
	record("operator2", events.AccountPaused{Account: ledgertest.Adyen, Reason: "not yet"})
	v.get("/health").says(t, http.StatusOK, "Not yet", "until an operator runs")
}

func TestARecoveryIsShownUntilItEnds(t *testing.T) {
	s := openSite(t)
	record := s.recorder(events.NewEntityID(events.EntityRecovery, string(ledgertest.Adyen)))
	loss, v := events.Loss{Cause: events.LossRestore, From: time.Now().Add(-time.Hour).UTC(), To: time.Now().UTC()}, s.visitor()
	record(events.ActorLedger, events.LossRecorded{Account: ledgertest.Adyen, Loss: loss})
	v.get("/health").says(t, http.StatusOK, "adyen-main In recovery", "The log lost records from", "Not all sending")
	record("operator1", events.RecoveryProposed{Account: ledgertest.Adyen, Loss: loss, Reason: "no report will come"})
	v.get("/todo").says(t, http.StatusOK, "adyen-main is in recovery", "operator1 proposes to end it")
	record("operator2", events.RecoveryEnded{Account: ledgertest.Adyen, Loss: loss, ProposedBy: "operator1", Reason: "agreed"})
	v.get("/todo").says(t, http.StatusOK, "Nothing needs a person")
}

func TestEveryPageSaysThatNoLedgerRuns(t *testing.T) {
	server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	s := openSite(t, func(c *config.Config) { c.NATS.URL, c.NATS.Listen, c.NATS.DataDir = server.URL(), "", "" })
	paid := s.pay(ledgertest.Adyen, "A-1")
	s.Stop()
	s.catchUp()

	for _, address := range []string{"/", "/todo", "/operations", "/payouts", "/breaks", "/health", path(paid)} {
		shown := s.visitor().get(address)
		shown.says(t, http.StatusOK, "Ledger down", "No ledger is answering")
		require.NotRegexp(t, `Running|\bUp\b \d|log is not answering`, shown.text(), address)
	}
}

func TestALogThatIsCutWhileRunningShowsInHealthAndInTheViews(t *testing.T) {
	s := openSite(t)
	s.pay(ledgertest.Adyen, "kept")
	lost := s.pay(ledgertest.Adyen, "forgotten")
	s.catchUp()
	stream, err := disk.Find(s.Config.NATS.DataDir, "LEDGER")
	require.NoError(t, err)
	messages, err := stream.With(string(lost.ID))
	require.NoError(t, err)
	require.NoError(t, messages[0].Suffer(disk.FlipLength))

	v := s.visitor()
	v.until("/health", "Ledger stopped").says(t, http.StatusOK, "The ledger takes no payments", "The log has lost records")
	require.Eventually(t, func() bool {
		listed := v.get("/operations").text()
		return strings.Contains(listed, "kept") && !strings.Contains(listed, "forgotten")
	}, ledgertest.Patience, poll)
}

func TestDuringARebuildNothingIsSaidToBeMissing(t *testing.T) {
	s := openSite(t)
	s.chargeOutside(1000)
	s.settleAdyen()
	address := s.visitor().get("/breaks").find(t, `href="(/breaks/break_\w+)"`)
	v := s.halfRebuilt()

	v.get(address).says(t, http.StatusServiceUnavailable, "The views are being rebuilt")
	v.get("/breaks.csv").says(t, http.StatusServiceUnavailable, "The views are being rebuilt")
	for _, address := range []string{"/", "/todo", "/breaks"} {
		require.NotRegexp(t, `Nothing needs a person|No open breaks|Breaks 0`, v.get(address).text(), address)
	}
}

// halfRebuilt serves the console over views that were emptied, and that nobody is filling.
func (s *site) halfRebuilt() *visitor {
	views, err := projections.Open(s.t.Context(), filepath.Join(s.t.TempDir(), "views.db"))
	require.NoError(s.t, err)
	log := streams.Open(s.Conn)
	pages := httptest.NewServer(console.New(console.Options{Views: views, Log: log, Logger: slog.Default(), Shared: s.Conn}))
	s.t.Cleanup(func() { pages.Close(); log.Close(); require.NoError(s.t, views.Close()) })
	v := s.visitor()
	v.origin = pages.URL
	return v
}
