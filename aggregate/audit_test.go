package aggregate_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// The world audits each decision that it takes. Package audit's tests show what an audit refuses.
func TestAnAuditAcceptsWhateverTheRulesAllowUnderAnySettings(t *testing.T) {
	t.Parallel()
	seen := map[events.State]bool{}
	for seed := range uint64(auditSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := wanderer{newWorld(t), rand.New(rand.NewPCG(seed, 1))}
			w.submit(w.intent(events.KindPayment))
			for range 50 {
				op := oneOf(w, w.order.Operations...)
				if command := w.command(op); command != nil {
					_ = w.try(command) // Many are refused, which records nothing.
				}
				seen[w.op(op.ID).State] = true
			}
		})
	}
	assert.Len(t, seen, 10, "the walks must reach every state")
}

const auditSeeds = 400

type wanderer struct {
	*world
	random *rand.Rand
}

func oneOf[T any](w wanderer, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w wanderer) command(op *aggregate.Operation) aggregate.Command {
	w.actor = oneOf(w, events.ActorLedger, "operator1", "operator2")
	switch w.random.IntN(16) {
	case 0, 1:
		return aggregate.Submit{Intent: w.intent(oneOf(w, events.KindCapture, events.KindCancel, events.KindRefund))}
	case 2:
		again := w.intent(op.Type)
		again.Reference, again.Supersedes = op.Reference, op.ID
		return aggregate.Submit{Intent: again}
	case 3, 4:
		receipt := events.Receipt{ID: events.ReceiptID(fmt.Sprint(w.random.Uint64())), Operation: op.ID, Findings: []events.Finding{w.finding(op)}}
		return oneOf[aggregate.Command](w, aggregate.ReceiveWebhook{Account: op.Account, Receipt: receipt}, aggregate.MatchReport{Account: op.Account, Receipt: receipt})
	case 5:
		verdict := oneOf(w, events.VerdictCharged, events.VerdictNotCharged, events.VerdictNotCharged, events.VerdictReviewed)
		return aggregate.Resolve{Operation: op.ID, Resolution: events.Resolution{Verdict: verdict}, Override: true, CoveredUntil: oneOf(w, epoch, w.now.Add(time.Hour))}
	case 6:
		return oneOf[aggregate.Command](w, aggregate.Resend{Operation: op.ID}, aggregate.Continue{Operation: op.ID, Request: events.Request{Body: oneOf(w, "a", "b")}})
	case 7:
		w.policy.FulfilOnAuthorization, w.policy.MaxAttempts = oneOf(w, true, false), oneOf(w, 1, 2, 4)
		w.policy.KeyRetention = oneOf(w, time.Minute, 24*time.Hour, 7*24*time.Hour)
		return nil
	default:
		return w.dueWork(op)
	}
}

func (w wanderer) dueWork(op *aggregate.Operation) aggregate.Command {
	work := w.next(op.ID)
	if work.At.After(w.now) {
		w.now = work.At
	}
	switch work.Kind {
	case aggregate.WorkPrepare:
		return aggregate.Freeze{Operation: op.ID, Request: events.Request{Path: "/" + work.Call.String()}}
	case aggregate.WorkSend:
		return aggregate.StartAttempt{Operation: op.ID}
	case aggregate.WorkAwait:
		lost := events.Classification{Class: events.ClassAmbiguous, Rule: events.RuleResultLost}
		finding := w.finding(op)
		if work.Call.Step == events.StepCreate {
			finding.Kind, finding.Status, finding.Reference = events.KindPayment, events.StatusCreated, events.Reference(op.ID)
		}
		return aggregate.Classify{
			Operation: op.ID, Call: work.Call, Attempt: max(1, op.Call(work.Call).Attempts()-oneOf(w, 0, 0, 1)), Backoff: time.Second,
			Classification: oneOf(w, ambiguous, lost, refused, notSent, answer(finding), answer(finding)),
		}
	case aggregate.WorkQuery:
		return aggregate.RecordQuery{Operation: op.ID, Answer: events.StatusQueried{Result: events.QueryFound, Findings: []events.Finding{w.finding(op)}}}
	case aggregate.WorkClose:
		return aggregate.Close{Operation: op.ID}
	case aggregate.WorkNone, aggregate.WorkExpire:
	}
	return nil
}

func (w wanderer) intent(kind events.Kind) events.Intent {
	switch kind {
	case events.KindPayment:
		intent := payment(oneOf(w, oneStep, twoStep))
		intent.Capture, intent.PaymentMethod = oneOf(w, events.CaptureAutomatic, events.CaptureManual), oneOf(w, "pm_1", "pm_1", "")
		return intent
	case events.KindCancel:
		return change(kind, "", 0)
	case events.KindCapture, events.KindRefund, events.KindDispute, events.KindTransfer, events.KindTransferReversal, events.KindPayout:
	}
	return change(kind, oneOf(w, "a", "b"), oneOf[events.Amount](w, 2500, 10000))
}

func (w wanderer) finding(op *aggregate.Operation) events.Finding {
	paid := events.Reference(w.order.PaymentOf(op).ID)
	f := events.Finding{Kind: op.Type, Operation: op.ID, Reference: events.Reference(op.ID), Payment: paid}
	f.Money = oneOf(w, events.Money{}, op.Money(), op.Money(), op.Money(), events.Money{Amount: 700, Currency: "EUR"})
	f.Status = oneOf(w, events.StatusSucceeded, events.StatusSucceeded, events.StatusFailed, events.StatusProcessing, events.StatusUndone, events.StatusPrecluded)
	switch {
	case w.random.IntN(8) == 0:
		f.Kind, f.Reference = oneOf(w, events.KindDispute, events.KindRefund, events.KindCapture, events.KindCancel, events.KindPayment), "outside"
	case op.Type == events.KindPayment:
		f.Status = oneOf(w, events.StatusAuthorized, events.StatusSucceeded, events.StatusFailed, events.StatusCanceled, events.StatusRequiresAction, events.StatusProcessing)
	}
	return f
}
