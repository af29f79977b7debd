package events

// EntityMending is the kind of entity that records how damage was put right.
const EntityMending EntityKind = "mending"

// DamageMended names the damaged records whose history is whole again.
type DamageMended struct {
	Sequences []uint64 `json:"sequences"`
}

func (DamageMended) eventType() Type { return "damage.mended" }

var _ = register[DamageMended]()

// RebuildProposed asks to replace a quarantined order's history, and waits for a second person.
type RebuildProposed struct {
	OrderID OrderID `json:"order_id"`
	// Digest covers the intents that were given, which the second person must give too.
	Digest   Hash   `json:"digest"`
	Reason   string `json:"reason"`
	Evidence string `json:"evidence"`
}

func (RebuildProposed) eventType() Type { return "rebuild.proposed" }

var _ = register[RebuildProposed]()

// OrderRebuilt says that two people replaced a damaged history. The record's actor is the second.
type OrderRebuilt struct {
	ProposedBy Actor  `json:"proposed_by"`
	Reason     string `json:"reason"`
	Evidence   string `json:"evidence"`
}

func (OrderRebuilt) eventType() Type { return "order.rebuilt" }

var _ = register[OrderRebuilt]()

// ReasonRebuilt is why an operation of a rebuilt order is unknown.
const ReasonRebuilt Reason = "history_rebuilt"
