// Package events is the ledger's stored vocabulary: ids, money, event types
// and the record format. Everything it encodes must stay readable for ever.
package events

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

type (
	// Namespace keeps one ledger's ids and keys apart from every other's.
	Namespace string
	// OrderID is the caller's name for an order. It is compared exactly.
	OrderID string
	// AccountName names a provider account in the settings.
	AccountName string
	// Actor is who caused a record: a user, a provider or the ledger itself.
	Actor string
	// Key is an idempotency key.
	Key string
	// Reference is a provider's id for one of its objects.
	Reference string
	// Hash is a SHA-256 digest in lower-case hexadecimal.
	Hash string
	// FulfilmentID identifies an order's one fulfilment decision.
	FulfilmentID string
	// EntityID names something with a history of its own, as
	// <kind>_<shard>_<32 hex digits>. It is safe as a NATS subject token.
	EntityID string
	// OperationID is the EntityID of an operation.
	OperationID string
	// EntityKind is the first part of an EntityID.
	EntityKind string
	// OrderTag is the digits of an id that an order's root, its parts and its transfers have in common.
	OrderTag string
)

// The kinds of entity in the log.
const (
	EntityOperation EntityKind = "op"
	EntityLedger    EntityKind = "ledger"
	EntityAccount   EntityKind = "account"
	EntityUnmatched EntityKind = "unmatched"
	EntityRefusal   EntityKind = "refusal"
	EntityReport    EntityKind = "report"
	EntityBreak     EntityKind = "break"
	EntityDataKeys  EntityKind = "keys"
)

// ActorLedger is the actor of what the ledger does by itself.
const ActorLedger Actor = "ledger"

// idSpace is the root of every derived UUID. Changing it changes every key.
var idSpace = uuid.MustParse("8f1d6c1e-5b0a-4f7d-9a43-6f706c656467")

// derive returns a UUIDv5. It prefixes each part with its length, so no two lists share a name.
// uuid.NewSHA1 gives the same, but allocates, and after a loss a decision derives hundreds of ids.
func derive(first string, rest ...string) uuid.UUID {
	name := appendPart(append(make([]byte, 0, 256), idSpace[:]...), first)
	for _, part := range rest {
		name = appendPart(name, part)
	}
	sum := sha1.Sum(name)
	id := uuid.UUID(sum[:16])
	id[6], id[8] = id[6]&0x0f|0x50, id[8]&0x3f|0x80
	return id
}

func appendPart(name []byte, part string) []byte {
	return append(append(strconv.AppendInt(name, int64(len(part)), 10), ':'), part...)
}

// NewEntityID derives the id of an entity other than an operation.
func NewEntityID(kind EntityKind, name ...string) EntityID {
	id := derive(string(kind), name...)
	return EntityID(formatID(kind, id[0], id))
}

// NewOperationID derives an operation's id from its intent and its place in
// the supersede chain, counted from zero. An order's operations share a shard.
func NewOperationID(namespace Namespace, order OrderID, kind Kind, reference string, generation int) OperationID {
	id := derive("operation", string(namespace), string(order), string(kind), reference, strconv.Itoa(generation))
	if kind == KindTransfer || (kind == KindPayment && reference != "") {
		// After a loss, the id that the provider has may be all that ties these to their order's limit.
		root := derive("operation", string(namespace), string(order), string(KindPayment), "", "0")
		copy(id[len(id)-tagBytes:], root[len(root)-tagBytes:])
	}
	return OperationID(formatID(EntityOperation, sha256.Sum256([]byte(order))[0], id))
}

// tagBytes, with the shard, makes 56 bits that tell orders apart, and leaves 74 for an order's own operations.
const tagBytes = 6

// OrderTag returns that of the order, for the id of a root, a part or a transfer. Any other id has one of its own.
func (id OperationID) OrderTag() OrderTag {
	return OrderTag(id.Entity().Shard() + string(id[max(0, len(id)-2*tagBytes):]))
}

// NewFulfilmentID derives the id of an order's fulfilment decision.
func NewFulfilmentID(namespace Namespace, order OrderID) FulfilmentID {
	id := derive("fulfilment", string(namespace), string(order))
	return FulfilmentID("ful_" + hex.EncodeToString(id[:]))
}

func formatID(kind EntityKind, shard byte, id uuid.UUID) string {
	text := append(append(make([]byte, 0, 64), kind...), '_')
	text = append(hex.AppendEncode(text, []byte{shard}), '_')
	return string(hex.AppendEncode(text, id[:]))
}

// Sum returns the SHA-256 digest of data.
func Sum(data []byte) Hash {
	sum := sha256.Sum256(data)
	return Hash(hex.EncodeToString(sum[:]))
}

// Kind returns the sort of entity that the id names.
func (id EntityID) Kind() EntityKind {
	kind, _, _ := strings.Cut(string(id), "_")
	return EntityKind(kind)
}

// Shard returns the id's two-digit shard.
func (id EntityID) Shard() string {
	_, rest, _ := strings.Cut(string(id), "_")
	shard, _, _ := strings.Cut(rest, "_")
	return shard
}

// Valid reports whether the id is well formed, and so safe in a subject.
func (id EntityID) Valid() bool {
	const digits = "0123456789abcdef"
	kind, rest, _ := strings.Cut(string(id), "_")
	shard, name, _ := strings.Cut(rest, "_")
	return kind != "" && strings.Trim(kind, "abcdefghijklmnopqrstuvwxyz") == "" &&
		len(shard) == 2 && strings.Trim(shard, digits) == "" &&
		len(name) == 32 && strings.Trim(name, digits) == ""
}

// Entity returns the id as the log knows it.
func (id OperationID) Entity() EntityID { return EntityID(id) }

// Valid reports whether the text has the form of an operation id.
func (id OperationID) Valid() bool {
	return id.Entity().Valid() && id.Entity().Kind() == EntityOperation
}

// Key returns the idempotency key of one of the operation's calls. The call
// that performs the operation has the bare key; the others extend it.
func (id OperationID) Key(call CallID) Key {
	key := derive("key", string(id)).String()
	if call.Step == StepExecute {
		return Key(key)
	}
	return Key(key + "-" + call.String())
}
