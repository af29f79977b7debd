package sandbox

import "time"

type movementStatus string

const (
	statusPending   movementStatus = "pending"
	statusSucceeded movementStatus = "succeeded"
	statusFailed    movementStatus = "failed"
	statusDisputed  movementStatus = "needs_response"
	statusWon       movementStatus = "won"
	statusLost      movementStatus = "lost"
)

// movement is a capture, cancel, refund or dispute of a payment.
type movement struct {
	identity
	payment   *payment
	operation string
	reference string // Adyen: the caller's reference, which is no operation id if it was made outside
	amount    int64
	status    movementStatus
	automatic bool // a capture that nobody asked for separately
	technical bool // Adyen: a cancel by the merchant's reference
	ofReview  bool // a cancel or refund that a rejected review caused
	metadata  map[string]string
	effect    *Effect
	reversal  *Effect
	line      *line // its entry in the books
	undoLine  *line

	transferReversal *outflow // Stripe: what a refund took back of its payment's transfer

	followedUpAt time.Time // Adyen: the date of its latest failure or recovery
}

func (m *movement) money() money { return money{m.amount, m.payment.currency} }

func (s *Sandbox) newMovement(p *payment, prefix, operation string, amount int64) *movement {
	return &movement{
		identity: identity{id: s.newID(p.provider, prefix), created: s.clock.now},
		payment:  p, operation: operation, reference: operation, amount: amount, status: statusSucceeded,
	}
}

func (s *Sandbox) newCapture(p *payment, operation string, amount int64) *movement {
	m := s.newMovement(p, "cap", operation, amount)
	if p.provider == Stripe {
		m.id = p.id // Stripe has no capture object.
	}
	return m
}

func (s *Sandbox) index(m *movement) {
	if m.id != m.payment.id {
		s.movements[m.id] = m
	}
	if m.operation != "" {
		s.movements[m.operation] = m
	}
}

func (p *payment) capturable() int64 {
	if p.state != stateHeld {
		return 0
	}
	return p.amount - p.captured
}

func (p *payment) refundable() int64 { return max(p.captured-p.refunded, 0) }

func (s *Sandbox) capture(m *movement, final bool) {
	p := m.payment
	p.captured += m.amount
	p.captures = append(p.captures, m)
	if final || p.captured == p.amount {
		p.enter(statePaid)
	}
	s.index(m)
	m.effect = s.record(EffectCapture, m)
	s.announce(changeCaptured, m)
}

func (s *Sandbox) refund(m *movement) {
	p := m.payment
	p.refunded += m.amount
	p.refunds = append(p.refunds, m)
	s.index(m)
	m.effect = s.record(EffectRefund, m)
	if p.provider == Stripe && p.methodIs("slow") {
		m.status = statusPending
		s.after(s.slowDelay(), func() {
			if m.status == statusPending {
				m.status = statusSucceeded
				s.announce(changeRefundSettled, m)
			}
		})
	}
	s.announce(changeRefundCreated, m)
}

// undo fails a capture or refund that had gone through.
func (s *Sandbox) undo(m *movement, what change) {
	if what == changeCaptureFailed {
		m.payment.captured -= m.amount
	} else {
		m.payment.refunded -= m.amount
	}
	m.status, m.effect.Stands = statusFailed, false
	m.reversal = s.record(EffectReversal, m)
	s.announce(what, m)
}
