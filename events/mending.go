package events

import "slices"

// EntityMending is the kind of entity that records how damage was put right.
const EntityMending EntityKind = "mending"

// DamageMended names the damaged records whose history is whole again.
type DamageMended struct {
	Sequences []uint64 `json:"sequences"`
}

func (DamageMended) eventType() Type { return "damage.mended" }

var _ = register[DamageMended]()

// HistoryReinstated says that an entity's records were written again, byte for byte, with the help of a copy of the log.
type HistoryReinstated struct {
	Entity EntityID `json:"entity"`
	// Head is the hash of the history's last record.
	Head Hash `json:"head"`
	// Places say where the records stood before.
	Places []Place `json:"places"`
}

// Place is a record's position in the log, with the hash that it had when it was stored there.
type Place struct {
	Sequence uint64 `json:"sequence"`
	Hash     Hash   `json:"hash"`
}

func (HistoryReinstated) eventType() Type { return "history.reinstated" }

var _ = register[HistoryReinstated]()

// HistoryWrittenOff begins a damaged history anew, without the records that it lacked.
type HistoryWrittenOff struct{}

func (HistoryWrittenOff) eventType() Type { return "history.written_off" }

var _ = register[HistoryWrittenOff]()

// MayBeWrittenOff reports whether the ledger can safely do without a record of such a history, if need be by a recovery.
func (k EntityKind) MayBeWrittenOff() bool {
	return slices.Contains([]EntityKind{EntityAccount, EntityRecovery, EntityDataKeys, EntityUnmatched, EntityEarly, EntityRefusal, EntityMending}, k)
}

// SalvageProposed asks to replace a quarantined order's history, and waits for a second person.
type SalvageProposed struct {
	OrderID OrderID `json:"order_id"`
	// Digest covers the intents that were given, which the second person must give too.
	Digest   Hash   `json:"digest"`
	Reason   string `json:"reason"`
	Evidence string `json:"evidence"`
}

func (SalvageProposed) eventType() Type { return "salvage.proposed" }

var _ = register[SalvageProposed]()

// OrderSalvaged says that two people replaced a damaged history. The record's actor is the second.
type OrderSalvaged struct {
	ProposedBy Actor  `json:"proposed_by"`
	Reason     string `json:"reason"`
	Evidence   string `json:"evidence"`
}

func (OrderSalvaged) eventType() Type { return "order.salvaged" }

var _ = register[OrderSalvaged]()

// ReasonSalvaged is why an operation of a salvaged order is unknown.
const ReasonSalvaged Reason = "history_salvaged"
