package events

import "strings"

// EntityPin is the kind of entity that holds an account's pins.
const EntityPin EntityKind = "pin"

// PinID names the history of an account's pins.
func PinID(account AccountName) EntityID { return NewEntityID(EntityPin, string(account)) }

// Mode says whether an account moves real money.
type Mode string

// The modes.
const (
	ModeTest Mode = "test"
	ModeLive Mode = "live"
)

var _ = enumerate(
	ModeTest,
	ModeLive,
)

// Pin is what an account's name stands for. Keys and evidence mean nothing at any other account.
type Pin struct {
	Provider string `json:"provider"`
	Mode     Mode   `json:"mode"`
	// ProviderID is the provider's own id for the account. It is empty until the provider has answered.
	ProviderID string `json:"provider_id,omitempty"`
}

// Contradicts reports whether two pins differ in something that both know.
func (p Pin) Contradicts(other Pin) bool {
	return p.Provider != other.Provider || p.Mode != other.Mode ||
		p.ProviderID != "" && other.ProviderID != "" && p.ProviderID != other.ProviderID
}

func (p Pin) String() string {
	return strings.TrimSpace(p.Provider + " " + string(p.Mode) + " account " + p.ProviderID)
}

// AccountPinned records what an account's name stands for from now on.
type AccountPinned struct {
	Account AccountName `json:"account"`
	Pin     Pin         `json:"pin"`
	// ProposedBy and Reason are set where two people changed the pin. The record's actor is the second.
	ProposedBy Actor  `json:"proposed_by,omitempty"`
	Reason     string `json:"reason,omitempty"`
}

func (AccountPinned) eventType() Type { return "account.pinned" }

var _ = register[AccountPinned]()

// PinProposed is one person's wish for another pin. It changes nothing until a second person repeats it.
type PinProposed struct {
	Account AccountName `json:"account"`
	Pin     Pin         `json:"pin"`
	Reason  string      `json:"reason"`
}

func (PinProposed) eventType() Type { return "pin.proposed" }

var _ = register[PinProposed]()
