package stripe_test

import (
	"encoding/json"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/providertest"
	"github.com/opledger/opledger/providers/sandbox"
)

func start(t *testing.T) *providertest.Account {
	t.Parallel()
	return providertest.Start(t, subject)
}

// statusOf queries an operation and returns what was found of it, if anything.
func statusOf(t *testing.T, a *providertest.Account, target providers.Target) events.Status {
	t.Helper()
	answer := a.Query(t.Context(), a.Transport, target)
	require.Equal(t, events.QueryFound, answer.Result)
	for _, f := range answer.Findings {
		if f.Operation == target.Operation && f.Kind == target.Intent.Type {
			return f.Status
		}
	}
	return ""
}

func TestALaggingSearchIsNoEvidence(t *testing.T) {
	a := start(t)
	require.NoError(t, a.Sandbox.SetBehavior(sandbox.Behavior{SearchLag: time.Hour, StripePageSize: 1}))
	guest := providertest.Payment("pm_1", func(i *events.Intent) { i.OrderID, i.Customer = "guest", "" })
	a.Pay(guest)
	require.Equal(t, events.StatusQueried{Result: events.QueryNotFound, Rule: "stripe.search_empty"}, a.Query(t.Context(), a.Transport, guest))

	regular := providertest.Payment("pm_1")
	a.Pay(regular)
	a.Pay(providertest.Payment("pm_1", func(i *events.Intent) { i.OrderID = "newer" }))
	require.Equal(t, events.StatusSucceeded, statusOf(t, a, regular), "the customer's list has no lag")

	a.Sandbox.Advance(2 * time.Hour)
	require.Equal(t, events.StatusSucceeded, statusOf(t, a, guest))
}

func TestASearchFindsDuplicatesOnEveryPage(t *testing.T) {
	a := start(t)
	require.NoError(t, a.Sandbox.SetBehavior(sandbox.Behavior{StripePageSize: 1}))
	payment := providertest.Payment("pm_1")
	first := a.Pay(payment)
	second, err := a.Sandbox.ChargeOutside(sandbox.OutsideCharge{
		Provider: sandbox.Stripe, OperationID: string(payment.Operation), Amount: 4200, Currency: "EUR",
	})
	require.NoError(t, err)
	var references []events.Reference
	for _, f := range a.Query(t.Context(), a.Transport, payment).Findings {
		references = append(references, f.Reference)
	}
	require.ElementsMatch(t, []events.Reference{first.Reference, events.Reference(second)}, references)
}

func TestAQueryAfterAStoredErrorShowsWhatHappened(t *testing.T) {
	for fault, want := range map[sandbox.FaultKind][]events.Status{
		sandbox.StoredErrorAfter:  {events.StatusSucceeded, events.StatusSucceeded, events.StatusSucceeded, events.StatusSucceeded},
		sandbox.StoredErrorBefore: {events.StatusCreated, "", "", ""},
	} {
		t.Run(string(fault), func(t *testing.T) {
			a := start(t)
			order := func(id events.OrderID) func(*events.Intent) { return func(i *events.Intent) { i.OrderID = id } }
			for i, target := range []providers.Target{
				a.Create(providertest.Payment("pm_1")),
				providertest.Change(a.Pay(providertest.Payment("pm_1", order("a"), providertest.Manual)), events.KindCapture, "", 1000),
				providertest.Change(a.Pay(providertest.Payment("pm_1", order("b"), providertest.Manual)), events.KindCancel, "", 0),
				providertest.Change(a.Pay(providertest.Payment("pm_1", order("c"))), events.KindRefund, "a", 4200),
			} {
				a.Script(fault)
				require.Equal(t, events.ClassAmbiguous, a.Execute(target).Class)
				require.Equal(t, want[i], statusOf(t, a, target), target.Intent.Type)
			}
		})
	}
}

func TestARefundIsPrecludedOnlyOnceTooLittleIsLeft(t *testing.T) {
	a := start(t)
	payment := a.Pay(providertest.Payment("pm_1"))
	refund := providertest.Change(payment, events.KindRefund, "a", 1000)
	_, err := a.Sandbox.RefundOutside(string(payment.Operation), 3200)
	require.NoError(t, err)
	require.Empty(t, statusOf(t, a, refund))

	last, err := a.Sandbox.RefundOutside(string(payment.Operation), 1000)
	require.NoError(t, err)
	require.Equal(t, events.Rule("stripe.state_conflict"), a.Execute(refund).Rule)
	require.Equal(t, events.StatusPrecluded, statusOf(t, a, refund))

	require.NoError(t, a.Sandbox.FailRefund(last))
	require.Empty(t, statusOf(t, a, refund), "a failed refund uses up nothing")
}

