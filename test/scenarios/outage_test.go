package scenarios

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
)

// waitsOut takes away the rig's limit on attempts, as a settings file without one does.
func waitsOut(c *config.Config) { c.Retry.MaxAttempts = 0 }

// rareProbes leaves an account down, and its operations untried, until the clock is advanced.
func rareProbes(c *config.Config) {
	c.Retry.Initial, c.Retry.Max = config.For(time.Minute), config.For(time.Minute)
}

var fast = eachAccount(func(a *config.Account) { a.Rate = 2000 })

func (s *shop) status() client.AccountStatus {
	s.t.Helper()
	status, err := s.Status(s.t.Context())
	s.NoError(err)
	return status.Accounts[slices.IndexFunc(status.Accounts, func(a client.AccountStatus) bool { return a.Account == s.account })]
}

func (s *shop) awaitDown() client.AccountStatus {
	s.t.Helper()
	var status client.AccountStatus
	s.await("the account to be down", func() bool {
		status = s.status()
		return status.State == client.AccountDown
	})
	return status
}

func (s *shop) breakDown(kind sandbox.FaultKind) {
	s.Script(sandbox.Fault{Provider: s.provider(), Kind: kind, Times: sandbox.Always})
}

// takeDown begins an outage, and has the ledger meet it with other orders' payments.
func (s *shop) takeDown(kind sandbox.FaultKind) {
	s.t.Helper()
	s.breakDown(kind)
	s.startMany("earlier", 5)
	s.awaitDown()
}

// bringUp ends an outage, and lets time pass until no operation is open.
func (s *shop) bringUp() {
	s.t.Helper()
	s.Sandbox.ClearFaults()
	s.await("the backlog to drain", func() bool {
		s.Advance(time.Second)
		return s.listed(client.ListRequest{}).Total == 0
	})
}

func (s *shop) startMany(name string, count int) (started []client.Operation) {
	s.t.Helper()
	for n := range count {
		started = append(started, s.start(s.paymentFor(events.OrderID(fmt.Sprint(name, "-", n)))))
	}
	return started
}

func (s *shop) listed(filter client.ListRequest) client.Page {
	s.t.Helper()
	page, err := s.List(s.t.Context(), filter)
	s.NoError(err)
	return page
}

func (s *shop) story(op client.Operation) string {
	var story strings.Builder
	for _, event := range s.history(op) {
		fmt.Fprintln(&story, event.Summary)
	}
	return story.String()
}

func (s *shop) scrape() string {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.Server.HTTPURL()+"/metrics", nil)
	s.NoError(err)
	reply, err := http.DefaultClient.Do(request)
	s.NoError(err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	s.NoError(err)
	return string(text)
}

func TestAnOutageOfAnyKindEndsWithNoPersonAndNoWebhook(t *testing.T) {
	t.Parallel()
	for kind, cause := range map[sandbox.FaultKind]events.Cause{
		sandbox.DisconnectBefore: events.CauseConnectionLost, sandbox.DisconnectAfter: events.CauseConnectionLost,
		sandbox.RateLimited: events.CauseRateLimited, sandbox.Unauthorized: events.CauseUnauthorized,
		sandbox.BadGateway: events.CauseServerError, sandbox.Unavailable: events.CauseServerError,
	} {
		t.Run(string(kind), func(t *testing.T) {
			onBoth(t, func(s *shop) { waitOut(s, kind, cause) }, waitsOut, fast)
		})
	}
}

