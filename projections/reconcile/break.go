package reconcile

import (
	"fmt"
	"time"

	"github.com/opledger/opledger/events"
)

// BreakKind says how the ledger and a provider's reports differ.
type BreakKind string

// The kinds of break. docs/reconciliation.md says when each is raised.
const (
	BreakOursOnly          BreakKind = "ours_only"
	BreakTheirsOnly        BreakKind = "theirs_only"
	BreakDuplicateCharge   BreakKind = "duplicate_charge"
	BreakDuplicateMoneyOut BreakKind = "duplicate_money_out"
	BreakAmount            BreakKind = "amount"
	BreakCurrency          BreakKind = "currency"
	BreakState             BreakKind = "state"
	BreakPayout            BreakKind = "payout"
	BreakUnrecognized      BreakKind = "unrecognized"
)

// BreakKinds lists every kind.
func BreakKinds() []BreakKind {
	return []BreakKind{BreakOursOnly, BreakTheirsOnly, BreakDuplicateCharge, BreakDuplicateMoneyOut, BreakAmount, BreakCurrency, BreakState, BreakPayout, BreakUnrecognized}
}

// Break is one difference between the ledger and a provider's reports. Its
// amounts are signed: what the merchant gains is positive.
type Break struct {
	ID      events.BreakID     `json:"id"`
	Kind    BreakKind          `json:"kind"`
	Account events.AccountName `json:"account"`
	// At is the time of the operation, or else of the line or payout.
	At          time.Time          `json:"at"`
	Operation   events.OperationID `json:"operation_id,omitempty"`
	OrderID     events.OrderID     `json:"order_id,omitempty"`
	Reference   events.Reference   `json:"provider_reference,omitempty"`
	Line        events.LineID      `json:"line_id,omitempty"`
	Ours        events.Money       `json:"ours,omitzero"`
	Theirs      events.Money       `json:"theirs,omitzero"`
	Detail      string             `json:"detail"`
	Explanation Explanation        `json:"explanation,omitzero"`
}

// Explanation closes a break. Its actor and time are those of the first that was given.
type Explanation struct {
	Reason string       `json:"reason"`
	Actor  events.Actor `json:"actor"`
	At     time.Time    `json:"at"`
}

// And returns the explanation with a later one added, so that neither is lost.
func (e Explanation) And(later Explanation) Explanation {
	if e.At.IsZero() {
		return later
	}
	e.Reason += fmt.Sprintf("\n%s added on %s: %s", later.Actor, later.At.UTC().Format(time.DateOnly), later.Reason)
	return e
}

// Open reports whether nobody has explained the break.
func (b Break) Open() bool { return b.Explanation.At.IsZero() }

// identified derives the id from the amounts too, so that an explanation
// never closes a difference other than the one that its author saw.
func (b Break) identified(subject string) Break {
	b.ID = events.BreakID(events.NewEntityID(events.EntityBreak, string(b.Account), string(b.Kind), subject, b.Ours.String(), b.Theirs.String())).Checked()
	return b
}
