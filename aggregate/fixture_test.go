package aggregate_test

import (
	"errors"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
)

const (
	namespace events.Namespace = "test"
	// oneStep is shaped like Adyen, and twoStep like Stripe.
	oneStep events.AccountName = "one-step"
	twoStep events.AccountName = "two-step"
)

var (
	epoch     = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	ambiguous = events.Classification{Class: events.ClassAmbiguous, Rule: "test.timeout"}
	refused   = events.Classification{Class: events.ClassRejected, Rule: "test.unauthorized", Reason: "unauthorized"}
	notSent   = events.Classification{Class: events.ClassNotSent, Rule: "test.refused_connection"}
)

// world is one order. Each decision passes through its stored form, as after a restart.
type world struct {
	t      require.TestingT
	order  *aggregate.Order
	now    time.Time
	actor  events.Actor
	policy aggregate.Policy
	log    []events.Record
}

func newWorld(t require.TestingT) *world {
	return &world{t: t, order: &aggregate.Order{}, now: epoch, actor: events.ActorLedger, policy: aggregate.Policy{
		Limits:       calls.Limits{Scope: "scope", KeyRetention: 24 * time.Hour, MaxAttempts: 3, Budget: time.Hour, Timeout: 30 * time.Second},
		HoldLifetime: 7 * 24 * time.Hour, CancelWindow: 24 * time.Hour, FirstQuery: 5 * time.Second,
		CancelAfter: 15 * time.Minute, AbandonAfter: 12 * time.Hour,
	}}
}

func (w *world) policyOf(account events.AccountName) aggregate.Policy {
	policy := w.policy
	policy.TwoStep, policy.Queryable = account == twoStep, account == twoStep
	return policy
}

func (w *world) try(commands ...aggregate.Command) error {
	decision := aggregate.NewDecision(w.order, aggregate.Env{Namespace: namespace, Now: w.now, Actor: w.actor, Policy: w.policyOf})
	for _, command := range commands {
		if err := decision.Decide(command); err != nil {
			return err
		}
	}
	replayed := w.order.Clone()
	earlier := len(w.log)
	for _, record := range decision.Records() {
		record.Version = 1
		data, err := events.Encode(record)
		require.NoError(w.t, err)
		stored, err := events.Decode(data)
		require.NoError(w.t, err)
		w.log = append(w.log, stored)
	}
	require.Empty(w.t, replayed.Audit(namespace, w.log[earlier:]), "an audit must accept whatever is decided")
	require.Equal(w.t, decision.Order(), replayed, "the stored events must give the order that was decided")
	w.order = replayed
	return nil
}

func (w *world) do(commands ...aggregate.Command) { require.NoError(w.t, w.try(commands...)) }

func (w *world) refuses(command aggregate.Command, code aggregate.Code) aggregate.RefusalError {
	refusal, ok := errors.AsType[*aggregate.RefusalError](w.try(command))
	require.True(w.t, ok, "the command was taken")
	require.Equal(w.t, code, refusal.Code, refusal.Message)
	return *refusal
}

func (w *world) submit(intent events.Intent) events.OperationID {
	w.do(aggregate.Submit{Intent: intent})
	return w.order.Match(intent).ID
}

func (w *world) op(id events.OperationID) *aggregate.Operation { return w.order.Find(id) }

func (w *world) next(id events.OperationID) aggregate.Work {
	return w.op(id).Next(w.policyOf(w.op(id).Account))
}

// start waits until the operation's next attempt is due, and starts it.
func (w *world) start(id events.OperationID) {
	work := w.next(id)
	if work.At.After(w.now) {
		w.now = work.At
	}
	if work.Kind == aggregate.WorkPrepare {
		w.do(aggregate.Freeze{Operation: id, Request: events.Request{Path: "/" + work.Call.String(), Body: "frozen"}})
	}
	w.do(aggregate.StartAttempt{Operation: id})
}

func (w *world) attempt(id events.OperationID, results ...events.Classification) {
	for _, result := range results {
		w.start(id)
		work := w.next(id)
		require.Equal(w.t, aggregate.WorkAwait, work.Kind)
		w.do(aggregate.Classify{Operation: id, Call: work.Call, Attempt: w.op(id).Call(work.Call).Attempts(), Classification: result, Backoff: time.Second})
	}
}

func (w *world) hear(id events.OperationID, receipt events.ReceiptID, findings ...events.Finding) {
	w.do(aggregate.ReceiveWebhook{Account: w.op(id).Account, Receipt: events.Receipt{ID: receipt, Name: "test", Operation: id, Findings: findings}})
}

// paid returns a one-step payment of 100.00 that the provider knows as P.
func (w *world) paid(capture events.CaptureMode) events.OperationID {
	intent := payment(oneStep)
	intent.Capture = capture
	id := w.submit(intent)
	w.attempt(id, answer(ofPayment(id, "P", events.StatusAuthorized)))
	return id
}

func (w *world) unknown() events.OperationID {
	id := w.submit(payment(oneStep))
	w.attempt(id, ambiguous, ambiguous, ambiguous)
	require.Equal(w.t, events.StateUnknown, w.op(id).State)
	return id
}

func (w *world) discrepancies(id events.OperationID) []events.DiscrepancyKind {
	var kinds []events.DiscrepancyKind
	for _, d := range w.op(id).Discrepancies {
		kinds = append(kinds, d.Kind)
	}
	return kinds
}

func count[E events.Event](w *world) int {
	n := 0
	for _, record := range w.log {
		for _, event := range record.Events {
			if _, ok := event.(E); ok {
				n++
			}
		}
	}
	return n
}

func payment(account events.AccountName) events.Intent {
	return events.Intent{OrderID: "A-1", Type: events.KindPayment, Account: account, Amount: 10000, Currency: "EUR", PaymentMethod: "pm_1"}
}

func successor(of events.OperationID, account events.AccountName) events.Intent {
	intent := payment(account)
	intent.PaymentMethod, intent.Supersedes = "pm_2", of
	return intent
}

func change(kind events.Kind, reference string, amount events.Amount) events.Intent {
	return events.Intent{OrderID: "A-1", Type: kind, Reference: reference, Amount: amount}
}

func ofPayment(id events.OperationID, ref events.Reference, status events.Status) events.Finding {
	return events.Finding{Kind: events.KindPayment, Status: status, Operation: id, Reference: ref}
}

func ofChange(kind events.Kind, id events.OperationID, ref events.Reference, status events.Status) events.Finding {
	return events.Finding{Kind: kind, Status: status, Operation: id, Reference: ref, Payment: "P"}
}

func answer(finding events.Finding) events.Classification {
	return events.Classification{Class: events.ClassAccepted, Rule: "test.answered", Findings: []events.Finding{finding}}
}

func ofDispute(ref events.Reference, amount events.Amount, status events.Status) events.Finding {
	return worth(ofChange(events.KindDispute, "", ref, status), amount)
}

func worth(f events.Finding, amount events.Amount) events.Finding {
	if amount > 0 {
		f.Money = events.Money{Amount: amount, Currency: "EUR"}
	}
	return f
}
