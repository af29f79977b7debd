package sandbox

// review is a risk review of a payment.
type review struct {
	id             string
	payment        *payment
	open, accepted bool
}

func (p *payment) inReview() bool { return p.review != nil && p.review.open }

// openReview starts the review of a payment that is about to be approved. Left alone, it ends as the method's name says.
func (s *Sandbox) openReview(p *payment) {
	p.review = &review{id: s.newID(p.provider, "prv"), payment: p, open: true}
	s.reviews[p.review.id] = p.review
	s.after(s.slowDelay(), func() {
		if p.inReview() {
			s.closeReview(p, !p.methodIs("reject"))
		}
	})
}

// CloseReview decides a payment's risk review. A rejected payment is cancelled or refunded.
func (s *Sandbox) CloseReview(ref string, accepted bool) error {
	return s.withPayment(ref, func(p *payment) error {
		if !p.inReview() {
			return p.refuse("an open review")
		}
		s.closeReview(p, accepted)
		return nil
	})
}

func (s *Sandbox) closeReview(p *payment, accepted bool) {
	p.review.open, p.review.accepted = false, accepted
	s.announce(changeReviewClosed, p.whole())
	switch {
	case accepted && p.state == stateHeld && !p.manual:
		// Adyen had put off its automatic capture. The payment stays one effect.
		capture := s.captureAutomatically(p)
		capture.effect, p.hold.Kind, p.hold.Time = p.hold, EffectCharge, s.clock.now
		s.adyen.book(recordSentForSettle, lineCapture, capture)
	case accepted:
	case p.captured == 0 && p.state == stateHeld:
		m := s.newCapture(p, "", p.amount)
		m.reference, m.ofReview = outsideReference, true
		s.cancel(m, "fraudulent")
	case p.refundable() > 0 && !p.disputed():
		m := s.newMovement(p, "re", "", p.refundable())
		m.reference, m.ofReview, m.metadata = outsideReference, true, map[string]string{}
		s.refund(m)
	}
}

// cancelForFraud is Adyen's risk check undoing an authorisation before it answers.
func (s *Sandbox) cancelForFraud(p *payment) {
	p.hold = s.record(EffectAuthorisation, p.whole())
	p.releaseHold("fraudulent")
	s.announce(changeFraudCanceled, p.whole())
}
