package sandbox

import "slices"

// disputedAmount is what disputes have taken and not given back.
func (p *payment) disputedAmount() int64 {
	var sum int64
	for _, m := range p.disputes {
		if m.status != statusWon {
			sum += m.amount
		}
	}
	return sum
}

func (p *payment) disputed() bool { return p.disputedAmount() > 0 }

// OpenDispute disputes what is captured and neither refunded nor disputed, and withdraws it with a fee.
func (s *Sandbox) OpenDispute(ref string) error {
	_, err := s.DisputePart(ref, 0)
	return err
}

// DisputePart is OpenDispute for an amount in ISO 4217 minor units. It returns the dispute's reference.
func (s *Sandbox) DisputePart(ref string, amount int64) (reference string, err error) {
	err = s.withPayment(ref, func(p *payment) error {
		units, err := p.share(amount, max(0, p.refundable()-p.disputedAmount()))
		if err != nil {
			return err
		}
		m := s.newMovement(p, "du", p.operation, units)
		m.status, p.disputes, reference = statusDisputed, append(p.disputes, m), m.id
		s.movements[m.id] = m
		m.effect = s.record(EffectDispute, m)
		s.announce(changeDisputed, m)
		return nil
	})
	return reference, err
}

// withDispute runs an action on the dispute that ref names, or on the latest of the payment that it names.
func (s *Sandbox) withDispute(ref string, action func(*movement) error) error {
	return s.withPayment(ref, func(p *payment) error {
		switch m := s.movements[ref]; {
		case slices.Contains(p.disputes, m):
			return action(m)
		case len(p.disputes) == 0:
			return p.refuse("a dispute")
		default:
			return action(p.disputes[len(p.disputes)-1])
		}
	})
}

// CloseDispute decides a dispute. If the merchant won, the money comes back, but
// not the fee. At Stripe a dispute that was lost can still be won late.
func (s *Sandbox) CloseDispute(ref string, won bool) error {
	return s.withDispute(ref, func(m *movement) error {
		switch late := won && m.status == statusLost && m.payment.provider == Stripe; {
		case m.status != statusDisputed && !late:
			return m.payment.refuse("an open dispute")
		case won:
			m.status, m.effect.Stands = statusWon, false
			s.announce(changeDisputeWon, m)
		default:
			m.status = statusLost
			s.announce(changeDisputeLost, m)
		}
		return nil
	})
}

// SecondChargeback takes the money of an Adyen dispute that was won, now for good.
func (s *Sandbox) SecondChargeback(ref string) error {
	return s.withDispute(ref, func(m *movement) error {
		if p := m.payment; p.provider != Adyen || m.status != statusWon || m.amount > p.refundable()-p.disputedAmount() {
			return p.refuse("an Adyen dispute that was won, and whose money is still there")
		}
		m.status, m.effect.Stands = statusLost, true
		s.announce(changeDisputedAgain, m)
		return nil
	})
}
