package events

import "math/bits"

// MoneyOut is where money that leaves for sellers and banks stands. A transfer has it with its
// reversals, a payout alone, and a payment that names a destination for the transfer that comes with it.
type MoneyOut struct {
	// Transferred includes what has been reversed since.
	Transferred       Amount `json:"transferred,omitempty"`
	TransfersReversed Amount `json:"transfers_reversed,omitempty" db:"transfers_reversed"`
	// PaidOut has reached a bank, and has not come back.
	PaidOut Amount `json:"paid_out,omitempty" db:"paid_out"`
	// Transferring, Reversing and PayingOut are reserved by what is in flight or unknown.
	Transferring Amount `json:"transferring,omitempty"`
	Reversing    Amount `json:"reversing,omitempty"`
	PayingOut    Amount `json:"paying_out,omitempty" db:"paying_out"`
}

// Plus returns the sum of two in one currency.
func (m MoneyOut) Plus(other MoneyOut) MoneyOut {
	return MoneyOut{
		Transferred: m.Transferred + other.Transferred, TransfersReversed: m.TransfersReversed + other.TransfersReversed,
		PaidOut: m.PaidOut + other.PaidOut, Transferring: m.Transferring + other.Transferring,
		Reversing: m.Reversing + other.Reversing, PayingOut: m.PayingOut + other.PayingOut,
	}
}

// MoneyOutChanged gives an operation's new MoneyOut, in its own currency.
type MoneyOutChanged struct {
	MoneyOut
}

func (MoneyOutChanged) eventType() Type { return "money_out.changed" }

var _ = register[MoneyOutChanged]()

const (
	// ReasonByRefund marks a transfer's reversal that a refund made.
	ReasonByRefund Reason = "by_refund"
	// ReasonDestinationUnavailable refuses a call in the name of a connected account that is unknown, or no longer connected.
	ReasonDestinationUnavailable Reason = "destination_unavailable"
)

// Share returns the same share of an amount as part is of whole, rounded down. It is at most the amount.
func (a Amount) Share(part, whole Amount) Amount {
	if part >= whole {
		return a
	}
	high, low := bits.Mul64(uint64(a), uint64(part))
	share, _ := bits.Div64(high, low, uint64(whole))
	return Amount(share)
}
