//go:build linux

// Package torture runs a cluster of real processes on loopback, breaks it under
// load, and judges the result from the providers' side. docs/torture.md has the method.
package torture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/streams"
)

const (
	namespace      events.Namespace = "torture"
	attemptTimeout                  = 5 * time.Second
	// patience bounds every wait. A run that passes never uses it up.
	patience = 4 * time.Minute
)

// loopback ignores the environment's proxy.
var loopback = &http.Client{Timeout: requestTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: couriers}}

// Options describes a run. The seed decides the orders and the faults, but not the processes' timing.
type Options struct {
	Seed uint64
	// Faults strike processes and links, and DiskFaults one node's files at a time.
	Orders, Faults, DiskFaults int
	// Dir is an empty directory for the programs, their stores and their logs.
	Dir      string
	Progress io.Writer
}

// Report is what a run did.
type Report struct {
	Operations, Charges, Refunds, Fulfilments int
	Records                                   streams.Sequence
	// Sends counts the POSTs that reached a provider, and Webhooks the events that were acknowledged.
	Sends, ProviderFaults, Webhooks int
	// LostResults counts the attempts whose process never recorded a result.
	LostResults int
	Faults      map[string]int
	Takeover    time.Duration
	Segments    int
	ViewRows    int
	// Republished counts the times that the ledger reported lost intents.
	Republished int
}

// trial is one run.
type trial struct {
	Options
	began     time.Time
	cluster   *cluster
	providers *providerSide
	shop      *shop
	courier   *courier
	history   *history
	closeLog  func()
	admin     jetstream.JetStream
	operator  *client.Client
	findings  *findings
	report    Report
	// stopping waits for the processes that a fault has sent SIGTERM, and for the roll that it interrupts.
	stopping sync.WaitGroup
}

// Run fails if a promise was broken or the cluster did not recover. It ends every process that it started.
func Run(ctx context.Context, options Options) (Report, error) {
	t := &trial{Options: options, began: time.Now(), findings: &findings{}, report: Report{Faults: map[string]int{}}}
	err := t.run(ctx)
	return t.report, errors.Join(err, t.findings.err())
}

func (t *trial) run(ctx context.Context) (err error) {
	t.say("building")
	if err := build(ctx, t.Dir); err != nil {
		return err
	}
	t.providers = newProviderSide(t.Seed)
	defer t.providers.close()
	t.cluster, err = newCluster(ctx, t.Dir, segmentRecords(t.Orders), t.providers, func(name string, cause error) { t.findings.add("crash", "%s: %v", name, cause) })
	defer t.cluster.close()
	if err != nil {
		return err
	}
	t.say("starting")
	if err := t.heal(ctx); err != nil {
		return err
	}
	if err := t.join(ctx); err != nil {
		return err
	}
	defer t.closeLog()
	if err := t.trade(ctx); err != nil {
		return err
	}
	t.say("checking")
	if err := t.check(ctx); err != nil {
		return err
	}
	t.say("drill: a restore charges nobody again")
	return t.drillRestore(ctx)
}

// join connects the shop, the courier, an operator and the checker, each under its own role.
func (t *trial) join(ctx context.Context) error {
	service, serviceErr := t.cluster.connect("service")
	operator, operatorErr := t.cluster.connect("operator1")
	auditor, auditorErr := t.cluster.connect("auditor")
	admin, adminErr := t.cluster.connect("admin")
	settings, err := config.Load(filepath.Join(t.Dir, "ledger0.toml"))
	if err := errors.Join(serviceErr, operatorErr, auditorErr, adminErr, err); err != nil {
		return err
	}
	ledger, err := client.New(service).Ledger(ctx)
	if err != nil {
		return err
	}
	space = ledger.Identity().Space()
	t.shop = newShop(client.New(service), t.findings, rand.New(rand.NewPCG(t.Seed, 1)), t.Orders)
	log, closeLog, err := settings.OpenLog(auditor)
	if err != nil {
		return err
	}
	t.operator, t.history, t.closeLog = client.New(operator), newHistory(log, t.findings), closeLog
	t.courier = &courier{from: t.providers.Sandbox, to: t.cluster.ledgerURLs, faults: t.findings, acknowledged: map[events.ReceiptID]bool{}}
	if t.courier.readers, err = settings.OpenAccounts(); err != nil {
		return err
	}
	t.admin, err = jetstream.New(admin)
	return err
}

