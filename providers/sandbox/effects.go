package sandbox

import (
	"slices"
	"time"
)

// EffectKind says what happened to money.
type EffectKind string

// The kinds of effect.
const (
	EffectAuthorisation EffectKind = "authorisation" // a hold, for manual capture
	EffectCharge        EffectKind = "charge"        // authorised and captured in one step
	EffectCapture       EffectKind = "capture"
	EffectRefund        EffectKind = "refund"
	EffectCancel        EffectKind = "cancel"
	EffectExpiry        EffectKind = "expiry"
	EffectReversal      EffectKind = "reversal" // a charge, capture or refund failed after it had succeeded
	EffectDispute       EffectKind = "dispute"

	EffectTransfer         EffectKind = "transfer"
	EffectTransferReversal EffectKind = "transfer_reversal"
	EffectPayout           EffectKind = "payout" // one that was asked for, from when Stripe accepts it
)

// Effect is something that really happened at a provider, whatever the caller was told.
type Effect struct {
	Provider Provider   `json:"provider"`
	Kind     EffectKind `json:"kind"`
	// OperationID is empty for what was done outside. A Stripe cancel cannot carry one, and has the payment's.
	OperationID string `json:"operation_id"`
	// Reference is the provider's id for this effect, PaymentReference that of its payment.
	Reference        string `json:"reference"`
	PaymentReference string `json:"payment_reference"`
	// Destination is the connected account of a transfer, a reversal or a payout. These have no PaymentReference.
	Destination string `json:"destination,omitempty"`
	// Amount is in ISO 4217 minor units.
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
	// Stands is false once the effect is undone: a hold cancelled or expired, a capture, refund or payout failed, a dispute
	// won. A refund, dispute or reversal is an effect of its own, and leaves the charge or transfer standing.
	Stands bool      `json:"stands"`
	Time   time.Time `json:"time"`
}

// Totals counts effects by kind, whether or not they still stand.
type Totals struct {
	// Charges counts the payments that took or held money.
	Charges  int `json:"charges"`
	Captures int `json:"captures"`
	Refunds  int `json:"refunds"`
	Cancels  int `json:"cancels"`
	// Payouts leaves out the scheduled ones.
	Transfers         int `json:"transfers"`
	TransferReversals int `json:"transfer_reversals"`
	Payouts           int `json:"payouts"`
	// Checkouts counts those that were opened.
	Checkouts int `json:"checkouts"`
	// Requests counts API requests, and Faults those that met a fault.
	Requests int `json:"requests"`
	Faults   int `json:"faults"`
	// WebhooksWaiting counts those not yet delivered; WebhooksDiscarded those lost to a full queue or given up on.
	WebhooksWaiting   int `json:"webhooks_waiting"`
	WebhooksDiscarded int `json:"webhooks_discarded"`
}

type operationCount struct{ charges, refunds, moneyOut int }

type truth struct {
	effects     []*Effect
	byOperation map[string]operationCount
	totals      Totals
}

// Effects lists every effect, oldest first.
func (s *Sandbox) Effects() []Effect {
	s.lock()
	defer s.mu.Unlock()
	effects := slices.Grow([]Effect{}, len(s.truth.effects))
	for _, effect := range s.truth.effects {
		effects = append(effects, *effect)
	}
	return effects
}

// Charges counts the charges, authorisations and captures made for an operation, including any undone since.
func (s *Sandbox) Charges(operationID string) int {
	s.lock()
	defer s.mu.Unlock()
	return s.truth.byOperation[operationID].charges
}

// Refunds counts the refunds made for an operation, including any that failed later.
func (s *Sandbox) Refunds(operationID string) int {
	s.lock()
	defer s.mu.Unlock()
	return s.truth.byOperation[operationID].refunds
}

// Totals counts over both providers.
func (s *Sandbox) Totals() Totals {
	s.lock()
	defer s.mu.Unlock()
	totals := s.truth.totals
	totals.WebhooksWaiting = s.stripe.outbox.size() + s.adyen.outbox.size()
	return totals
}

func (s *Sandbox) record(kind EffectKind, m *movement) *Effect {
	p := m.payment
	effect := &Effect{
		Provider: p.provider, Kind: kind, OperationID: m.operation, Reference: m.id, PaymentReference: p.id,
		Amount: p.provider.toISO(m.money()), Currency: p.currency, Stands: true, Time: s.clock.now,
	}
	s.truth.effects = append(s.truth.effects, effect)
	count, totals := s.truth.byOperation[m.operation], &s.truth.totals
	switch kind {
	case EffectAuthorisation, EffectCharge:
		count.charges++
		totals.Charges++
	case EffectCapture:
		count.charges++
		totals.Captures++
	case EffectRefund:
		count.refunds++
		totals.Refunds++
	case EffectCancel:
		totals.Cancels++
	case EffectExpiry, EffectReversal, EffectDispute, EffectTransfer, EffectTransferReversal, EffectPayout:
	}
	s.truth.byOperation[m.operation] = count
	return effect
}
