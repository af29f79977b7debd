package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestSupportRefreshesButMayNotResend(t *testing.T) {
	s := securedSite(t)
	lost := s.lose(ledgertest.Stripe, "A-1", sandbox.DisconnectAfter)
	support := s.signedIn("support")
	support.get(path(lost)).says(t, http.StatusOK, "It may have", "We're confirming your payment")

	require.NotRegexp(t, `/resend|/resolve`, support.get(path(lost)).body)
	require.NotRegexp(t, `/refresh|/resend|/resolve`, s.signedIn("auditor").get(path(lost)).body)

	refused := support.act(path(lost), "resend", "reason", "the shopper called")
	refused.says(t, http.StatusForbidden, "Your role may not resend. That takes the operator role, which support lacks", "the shopper called")
	require.Equal(t, path(lost), support.get(refused.at).at, "the address that a refusal leaves leads back")
	s.signedIn("auditor").act(path(lost), "refresh").says(t, http.StatusForbidden, "Your role may not refresh")

	support.act(path(lost), "refresh").says(t, http.StatusOK, "The provider was asked", "Yes, the order is paid", "status.queried by support")
	require.NotContains(t, support.get(path(lost)).text(), "The provider was asked.")
	require.Equal(t, 1, s.Charges(lost.ID))
}

func TestAResendNeedsAReasonAndChargesOnce(t *testing.T) {
	s := securedSite(t)
	lost := s.lose(ledgertest.Adyen, "A-1", sandbox.DisconnectAfter)
	operator := s.signedIn("operator1")
	operator.act(path(lost), "refresh").says(t, http.StatusOK, "no status query")
	operator.act(path(lost), "resend", "reason", " \r\n").says(t, http.StatusUnprocessableEntity, "Give a reason")

	operator.act(path(lost), "resend", "reason", "the outage\r\nis over").says(t, http.StatusOK, "under the same key", "resend.requested by operator1")
	s.UntilState(lost.ID, events.StateSucceeded)
	operator.act(path(lost), "resend", "reason", "the outage\r\nis over").says(t, http.StatusOK, "One more attempt was ordered")
	operator.act(path(lost), "resend", "reason", "once more").says(t, http.StatusUnprocessableEntity, "The ledger refused to resend. The payment is succeeded")
	operator.act(path(lost), "submit").says(t, http.StatusNotFound)
	require.Equal(t, 1, s.Charges(lost.ID))
}

func TestAnOverrideTakesTwoOperators(t *testing.T) {
	s := securedSite(t)
	lost := s.lose(ledgertest.Adyen, "A-1", sandbox.DisconnectBefore)
	first, second := s.signedIn("operator1"), s.signedIn("operator2")
	verdict := []string{"outcome", "not_charged", "reason", "the provider has no trace of it", "evidence", "case 4411"}
	override := append([]string{"override", "on"}, verdict...)

	refused := first.act(path(lost), "resolve", verdict...)
	refused.says(t, http.StatusUnprocessableEntity, "Nothing proves", "the provider has no trace of it")
	require.Contains(t, refused.body, `value="not_charged" checked`)
	require.NotContains(t, refused.text(), "not_charged")
	first.act(path(lost), "resolve", override...).says(t, http.StatusOK, "It may have",
		"operator1 has proposed an override: the payment of 42.00 EUR did not take effect, and never will. The reason: “ the provider has no trace of it ”")
	first.act(path(lost), "resolve", append(override, "reason", "again")...).says(t, http.StatusForbidden, "another operator must approve it")
	second.act(path(lost), "resolve", override...).says(t, http.StatusOK, "Your verdict is recorded", "No, nothing was taken",
		"two people's verdict, and no proof: operator1 and operator2", "operation.resolved by operator2")
	require.Zero(t, s.Charges(lost.ID))
}

