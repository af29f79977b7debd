package console_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

func (s *site) chargeOutside(amount int64) string {
	reference, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, Reference: "old-shop-77", Amount: amount, Currency: "EUR"})
	require.NoError(s.t, err)
	return reference
}

// until returns a page once it has a phrase.
func (v *visitor) until(address, phrase string) (shown page) {
	v.site.t.Helper()
	for deadline := time.Now().Add(ledgertest.Patience); time.Now().Before(deadline); time.Sleep(poll) {
		if shown = v.get(address); strings.Contains(shown.text(), phrase) {
			break
		}
	}
	shown.says(v.site.t, http.StatusOK, phrase)
	return shown
}

// close sends the form of a list of tasks, filled with pairs of name and value.
func (v *visitor) close(address string, fields ...string) page {
	form := url.Values{"token": {v.token(address)}}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return v.send(http.MethodPost, address, form)
}

func TestTheListOfWhatNeedsAPersonCanReachZero(t *testing.T) {
	s, b := securedSite(t), newBrowser(t)
	require.NoError(t, s.Sandbox.SetWebhookURL(sandbox.Adyen, s.Server.HTTPURL()+"/webhooks/"+string(ledgertest.Adyen)))
	twice, disputed := s.pay(ledgertest.Adyen, "twice"), s.pay(ledgertest.Adyen, "disputed")
	s.duplicate(twice)
	s.chargeOutside(9900)
	require.NoError(t, s.Sandbox.OpenDispute(string(disputed.ID)))
	s.discrepancy(disputed.ID, events.DiscrepancyDispute)
	s.settleAdyen()
	lost := s.lose(ledgertest.Stripe, "lost", sandbox.DisconnectBefore)
	first := s.signedIn("operator1")
	first.act(path(lost), "resolve", "outcome", "not_charged", "reason", "no trace of it", "evidence", "case 1", "override", "on")

	listed := first.until("/todo", "Payment authorized")
	require.Regexp(t, `Approvals 1 .*Override by operator1 on order lost .* did not take effect.* no trace of it .*`+
		`Discrepancies \d .*Duplicate charge on order twice .*Disputes 1 .*Breaks \d .*Only at the provider .*Unmatched webhooks 1 .*Payment authorized`, listed.text())
	require.NotContains(t, listed.body, ">Approve<", "nobody approves their own override")
	require.NotRegexp(t, `type="checkbox"|<textarea|>Approve<`, s.signedIn("support").get("/todo").body)

	b.on(desk)
	b.signIn(s, "operator2")
	b.open(s.projector.URL() + "/todo")
	b.photograph("todo-operator")
	b.do(chromedp.Click(".task .button"))
	b.sees("operator1 has proposed an override: the payment of 42.00 EUR did not take effect")
	b.photograph("approve")
	b.do(chromedp.Click(`#resolve [value=not_charged]`), chromedp.SendKeys("#resolve textarea", "I looked too"),
		chromedp.SendKeys("#resolve [name=evidence]", "case 1"), chromedp.Click("#resolve button"))
	b.sees("two people's verdict")

	b.open(s.projector.URL() + "/todo")
	b.until(`[...document.querySelectorAll("[data-tick]")].map(button => button.click()).length === 4`)
	b.do(chromedp.SendKeys(".closing textarea", "dealt with in FIN-12"), chromedp.Click(".closing button"))
	b.sees("Nothing needs a person")
	b.photograph("todo-empty")
	first.get("/webhooks?status=closed").says(t, http.StatusOK, "Closed by operator2: dealt with in FIN-12")
	require.Contains(t, s.visitor().get("/metrics").body, "ledger_unmatched_webhooks 0")
	require.Zero(t, s.Charges(lost.ID))
}

func TestAReviewClosesNoDisputeUnseen(t *testing.T) {
	s := openSite(t)
	s.EnableWebhooks()
	paid, v := s.pay(ledgertest.Stripe, "A-1"), s.visitor()
	_, err := s.Sandbox.RefundOutside(string(paid.ID), 300)
	require.NoError(t, err)
	listed := v.until("/todo", "A refund of 3.00 EUR")
	require.NotContains(t, listed.text(), "42.00 EUR")
	refund, version := listed.find(t, `name="item" value="([^"]+)"`), v.get(path(paid)).find(t, `name="version" value="(\d+)"`)
	require.NoError(t, s.Sandbox.OpenDispute(string(paid.ID)))
	dispute := v.until("/todo?kind=dispute", "Due in").find(t, `name="item" value="([^"]+)"`)

	v.close("/todo", "item", refund, "reason", "a goodwill refund").says(t, http.StatusConflict, "Nothing was closed", "Disputes 1")
	v.act(path(paid), "review", "version", version, "reason", "a goodwill refund").says(t, http.StatusConflict, "has changed since you looked")

	require.NoError(t, s.Sandbox.CloseDispute(string(paid.ID), true))
	require.NotContains(t, v.until("/todo", "It is won").text(), "Due in")
	require.NotContains(t, v.get(path(paid)).text(), "Answer by")
	v.close("/todo", "item", refund, "item", dispute, "reason", "seen both").says(t, http.StatusOK, "Closed 2 items", "Nothing needs a person")
}

