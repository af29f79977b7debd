package sandbox

// Position is where a payment's money truly stands, in ISO 4217 minor units.
type Position struct {
	Held     int64 `json:"held"`
	Released int64 `json:"released"`
	Captured int64 `json:"captured"`
	Refunded int64 `json:"refunded"`
	Disputed int64 `json:"disputed"`
}

// Position returns the position of a payment, or the zero one if there is no such payment.
func (s *Sandbox) Position(ref string) Position {
	s.lock()
	defer s.mu.Unlock()
	p := s.payments[ref]
	if p == nil {
		return Position{}
	}
	iso := func(units int64) int64 { return p.provider.toISO(money{units, p.currency}) }
	position := Position{Held: iso(p.capturable()), Captured: iso(p.captured), Refunded: iso(p.refunded), Disputed: iso(p.disputedAmount())}
	if p.hold != nil || len(p.captures) > 0 {
		position.Released = iso(p.amount) - position.Captured - position.Held
	}
	return position
}

// HasPayment reports whether a provider has a payment in any state, even one that moved no money.
func (s *Sandbox) HasPayment(ref string) bool {
	s.lock()
	defer s.mu.Unlock()
	return s.payments[ref] != nil
}