func TestOurRefundIsFoundOnALaterPageOrNotJudged(t *testing.T) {
	a := start(t)
	payment := a.Pay(providertest.Payment("pm_1"))
	ours := providertest.Change(payment, events.KindRefund, "ours", 3100)
	a.Execute(ours)
	for i := range 11 {
		a.Execute(providertest.Change(payment, events.KindRefund, strconv.Itoa(i), 100))
	}
	require.NoError(t, a.Sandbox.SetBehavior(sandbox.Behavior{StripePageSize: 2}))
	require.Equal(t, events.StatusSucceeded, statusOf(t, a, ours))

	require.NoError(t, a.Sandbox.SetBehavior(sandbox.Behavior{StripePageSize: 1}))
	answer := a.Query(t.Context(), a.Transport, providertest.Change(payment, events.KindRefund, "absent", 4000))
	require.Equal(t, events.QueryFailed, answer.Result)
	require.Equal(t, events.Rule("stripe.too_many_pages"), answer.Rule)
	for _, f := range answer.Findings {
		require.Equal(t, events.StatusSucceeded, f.Status)
	}
}

func TestAHoldThatEndedElsewhereDecidesOurCaptureAndCancel(t *testing.T) {
	for name, want := range map[string]events.Status{"captured": events.StatusFailed, "expired": events.StatusSucceeded} {
		t.Run(name, func(t *testing.T) {
			a := start(t)
			payment := a.Pay(providertest.Payment("pm_1", providertest.Manual))
			var err error
			if name == "captured" {
				_, err = a.Sandbox.CaptureOutside(string(payment.Operation), 0)
			} else {
				err = a.Sandbox.ExpireHold(string(payment.Operation))
			}
			require.NoError(t, err)
			capture := providertest.Change(payment, events.KindCapture, "", 500)
			require.Equal(t, events.ClassAmbiguous, a.Execute(capture).Class)
			require.Equal(t, events.StatusPrecluded, statusOf(t, a, capture))
			require.Equal(t, want, statusOf(t, a, providertest.Change(payment, events.KindCancel, "", 0)))
		})
	}
}

func TestSeveralCapturesDoNotEachClaimTheTotal(t *testing.T) {
	a := start(t)
	payment := a.Pay(providertest.Payment("pm_1", providertest.Manual))
	first, second := providertest.Change(payment, events.KindCapture, "a", 1000), providertest.Change(payment, events.KindCapture, "b", 2000)
	first.Intent.ProviderParams = `{"final_capture":false}`
	found := a.Execute(first).Findings
	require.Equal(t, events.Amount(1000), providertest.Find(t, found, events.KindCapture, events.StatusSucceeded).Amount)
	require.Equal(t, events.Amount(4200), providertest.Find(t, found, events.KindPayment, events.StatusAuthorized).Amount)
	require.Empty(t, statusOf(t, a, second))

	found = a.Execute(second).Findings
	require.Equal(t, events.Amount(3000), providertest.Find(t, found, events.KindPayment, events.StatusSucceeded).Amount)
	for _, capture := range []providers.Target{first, second} {
		require.Contains(t, found, events.Finding{
			Kind: events.KindCapture, Status: events.StatusSucceeded, Operation: capture.Operation, Payment: payment.Reference,
		})
	}
}

func TestAFailedQueryFindsNothing(t *testing.T) {
	a := start(t)
	payment := a.Pay(providertest.Payment("pm_1"))
	for _, fault := range []sandbox.FaultKind{sandbox.DisconnectBefore, sandbox.Unauthorized, sandbox.RateLimited, sandbox.BadGateway} {
		a.Script(fault)
		require.Equal(t, events.StatusQueried{Result: events.QueryFailed, Rule: "stripe.query_failed"}, a.Query(t.Context(), a.Transport, payment))
	}
	missing := a.Query(t.Context(), a.Transport, providertest.Known(payment, "pi_other"))
	require.Equal(t, events.StatusQueried{Result: events.QueryNotFound, Rule: "stripe.no_such_intent"}, missing)
}

func TestTheBrowserConfirmsWithAFetchedSecret(t *testing.T) {
	a := start(t)
	payment := a.Create(providertest.Payment(""))
	text, err := a.NextAction(t.Context(), a.Transport, payment.Reference)
	require.NoError(t, err)
	var next map[string]string
	require.NoError(t, json.Unmarshal([]byte(text), &next))
	require.Equal(t, "confirm_payment", next["type"])
	require.Contains(t, next["client_secret"], payment.Reference+"_secret_")

	require.NoError(t, a.Sandbox.ConfirmInBrowser(string(payment.Operation), "pm_1"))
	text, err = a.NextAction(t.Context(), a.Transport, payment.Reference)
	require.NoError(t, err)
	require.Empty(t, text)
	late := a.Send(providers.Call{Target: payment, Step: events.StepClose})
	require.Equal(t, events.ClassAmbiguous, late.Class)
	providertest.Find(t, late.Findings, events.KindPayment, events.StatusSucceeded)
}

func TestAClosedIntentCannotBeConfirmed(t *testing.T) {
	a := start(t)
	payment := a.Create(providertest.Payment("pm_declined"))
	require.Equal(t, events.ClassFailed, a.Execute(payment).Class)
	require.Equal(t, events.ClassSucceeded, a.Send(providers.Call{Target: payment, Step: events.StepClose}).Class)
	require.Error(t, a.Sandbox.ConfirmInBrowser(string(payment.Operation), "pm_1"))
}
