package providertest

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/sandbox"
)

// faultCase is what a fault must be called, and whether a resend then gets an answer.
type faultCase struct {
	kind     sandbox.FaultKind
	class    events.Class // Empty where providers differ.
	advice   events.Advice
	recovers bool
}

var faultCases = []faultCase{
	{sandbox.DisconnectBefore, events.ClassAmbiguous, events.AdviceRetry, true},
	{sandbox.DisconnectAfter, events.ClassAmbiguous, events.AdviceRetry, true},
	{sandbox.BadGateway, events.ClassAmbiguous, events.AdviceRetry, true},
	{sandbox.BadGatewayAfter, events.ClassAmbiguous, events.AdviceRetry, true},
	{sandbox.Redirect, events.ClassAmbiguous, "", true},
	{sandbox.Unavailable, "", events.AdviceRetry, true},
	{sandbox.RateLimited, events.ClassRejected, events.AdviceRetry, true},
	{sandbox.LockTimeout, events.ClassRejected, events.AdviceRetry, true},
	{sandbox.Unauthorized, events.ClassRejected, "", true},
	{sandbox.ValidationError, events.ClassRejected, "", true},
	{sandbox.StoredRejection, events.ClassRejected, "", false},
	{sandbox.StoredErrorBefore, events.ClassAmbiguous, events.AdviceStop, false},
	{sandbox.StoredErrorAfter, events.ClassAmbiguous, events.AdviceStop, false},
	{sandbox.StoredErrorThenEffect, events.ClassAmbiguous, events.AdviceStop, false},
}

func runFaults(t *testing.T, subject Subject) {
	for _, kind := range []events.Kind{events.KindPayment, events.KindCapture, events.KindCancel, events.KindRefund} {
		for _, fault := range faultCases {
			t.Run(string(kind)+"/"+string(fault.kind), func(t *testing.T) {
				t.Parallel()
				a := Start(t, subject)
				meetFault(t, a, ready(a, kind), fault)
			})
		}
	}
}

// ready returns an operation whose next call moves money.
func ready(a *Account, kind events.Kind) providers.Target {
	switch kind {
	case events.KindPayment:
		return a.Create(Payment("pm_card"))
	case events.KindRefund:
		return Change(a.Pay(Payment("pm_card")), kind, "a", 1000)
	case events.KindCapture:
		return Change(a.Pay(Payment("pm_card", Manual)), kind, "", 1000)
	case events.KindCancel, events.KindDispute, events.KindTransfer, events.KindTransferReversal, events.KindPayout:
	}
	return Change(a.Pay(Payment("pm_card", Manual)), kind, "", 0)
}

// meetFault judges two attempts by the provider's own record of what they did.
func meetFault(t *testing.T, a *Account, target providers.Target, fault faultCase) {
	effectsBefore, requestsBefore := len(a.Sandbox.Effects()), a.Sandbox.Totals().Requests
	effects := func() int { return len(a.Sandbox.Effects()) - effectsBefore }
	a.Script(fault.kind)
	first := a.Execute(target)
	require.Equal(t, 1, a.Sandbox.Totals().Requests-requestsBefore, "one attempt is one request")
	require.False(t, first.Class.Answered())
	require.Equal(t, fault.advice, first.Advice)
	if fault.class != "" {
		require.Equal(t, fault.class, first.Class)
	}
	a.Sandbox.Advance(time.Hour)
	if first.Class != events.ClassAmbiguous {
		require.Zero(t, effects(), "a refused attempt took effect")
	}

	switch second := a.Execute(target); {
	case fault.recovers:
		require.Contains(t, []events.Class{events.ClassSucceeded, events.ClassAccepted}, second.Class)
		require.Equal(t, 1, effects())
	case first.Class == events.ClassAmbiguous:
		require.Equal(t, events.ClassAmbiguous, second.Class)
		require.LessOrEqual(t, effects(), 1)
	default:
		require.Contains(t, []events.Class{events.ClassRejected, events.ClassFailed}, second.Class)
		require.Zero(t, effects())
	}
}

func waitsForKeyInUse(t *testing.T, a *Account) {
	payment := a.Create(Payment("pm_card"))
	call := providers.Call{Target: payment, Step: events.StepExecute}
	before, outgoing := a.Sandbox.Totals().Requests, a.outgoing(call)
	a.Script(sandbox.HoldInFlight)
	ctx, abandon := context.WithCancel(t.Context())
	defer abandon()
	first := make(chan providers.Reply, 1)
	go func() { first <- a.Transport.Send(ctx, outgoing) }()
	require.Eventually(t, func() bool { return a.Sandbox.Totals().Requests > before }, patience, time.Millisecond)
	abandon()
	require.Equal(t, events.ClassAmbiguous, a.Classify(call, <-first).Class)

	second := a.Send(call)
	require.Equal(t, events.ClassAmbiguous, second.Class)
	require.Equal(t, events.AdviceRetry, second.Advice)
	a.Sandbox.Release()
	require.Equal(t, events.ClassSucceeded, a.Send(call).Class)
	require.Equal(t, 1, a.Sandbox.Charges(string(payment.Operation)))
}

func keepsKeys(t *testing.T, a *Account) {
	refund := ready(a, events.KindRefund)
	a.Execute(refund)
	a.Sandbox.Advance(a.Contract().KeyRetention - 10*time.Minute)
	a.Execute(refund)
	require.Equal(t, 1, a.Sandbox.Refunds(string(refund.Operation)))
	a.Sandbox.Advance(20 * time.Minute)
	a.Execute(refund)
	require.Equal(t, 2, a.Sandbox.Refunds(string(refund.Operation)), "the contract is shorter than it need be")
}
