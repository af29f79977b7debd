package ledger

import (
	"context"
	"maps"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

const (
	// successorsAhead is how far along a supersede chain evidence is looked for.
	// Only those that never reached a provider leave a gap.
	successorsAhead = 32
	// rememberedChains holds about 4 MiB, and nothing before a loss.
	rememberedChains = 2048
	// maxRecalls bounds how often a request finds that its order has news of a loss first.
	maxRecalls = 8
)

// recall brings an order up to date with the recoveries, and with what was kept for the operations that have no outcome.
func (l *Ledger) recall(ctx context.Context, d *aggregate.Decision) (err error) {
	kept := map[events.OperationID]aggregate.Kept{}
	for _, op := range d.Order().All() {
		if !op.MayHaveKept() {
			if op.MayHaveSuccessor() {
				kept[op.ID] = aggregate.Kept{Superseded: l.hasKeptSuccessor(op.ID, op.Intent, op.Generation)}
			}
			continue
		}
		if kept[op.ID], err = l.keptFor(ctx, op.ID, op.Intent, op.Generation, false); err != nil {
			return err
		}
		if err := l.addForgotten(ctx, kept, d.Order(), op.Intent); err != nil {
			return err
		}
	}
	return d.Decide(aggregate.Recall{Kept: kept})
}

// recallNew gives a decision what was kept for an intent that it is about to
// record. After a loss, that may be all that says that it has already run.
func (l *Ledger) recallNew(ctx context.Context, d *aggregate.Decision, intent events.Intent) error {
	if intent.Type.IsMoneyOut() && d.Order().Root() == nil {
		// It would take the place of the order's payment, which may have been forgotten too.
		if err := l.recallNew(ctx, d, events.Intent{OrderID: intent.OrderID, Type: events.KindPayment}); err != nil {
			return err
		}
	}
	generation := d.Order().GenerationOf(intent)
	own, err := l.keptFor(ctx, l.idOf(intent, generation), intent, generation, true)
	if err != nil || (!l.HadLoss() && len(own.Evidence) == 0) {
		return err
	}
	kept := map[events.OperationID]aggregate.Kept{l.idOf(intent, generation): own}
	if err := l.addForgotten(ctx, kept, d.Order(), intent); err != nil {
		return err
	}
	if maps.DeleteFunc(kept, func(_ events.OperationID, k aggregate.Kept) bool { return len(k.Evidence) == 0 && !k.Superseded }); len(kept) == 0 {
		return nil
	}
	return d.Decide(aggregate.Recall{Kept: kept})
}

// addForgotten adds what was kept for the payments and transfers that an order lacks, if they share a limit with an intent.
func (l *Ledger) addForgotten(ctx context.Context, kept map[events.OperationID]aggregate.Kept, order *aggregate.Order, intent events.Intent) (err error) {
	if intent.Type != events.KindPayment && intent.Type != events.KindTransfer {
		return nil
	}
	root := aggregate.RootID(l.config.Namespace, intent.OrderID)
	lacks := func(id events.OperationID) bool {
		_, read := kept[id]
		return !read && order.Find(id) == nil
	}
	// A plain payment's successors have no tag, and are found along its chain.
	if intent.OrderAmount > 0 && lacks(root) {
		if kept[root], err = l.keptFor(ctx, root, events.Intent{OrderID: intent.OrderID, Type: events.KindPayment}, 0, false); err != nil {
			return err
		}
	}
	for _, id := range slices.Sorted(slices.Values(l.config.Index.Forgotten(root.OrderTag()))) {
		if id == root || !lacks(id) {
			continue
		}
		evidence, err := l.evidenceFor(ctx, id, false)
		if err != nil {
			return err
		}
		kept[id] = aggregate.Kept{Evidence: evidence}
	}
	return nil
}

func (l *Ledger) idOf(intent events.Intent, generation int) events.OperationID {
	return events.NewOperationID(l.config.Namespace, intent.OrderID, intent.Type, intent.Reference, generation)
}

// keptFor looks in every account, since an intent may come back with another.
func (l *Ledger) keptFor(ctx context.Context, id events.OperationID, intent events.Intent, generation int, thorough bool) (aggregate.Kept, error) {
	superseded := l.hasKeptSuccessor(id, intent, generation)
	evidence, err := l.evidenceFor(ctx, id, thorough)
	return aggregate.Kept{Evidence: evidence, Superseded: superseded}, err
}

func (l *Ledger) hasKeptSuccessor(id events.OperationID, intent events.Intent, generation int) bool {
	return slices.ContainsFunc(l.accountNames(), func(account events.AccountName) bool {
		return l.Recovery(account).Cause != "" &&
			slices.ContainsFunc(l.successorsOf(UnmatchedID(account, string(id)), account, intent, generation), l.config.Index.Watches)
	})
}

// evidenceFor returns what any account keeps under an operation's id. The index lags, and drops
// what has waited long, so with thorough an account that ever had a loss is read from the log.
func (l *Ledger) evidenceFor(ctx context.Context, id events.OperationID, thorough bool) (kept []aggregate.KeptEvidence, _ error) {
	for _, account := range l.accountNames() {
		entity := UnmatchedID(account, string(id))
		indexed := l.config.Index.Watches(entity)
		if !indexed && (!thorough || l.Recovery(account).Cause == "") {
			continue
		}
		history, err := l.config.Log.Load(ctx, entity, streams.Tip{})
		if err != nil {
			return nil, err
		}
		if indexed && len(history) == 0 || l.awaitsLoss(account, history) {
			return nil, errStale
		}
		all, _ := keptIn(history)
		for _, e := range all {
			kept = append(kept, e.kept())
		}
	}
	return kept, nil
}

// successors remembers successorsOf, which every decision on an order in doubt needs. It is the same for any ledger.
var successors, _ = lru.New[events.EntityID, []events.EntityID](rememberedChains) // Only a size below one fails.

// successorsOf returns where an account keeps evidence of an operation's successors, given where it keeps the operation's.
func (l *Ledger) successorsOf(own events.EntityID, account events.AccountName, intent events.Intent, generation int) []events.EntityID {
	places, known := successors.Get(own)
	if !known {
		places = make([]events.EntityID, successorsAhead)
		for i := range places {
			places[i] = UnmatchedID(account, string(l.idOf(intent, generation+1+i)))
		}
		successors.Add(own, places)
	}
	return places
}

// KeptFindings returns what an account's provider has said of an operation that the log lacks.
func (l *Ledger) KeptFindings(ctx context.Context, account events.AccountName, id events.OperationID) ([]events.Finding, error) {
	history, err := l.config.Log.Load(ctx, UnmatchedID(account, string(id)), streams.Tip{})
	all, _ := keptIn(history)
	findings := []events.Finding{}
	for _, e := range all {
		for _, f := range e.receipt.Findings {
			if f.Operation == id && !slices.Contains(findings, f) {
				findings = append(findings, f)
			}
		}
	}
	return findings, err
}
