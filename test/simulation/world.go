package simulation

import (
	"fmt"
	"hash"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
)

const (
	namespace     events.Namespace   = "simulation"
	stripeAccount events.AccountName = "stripe"
	adyenAccount  events.AccountName = "adyen"

	ordersPerRun = 100
	// Orders arrive for tradingFor. Faults go on until stormFor, past the life of their keys.
	tradingFor = 10 * day
	stormFor   = 21 * day
	// longestFreeze outlives an Adyen key.
	longestFreeze = 9 * day
	// maxSteps is twenty-five times what a run takes. A start looks at all that is due, so each timer that it sets adds stepsPerTimer.
	maxSteps      = 3_000_000
	stepsPerTimer = 8
)

var accountNames = []events.AccountName{stripeAccount, adyenAccount}

// world is one run: a few processes, their log, both providers and a shop.
type world struct {
	scheduler
	dice
	weather  weather
	dataKeys memoryKeys
	// calm means that faults have stopped, and the shop has closed.
	calm bool
	// unaided means that no person acts, and no report comes, until the ledger has been scored.
	unaided bool
	outages []outage
	// losses is nil in a run whose log loses nothing.
	losses *losses
	// missed is the first operation that then needed help, with no excuse.
	missed *operation

	settings  config.Config
	behavior  sandbox.Behavior
	sandbox   *sandbox.Sandbox
	handlers  map[events.AccountName]http.Handler
	log       *memoryLog
	processes []*process
	// timersAtStarts counts the timers that processes have set as they started.
	timersAtStarts int
	// task is the one that is running.
	task *task
	// releases are the settings that a process may start with.
	releases []map[events.AccountName]config.OpenAccount

	orders []*order
	// adopting are the orders that try to adopt an old payment.
	adopting   []*order
	operations map[events.OperationID]*operation
	keys       map[events.Key]*key

	tally   Tally
	digest  hash.Hash64
	failure *Failure
	// traced is the order whose timeline is being written down.
	traced   events.OrderID
	timeline []string
}

func newWorld(seed uint64, traced events.OrderID) *world {
	w := &world{
		dice: dice{rand.New(rand.NewPCG(seed, 0))}, traced: traced, digest: fnv.New64a(),
		operations: map[events.OperationID]*operation{}, keys: map[events.Key]*key{},
	}
	w.weather, w.settings, w.behavior = w.dice.weather(), w.dice.settings(), w.dice.behavior()
	if w.unaided = seed%unaidedEvery == 0; w.unaided {
		w.weather, w.settings.Retry = w.unaidedWeather(), config.Default().Retry
	}
	w.behavior.StripeChecksBalances, w.behavior.StripeForgetsShortBalance = w.chance(0.5), !w.unaided && w.chance(0.5)
	w.sandbox = sandbox.New(sandbox.Options{Seed: seed, Now: w.time, NoRequestLog: true, Behavior: w.behavior})
	w.handlers = map[events.AccountName]http.Handler{stripeAccount: w.sandbox.Stripe(), adyenAccount: w.sandbox.Adyen()}
	must(w.sandbox.SetFaultRate(w.weather.provider, w.providerFaults()...))
	must(w.sandbox.SetWebhookFaultRate(w.weather.webhook, pick(w.dice, time.Minute, time.Hour, 3*day), w.webhookFaults()...))
	w.log, w.releases = newMemoryLog(w), append(w.releases, w.openAccounts(1), w.openAccounts(2))
	w.dataKeys = newMemoryKeys(w)
	if seed%lossyEvery == 2 && !w.unaided {
		w.drawLosses()
	}
	w.processes = make([]*process, pick(w.dice, 1, 2, 2, 3))
	for slot := range w.processes {
		w.boot(slot)
	}
	return w
}

// must is for errors that only a mistake in the simulator can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// run plays the storm, lets the ledger recover by itself, brings in the
// remaining evidence, and judges.
func (w *world) run() {
	defer w.close()
	w.openShop()
	if w.losses == nil {
		w.makeOldPayments()
	}
	w.pollWebhooks()
	if !w.unaided {
		w.maybe(0.3, time.Second, func() { w.after(w.between(2*day, stormFor), w.importReports) })
	}
	w.pass(stormFor)

	w.calm, w.weather = true, weather{skew: w.weather.skew}
	w.sandbox.ClearFaults()
	w.sandbox.ReleaseWebhooks(sandbox.Shuffled)
	// Long enough for every frozen process to wake and every hold to expire.
	w.pass(30 * day)
	if w.losses != nil {
		w.submitAllAgain()
	}
	w.judgeProgress()
	w.noteUnaided()

	w.importReports()
	w.pass(time.Hour)
	for _, finish := range []func(*operation){w.refreshOpen, w.resolveOpen, w.resolveOpen, w.vouch} {
		for _, o := range w.orders {
			for _, op := range o.operations {
				finish(op)
			}
		}
		w.pass(day)
	}
	w.judgeAdoptions()
	if w.losses != nil {
		w.resolveChains()
	}
	// A hold may have expired since the webhooks were last fetched.
	w.fetchWebhooks()
	if w.pass(time.Minute); w.losses != nil {
		w.judgeLosses()
	} else if w.judge(); w.unaided {
		w.scoreUnaided()
	}

	w.tally.Runs, w.tally.Simulated, w.tally.Operations = 1, Days(w.now/day), len(w.operations)
	w.tally.Faults.Provider = w.sandbox.Totals().Faults
}

func (w *world) pass(d time.Duration) {
	for limit := w.now + d; w.failure == nil && w.step(limit); {
		if w.tally.Steps++; w.tally.Steps > maxSteps+stepsPerTimer*w.timersAtStarts {
			w.fail(w.task.order, CheckNoPanic, "the ledger never comes to rest")
		}
	}
}

// fail ends the run at its first broken check.
func (w *world) fail(o *order, check Check, format string, args ...any) {
	if w.failure != nil || (w.losses != nil && !slices.Contains(checksAfterLoss, check)) {
		return
	}
	w.failure = &Failure{Check: check, Detail: fmt.Sprintf(format, args...)}
	if o != nil {
		w.failure.Order = o.id
	}
}

func (w *world) tracing(o *order) bool {
	return o != nil && o.id == w.traced && (w.losses == nil || !w.losses.replaying)
}

func (w *world) note(o *order, format string, args ...any) {
	if w.tracing(o) {
		w.timeline = append(w.timeline, fmt.Sprintf("%14s  ", w.now.Round(time.Millisecond))+fmt.Sprintf(format, args...))
	}
}

// effectsOf returns what really happened to an order's payments and money out.
func effectsOf(o *order, all []sandbox.Effect) []sandbox.Effect {
	var references []string
	var found []sandbox.Effect
	for i := range all {
		effect := &all[i]
		ours := slices.ContainsFunc(o.operations, func(op *operation) bool { return string(op.id) == effect.OperationID })
		if slices.Contains(outgoing, effect.Kind) {
			if ours {
				found = append(found, *effect)
			}
			continue
		}
		if ours {
			references = append(references, effect.PaymentReference)
		}
		if slices.Contains(references, effect.PaymentReference) {
			found = append(found, *effect)
		}
	}
	return found
}
