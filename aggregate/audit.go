package aggregate

import (
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// Violation is something in the log that the rules do not allow.
type Violation struct {
	Operation events.OperationID
	// Rule is the rule's number in docs/guarantees.md.
	Rule    int
	Message string
}

// The rules that a log can be seen to break.
const (
	ruleOneOperation = 1
	ruleDerivedKey   = 2
	ruleFrozen       = 3
	ruleBounded      = 7
	ruleEvidence     = 9
	ruleSuccessor    = 10
	ruleAmounts      = 11
	ruleArrival      = 12
	ruleFulfilment   = 13
	ruleLog          = 15
	ruleLoss         = 16
)

// Audit evolves the order by the records of one decision, and returns the ways
// in which they break the rules. It uses no setting, so it accepts whatever a
// ledger could have written under any. A decision of an earlier revision of the
// rules is held only to what no revision may break: its conclusions are not drawn
// again. After a violation the order is not fit for further use.
func (o *Order) Audit(namespace events.Namespace, decision []events.Record) []Violation {
	if len(decision) == 0 {
		return nil
	}
	a := audit{namespace: namespace, order: o, decision: decision}
	a.current = slices.ContainsFunc(decision, func(r events.Record) bool { return r.Revision >= events.Revision })
	requests := a.checkRequests
	if a.salvage = a.salvages(); a.salvage {
		requests = a.checkSalvage
	}
	// Each stage relies on the shape that those before it have checked.
	for _, stage := range []func(){requests, a.replay, a.checkLinks, a.checkAdmissions, a.checkMoves, a.checkConclusions} {
		if stage(); len(a.violations) > 0 {
			break
		}
	}
	return a.violations
}

type audit struct {
	namespace  events.Namespace
	order      *Order
	decision   []events.Record
	violations []Violation
	// current means that this build's rules made the decision, and so can judge it.
	current bool
	// salvage means that the decision begins a damaged order anew.
	salvage bool
	// claims are the decision's changes of state. Their evidence may be in a later record of it.
	claims []claim
	// payable is what each payment was good for at some moment of the decision.
	payable []events.FulfilmentDecided
}

func (a *audit) flag(id events.OperationID, rule int, format string, args ...any) {
	a.violations = append(a.violations, Violation{Operation: id, Rule: rule, Message: fmt.Sprintf(format, args...)})
}

func (a *audit) replay() {
	for _, op := range a.order.Operations {
		a.notePayable(op)
	}
	for i := range a.decision {
		record := &a.decision[i]
		id := events.OperationID(record.Entity)
		for j, event := range record.Events {
			_, requested := event.(events.OperationRequested)
			if op := a.order.history(id); op != nil && (op != a.order.guard || !requested || j > 0) {
				a.checkAdoption(op, event)
				a.checkEvent(op, record, event)
			}
			a.order.apply(record, event)
			a.notePayable(a.order.history(id))
		}
	}
}

// checkEvent sees the operation as it was just before the event.
func (a *audit) checkEvent(op *Operation, record *events.Record, event events.Event) {
	switch event.(type) {
	case events.OperationLinked, events.FulfilmentDecided, events.OrderChanged:
	default:
		if op == a.order.guard {
			a.flag(op.ID, ruleLog, "%s is not an event of an order's guard", events.TypeOf(event))
			return
		}
	}
	switch event := event.(type) {
	case events.OperationRequested:
		a.flag(op.ID, ruleOneOperation, "it is requested a second time")
	case events.RequestFrozen, events.AttemptStarted, events.AttemptClassified, events.SendingSlowed, events.SendingStopped, events.ResendRequested:
		a.checkCall(op, record, event)
	case events.ClosingRequested:
		a.checkClosing(op, event)
	case events.CheckoutCovered:
		if !op.coveredBy(event) {
			a.flag(op.ID, ruleEvidence, "the reports that are said to list its tries do not cover the life of an open checkout")
		}
	case events.WebhookReceived:
		a.checkReceipt(op, event.Account)
	case events.ReportMatched:
		a.checkReceipt(op, event.Account)
	case events.StateChanged:
		a.checkChange(op, event)
	case events.OperationResolved:
		a.checkVerdict(op, event, record.Actor)
	case events.FulfilmentDecided:
		if a.order.Fulfilment != nil {
			a.flag(op.ID, ruleFulfilment, "the order is fulfilled a second time")
		}
	case events.WaitEnded, events.WaitRefused:
		if ended, _ := event.(events.WaitEnded); !op.Waits() && (op.admitted() || !ended.Found) {
			a.flag(op.ID, ruleLog, "its wait ends, but it was not waiting")
		}
	case events.OrderSalvaged:
		if !a.salvage {
			a.flag(op.ID, ruleLog, "it is salvaged, but its order does not begin anew")
		}
	case events.AccountFound:
		a.checkAccount(op, event.Account)
	case events.PaymentFound:
		a.checkAccount(op, event.Account)
	case events.DoubtRaised, events.KeyDoubted, events.DoubtLifted, events.CreateForgotten, events.SendingBarred:
	case events.StatusQueried, events.ForeignWebhook, events.ReferenceLearned, events.OperationLinked, events.OperationSuperseded,
		events.TotalsChanged, events.MoneyOutChanged, events.DisputesChanged, events.OrderChanged, events.ReasonChanged, events.DiscrepancyRaised,
		events.SendingHeld, events.SendingReleased, events.DeadlinePassed, events.PaymentAdopted, events.AdoptionConfirmed,
		events.AdoptionWithdrawn, events.ResolutionProposed:
	default:
		a.flag(op.ID, ruleLog, "%s is not an event of an operation", events.TypeOf(event))
	}
}

// checkLinks holds the decision to the shape that Decision.Records gives it.
func (a *audit) checkLinks() {
	root, last := a.order.Root(), len(a.decision)-1
	if a.decision[last].Entity != root.ID.Entity() {
		a.flag(events.OperationID(a.decision[last].Entity), ruleLog, "its record has no link on the order's root, %s", root.ID)
		return
	}
	var expected []events.OperationLinked
	for _, record := range a.decision[:last] {
		op := a.order.history(events.OperationID(record.Entity))
		expected = append(expected, events.OperationLinked{Operation: op.ID, Kind: op.Type, Version: op.Version, State: op.State})
	}
	each(a.decision, func(on events.OperationID, link events.OperationLinked) {
		if i := slices.Index(expected, link); i >= 0 && on == root.ID {
			expected = slices.Delete(expected, i, i+1)
			return
		}
		a.flag(link.Operation, ruleLog, "%s links this %s as %s after %d events, but no such record is here", on, link.Kind, link.State, link.Version)
	})
	for _, link := range expected {
		a.flag(link.Operation, ruleLog, "its record has no link on the order's root, %s", root.ID)
	}
	a.checkSuccessions()
}

// each visits a decision's events of one type.
func each[E events.Event](decision []events.Record, visit func(on events.OperationID, event E)) {
	for _, record := range decision {
		for _, event := range record.Events {
			if typed, ok := event.(E); ok {
				visit(events.OperationID(record.Entity), typed)
			}
		}
	}
}
