//go:build linux

package torture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

// examples is how many findings of one kind are shown.
const examples = 5

// findings are the promises that were broken.
type findings struct {
	mu     sync.Mutex
	counts map[string]int
	shown  []error
}

func (f *findings) add(kind, format string, values ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.counts == nil {
		f.counts = map[string]int{}
	}
	if f.counts[kind]++; f.counts[kind] <= examples {
		f.shown = append(f.shown, errors.New(kind+": "+fmt.Sprintf(format, values...)))
	}
}

func (f *findings) err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := slices.Clone(f.shown)
	for _, kind := range slices.Sorted(maps.Keys(f.counts)) {
		if f.counts[kind] > examples {
			all = append(all, fmt.Errorf("%s: %d in all", kind, f.counts[kind]))
		}
	}
	return errors.Join(all...)
}

// evidence is what was seen outside the log.
type evidence struct {
	effects      []sandbox.Effect
	sends        map[events.Key]sends
	acknowledged map[events.OperationID]events.State
	webhooks     map[events.ReceiptID]bool
	// fulfilments and outcomes count the feeds' messages.
	fulfilments map[events.OrderID]int
	outcomes    map[outcome]int
}

// judge compares the log with what the providers did and what callers were told.
func judge(h *history, seen evidence, f *findings) {
	judgeFulfilments(h, seen, judgeMoney(h, seen.effects, f), f)
	for key, sent := range seen.sends {
		if sent.count > h.attempts[key] {
			f.add("unrecorded send", "%s arrived %d times, and the log has %d attempts", key, sent.count, h.attempts[key])
		}
		if sent.changed {
			f.add("changed request", "%s arrived with different bytes", key)
		}
	}
	for id, shown := range seen.acknowledged {
		if op, ok := h.operations[id]; !ok {
			f.add("lost intent", "%s", id)
		} else if shown == events.StateSucceeded && op.state != shown {
			f.add("lost success", "%s is now %s", id, op.state)
		}
	}
	for id := range seen.webhooks {
		if !h.webhooks[id] {
			f.add("lost webhook", "%s", id)
		}
	}
	for o := range h.outcomes {
		if seen.outcomes[o] != 1 {
			f.add("wrong outcome feed", "version %d of %s is announced %d times", o.version, o.id, seen.outcomes[o])
		}
	}
	if len(seen.outcomes) > len(h.outcomes) {
		f.add("wrong outcome feed", "it has %d outcomes, and the log %d", len(seen.outcomes), len(h.outcomes))
	}
}

// judgeMoney returns the orders that were charged.
func judgeMoney(h *history, effects []sandbox.Effect, f *findings) map[events.OrderID]bool {
	moved, kept, charged := map[events.OperationID]bool{}, map[events.OrderID]int64{}, map[events.OrderID]bool{}
	for _, effect := range effects {
		if effect.Kind != sandbox.EffectCharge && effect.Kind != sandbox.EffectRefund {
			continue
		}
		id := events.OperationID(effect.OperationID)
		op, known := h.operations[id]
		switch {
		case !known || int64(op.Amount) != effect.Amount:
			f.add("unasked "+string(effect.Kind), "%s of %d for %q", effect.Reference, effect.Amount, id)
			continue
		case moved[id] || (effect.Kind == sandbox.EffectCharge && charged[op.OrderID]):
			f.add("second "+string(effect.Kind), "%s for %s", effect.Reference, id)
		}
		if moved[id] = true; effect.Kind == sandbox.EffectCharge {
			charged[op.OrderID] = true
		}
	}
	for id, op := range h.operations {
		if moved[id] != (op.state == events.StateSucceeded) {
			f.add("wrong state", "%s is %s, and that money moved is %t", id, op.state, moved[id])
		}
		switch {
		case op.Type == events.KindPayment:
			kept[op.OrderID] += int64(op.Amount)
		case op.state != events.StateCanceled:
			// A refund that the provider refused was still asked for.
			kept[op.OrderID] -= int64(op.Amount)
		}
	}
	for order, amount := range kept {
		if amount < 0 {
			f.add("excess refund", "%s by %d", order, -amount)
		}
	}
	return charged
}