func TestTheOppositeOfAProposalTakesTwoOperatorsToo(t *testing.T) {
	s := securedSite(t)
	lost := s.lose(ledgertest.Adyen, "A-1", sandbox.DisconnectBefore)
	grounds := []string{"reason", "I looked", "evidence", "case 4411", "override", "on"}
	s.signedIn("operator1").act(path(lost), "resolve", append(grounds, "outcome", "not_charged")...)
	s.signedIn("operator2").act(path(lost), "resolve", append(grounds, "outcome", "charged")...).
		says(t, http.StatusOK, "operator2 has proposed an override: the payment of 42.00 EUR took effect", "It may have", "Fulfilled No")
}

func TestWithoutALoginNobodyProposesAnOverride(t *testing.T) {
	s := openSite(t)
	lost, v := s.lose(ledgertest.Adyen, "A-1", sandbox.DisconnectBefore), s.visitor()
	require.NotContains(t, v.get(path(lost)).body, `name="override"`)
	v.act(path(lost), "resolve", "outcome", "not_charged", "reason", "gone", "evidence", "none", "override", "on").
		says(t, http.StatusForbidden, "An override takes two named people")
	require.Empty(t, s.UntilState(lost.ID, events.StateUnknown).OverrideProposedBy)
}

func TestADiscrepancyIsShownUntilReviewed(t *testing.T) {
	s := openSite(t)
	s.EnableWebhooks()
	paid := s.pay(ledgertest.Adyen, "A-1")
	duplicate, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, OperationID: string(paid.ID), Amount: 4200, Currency: "EUR"})
	require.NoError(t, err)
	s.Until(paid.ID, func(operation client.Operation) bool { return len(operation.Discrepancies) > 0 })
	s.catchUp()
	v := s.visitor()
	v.get("/").says(t, http.StatusOK, "Discrepancies 1")
	v.get("/search?q="+duplicate).says(t, http.StatusOK, "Duplicate charge.", "The customer was charged twice", duplicate)

	v.act(path(paid), "review", "reason", "refunded at the provider").says(t, http.StatusOK, "Your review is recorded")
	s.catchUp()
	v.get("/operations?attention=discrepancy").says(t, http.StatusOK, "No operation matches")
}

func TestABreakIsFoundExplainedAndDownloaded(t *testing.T) {
	s := securedSite(t)
	s.pay(ledgertest.Adyen, "A-1")
	wrong := s.pay(ledgertest.Adyen, "=SUM(A1)")
	require.NoError(t, s.Sandbox.Misreport(string(wrong.ID), sandbox.Misreport{Amount: 4100}))
	s.settleAdyen()
	operator := s.signedIn("operator1")
	operator.get("/").says(t, http.StatusOK, "Breaks 1")
	require.Contains(t, s.visitor().get("/metrics").body, `ledger_open_breaks{kind="amount"} 1`)
	operator.get("/payouts").says(t, http.StatusOK, "adyen-main", "83.00")
	require.Len(t, download(t, operator, "/payouts.csv"), 2)
	operator.get("/payouts?to=2001-01-01").says(t, http.StatusOK, "No payout matches")

	list := operator.get("/breaks?kind=amount")
	list.says(t, http.StatusOK, "Amount differs adyen-main Open 42.00 EUR 41.00 EUR =SUM(A1)")
	address := list.find(t, `href="(/breaks/break_\w+)"`)
	s.signedIn("support").act(address, "explain", "reason", "rounding").says(t, http.StatusForbidden, "Your role may not explain")
	operator.act(address, "explain", "reason", "@finance agreed a discount").says(t, http.StatusOK, "Your explanation is recorded",
		"Explained", "By operator1", "@finance agreed a discount")
	operator.get("/breaks?kind=amount").says(t, http.StatusOK, "No break matches")

	rows := download(t, operator, "/breaks.csv?kind=amount&status=explained")
	require.Len(t, rows, 2)
	require.Subset(t, rows[1], []string{"'=SUM(A1)", "'@finance agreed a discount"}, strings.Join(rows[1], ","))
}
