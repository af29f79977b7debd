package sandbox

import (
	"fmt"
	"slices"
)

// withMovement runs an action on the capture or refund that ref names, or on the latest of the payment that it names.
func (s *Sandbox) withMovement(ref, noun string, of func(*payment) []*movement, action func(*movement) error) error {
	return s.withPayment(ref, func(p *payment) error {
		candidates := of(p)
		if m := s.movements[ref]; slices.Contains(candidates, m) {
			return action(m)
		}
		if s.payments[ref] == nil || len(candidates) == 0 {
			return fmt.Errorf("%w: no %s for %q", ErrNotFound, noun, ref)
		}
		return action(candidates[len(candidates)-1])
	})
}

func capturesOf(p *payment) []*movement { return p.captures }
func refundsOf(p *payment) []*movement  { return p.refunds }

// FailRefund fails a refund that had gone through: refund.failed or REFUND_FAILED.
func (s *Sandbox) FailRefund(ref string) error { return s.undoRefund(ref, changeRefundFailed) }

// ReverseRefund is like FailRefund, but Adyen says REFUNDED_REVERSED.
func (s *Sandbox) ReverseRefund(ref string) error { return s.undoRefund(ref, changeRefundReversed) }

func (s *Sandbox) undoRefund(ref string, what change) error {
	return s.withMovement(ref, "refund", refundsOf, func(m *movement) error {
		if m.status == statusFailed {
			return fmt.Errorf("%w: refund %s has already failed", ErrState, m.id)
		}
		s.undo(m, what)
		return nil
	})
}

// FailCapture fails an Adyen capture, automatic or not, that had gone through: CAPTURE_FAILED.
func (s *Sandbox) FailCapture(ref string) error {
	return s.withMovement(ref, "capture", capturesOf, func(m *movement) error {
		if m.payment.provider != Adyen || m.status == statusFailed {
			return m.payment.refuse("an Adyen capture that stands")
		}
		s.undo(m, changeCaptureFailed)
		return nil
	})
}

// RecoverCapture makes a failed capture good again: a further CAPTURE, but still one effect.
func (s *Sandbox) RecoverCapture(ref string) error {
	return s.withMovement(ref, "capture", capturesOf, func(m *movement) error {
		if m.status != statusFailed {
			return m.payment.refuse("a failed capture")
		}
		m.status, m.effect.Stands, m.reversal.Stands = statusSucceeded, true, false
		m.payment.captured += m.amount
		s.announce(changeCaptureRecovered, m)
		return nil
	})
}

// ExpireHold lets an authorisation expire now.
func (s *Sandbox) ExpireHold(ref string) error {
	return s.withPayment(ref, func(p *payment) error {
		if p.state != stateHeld {
			return p.refuse("a hold")
		}
		s.expire(p)
		return nil
	})
}

// RecoverRefund has Adyen pay a failed refund after all: a further REFUND, but still one effect.
func (s *Sandbox) RecoverRefund(ref string) error {
	return s.withMovement(ref, "refund", refundsOf, func(m *movement) error {
		if p := m.payment; p.provider != Adyen || m.status != statusFailed || m.amount > p.refundable()-p.disputedAmount() {
			return p.refuse("a failed Adyen refund whose money is still there")
		}
		m.status, m.effect.Stands, m.reversal.Stands = statusSucceeded, true, false
		m.payment.refunded += m.amount
		s.announce(changeRefundRecovered, m)
		return nil
	})
}
