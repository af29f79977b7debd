package aggregate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// news is a finding, and the operation on whose subject it is heard.
type news struct {
	about   events.OperationID
	finding events.Finding
}

// standing is all that must not depend on the order of arrival.
type standing struct {
	States []events.State
	Totals events.Totals
}

// situations each bring an order to a point where news is awaited, and list what may come.
var situations = map[string]func(w *world) []news{
	"an unknown payment": func(w *world) []news { return paymentNews(w.unknown()) },
	"a browser's payment": func(w *world) []news {
		intent := payment(twoStep)
		intent.PaymentMethod = ""
		id := w.submit(intent)
		w.attempt(id, ambiguous)
		return paymentNews(id)
	},
	"tries at one intent of a checkout":            triesAtOneIntent,
	"tries at a checkout, each with its reference": triesOfTheirOwn,
	"several tries and a review": func(w *world) []news {
		id := w.inBrowser()
		return about(id,
			ofTry(id, events.StatusFailed, "pm_1", "ch_1"), ofTry(id, events.StatusRequiresAction, "pm_2", ""),
			ofTry(id, events.StatusProcessing, "pm_2", "ch_2"), ofTry(id, events.StatusFailed, "pm_2", "ch_2"),
			ofPayment(id, "P", events.StatusAuthorized), ofPayment(id, "P", events.StatusInReview),
			ofPayment(id, "P", events.StatusReviewAccepted), ofPayment(id, "P", events.StatusReviewRejected))
	},
	"disputes of a partly captured hold": func(w *world) []news {
		id := w.paid(events.CaptureManual)
		captured, rest := worth(ofPayment(id, "P", events.StatusSucceeded), 6000), worth(ofChange(events.KindRefund, "", "R", events.StatusSucceeded), 4000)
		either := rest
		either.Reference, either.Reason, rest.MayBeRelease = "X", events.ReasonCancelOrRefund, true
		return about(id, captured, rest, either, worth(ofPayment(id, "P", events.StatusHeld), 6000), ofPayment(id, "P", events.StatusReleased),
			ofDispute("A", 3000, events.StatusSucceeded), ofDispute("B", 3000, events.StatusSucceeded), ofDispute("A", 3000, events.StatusConceded),
			ofDispute("", 3000, events.StatusUndone), ofDispute("C", 3000, events.StatusLost), ofDispute("B", 3000, events.StatusWon))
	},
	"a technical cancel": func(w *world) []news {
		id := w.unknown()
		cancel := w.submit(change(events.KindCancel, "", 0))
		w.attempt(cancel, ambiguous)
		blind := ofChange(events.KindCancel, cancel, "K", events.StatusSucceeded)
		blind.Payment = ""
		// With two payments at the provider, the order decides whether the cancel is still retried or already unknown.
		onePayment := slices.DeleteFunc(paymentNews(id), func(n news) bool { return n.finding.Reference == "Q" })
		return slices.Concat(onePayment, changeNews(events.KindCancel, cancel, "K")[:3], []news{{cancel, blind}})
	},
	"a capture": func(w *world) []news {
		id := w.paid(events.CaptureManual)
		capture := w.submit(change(events.KindCapture, "", 6000))
		w.attempt(capture, ambiguous)
		failure, recovery := ofChange(events.KindCapture, id, "C", events.StatusUndone), ofChange(events.KindCapture, id, "C", events.StatusSucceeded)
		failure.At, recovery.At = epoch.Add(time.Hour), epoch.Add(2*time.Hour)
		return append(changeNews(events.KindCapture, capture, "C"), news{id, failure}, news{id, recovery}, news{id, ofPayment(id, "P", events.StatusCanceled)})
	},
	"two refunds and one made outside": func(w *world) []news {
		id := w.paid(events.CaptureAutomatic)
		a, b := w.submit(change(events.KindRefund, "a", 2000)), w.submit(change(events.KindRefund, "b", 2000))
		w.attempt(a, ambiguous)
		w.attempt(b, ambiguous, ambiguous, ambiguous)
		outside := ofChange(events.KindRefund, id, "X", events.StatusSucceeded)
		outside.Money = events.Money{Amount: 500, Currency: "EUR"}
		return slices.Concat(changeNews(events.KindRefund, a, "A"), changeNews(events.KindRefund, b, "B"),
			[]news{{id, outside}, {id, ofChange(events.KindRefund, id, "A", events.StatusSucceeded)}})
	},
}

func about(id events.OperationID, findings ...events.Finding) (all []news) {
	for _, finding := range findings {
		all = append(all, news{id, finding})
	}
	return all
}

func paymentNews(id events.OperationID) []news {
	var all []news
	for _, status := range []events.Status{
		events.StatusCreated, events.StatusRequiresAction, events.StatusProcessing, events.StatusAuthorized,
		events.StatusSucceeded, events.StatusFailed, events.StatusCanceled, events.StatusAbandoned,
	} {
		all = append(all, news{id, ofPayment(id, "P", status)})
	}
	for _, status := range []events.Status{events.StatusSucceeded, events.StatusUndone, events.StatusLost} {
		all = append(all, news{id, ofChange(events.KindDispute, "", "D", status)})
	}
	return append(all, news{id, ofPayment(id, "Q", events.StatusAuthorized)}, news{id, ofChange(events.KindCapture, id, "C", events.StatusUndone)})
}

func changeNews(kind events.Kind, id events.OperationID, ref events.Reference) []news {
	var all []news
	for _, status := range []events.Status{events.StatusProcessing, events.StatusSucceeded, events.StatusFailed, events.StatusUndone} {
		all = append(all, news{id, ofChange(kind, id, ref, status)})
	}
	return all
}

func TestRule12ArrivalOrderDoesNotMatter(t *testing.T) {
	const seeds, pieces = 12, 4
	for name, situation := range situations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := newWorld(t)
			possible := situation(start)
			for seed := range uint64(seeds) {
				random := rand.New(rand.NewPCG(seed, 0))
				var evidence []news
				for _, i := range random.Perm(len(possible))[:pieces] {
					evidence = append(evidence, possible[i])
				}
				want := arrive(*start, evidence, random)
				permute(evidence, 0, func() {
					require.Equal(t, want, arrive(*start, evidence, random), "seed %d, in the order %+v", seed, evidence)
				})
			}
		})
	}
}

// arrive delivers each piece by webhook or query, with repeats of earlier pieces in between.
func arrive(w world, evidence []news, random *rand.Rand) standing {
	w.log = nil
	for i := range evidence {
		for _, n := range []news{evidence[i], evidence[random.IntN(i+1)]} {
			if random.IntN(2) == 0 {
				w.hear(n.about, events.ReceiptID(fmt.Sprintf("%#v", n.finding)), n.finding)
			} else {
				w.do(aggregate.RecordQuery{Operation: n.about, Answer: events.StatusQueried{Result: events.QueryFound, Findings: []events.Finding{n.finding}}})
			}
		}
	}
	require.LessOrEqual(w.t, count[events.FulfilmentDecided](&w), 1)
	result := standing{Totals: w.order.Operations[0].Totals}
	for _, op := range w.order.Operations {
		result.States = append(result.States, op.State)
	}
	return result
}

func permute[T any](items []T, from int, visit func()) {
	if from == len(items) {
		visit()
	}
	for i := from; i < len(items); i++ {
		items[from], items[i] = items[i], items[from]
		permute(items, from+1, visit)
		items[from], items[i] = items[i], items[from]
	}
}
