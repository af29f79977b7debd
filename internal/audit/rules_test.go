package audit_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
)

type tampering func(*testing.T, forgery)

// replace puts other events in the place of an operation's last event of a type.
func replace[E events.Event](id events.OperationID, change func(*events.Record, E) []events.Event) tampering {
	return func(t *testing.T, f forgery) {
		for i := range slices.Backward(f) {
			for j, event := range slices.Backward(f[i].Events) {
				if typed, ok := event.(E); ok && f[i].Entity == id.Entity() {
					f[i].Events = slices.Replace(f[i].Events, j, j+1, change(&f[i], typed)...)
					return
				}
			}
		}
		require.FailNow(t, "no such event")
	}
}

func edit[E events.Event](id events.OperationID, change func(*E)) tampering {
	return replace(id, func(_ *events.Record, event E) []events.Event { change(&event); return []events.Event{event} })
}

func drop[E events.Event](id events.OperationID) tampering {
	return replace(id, func(*events.Record, E) []events.Event { return nil })
}

func repeat[E events.Event](id events.OperationID) tampering {
	return replace(id, func(_ *events.Record, event E) []events.Event { return []events.Event{event, event} })
}

func editRecord[E events.Event](id events.OperationID, change func(*events.Record)) tampering {
	return replace(id, func(record *events.Record, event E) []events.Event { change(record); return []events.Event{event} })
}

// Each forgery has whole chains and a true manifest, so only the replay can find it.
func TestEveryBrokenRuleIsFound(t *testing.T) {
	t.Parallel()
	idOf := readLog(t, recordedNow).idOf
	paymentOf := func(order events.OrderID) events.OperationID { return idOf(order, events.KindPayment, "", 0) }
	plain, unknown, overridden := paymentOf("plain"), paymentOf("unknown"), paymentOf("overridden")
	refund, capture, successor := idOf("refunded", events.KindRefund, "b", 0), idOf("captured", events.KindCapture, "", 0), idOf("declined", events.KindPayment, "", 1)
	askFor := func(id events.OperationID, amount events.Amount) tampering {
		return edit(id, func(e *events.OperationRequested) { e.Amount = amount; e.Fingerprint = e.Intent.Fingerprint() })
	}
	for _, c := range []struct {
		rule   int
		words  string
		tamper tampering
	}{
		{1, "requested a second time", repeat[events.OperationRequested](plain)},
		{2, "does not derive from the namespace", func(_ *testing.T, f forgery) { f[0].Events[0] = events.LedgerInitialized{Namespace: "live"} }},
		{2, "its key does not derive", edit(plain, func(e *events.OperationRequested) { e.Key = "fresh" })},
		{2, "the key of its call", edit(plain, func(e *events.RequestFrozen) { e.Key = "fresh" })},
		{3, "do not match its fingerprint", edit(plain, func(e *events.OperationRequested) { e.Customer = "cus_2" })},
		{3, "never frozen", drop[events.RequestFrozen](plain)},
		{3, "frozen a second time", repeat[events.RequestFrozen](plain)},
		{3, "another order, type, account or amount", askFor(plain, 100)},
		{4, "was never started", drop[events.AttemptStarted](plain)},
		{4, "classified a second time", repeat[events.AttemptClassified](plain)},
		{4, "is out of turn", edit(unknown, func(e *events.AttemptStarted) { e.Attempt++ })},
		{7, "answered, stopped or still under way", replace(unknown, func(_ *events.Record, e events.SendingStopped) []events.Event {
			return []events.Event{e, events.AttemptStarted{CallID: e.CallID, Attempt: 4}}
		})},
		{8, "after its send_before", editRecord[events.AttemptStarted](unknown, func(r *events.Record) { r.Time = r.Time.Add(7 * 24 * time.Hour) })},
		{8, "sets no end to sending", edit(plain, func(e *events.AttemptStarted) { e.SendBefore = e.KeyExpiresAt.Add(time.Hour) })},
		{9, "called failed without evidence", edit(unknown, func(e *events.StateChanged) { e.To = events.StateFailed })},
		{9, "called rejected without evidence", edit(unknown, func(e *events.StateChanged) { e.To = events.StateRejected })},
		{9, "called succeeded without evidence", edit(unknown, func(e *events.StateChanged) { e.To = events.StateSucceeded })},
		{9, "closed as never sent", replace(unknown, func(_ *events.Record, e events.SendingStopped) []events.Event {
			return []events.Event{e, events.ClosingRequested{Unsent: true}}
		})},
		{9, "is both approvers", editRecord[events.OperationResolved](overridden, func(r *events.Record) { r.Actor = "operator1" })},
		{9, "no proposal standing", edit(overridden, func(e *events.OperationResolved) { e.ProposedBy = "admin" })},
		{9, "nor a second approver", edit(overridden, func(e *events.OperationResolved) { e.ProposedBy = "" })},
		{9, "no recorded period covers", edit(overridden, func(e *events.OperationResolved) { e.ProposedBy, e.Covered = "", true })},
		{9, "evidence from another account", edit(paymentOf("disputed"), func(e *events.WebhookReceived) { e.Account = "other" })},
		{10, "could still be confirmed", func(_ *testing.T, f forgery) { forgetClosing(f, paymentOf("declined")) }},
		{10, "has no operation", edit(successor, func(e *events.OperationRequested) { e.Supersedes = plain })},
		{10, "which does not say so", drop[events.OperationSuperseded](paymentOf("declined"))},
		{10, "invites another payment", edit(unknown, func(e *events.StateChanged) { e.MayPayAgain = true })},
		{11, "only 32.00 EUR is left to refund", askFor(refund, 3201)},
		{11, "only 42.00 EUR is left to capture", askFor(capture, 4201)},
		{11, "its totals are recorded as", edit(plain, func(e *events.TotalsChanged) { e.Refunded = 1 })},
		{12, "the evidence makes it unknown", drop[events.StateChanged](unknown)},
		{12, "the evidence makes it rejected", edit(paymentOf("rejected"), func(e *events.StateChanged) { e.To = events.StateFailed })},
		{12, "was not raised", drop[events.DiscrepancyRaised](paymentOf("disputed"))},
		{13, "fulfilled a second time", repeat[events.FulfilmentDecided](plain)},
		{13, "no fulfilment was decided", drop[events.FulfilmentDecided](plain)},
		{13, "had not paid", edit(plain, func(e *events.FulfilmentDecided) { e.Amount++ })},
		{13, "not the one that derives", edit(plain, func(e *events.FulfilmentDecided) { e.ID = "ful_1" })},
		{15, "no such record is here", edit(paymentOf("captured"), func(e *events.OperationLinked) { e.State = events.StateFailed })},
		{15, "it leaves the state", edit(plain, func(e *events.StateChanged) { e.From = events.StateUnknown })},
		{0, "only an operation can have", func(_ *testing.T, f forgery) { f[0].Events = append(f[0].Events, events.FulfilmentDecided{}) }},
	} {
		t.Run(c.words, func(t *testing.T) {
			t.Parallel()
			log := readLog(t, recordedNow)
			c.tamper(t, log)
			report := verify(t, log.rechain(t).export(t, nil), audit.VerifyOptions{})
			assert.Equal(t, c.rule, finds(t, report, audit.KindRule, c.words).Rule)
			for _, problem := range report.Problems {
				assert.Equal(t, audit.KindRule, problem.Kind, problem)
			}
		})
	}
}