func TestEveryBreakThatPassesAFilterIsClosedAtOnce(t *testing.T) {
	s := openSite(t)
	for i := range int64(60) {
		s.chargeOutside(1000 + i)
	}
	wrong := s.pay(ledgertest.Adyen, "A-1")
	require.NoError(t, s.Sandbox.Misreport(string(wrong.ID), sandbox.Misreport{Amount: 4100}))
	s.settleAdyen()
	v := s.visitor()
	address := v.get("/breaks?kind=theirs_only").find(t, `href="(/todo\?[^"]+)"`)
	list := v.get(address)
	list.says(t, http.StatusOK, "Breaks 60", "All 60 that pass the filter")
	require.Len(t, regexp.MustCompile(`name="item"`).FindAllString(v.get(list.find(t, `rel="next" href="([^"]+)"`)).body, -1), 10)
	require.Len(t, download(t, v, strings.Replace(address, "/todo", "/todo.csv", 1)), 61)

	v.close(address, "reason", "the old shop's").says(t, http.StatusUnprocessableEntity, "Tick what you want to close", "the old shop's")
	v.close(address, "reason", "the old shop's", "all", "59").says(t, http.StatusConflict, "The list has changed")
	v.close(address, "reason", "the old shop's", "all", "60").says(t, http.StatusOK, "Closed 60 items", "Nothing matches these filters")
	v.get("/todo").says(t, http.StatusOK, "Breaks 1", "Amount differs")
	s.review(wrong.ID)
	v.get(path(wrong)).says(t, http.StatusOK, "read the break first", "An operator must explain the break")
	v.get("/payout.csv?id=none").says(t, http.StatusNotFound, "There is no such payout")
}

func TestAnUnmatchedWebhookHasAnOutcomeAndACause(t *testing.T) {
	s := openSite(t)
	s.EnableWebhooks()
	s.pay(ledgertest.Stripe, "A-1")
	_, err := s.Sandbox.Payout(sandbox.Stripe)
	require.NoError(t, err)
	reference, v := s.chargeOutside(9900), s.visitor()
	v.until("/webhooks", reference).says(t, http.StatusOK, "Payment authorized 99.00 EUR No operation of this ledger made this payment")
	for _, text := range []string{reference, `"` + strings.ToLower(reference) + `"`, "old-shop-77", "99 EUR today"} {
		v.get("/search?q="+url.QueryEscape(text)).says(t, http.StatusOK, "No operation matches", "Payment authorized 99.00 EUR")
	}
	rows := download(t, v, "/webhooks.csv")
	require.Len(t, rows, 2, "an event about a payout is no unmatched webhook")
	require.Equal(t, []string{"AUTHORISATION", reference, "99.00", "EUR"}, rows[1][2:6])
	require.Len(t, download(t, v, "/webhooks.csv?account="+string(ledgertest.Stripe)), 1)
}

func TestAReportThatCannotBeDownloadedSaysWhy(t *testing.T) {
	s := openSite(t, func(c *config.Config) {
		account := c.Accounts[ledgertest.Adyen]
		account.ReportAPIKey = "wrong"
		c.Accounts[ledgertest.Adyen] = account
	})
	s.EnableWebhooks()
	s.pay(ledgertest.Adyen, "A-1")
	s.Script(sandbox.Fault{Provider: sandbox.Adyen, Call: sandbox.CallQuery, Kind: sandbox.Unauthorized, Times: sandbox.Always})
	_, err := s.Sandbox.Payout(sandbox.Adyen)
	require.NoError(t, err)
	v := s.visitor()
	v.until("/todo", "401").says(t, http.StatusOK, "Report not imported", "The provider announced settlement_detail_report")
	v.get("/health").says(t, http.StatusOK, "could not be imported", "401")
}