// trade plays the drills and the rounds, and leaves a store that nothing writes to.
func (t *trial) trade(ctx context.Context) error {
	var callers sync.WaitGroup
	defer callers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	callers.Go(func() { t.shop.run(ctx) })
	callers.Go(func() { t.courier.run(ctx) })
	for _, step := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"holding the feeds", t.holdFeeds},
		{"a first roll", t.roll},
		{"drill: a dead ledger's work is taken over", t.drillTakeover},
		{"drill: nothing is sent without a quorum", t.drillQuorum},
		{"drill: a frozen ledger is left behind", t.drillFrozen},
		{"faults under load", t.playRounds},
		{"disk faults under load", t.playDisks},
		{"draining", t.drain},
		{"drill: any ledger serves any operation", t.drillAnyLedger},
		{"draining", t.drain},
	} {
		t.say("%s", step.name)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	return t.stopLedgers(nil)
}

func (t *trial) playRounds(ctx context.Context) error {
	if err := t.providers.misbehave(); err != nil {
		return err
	}
	defer t.providers.ClearFaults()
	rounds := planRounds(rand.New(rand.NewPCG(t.Seed, 2)), t.Faults)
	left := time.Duration(t.DiskFaults) * (calm + exposure)
	for _, r := range rounds {
		left += calm + r.outage
	}
	for _, r := range rounds {
		orders := int(time.Duration(len(t.shop.orders)) * (calm + r.outage) / left)
		if err := t.endure(ctx, r, orders); err != nil {
			return err
		}
		left -= calm + r.outage
	}
	return nil
}

// drain returns once every intent, webhook and fulfilment has arrived and no operation is open.
func (t *trial) drain(ctx context.Context) error {
	return until(ctx, "everything to end", func(ctx context.Context) error {
		// Fulfilments bring refunds, so each count is taken before those that it feeds.
		fulfilled := t.shop.fulfilments()
		errands := t.shop.waiting.Load()
		intents, err := t.admin.Stream(ctx, "LEDGER_INTENTS")
		if err != nil {
			return err
		}
		if err := t.republish(ctx); err != nil {
			return err
		}
		for id, op := range t.history.operations {
			if op.state == events.StateUnknown {
				// Adyen cannot be asked about a payment that never reached it. The next look shows whether this helped.
				_, _ = t.operator.Resend(ctx, id, "the faults are over")
			}
		}
		queued, webhooks, unfulfilled := intents.CachedInfo().State.Msgs, t.courier.undelivered(), len(t.history.fulfilments)-fulfilled
		if errands > 0 || queued > 0 || webhooks > 0 || unfulfilled > 0 {
			return fmt.Errorf("%d errands, %d published intents, %d webhooks and %d fulfilments wait", errands, queued, webhooks, unfulfilled)
		}
		return t.history.ended()
	})
}

func (t *trial) say(format string, values ...any) {
	fmt.Fprintf(t.Progress, "%5.0fs  %s\n", time.Since(t.began).Seconds(), fmt.Sprintf(format, values...))
}

// until repeats a step until it succeeds.
func until(ctx context.Context, what string, step func(context.Context) error) error {
	for deadline := time.Now().Add(patience); ; {
		trying, cancel := context.WithTimeout(ctx, 2*requestTimeout)
		err := step(trying)
		cancel()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %s for %s: %w", patience, what, err)
		}
		if err := sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
