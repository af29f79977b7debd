package providertest

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/sandbox"
)

// requirePaid finds the news that an automatic payment took its money.
func requirePaid(t *testing.T, findings []events.Finding, payment providers.Target) {
	t.Helper()
	for _, f := range findings {
		if f.Kind == events.KindPayment && (f.Status == events.StatusAuthorized || f.Status == events.StatusSucceeded) {
			require.Equal(t, payment.Operation, f.Operation)
			require.Equal(t, payment.Intent.Money(), f.Money)
			require.NotEmpty(t, f.Reference)
			return
		}
	}
	require.Fail(t, "the payment is not paid", "%+v", findings)
}

// complete performs a change and returns its success, whether the reply or a webhook brings it.
func complete(t *testing.T, a *Account, change providers.Target) events.Finding {
	t.Helper()
	result := a.Execute(change)
	require.Contains(t, []events.Class{events.ClassSucceeded, events.ClassAccepted}, result.Class)
	found := Find(t, append(result.Findings, a.Heard()...), change.Intent.Type, events.StatusSucceeded)
	require.Equal(t, change.Operation, found.Operation)
	require.Equal(t, change.Payment.Reference, found.Payment)
	return found
}

func paysOnce(t *testing.T, a *Account) {
	payment := a.Create(Payment("pm_card"))
	require.Zero(t, a.Sandbox.Totals().Charges)
	first, again := a.Execute(payment), a.Execute(payment)
	require.Equal(t, events.ClassSucceeded, first.Class)
	require.Equal(t, first.Findings, again.Findings)
	requirePaid(t, first.Findings, payment)
	requirePaid(t, a.Heard(), payment)
	require.Equal(t, 1, a.Sandbox.Charges(string(payment.Operation)))
}

func declines(t *testing.T, a *Account) {
	payment := a.Create(Payment("pm_declined"))
	result := a.Execute(payment)
	require.Equal(t, events.ClassFailed, result.Class)
	require.NotEmpty(t, result.Reason)
	require.Equal(t, payment.Operation, Find(t, a.Heard(), events.KindPayment, events.StatusFailed).Operation)
	require.Zero(t, a.Sandbox.Totals().Charges)
}

func acceptsSlowPayments(t *testing.T, a *Account) {
	payment := a.Create(Payment("pm_slow"))
	result := a.Execute(payment)
	require.Equal(t, events.ClassAccepted, result.Class)
	Find(t, result.Findings, events.KindPayment, events.StatusProcessing)
	a.Sandbox.Advance(2 * time.Hour)
	requirePaid(t, a.Heard(), payment)
}

func followsActions(t *testing.T, a *Account) {
	payment := a.Create(Payment("pm_3ds", func(i *events.Intent) { i.ReturnURL = "https://shop.invalid/return" }))
	result := a.Execute(payment)
	require.Equal(t, events.ClassAccepted, result.Class)
	Find(t, result.Findings, events.KindPayment, events.StatusRequiresAction)
	fetched, err := a.NextAction(t.Context(), a.Transport, payment.Reference)
	require.NoError(t, err)
	require.NotEqual(t, fetched == "", result.Action == "", "the action is either stored or fetched")
	for _, stored := range []any{result, a.Receipts()} {
		text, err := json.Marshal(stored)
		require.NoError(t, err)
		require.NotContains(t, string(text), "secret")
	}

	details, err := a.Sandbox.CompleteAction(string(payment.Operation))
	require.NoError(t, err)
	if a.Contract().TakesDetails {
		text, err := json.Marshal(details)
		require.NoError(t, err)
		requirePaid(t, a.Send(providers.Call{Target: payment, Step: events.StepDetails, Details: events.JSON(text)}).Findings, payment)
	}
	requirePaid(t, a.Heard(), payment)
}

func captures(t *testing.T, a *Account) {
	payment := a.Pay(Payment("pm_card", Manual))
	require.Equal(t, payment.Intent.Money(), Find(t, a.Heard(), events.KindPayment, events.StatusAuthorized).Money)
	require.Equal(t, sandbox.EffectAuthorisation, a.Sandbox.Effects()[0].Kind)
	capture := Change(payment, events.KindCapture, "", 3000)
	require.Equal(t, capture.Intent.Money(), complete(t, a, capture).Money)
	a.Execute(capture)
	require.Equal(t, 1, a.Sandbox.Totals().Captures)
}