func judgeFulfilments(h *history, seen evidence, charged map[events.OrderID]bool, f *findings) {
	for place, counts := range map[string]map[events.OrderID]int{"log": h.fulfilments, "feed": seen.fulfilments} {
		for order := range charged {
			if counts[order] == 0 {
				f.add("missing fulfilment", "%s in the %s", order, place)
			}
		}
		for order, count := range counts {
			if count > 1 {
				f.add("second fulfilment", "%s in the %s", order, place)
			} else if !charged[order] {
				f.add("unpaid fulfilment", "%s in the %s", order, place)
			}
		}
	}
}

// check runs once nothing writes any more.
func (t *trial) check(ctx context.Context) error {
	seen := evidence{
		effects: t.providers.Effects(), acknowledged: t.shop.acknowledged, webhooks: t.courier.acknowledged,
		fulfilments: map[events.OrderID]int{}, outcomes: map[outcome]int{},
	}
	seen.sends, t.report.Sends = t.providers.sent()
	err := errors.Join(
		until(ctx, "the log to be read", t.history.catchUp),
		readFeed(ctx, t.admin, "LEDGER_FULFILMENTS", func(m client.Fulfilment) { seen.fulfilments[m.OrderID]++ }),
		readFeed(ctx, t.admin, "LEDGER_OUTCOMES", func(m client.Outcome) { seen.outcomes[outcome{m.ID, m.Version}]++ }))
	if err != nil {
		return err
	}
	judge(t.history, seen, t.findings)
	if t.DiskFaults == 0 && t.report.Republished > 0 {
		t.findings.add("false alarm", "intents were reported lost though no disk failed")
	}
	totals, r := t.providers.Totals(), &t.report
	r.Operations, r.Records, r.LostResults = len(t.history.operations), t.history.through, t.history.lostResults
	r.Charges, r.Refunds, r.ProviderFaults = totals.Charges, totals.Refunds, totals.Faults
	r.Webhooks, r.Fulfilments = len(seen.webhooks), len(seen.fulfilments)
	return errors.Join(t.checkViews(ctx), t.checkExport(ctx))
}

func readFeed[Message any](ctx context.Context, js jetstream.JetStream, name string, visit func(Message)) error {
	return until(ctx, "the feed "+name+" to be read", readOn(js, name, func(data []byte) error {
		var message Message
		err := json.Unmarshal(data, &message)
		visit(message)
		return err
	}))
}

// readOn returns a step that reads a stream from where its last try ended.
func readOn(js jetstream.JetStream, name string, visit func([]byte) error) func(context.Context) error {
	next := uint64(1)
	return func(ctx context.Context) error {
		stream, err := js.Stream(ctx, name)
		if err != nil || next > stream.CachedInfo().State.LastSeq {
			return err
		}
		consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: next})
		if err != nil {
			return err
		}
		messages, err := consumer.Messages()
		if err != nil {
			return err
		}
		defer messages.Stop()
		for ; next <= stream.CachedInfo().State.LastSeq; next++ {
			msg, err := messages.Next(jetstream.NextContext(ctx))
			if err != nil {
				return err
			}
			// A notice that mends a damaged copy says that it is a repeat.
			if msg.Headers().Get("Ledger-Repeat") != "" {
				continue
			}
			if err := visit(msg.Data()); err != nil {
				return err
			}
		}
		return nil
	}
}

func (t *trial) checkExport(ctx context.Context) error {
	export := filepath.Join(t.cluster.dir, "export")
	if err := t.cluster.exec(ctx, "ledger", "export", "--out", export, "--config", t.cluster.readerSettings("auditor")); err != nil {
		return err
	}
	return t.cluster.exec(ctx, "ledger", "verify", export)
}