func TestTheSampleOfFormat2Verifies(t *testing.T) {
	t.Parallel()
	report := verify(t, recordedNow, audit.VerifyOptions{KeyFile: publicKeyFile(t, t.TempDir(), signer)})
	assert.Empty(t, report.Problems)
	assertShopSummary(t, report.Manifest.Summary)
}

// forgetClosing empties the news that a declined payment was cancelled.
func forgetClosing(f forgery, id events.OperationID) {
	cancels := func(f events.Finding) bool { return f.Status == events.StatusCanceled || f.Kind == events.KindCancel }
	for _, record := range f {
		for i, event := range record.Events {
			if record.Entity != id.Entity() {
				break
			}
			switch event := event.(type) {
			case events.AttemptClassified:
				event.Findings = slices.DeleteFunc(event.Findings, cancels)
				record.Events[i] = event
			case events.WebhookReceived:
				event.Findings = slices.DeleteFunc(event.Findings, cancels)
				record.Events[i] = event
			default:
			}
		}
	}
}

// An export is a stranger's file: whatever it holds, it gets a verdict.
func TestScrambledEventsAreJudgedWithoutAPanic(t *testing.T) {
	t.Parallel()
	original, refused := readLog(t, recordedNow), 0
	const rounds = 25
	for seed := range uint64(rounds) {
		random, log := rand.New(rand.NewPCG(seed, 0)), slices.Clone(original)
		for i := range log {
			log[i].Events = slices.Clone(log[i].Events)
		}
		for range 8 {
			into, from := &log[random.IntN(len(log))], log[random.IntN(len(log))]
			if event := from.Events[random.IntN(len(from.Events))]; random.IntN(4) > 0 {
				into.Events[random.IntN(len(into.Events))] = event
			} else {
				into.Entity, into.Continued = from.Entity, from.Continued
			}
		}
		if !verify(t, log.rechain(t).export(t, nil), audit.VerifyOptions{}).Verified {
			refused++
		}
	}
	assert.Equal(t, rounds, refused)
}
