package events

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"unicode"
)

// StoreID is the random id that a store gets when it is created: five groups of six
// hexadecimal digits, of which the last is a checksum. A store of format 1 has none.
type StoreID string

const (
	storeIDBytes  = 12
	checksumBytes = 3
	// noStoreID is how a person writes the id of a store that has none.
	noStoreID = "none"
)

// NewStoreID returns an id that no other store has.
func NewStoreID() StoreID {
	random := make([]byte, storeIDBytes)
	rand.Read(random)
	return formatStoreID(random)
}

// ParseStoreID reads what String wrote, in any letter case and grouping. A mistyped
// id would change every key, so the checksum must hold.
func ParseStoreID(text string) (StoreID, error) {
	digits := strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Pd, r) }), "")
	if digits == noStoreID {
		return "", nil
	}
	raw, err := hex.DecodeString(digits)
	if err != nil || len(raw) != storeIDBytes+checksumBytes {
		return "", errors.New(`a store's id is five groups of six hexadecimal digits, or "none" for a store of the first release`)
	}
	id := formatStoreID(raw[:storeIDBytes])
	if strings.ReplaceAll(string(id), "-", "") != digits {
		return "", errors.New("the store's id is mistyped: its checksum does not hold")
	}
	return id, nil
}

func formatStoreID(random []byte) StoreID {
	sum := sha256.Sum256(random)
	var groups []string
	for group := range slices.Chunk(slices.Concat(random, sum[:checksumBytes]), checksumBytes) {
		groups = append(groups, hex.EncodeToString(group))
	}
	return StoreID(strings.Join(groups, "-"))
}

func (id StoreID) String() string { return cmp.Or(string(id), noStoreID) }

// Identity tells one store from every other. It never changes.
type Identity struct {
	// Namespace is the name that the settings give the ledger.
	Namespace Namespace `json:"namespace"`
	Store     StoreID   `json:"store_id,omitempty"`
}

// Space returns the namespace from which the store's ids and keys derive. The
// settings' own cannot hold a slash, so no two identities share one.
func (i Identity) Space() Namespace {
	if i.Store == "" {
		return i.Namespace
	}
	return i.Namespace + "/" + Namespace(i.Store)
}

// Identity returns that of the store which the event began.
func (e LedgerInitialized) Identity() Identity {
	return Identity{Namespace: e.Namespace, Store: e.Store}
}
