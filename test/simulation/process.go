package simulation

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/engine/gate"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

// process is one life of a ledger process, and that ledger's Clock, Index and Pacer.
type process struct {
	*ledger.Ledger
	w           *world
	slot        int
	skew        time.Duration
	dead        bool
	frozenUntil instant
	timers      map[events.EntityID]timer
	gates       map[events.AccountName]*gate.Gate
	probeAlarms map[events.AccountName]time.Time
}

// task is a request or a job that a process is working on.
type task struct {
	process *process
	order   *order
	// misled means that it has been served a stale read.
	misled bool
}

var errCrashed = fmt.Errorf("the process crashed: %w", streams.ErrUnavailable)

// openAccounts gives each release its own return URL, which a resend must not
// pick up. No socket is opened to any of these addresses.
func (w *world) openAccounts(release int) map[events.AccountName]config.OpenAccount {
	returnURL := fmt.Sprintf("https://shop.example/return/%d", release)
	w.settings.Namespace, w.settings.Accounts = namespace, map[events.AccountName]config.Account{
		stripeAccount: {
			Provider: "stripe", BaseURL: "http://127.0.0.1:12111", APIKey: sandbox.DefaultStripeAPIKey,
			WebhookSecrets: []string{sandbox.DefaultStripeWebhookSecret}, ReturnURL: returnURL,
		},
		adyenAccount: {
			Provider: "adyen", BaseURL: "http://127.0.0.1:12112/v72", APIKey: sandbox.DefaultAdyenAPIKey,
			WebhookSecrets: []string{sandbox.DefaultAdyenWebhookSecret}, ReturnURL: returnURL,
			MerchantAccount: sandbox.DefaultAdyenMerchantAccount, MultipleCaptures: w.behavior.AdyenMultipleCaptures,
		},
	}
	accounts, err := w.settings.OpenAccounts()
	must(err)
	return accounts
}

func (w *world) boot(slot int) {
	p := &process{w: w, slot: slot, skew: w.drawSkew(), timers: map[events.EntityID]timer{}}
	p.gates, p.probeAlarms = map[events.AccountName]*gate.Gate{}, map[events.AccountName]time.Time{}
	settings := ledger.Config{
		Namespace: namespace, Accounts: map[events.AccountName]ledger.Account{}, Log: w.log, Index: p, Clock: p, Random: w.Uint64,
		Keys: &w.dataKeys, Entropy: w.fill, KeepPersonalData: w.dataKeys.keep,
		// Without its locks a process races itself as well as its peers.
		Committed: p.committed, Unlocked: true,
	}
	for name, open := range pick(w.dice, w.releases...) {
		account := ledger.Account{
			Provider: open.Provider, Policy: open.Policy, InitialBackoff: open.InitialBackoff, MaxBackoff: open.MaxBackoff,
			Transport: wire{w: w, account: name}, Reads: wire{w: w, account: name, readOnly: true},
		}
		p.gates[name] = gate.New(engine.GateOptions(account, p.Now))
		account.Gate = p.gates[name]
		settings.Accounts[name] = account
	}
	if len(w.processes) == 1 {
		settings.LostBefore = p.Now()
	}
	p.Ledger, w.processes[slot] = ledger.New(settings), p
	if p.catchUp(); w.losses != nil {
		p.loadRecoveries()
	}
	w.timersAtStarts += len(p.timers)
}

func (w *world) drawSkew() time.Duration {
	return time.Duration((2*w.Float64() - 1) * float64(w.weather.skew))
}

// start runs work as a task, and tells done how it ended.
func (p *process) start(o *order, work func(context.Context) error, done func(error)) {
	w, t := p.w, &task{process: p, order: o}
	w.spawn(func() {
		err := errCrashed
		defer func() {
			if cause := recover(); cause != nil && cause != (killed{}) {
				w.fail(o, CheckNoPanic, "%v\n%s", cause, debug.Stack())
			}
			done(err)
			p.keepGates()
		}()
		w.task = t
		w.wait(0)
		err = work(context.Background())
		if err != nil && !refused(err) && !ledger.Transient(err) && !t.misled {
			w.fail(o, CheckNoPanic, "unexpected error: %v", err)
		}
	})
}