func cancels(t *testing.T, a *Account) {
	complete(t, a, Change(a.Pay(Payment("pm_card", Manual)), events.KindCancel, "", 0))
	require.False(t, a.Sandbox.Effects()[0].Stands)
}

func expires(t *testing.T, a *Account) {
	payment := a.Pay(Payment("pm_card", Manual))
	a.Sandbox.Advance(a.Contract().HoldLifetime + time.Minute)
	found := Find(t, a.Heard(), events.KindPayment, events.StatusCanceled)
	require.Equal(t, events.ReasonExpired, found.Reason)
	require.Equal(t, payment.Reference, found.Reference)
}

func refunds(t *testing.T, a *Account) {
	payment := a.Pay(Payment("pm_card"))
	first, second := Change(payment, events.KindRefund, "a", 2000), Change(payment, events.KindRefund, "b", 2000)
	one, other := complete(t, a, first), complete(t, a, second)
	require.NotEqual(t, one.Reference, other.Reference)
	require.Equal(t, first.Intent.Money(), one.Money)
	require.Equal(t, one.Reference, a.Execute(first).Findings[0].Reference)
	require.Equal(t, 2, a.Sandbox.Totals().Refunds)
}

func undoesRefunds(t *testing.T, a *Account) {
	refund := Change(a.Pay(Payment("pm_card")), events.KindRefund, "a", 2000)
	done := complete(t, a, refund)
	require.NoError(t, a.Sandbox.FailRefund(string(refund.Operation)))
	undone := Find(t, a.Heard(), events.KindRefund, events.StatusUndone)
	require.NotEmpty(t, undone.Reason)
	undone.Status, undone.Reason = done.Status, done.Reason
	require.Equal(t, done, undone)
}

func findsOutsideRefunds(t *testing.T, a *Account) {
	payment := a.Pay(Payment("pm_card"))
	reference, err := a.Sandbox.RefundOutside(string(payment.Operation), 700)
	require.NoError(t, err)
	found := Find(t, a.Heard(), events.KindRefund, events.StatusSucceeded)
	require.Equal(t, events.Reference(reference), found.Reference)
	require.Equal(t, payment.Reference, found.Payment)
	require.Equal(t, events.Amount(700), found.Amount)
}

func followsDisputes(t *testing.T, a *Account) {
	payment := a.Pay(Payment("pm_card"))
	require.NoError(t, a.Sandbox.OpenDispute(string(payment.Operation)))
	taken := Find(t, a.Heard(), events.KindDispute, events.StatusSucceeded)
	require.Equal(t, payment.Reference, taken.Payment)
	require.Equal(t, payment.Intent.Money(), taken.Money)
	require.NoError(t, a.Sandbox.CloseDispute(string(payment.Operation), true))
	require.True(t, slices.ContainsFunc(a.Heard(), func(f events.Finding) bool {
		return f.Reference == taken.Reference && (f.Status == events.StatusUndone || f.Status == events.StatusWon)
	}), "the money came back")
}

func convertsAmounts(t *testing.T, a *Account) {
	for i, currency := range []events.Currency{"USD", "JPY", "ISK", "UGX", "CLP", "IDR", "CVE", "MGA", "KWD", "IQD", "HUF"} {
		payment := a.Create(Payment("pm_card", func(intent *events.Intent) {
			intent.OrderID, intent.Amount, intent.Currency = events.OrderID(currency), 279000, currency
		}))
		requirePaid(t, a.Execute(payment).Findings, payment)
		requirePaid(t, a.Heard(), payment)
		require.Equal(t, int64(279000), a.Sandbox.Effects()[i].Amount, currency)
	}
}

func looksOnly(t *testing.T, a *Account) {
	payment := a.Pay(Payment("pm_card"))
	before := len(a.Sandbox.Requests(""))
	for _, target := range []providers.Target{payment, Known(payment, "")} {
		answer := a.Query(t.Context(), a.Transport, target)
		require.NotEmpty(t, answer.Rule)
		if a.Contract().Queryable {
			require.Equal(t, events.QueryFound, answer.Result)
			requirePaid(t, answer.Findings, payment)
		} else {
			require.Equal(t, events.QueryUnsupported, answer.Result)
		}
	}
	for _, request := range a.Sandbox.Requests("")[before:] {
		require.Equal(t, http.MethodGet, request.Method)
	}
}
