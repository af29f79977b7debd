//go:build linux

package torture

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

func TestTheJudgeCatchesEachBrokenPromise(t *testing.T) {
	t.Parallel()
	pay, back := payment("A", sandbox.Stripe, 100), refund("A", "a", 60)
	paid, key := idOf(pay), chargeKey(pay)
	for finding, breakIt := range map[string]func(*history, *evidence){
		"":                func(*history, *evidence) {},
		"second charge":   func(_ *history, e *evidence) { e.effects = append(e.effects, e.effects[0]) },
		"second refund":   func(_ *history, e *evidence) { e.effects = append(e.effects, e.effects[1]) },
		"unasked charge":  func(_ *history, e *evidence) { e.effects[0].Amount++ },
		"wrong state":     func(_ *history, e *evidence) { e.effects = e.effects[:1] },
		"unrecorded send": func(_ *history, e *evidence) { e.sends[key] = sends{count: 2} },
		"changed request": func(_ *history, e *evidence) { e.sends[key] = sends{count: 1, changed: true} },
		"lost intent":     func(_ *history, e *evidence) { e.acknowledged["another"] = "" },
		"lost success":    func(h *history, _ *evidence) { h.operations[paid].state = events.StateFailed },
		"lost webhook":    func(_ *history, e *evidence) { e.webhooks["evt_2"] = true },
		"excess refund": func(h *history, _ *evidence) {
			h.apply("another", 1, events.OperationRequested{Intent: refund("A", "b", 60)})
		},
		"second fulfilment":  func(_ *history, e *evidence) { e.fulfilments["A"]++ },
		"missing fulfilment": func(_ *history, e *evidence) { delete(e.fulfilments, "A") },
		"unpaid fulfilment":  func(_ *history, e *evidence) { e.fulfilments["B"]++ },
		"wrong outcome feed": func(_ *history, e *evidence) { e.outcomes[outcome{paid, 3}]++ },
	} {
		found := &findings{}
		h := newHistory(nil, found)
		for id, all := range map[events.OperationID][]events.Event{
			paid: {
				events.OperationRequested{Intent: pay}, events.AttemptStarted{CallID: events.CallID{Step: events.StepExecute}},
				events.StateChanged{To: events.StateSucceeded}, events.FulfilmentDecided{OrderID: "A"},
				events.WebhookReceived{Receipt: events.Receipt{ID: "evt_1"}},
			},
			idOf(back): {events.OperationRequested{Intent: back}, events.StateChanged{To: events.StateSucceeded}},
		} {
			for i, event := range all {
				h.apply(id, i+1, event)
			}
		}
		seen := evidence{
			effects: []sandbox.Effect{
				{Kind: sandbox.EffectCharge, OperationID: string(paid), Amount: 100}, {Kind: sandbox.EffectRefund, OperationID: string(idOf(back)), Amount: 60},
			},
			sends: map[events.Key]sends{key: {count: 1}}, acknowledged: map[events.OperationID]events.State{paid: events.StateSucceeded},
			webhooks: map[events.ReceiptID]bool{"evt_1": true}, fulfilments: map[events.OrderID]int{"A": 1},
			outcomes: map[outcome]int{{paid, 3}: 1, {idOf(back), 2}: 1},
		}
		breakIt(h, &seen)
		if judge(h, seen, found); finding == "" {
			require.NoError(t, found.err())
		} else {
			require.ErrorContains(t, found.err(), finding)
		}
	}
}

func TestASeedDecidesTheFaultsAndADeckHasThemAll(t *testing.T) {
	t.Parallel()
	plan := func(seed uint64) []round { return planRounds(rand.New(rand.NewPCG(seed, 2)), len(deck)) }
	first := plan(1)
	assert.Equal(t, first, plan(1))
	assert.NotEqual(t, first, plan(2))
	var dealt []fault
	for _, r := range first {
		dealt = append(dealt, r.faults...)
	}
	assert.ElementsMatch(t, deck, dealt)
}
