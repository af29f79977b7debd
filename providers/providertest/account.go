// Package providertest is the conformance suite that every adapter passes,
// against its simulated provider over real HTTP.
package providertest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/sandbox"
)

const (
	namespace = "providertest"
	// patience bounds every wait. Nothing that works comes near it.
	patience = time.Minute
)

// Subject is an adapter and its simulated provider.
type Subject struct {
	New func(providers.Settings) (providers.Provider, error)
	// Settings suit the sandbox's defaults. The suite sets BaseURL.
	Settings providers.Settings
	Handler  func(*sandbox.Sandbox) http.Handler
	// OtherSecret is a well-formed webhook secret that the sandbox does not use.
	OtherSecret string
	// KeyLengthMax is the longest idempotency key that the provider takes.
	KeyLengthMax int
}

// Account is an adapter connected to a sandbox of its own.
type Account struct {
	providers.Provider
	Sandbox   *sandbox.Sandbox
	Transport providers.Transport
	Settings  providers.Settings
	subject   Subject
	t         *testing.T
}

// Start serves a sandbox on loopback until the test ends.
func Start(t *testing.T, subject Subject) *Account {
	t.Helper()
	a := &Account{Sandbox: sandbox.New(sandbox.Options{Seed: 1}), Settings: subject.Settings, subject: subject, t: t}
	server, transport := httptest.NewServer(subject.Handler(a.Sandbox)), providers.NewHTTPTransport(4)
	t.Cleanup(func() {
		a.Sandbox.Release()
		transport.Close()
		server.Close()
	})
	a.Settings.BaseURL, a.Settings.Live, a.Transport = server.URL, new(false), transport
	var err error
	a.Provider, err = subject.New(a.Settings)
	require.NoError(t, err)
	a.Sandbox.DueWebhooks()
	return a
}

// Payment returns a payment of 42.00 EUR. The sandbox acts on words in the method's name.
func Payment(method string, changes ...func(*events.Intent)) providers.Target {
	intent := events.Intent{
		OrderID: "order 1/ü&=", Type: events.KindPayment, Amount: 4200, Currency: "EUR", Customer: "cus_1",
		PaymentMethod: method, Capture: events.CaptureAutomatic,
	}
	for _, change := range changes {
		change(&intent)
	}
	id := events.NewOperationID(namespace, intent.OrderID, intent.Type, "", 0)
	return providers.Target{Operation: id, Intent: intent, Payment: providers.Payment{Operation: id, Intent: intent}}
}

// Manual makes a Payment only hold the money.
func Manual(intent *events.Intent) { intent.Capture = events.CaptureManual }

// Change returns a capture, cancel or refund of a payment.
func Change(payment providers.Target, kind events.Kind, reference string, amount events.Amount) providers.Target {
	order := payment.Intent.OrderID
	return providers.Target{
		Operation: events.NewOperationID(namespace, order, kind, reference, 0),
		Intent:    events.Intent{OrderID: order, Type: kind, Reference: reference, Amount: amount, Currency: payment.Intent.Currency},
		Payment:   payment.Payment,
	}
}

// Known returns a payment once the provider's reference for it is known.
func Known(payment providers.Target, reference events.Reference) providers.Target {
	payment.Reference, payment.Payment.Reference = reference, reference
	return payment
}

// Send makes one attempt at a call, under the call's own key.
func (a *Account) Send(call providers.Call) events.Classification {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), patience)
	defer cancel()
	result := a.Classify(call, a.Transport.Send(ctx, a.outgoing(call)))
	CheckClassification(a.t, call, result)
	return result
}

func (a *Account) outgoing(call providers.Call) providers.Outgoing {
	a.t.Helper()
	require.NoError(a.t, a.Check(call.Intent))
	request, err := a.Prepare(call)
	require.NoError(a.t, err)
	return a.Address(request, call.Operation.Key(events.CallID{Step: call.Step}))
}

// Execute makes one attempt at the call that performs an operation.
func (a *Account) Execute(target providers.Target) events.Classification {
	a.t.Helper()
	return a.Send(providers.Call{Target: target, Step: events.StepExecute})
}

// Create brings a payment as far as the call that moves money.
func (a *Account) Create(payment providers.Target) providers.Target {
	a.t.Helper()
	if !a.Contract().TwoStep {
		return payment
	}
	result := a.Send(providers.Call{Target: payment, Step: events.StepCreate})
	require.Equal(a.t, events.ClassAccepted, result.Class)
	return Known(payment, Find(a.t, result.Findings, events.KindPayment, events.StatusCreated).Reference)
}

// Pay performs a payment that must succeed.
func (a *Account) Pay(payment providers.Target) providers.Target {
	a.t.Helper()
	result := a.Execute(a.Create(payment))
	require.Equal(a.t, events.ClassSucceeded, result.Class)
	return Known(payment, result.Findings[0].Reference)
}

// Script gives the sandbox's next request a fault.
func (a *Account) Script(kind sandbox.FaultKind) {
	a.t.Helper()
	require.NoError(a.t, a.Sandbox.Script(sandbox.Fault{Kind: kind}))
}

// Receipts reads the webhooks that are due.
func (a *Account) Receipts() []events.Receipt {
	a.t.Helper()
	var all []events.Receipt
	for _, webhook := range a.Sandbox.DueWebhooks() {
		receipts, err := a.ReadWebhook(webhook.Header, webhook.Body, time.Now())
		require.NoError(a.t, err, webhook.Event)
		CheckReceipts(a.t, receipts)
		all = append(all, receipts...)
	}
	return all
}

// Heard returns the findings of the webhooks that are due.
func (a *Account) Heard() []events.Finding {
	a.t.Helper()
	var found []events.Finding
	for _, receipt := range a.Receipts() {
		found = append(found, receipt.Findings...)
	}
	return found
}

// Find returns the first finding of a kind and status, which must exist.
func Find(t *testing.T, findings []events.Finding, kind events.Kind, status events.Status) events.Finding {
	t.Helper()
	i := slices.IndexFunc(findings, func(f events.Finding) bool { return f.Kind == kind && f.Status == status })
	require.GreaterOrEqual(t, i, 0, "no %s is %s in %+v", kind, status, findings)
	return findings[i]
}
