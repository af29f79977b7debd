package aggregate

import "github.com/opledger/opledger/events"

// salvages reports whether the decision begins an order anew on two people's word.
func (a *audit) salvages() (found bool) {
	each(a.decision, func(events.OperationID, events.OrderSalvaged) { found = true })
	return found && a.order.Root() == nil
}

// checkSalvage takes the place of checkRequests. A salvage requests all of an order's
// operations at once, whatever its state allows, and carries its fulfilment over.
func (a *audit) checkSalvage() {
	for _, record := range a.decision {
		id, requested, barred, approved := events.OperationID(record.Entity), false, false, false
		for i, event := range record.Events {
			switch event := event.(type) {
			case events.OperationRequested:
				requested = i == 0 && rulesOf(event.Type) != nil && event.Fingerprint == event.Intent.Fingerprint() &&
					id == events.NewOperationID(a.namespace, event.OrderID, event.Type, event.Reference, event.Generation)
			case events.OrderOpened:
				requested, barred, approved = i == 0 && id == RootID(a.namespace, event.OrderID), true, true
			case events.SendingBarred:
				barred = true
			case events.OrderSalvaged:
				approved = event.ProposedBy != "" && event.ProposedBy != record.Actor
			case events.FulfilmentDecided:
				event.ID = ""
				a.payable = append(a.payable, event)
			default:
			}
		}
		switch {
		case !requested:
			a.flag(id, ruleDerivedKey, "its salvaged history does not begin with the request from which its id derives")
		case !approved:
			a.flag(id, ruleEvidence, "it is salvaged without two different approvers")
		case !barred:
			a.flag(id, ruleLoss, "it is salvaged, and may be sent again")
		}
	}
}
