package sandbox

import (
	"cmp"
	"fmt"
	"strconv"
)

// withPayment runs an action under the lock. The ref of a capture or refund stands for its payment.
func (s *Sandbox) withPayment(ref string, action func(*payment) error) error {
	s.lock()
	defer s.mu.Unlock()
	if p := s.payments[ref]; p != nil {
		return action(p)
	}
	if m := s.movements[ref]; m != nil {
		return action(m.payment)
	}
	return fmt.Errorf("%w: no payment %q", ErrNotFound, ref)
}

func (p *payment) refuse(needed string) error {
	return fmt.Errorf("%w: needs %s, but %s payment %s is %s", ErrState, needed, p.provider, p.id, p.state)
}

// ConfirmInBrowser confirms a Stripe intent as the shopper's browser would. The method behaves by its name, as in
// the API; an empty one succeeds. A decline is an outcome, not an error.
func (s *Sandbox) ConfirmInBrowser(ref, method string) error {
	return s.withPayment(ref, func(p *payment) error {
		if p.provider != Stripe || !p.confirmable() || p.checkout != nil {
			return p.refuse("a Stripe intent that can be confirmed")
		}
		// A payment form makes a new payment method for each try.
		p.method = cmp.Or(method, "pm_browser") + "_" + strconv.Itoa(p.changes)
		s.attempt(p)
		return nil
	})
}

// CompleteAction has the shopper pass 3-D Secure. At Stripe the payment goes on at once. At Adyen nothing happens
// until the returned details are posted to /payments/details, except at a checkout, which does that itself.
func (s *Sandbox) CompleteAction(ref string) (details map[string]string, err error) {
	return s.finishAction(ref, true)
}

// FailAction is like CompleteAction, but the shopper fails.
func (s *Sandbox) FailAction(ref string) (details map[string]string, err error) {
	return s.finishAction(ref, false)
}

func (s *Sandbox) finishAction(ref string, authenticated bool) (details map[string]string, err error) {
	err = s.withPayment(ref, func(p *payment) error {
		switch {
		case p.state != stateNeedsAction:
			return p.refuse("a payment that waits for the shopper")
		case p.provider == Adyen && p.checkout == nil:
			token := s.randomText(32)
			s.adyen.shopperResults[token] = shopperResult{p, authenticated}
			details = map[string]string{"redirectResult": token}
		case authenticated:
			s.authenticated(p)
		default:
			s.decline(p, declinedAuthentication)
		}
		return nil
	})
	return details, err
}

// SucceedLate authorises a payment that was refused, cancelled before its authorisation or still processing, under
// the same reference. Stripe never revives a cancelled intent.
func (s *Sandbox) SucceedLate(ref string) error {
	return s.withPayment(ref, func(p *payment) error {
		revivable := p.provider == Adyen && p.state == stateCanceled && p.hold == nil
		if p.declineCode == "" && p.state != stateProcessing && !revivable || p.provider == Stripe && p.state == stateCanceled {
			return p.refuse("a refused or processing payment")
		}
		s.approve(p)
		return nil
	})
}
