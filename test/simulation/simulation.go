// Package simulation runs the production ledger and provider adapters against
// the sandbox, on simulated time and under every kind of fault, and judges the
// result from the providers' side. docs/simulation.md describes it.
//
// A run is a function of its seed: one goroutine at a time, one source of chance.
package simulation

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/opledger/opledger/events"
)

// Check names a promise that a run can find broken.
type Check string

// The checks.
const (
	CheckOneEffect     Check = "one effect per intent"
	CheckSameBytes     Check = "nothing changes under a key"
	CheckWriteThenSend Check = "write, then send"
	CheckLivingKey     Check = "no key outlives its provider's memory"
	CheckDeadline      Check = "nothing is charged past its deadline"
	CheckHonestFailure Check = "nothing called failed moves money"
	CheckDiscrepancy   Check = "surprises raise a discrepancy"
	CheckOnePayer      Check = "one payment at a time can take money"
	CheckAmounts       Check = "amounts within limits"
	CheckOneFulfilment Check = "one fulfilment per paid order"
	CheckLookingIsFree Check = "looking never charges"
	CheckEnded         Check = "every operation ends"
	CheckAgreement     Check = "the ledger ends up agreeing with the provider"
	CheckUnaided       Check = "an outage ends with no person"
	CheckForgotten     Check = "what the log forgets is not done again"
	CheckAudit         Check = "the log passes an audit"
	CheckNoPanic       Check = "no panic or unexplained error"
)

// Failure is the first check that a run found broken.
type Failure struct {
	Seed   uint64
	Check  Check
	Order  events.OrderID
	Detail string
}

// Result is what one run did.
type Result struct {
	Tally Tally
	// Digest covers every record of the log, in order.
	Digest  uint64
	Failure *Failure
	// Missed is the first operation of an unaided run that needed help. A few may: see Unaided.Err.
	Missed *Failure
}

// Run plays the world of one seed.
func Run(seed uint64) Result {
	w := newWorld(seed, "")
	if w.run(); w.failure != nil {
		w.failure.Seed = seed
	}
	result := Result{Tally: w.tally, Digest: w.digest.Sum64(), Failure: w.failure}
	if op := w.missed; op != nil {
		result.Missed = &Failure{Seed: seed, Check: CheckUnaided, Order: op.order.id, Detail: fmt.Sprintf("%s was left %s, and is %s", op, op.unaided, op.state)}
	}
	return result
}

// digests matches the fields that would only clutter a timeline.
var digests = regexp.MustCompile(`"(body_digest|fingerprint|idempotency_key|request_id|id|order_id|currency|deadline|key_expires_at|send_before)":"[^"]*",?`)

// Timeline plays a run to write down all that happens to one of its orders, and the run's settings.
func Timeline(seed uint64, order events.OrderID) string {
	w := newWorld(seed, order)
	w.run()
	return fmt.Sprintf("%s\n\n%d processes, %+v\n%+v", strings.Join(w.timeline, "\n"), len(w.processes), w.settings.Retry, w.behavior)
}

// Explain returns the timeline of a failure's order, and the command that plays its run again.
func (f *Failure) Explain() string {
	return fmt.Sprintf("%s\nseed %d, %s: broke %q: %s\nreplay: go run ./test/simulation/simulate -seed %d -operations 1",
		Timeline(f.Seed, f.Order), f.Seed, f.Order, f.Check, f.Detail, f.Seed)
}

// Campaign plays the seeds first, first+stride and so on, on several goroutines, and
// hands the results to visit in the order of their seeds until it returns false.
func Campaign(first, stride uint64, workers int, visit func(Result) bool) {
	// The slack lets a worker go on while an earlier, longer run holds up the line.
	const slack = 8
	done := make(chan struct{})
	results := make([]chan Result, workers)
	var group sync.WaitGroup
	for i := range results {
		results[i] = make(chan Result, slack)
		group.Go(func() {
			for seed := first + uint64(i)*stride; ; seed += uint64(workers) * stride {
				select {
				case results[i] <- Run(seed):
				case <-done:
					return
				}
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	for next := 0; visit(<-results[next]); {
		next = (next + 1) % workers
	}
	close(done)
	group.Wait()
}
