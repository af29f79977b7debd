package aggregate

import (
	"slices"

	"github.com/opledger/opledger/events"
)

// checkRequests judges a new operation by the order as it stood before the decision.
func (a *audit) checkRequests() {
	requests := 0
	for i, record := range a.decision {
		id := events.OperationID(record.Entity)
		repeated := slices.ContainsFunc(a.decision[:i], func(r events.Record) bool { return r.Entity == record.Entity })
		if repeated || len(record.Events) == 0 {
			a.flag(id, ruleLog, "a decision must have one record of it, with events")
			continue
		}
		if _, requests := record.Events[0].(events.OperationRequested); a.order.Find(id) != nil || (a.order.history(id) != nil && !requests) {
			continue
		}
		if opened, ok := record.Events[0].(events.OrderOpened); ok {
			if requests == 0 || a.order.Root() != nil || id != RootID(a.namespace, opened.OrderID) {
				a.flag(id, ruleLog, "it is not the guard of a new order")
			}
			continue
		}
		requested, ok := record.Events[0].(events.OperationRequested)
		if !ok {
			a.flag(id, ruleLog, "its history does not begin with its request")
			continue
		}
		if requests++; requests > 1 {
			a.flag(id, ruleOneOperation, "one decision requests two operations")
		}
		if rulesOf(requested.Type) == nil {
			a.flag(id, ruleOneOperation, "%s", refuseKind(requested.Type))
			continue
		}
		a.checkIdentity(id, requested)
		// A waiting request is judged by checkAdmissions, once it is admitted.
		byState := a.current && requested.Wait == nil && !a.bringsBackRoot(record)
		a.checkSuccessor(id, requested, byState)
		a.checkAmount(id, requested, byState)
	}
}

// bringsBackRoot reports whether a record gives the order's guard to a plain payment, with what a provider knows of that.
func (a *audit) bringsBackRoot(record events.Record) bool {
	return a.order.guard != nil && record.Entity == a.order.guard.ID.Entity() && slices.ContainsFunc(record.Events, func(event events.Event) bool {
		closing, _ := event.(events.ClosingRequested)
		return len(events.FindingsOf(event)) > 0 || closing.Reason == events.ReasonSuperseded
	})
}

func (a *audit) checkIdentity(id events.OperationID, r events.OperationRequested) {
	if derived := events.NewOperationID(a.namespace, r.OrderID, r.Type, r.Reference, r.Generation); id != derived {
		a.flag(id, ruleDerivedKey, "its id does not derive from the namespace and its intent, which give %s", derived)
	}
	if r.Key != id.Key(events.CallID{Step: events.StepExecute}) {
		a.flag(id, ruleDerivedKey, "its key does not derive from its id")
	}
	if r.Fingerprint != r.Intent.Fingerprint() {
		a.flag(id, ruleFrozen, "its parameters do not match its fingerprint")
	}
	if existing := a.order.Match(r.Intent); existing != nil {
		a.flag(id, ruleOneOperation, "its intent already has the operation %s", existing.ID)
	}
	first := id
	if root := a.order.Root(); root != nil {
		first = root.ID
	} else if last := a.decision[len(a.decision)-1]; len(last.Events) > 0 && last.Events[0] == (events.OrderOpened{OrderID: r.OrderID}) {
		first = events.OperationID(last.Entity)
	}
	if root := RootID(a.namespace, r.OrderID); first != root {
		a.flag(id, ruleLog, "it is not recorded with its order's root, %s", root)
	}
}

func (a *audit) checkSuccessor(id events.OperationID, r events.OperationRequested, byState bool) {
	find := a.order.superseded
	if byState {
		find = a.order.predecessor
	}
	old, err := find(r.Intent)
	switch {
	case err != nil:
		a.flag(id, ruleSuccessor, "it should have been refused: %s", err)
	case old == nil && r.Generation != 0, old != nil && r.Generation != old.Generation+1:
		a.flag(id, ruleSuccessor, "its generation, %d, is not its place in the supersede chain", r.Generation)
	case byState && old != nil && old.Type == events.KindPayment && a.order.confirmable(old):
		a.flag(id, ruleSuccessor, "it supersedes %s, which could still be confirmed", old.ID)
	}
}

func (a *audit) checkAmount(id events.OperationID, r events.OperationRequested, byState bool) {
	rules := rulesOf(r.Type)
	if rules.movesMoney() && (r.Amount < 1 || r.Amount > events.MaxAmount) {
		a.flag(id, ruleAmounts, "its amount, %d, is out of range", r.Amount)
	}
	payment := a.order.Find(r.Payment)
	switch {
	case r.Wait != nil && r.Payment == "" && (!r.Type.ChangesPayment() || a.order.Find(r.Wait.Payment) != nil):
	case !r.Type.ChangesPayment() && r.Payment != "", r.Type != events.KindTransfer && r.DrawnOn != "":
		a.flag(id, ruleOneOperation, "a %q cannot act on a payment", r.Type)
	case r.Type.ChangesPayment() && (payment == nil || payment.Type != events.KindPayment || payment.Account != r.Account || payment.Currency != r.Currency):
		a.flag(id, ruleAmounts, "the order has no payment %q with its account and currency", r.Payment)
	case byState:
		if err := rules.audit(a.order, r); err != nil {
			a.flag(id, ruleAmounts, "it should have been refused: %s", err)
		}
	}
}

// checkSuccessions requires a successor and its predecessor to name each other.
func (a *audit) checkSuccessions() {
	each(a.decision, func(id events.OperationID, r events.OperationRequested) {
		if old := a.order.Find(r.Supersedes); old != nil && old.SupersededBy != id && a.order.Find(id).admitted() {
			a.flag(id, ruleSuccessor, "it supersedes %s, which does not say so", old.ID)
		}
	})
	each(a.decision, func(id events.OperationID, superseded events.OperationSuperseded) {
		if successor := a.order.Find(superseded.By); successor == nil || successor.Supersedes != id {
			a.flag(id, ruleSuccessor, "its successor, %s, is missing", superseded.By)
		}
	})
}