func waitOut(s *shop, kind sandbox.FaultKind, cause events.Cause) {
	const each = 4
	var changes []events.Intent
	for n := range each {
		paid, held := s.paymentFor(events.OrderID(fmt.Sprint("paid-", n))), s.paymentFor(events.OrderID(fmt.Sprint("held-", n)))
		held.Capture = events.CaptureManual
		s.expect(paid, events.StateSucceeded)
		s.expect(held, events.StateAuthorized)
		changes = append(changes, events.Intent{OrderID: paid.OrderID, Type: events.KindRefund, Reference: "r", Amount: 100},
			events.Intent{OrderID: held.OrderID, Type: events.KindCapture})
	}
	s.breakDown(kind)
	before, waiting := s.Sandbox.Totals().Requests, s.startMany("during", 2*each)
	for _, intent := range changes {
		waiting = append(waiting, s.start(intent))
	}
	s.Equal(cause, s.awaitDown().Cause)
	s.await("more failures than the quick attempts of all", func() bool { return s.Sandbox.Totals().Requests-before > 7*len(waiting) })
	s.Equal(len(waiting), s.listed(client.ListRequest{Account: s.account}).Total, "nothing was given up")
	s.Contains(s.story(waiting[len(waiting)-1]), cause.Explain())
	s.Contains(s.scrape(), fmt.Sprintf(`ledger_account_down{account=%q,cause=%q} 1`, s.account, cause))

	s.Sandbox.ClearFaults()
	for _, op := range waiting {
		if op.Type == events.KindPayment {
			s.UntilState(op.ID, events.StateSucceeded)
			s.Equal(1, s.Charges(op.ID))
		} else {
			s.UntilState(op.ID, either(s, events.StateSucceeded, events.StateProcessing))
		}
	}
	s.EqualValues(each*100, s.moved(sandbox.EffectRefund))
	s.EqualValues(each*4200, s.moved(sandbox.EffectCapture))
	s.Equal(client.AccountUp, s.status().State)
}

func TestAnAccountThatIsDownGetsOnlyProbes(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.takeDown(sandbox.BadGateway)
		before, held := s.Sandbox.Totals().Requests, s.startMany("held", 20)
		s.await("the gate to hold them", func() bool { return s.status().Backlog == len(held) })
		op := s.is(held[19], events.StatePending)
		s.Zero(op.Attempts)
		s.Equal(events.CauseServerError, op.Cause)
		s.Contains(op.NextStep.What, "once the account is up")
		s.Equal(before, s.Sandbox.Totals().Requests)

		s.await("a probe", func() bool {
			s.Advance(time.Second)
			return s.Sandbox.Totals().Requests > before
		})
		s.Equal(client.AccountDown, s.status().State)
		s.Zero(s.is(op, events.StatePending).Attempts)

		s.bringUp()
		for _, op := range held {
			s.is(op, events.StateSucceeded)
			s.Equal(1, s.Charges(op.ID))
		}
	}, waitsOut, rareProbes, fast)
}

func TestWorkWaitsForAWrongKeyToBeCorrected(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.expect(s.payment(), events.StateSucceeded)
		setKey := func(key string) {
			s.Stop()
			eachAccount(func(a *config.Account) { a.APIKey = key })(&s.Config)
			s.Start()
		}
		setKey("sk_test_invalid")
		op := s.start(refund("r", 1000))
		s.Contains(s.awaitDown().Why, "API key")
		s.Contains(s.story(s.is(op, events.StatePending)), "does not accept the API key")
		s.NotContains(s.story(op)+s.scrape(), "sk_test_invalid")

		setKey("sk_test_sandbox")
		s.UntilState(op.ID, either(s, events.StateSucceeded, events.StateProcessing))
		s.EqualValues(1000, s.moved(sandbox.EffectRefund))
	}, waitsOut)
}

func TestAnUntrustedCertificateIsNamed(t *testing.T) {
	t.Parallel()
	provider := httptest.NewUnstartedServer(http.NotFoundHandler())
	provider.Config.ErrorLog = log.New(io.Discard, "", 0)
	provider.StartTLS()
	t.Cleanup(provider.Close)
	t.Run("stripe", func(t *testing.T) {
		s := open(t, stripe, waitsOut, eachAccount(func(a *config.Account) { a.BaseURL = provider.URL }))
		op := s.start(s.payment())
		status := s.awaitDown()
		s.Equal(events.CauseCertificate, status.Cause)
		s.Contains(status.Why, "x509")
		s.Contains(s.story(s.is(op, events.StatePending)), "TLS certificate is not trusted")
		s.Contains(s.scrape(), `ledger_account_down{account="stripe-main",cause="tls_certificate"} 1`)
	})
}

