package scenarios

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/apitest"
)

const rightToSubmit = "ledger.money_out.submit"

// withTreasury runs the shipped nats.conf as its comment says to change it, and then with the pairs of texts replaced.
func withTreasury(t *testing.T, replacements ...string) setting {
	t.Helper()
	shipped, err := os.ReadFile("../../nats.conf")
	require.NoError(t, err)
	conf := regexp.MustCompile(`(?s)# \{user: treasury.*?\]\}\}`).ReplaceAllStringFunc(string(shipped), func(user string) string {
		return strings.NewReplacer("# ", "", "$TREASURY_NATS_PASSWORD", `"test-treasury"`).Replace(user)
	})
	for i := 0; i < len(replacements); i += 2 {
		require.Contains(t, conf, replacements[i])
		conf = strings.ReplaceAll(conf, replacements[i], replacements[i+1])
	}
	path := filepath.Join(t.TempDir(), "nats.conf")
	require.NoError(t, os.WriteFile(path, []byte(conf), 0o600))
	return func(c *config.Config) {
		withRoles(c)
		c.NATS.ConfigFile, c.API.Listen = path, demo.AnyPort
	}
}

func moneyOutIntent(kind events.Kind, reference string) events.Intent {
	return events.Intent{OrderID: orderID, Type: kind, Reference: reference, Account: stripe, Amount: 100, Currency: "EUR", Destination: "acct_seller"}
}

func (s *shop) postAs(user, path string, body any) apitest.Reply {
	s.t.Helper()
	data, err := json.Marshal(body)
	s.NoError(err)
	return apitest.New(s.t, s.Server.APIURL()).As(user, "test-"+user).Call("POST "+path, string(data))
}

// cannotSubmit tries every way in, as a user.
func (s *shop) cannotSubmit(user string, intent events.Intent) {
	s.t.Helper()
	_, err := s.as(user).Submit(s.t.Context(), intent, 0)
	refusal := s.refusal(err, client.ErrForbidden)
	s.Equal(rightToSubmit, refusal.Right)
	s.Contains(refusal.Message, rightToSubmit)

	reply := s.postAs(user, "/v1/operations", intent)
	s.Equal(http.StatusForbidden, reply.Status)
	s.Contains(string(reply.Body), rightToSubmit)

	auditor := s.as("auditor")
	before := len(logged[events.IntentRefused](auditor))
	s.NoError(s.as(user).Publish(s.t.Context(), "money_out", intent))
	var refused []events.IntentRefused
	s.await("the refusal", func() bool { refused = logged[events.IntentRefused](auditor); return len(refused) > before })
	s.Contains(refused[before].Message, rightToSubmit)
}

func (s *shop) moneyOutSent() int {
	totals := s.Sandbox.Totals()
	return totals.Transfers + totals.TransferReversals + totals.Payouts
}

func TestAServiceCannotSendMoneyOut(t *testing.T) {
	s := open(t, stripe, withTreasury(t))
	s.expect(s.payment(), events.StateSucceeded)
	treasury, transfer := s.as("treasury"), moneyOutIntent(events.KindTransfer, "share")
	sent := treasury.expect(transfer, events.StateSucceeded)
	s.EqualValues("treasury", s.eventsOf(sent, "operation.requested")[0].Actor)
	s.Script(sandbox.Fault{Call: sandbox.CallTransfer, Kind: sandbox.ValidationError})
	successor := moneyOutIntent(events.KindTransfer, "second")
	successor.Supersedes = treasury.expect(successor, events.StateRejected).ID
	reversal := events.Intent{OrderID: orderID, Type: events.KindTransferReversal, Reference: "back", Amount: 10, Transfer: sent.ID}

	for _, intent := range []events.Intent{transfer, successor, reversal, moneyOutIntent(events.KindPayout, "run")} {
		s.cannotSubmit("service", intent)
	}
	// Nor can the types that it may send be made to act on money out.
	for _, params := range []events.JSON{`{"destination":"acct_seller"}`, `{"transfer":"tr_1"}`, `{"origin":"customer_balance"}`, `{"transfer_data":{"amount":1}}`} {
		intent := refund("r", 100)
		intent.ProviderParams = params
		s.refuses(intent, client.ErrInvalidRequest)
	}
	disguised := refund("second", 100)
	disguised.Supersedes = successor.Supersedes
	for _, intent := range []events.Intent{disguised, {OrderID: orderID, Type: events.KindRefund, Reference: "r", Amount: 100, PaymentID: sent.ID}} {
		_, err := s.Submit(s.t.Context(), intent, 0)
		s.Error(err)
	}
	s.Equal(1, s.moneyOutSent())

	s.Equal(http.StatusOK, s.postAs("treasury", "/v1/operations", successor).Status)
	treasury.expect(successor, events.StateSucceeded)
	treasury.expect(reversal, events.StateSucceeded)
	s.Equal(3, s.moneyOutSent())
}

func TestWildcardsFromBeforeMoneyOutDoNotOpenIt(t *testing.T) {
	t.Parallel()
	const right = `"ledger.api.submit", "ledger.api.adopt"`
	for name, changes := range map[string][]string{
		"every verb and source":       {right, `"ledger.api.>"`, `"ledger.intents.*"`, `"ledger.intents.>"`},
		"everything, without imports": {right, `"ledger.>"`, "      $MONEY_OUT\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, stripe, withTreasury(t, changes...))
			s.expect(s.payment(), events.StateSucceeded)
			s.cannotSubmit("service", moneyOutIntent(events.KindTransfer, "share"))
			s.Zero(s.moneyOutSent())
		})
	}
}

func TestResendingOrResolvingMoneyOutTakesItsRight(t *testing.T) {
	s := open(t, stripe, withTreasury(t, "SUPPORT_RIGHTS = {allow: [", `SUPPORT_RIGHTS = {allow: ["ledger.api.>",`))
	s.expect(s.payment(), events.StateSucceeded)
	op, older := s.as("treasury").lose(moneyOutIntent(events.KindTransfer, "share"), sandbox.DisconnectBefore), s.as("support")

	_, err := older.Resend(s.t.Context(), op.ID, "again")
	s.Equal("ledger.money_out.resend", s.refusal(err, client.ErrForbidden).Right)
	_, err = older.Resolve(s.t.Context(), op.ID, notCharged, true)
	s.Equal("ledger.money_out.resolve", s.refusal(err, client.ErrForbidden).Right)
	resend, reason := "/v1/operations/"+string(op.ID)+"/resend", map[string]string{"reason": "again"}
	s.Contains(string(s.postAs("support", resend, reason).Body), "ledger.money_out.resend")
	s.Empty(s.is(op, events.StateUnknown).OverrideProposedBy)
	s.Zero(s.moneyOutSent())

	operator := s.as("operator1")
	s.EqualValues("operator1", s.must(operator.Resolve(s.t.Context(), op.ID, notCharged, true)).OverrideProposedBy)
	s.Equal(http.StatusOK, s.postAs("operator1", resend, reason).Status)
	s.UntilState(op.ID, events.StateSucceeded)
	s.Equal(1, s.moneyOutSent())
}