func refused(err error) bool {
	_, ok := errors.AsType[*aggregate.RefusalError](err)
	return ok
}

// wait suspends the running task. Every step of the ledger ends in it, so a
// process can crash, freeze or stall between any two.
func (w *world) wait(d time.Duration) {
	t := w.task
	p := t.process
	if d > 0 {
		w.sleep(d)
	}
	switch {
	case p.dead:
	case w.chance(w.weather.crash):
		w.crash(t)
	case w.chance(w.weather.freeze):
		w.tally.Faults.Pauses++
		p.frozenUntil, p.skew = max(p.frozenUntil, w.now+w.pauseLength()), w.drawSkew()
		w.note(t.order, "process %d freezes until %s", p.slot, p.frozenUntil)
	case w.chance(w.weather.stall):
		w.tally.Faults.Pauses++
		length := w.pauseLength()
		w.note(t.order, "a task of process %d stalls for %s", p.slot, length)
		w.sleep(length)
	}
	for !p.dead && w.now < p.frozenUntil {
		w.sleep(p.frozenUntil - w.now + w.latency())
	}
	if w.task = t; p.dead {
		panic(killed{})
	}
}

func (w *world) pauseLength() time.Duration {
	if w.chance(0.15) {
		w.tally.Faults.LongPauses++
		return w.between(day, longestFreeze)
	}
	return w.between(10*time.Millisecond, time.Hour)
}

func (w *world) latency() time.Duration { return time.Duration(1+w.IntN(3000)) * time.Microsecond }

func (w *world) crash(t *task) {
	p := t.process
	w.tally.Faults.Crashes++
	w.note(t.order, "process %d crashes", p.slot)
	p.dead = true
	down := w.between(50*time.Millisecond, time.Minute)
	if w.chance(0.005) {
		down = w.between(time.Hour, longestFreeze)
	}
	w.after(down, func() { w.boot(p.slot) })
}

// request has any process do a caller's work. Like a caller, it tries again
// until it gets an answer.
func (w *world) request(o *order, work func(context.Context, *process) error) {
	pause := 200 * time.Millisecond
	var try func()
	again := func(err error) {
		if err != nil && !refused(err) && (pause < day || !errors.Is(err, errClosing)) {
			pause = min(3*pause, day)
			w.after(pause, try)
		}
	}
	try = func() {
		p := pick(w.dice, w.processes...)
		if p.dead || w.now < p.frozenUntil {
			again(errCrashed)
			return
		}
		p.start(o, func(ctx context.Context) error { return work(ctx, p) }, again)
	}
	try()
}

func (p *process) Now() time.Time { return p.w.time().Add(p.skew) }

func (p *process) Sleep(_ context.Context, d time.Duration) error {
	p.w.wait(d)
	return nil
}

func (p *process) Watches(entity events.EntityID) bool {
	history := p.w.log.histories[entity]
	return history != nil && history.last().Record.Watch != nil
}

func (p *process) Forgotten(tag events.OrderTag) (ids []events.OperationID) {
	for _, history := range p.w.log.forgotten[tag] {
		if watch := history.last().Record.Watch; watch != nil && watch.Forgotten != "" {
			ids = append(ids, watch.Forgotten)
		}
	}
	return ids
}

func (p *process) Room(events.AccountName) error { return nil }

func (p *process) MayStart(account events.AccountName) bool {
	return (p.w.losses == nil || !p.paused(account)) && !p.w.chance(p.w.weather.throttle)
}

func (p *process) Lookup(_ context.Context, account events.AccountName, reference events.Reference) (events.OperationID, error) {
	return p.w.log.index[indexKey{account, reference}], nil
}