func TestAKeyThatMayNotReadIsNamedAndStopsNoPayment(t *testing.T) {
	s := open(t, stripe)
	op := s.lose(s.payment(), sandbox.DisconnectAfter)
	s.Script(sandbox.Fault{Call: sandbox.CallQuery, Kind: sandbox.Forbidden, Times: sandbox.Always})
	refreshed := s.must(s.Refresh(t.Context(), op.ID))
	s.Contains(refreshed.Notice, "lacks a permission")
	s.Contains(s.story(op), "lacks a permission")
	s.Contains(s.scrape(), `ledger_provider_failures_total{account="stripe-main",cause="forbidden",request="query"} 1`)
	s.expect(s.paymentFor("another"), events.StateSucceeded)
}

func TestNewPaymentsGoBeforeTheQueriesOfABacklog(t *testing.T) {
	const unknown = 200
	s := open(t, stripe, fast)
	s.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: sandbox.StoredErrorAfter, Times: unknown})
	s.startMany("unknown", unknown)
	s.await("all to be unknown", func() bool { return s.status().Unknown == unknown })
	s.Stop()
	eachAccount(func(a *config.Account) { a.Rate = 20 })(&s.Config)
	s.Advance(61 * time.Minute)
	s.Start()
	s.awaitSends(1, sandbox.CallQuery)
	s.expect(s.payment(), events.StateSucceeded)
	s.Greater(s.status().Unknown, unknown/2)
}

func TestAPaymentThatWasNeverSentFailsOverAtOnce(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.takeDown(sandbox.BadGateway)
		first := s.start(s.payment())
		s.expect(cancel(), events.StateSucceeded)
		s.True(s.is(first, events.StateCanceled).MayPayAgain)
		second := s.successor(first)
		second.Account = either(s, adyen, stripe)
		paid := s.expect(second, events.StateSucceeded)

		s.bringUp()
		s.Empty(s.Sandbox.Requests(string(first.ID)))
		s.Equal(1, s.Charges(paid.ID))
	}, waitsOut, rareProbes)
}

func TestAnUnsentPaymentOfARenamedAccountCanBePaidElsewhere(t *testing.T) {
	s := open(t, stripe)
	s.NoError(s.Call(t.Context(), "pause", map[string]string{"account": string(stripe), "reason": "moving"}, &struct{}{}))
	first := s.start(s.payment())
	s.Stop()
	s.Config.Accounts["stripe-eu"] = s.Config.Accounts[stripe]
	delete(s.Config.Accounts, stripe)
	s.Start()
	s.Equal(client.AccountStatus{Account: stripe, State: client.AccountUnconfigured, Pending: 1}, s.status())

	s.expect(cancel(), events.StateSucceeded)
	second := s.successor(s.is(first, events.StateCanceled))
	second.Account = "stripe-eu"
	s.paidOnce(s.expect(second, events.StateSucceeded))
}

func TestListPagesThroughTheOpenOperations(t *testing.T) {
	s := open(t, adyen, fast)
	s.expect(s.paymentFor("paid"), events.StateSucceeded)
	held := s.expect(s.hold(), events.StateAuthorized)
	unknown := s.lose(s.paymentFor("lost"), sandbox.DisconnectBefore)
	s.NoError(s.Call(t.Context(), "pause", map[string]string{"account": string(adyen), "reason": "test"}, &struct{}{}))
	want := []events.OperationID{unknown.ID}
	for _, op := range s.startMany("waiting", 6) {
		want = append(want, op.ID)
	}
	slices.Sort(want)

	var got []events.OperationID
	for filter, more := (client.ListRequest{Limit: 3}), true; more; {
		page := s.listed(filter)
		s.Equal(len(want), page.Total)
		for _, op := range page.Operations {
			got = append(got, op.ID)
		}
		filter.After, more = page.Next, page.Next != ""
	}
	s.Equal(want, got)
	s.Equal([]client.Operation{s.is(unknown, events.StateUnknown)}, s.listed(client.ListRequest{State: events.StateUnknown}).Operations)
	s.Equal(held.ID, s.listed(client.ListRequest{State: events.StateAuthorized}).Operations[0].ID)
	s.Empty(s.listed(client.ListRequest{Account: stripe}).Operations)
	_, err := s.List(t.Context(), client.ListRequest{State: events.StateSucceeded})
	s.Equal("state", s.refusal(err, client.ErrInvalidRequest).Field)
}
