package events

// EntityEarly is the kind of entity that holds, after a loss, an intent that came
// back before the payment or predecessor that it needs, or an order's list of those.
const EntityEarly EntityKind = "early"

// IntentSetAside keeps an intent until its order can record it.
type IntentSetAside struct {
	Intent
}

func (IntentSetAside) eventType() Type { return "intent.set_aside" }

var _ = register[IntentSetAside]()

// SetAsideListed names the operations whose intents an order has set aside.
type SetAsideListed struct {
	Operations []OperationID `json:"operations"`
}

func (SetAsideListed) eventType() Type { return "set_aside.listed" }

var _ = register[SetAsideListed]()
