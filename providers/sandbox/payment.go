package sandbox

import (
	"cmp"
	"strings"
	"time"
)

// paymentState uses Stripe's words for both providers. A refused Adyen payment is in stateNeedsMethod.
type paymentState string

const (
	stateNeedsMethod       paymentState = "requires_payment_method"
	stateNeedsConfirmation paymentState = "requires_confirmation"
	stateNeedsAction       paymentState = "requires_action"
	stateProcessing        paymentState = "processing"
	stateHeld              paymentState = "requires_capture"
	statePaid              paymentState = "succeeded"
	stateCanceled          paymentState = "canceled"
)

// identity is what lists sort and filter by.
type identity struct {
	id      string
	created time.Time
}

func (i *identity) identify() *identity { return i }

// payment is a Stripe intent or an Adyen payment. Amounts are in the provider's units.
type payment struct {
	identity
	provider                   Provider
	operation                  string
	currency                   string
	amount, captured, refunded int64
	bare                       bool // a Stripe charge that has no intent
	manual                     bool
	method                     string
	state                      paymentState
	changes                    int // lets a timer see that it is stale
	declineCode                string
	cancelReason               string
	hold                       *Effect
	captures, refunds          []*movement
	disputes                   []*movement
	release                    *movement // Stripe: the refund object that released the rest of a hold
	checkout                   *checkout // nil unless a shopper made it at one
	review                     *review
	saves                      bool              // it stores its payment method
	metadata                   map[string]string // replaced, never changed: queued webhooks share it
	intent                     *intentDetails    // Stripe only
}

// change is a step in a payment's life, which each provider announces in its own way.
type change int

const (
	changeActionNeeded change = iota
	changeProcessing
	changeDeclined
	changeHeld
	changeCharged
	changeCaptured
	changeCanceled
	changeExpired
	changeAbandoned
	changeRefundCreated
	changeRefundSettled
	changeRefundFailed
	changeRefundReversed
	changeCaptureFailed
	changeCaptureRecovered
	changeDisputed
	changeDisputeWon
	changeDisputeLost
	changeDisputedAgain
	changeRefundRecovered
	changeReviewClosed
	changeFraudCanceled
)

func (s *Sandbox) announce(what change, m *movement) {
	if m.payment.provider == Stripe {
		s.stripe.announce(what, m)
	} else {
		s.adyen.announce(what, m)
	}
	if m.payment.checkout != nil {
		s.followTry(what, m.payment)
	}
}

func (s *Sandbox) addPayment(p *payment) {
	p.identity = identity{id: s.newID(p.provider, "pi"), created: s.clock.now}
	s.payments[p.id] = p
	if p.operation != "" {
		s.payments[p.operation] = p
	}
}

// paymentByID finds a payment as the provider's API would: by its own reference only.
func (s *Sandbox) paymentByID(provider Provider, id string) *payment {
	if p := s.payments[id]; p != nil && p.id == id && p.provider == provider {
		return p
	}
	return nil
}

func (p *payment) enter(state paymentState) {
	p.state = state
	p.changes++
}

func (p *payment) methodIs(word string) bool {
	return strings.Contains(strings.ToLower(p.method), word)
}

// whole stands for the payment itself where a movement is expected.
func (p *payment) whole() *movement {
	return &movement{identity: p.identity, payment: p, operation: p.operation, amount: p.amount}
}

// unlessChanged runs an action later, if the payment is then still where it is now.
func (s *Sandbox) unlessChanged(p *payment, d time.Duration, action func()) {
	changes := p.changes
	s.after(d, func() {
		if p.changes == changes {
			action()
		}
	})
}

// attempt tries the payment's method. Its words combine: "3ds_slow_declined" meets all three stages.
func (s *Sandbox) attempt(p *payment) {
	p.declineCode = ""
	if p.awaitsVoucher() {
		p.enter(stateNeedsAction)
		s.unlessChanged(p, voucherLifetime, func() { s.decline(p, declinedExpired) })
		s.announce(changeActionNeeded, p.whole())
		return
	}
	if !p.methodIs("3ds") {
		s.authenticated(p)
		return
	}
	p.enter(stateNeedsAction)
	s.announce(changeActionNeeded, p.whole())
	if p.provider == Adyen {
		s.unlessChanged(p, cmp.Or(s.behavior.AbandonAfter, time.Hour), func() {
			p.enter(stateCanceled)
			s.announce(changeAbandoned, p.whole())
		})
	}
}

const voucherLifetime = 5 * day

func (p *payment) awaitsVoucher() bool { return p.provider == Stripe && p.methodIs("voucher") }

func (s *Sandbox) authenticated(p *payment) {
	if !p.methodIs("slow") {
		s.decide(p)
		return
	}
	p.enter(stateProcessing)
	s.announce(changeProcessing, p.whole())
	s.unlessChanged(p, s.slowDelay(), func() { s.decide(p) })
}

func (s *Sandbox) slowDelay() time.Duration { return cmp.Or(s.behavior.SlowDelay, time.Hour) }

func (s *Sandbox) decide(p *payment) {
	switch {
	case p.methodIs("declin"):
		s.decline(p, declinedByIssuer)
	case p.methodIs("fraud") && p.provider == Adyen:
		s.cancelForFraud(p)
	default:
		s.approve(p)
	}
}

const (
	declinedByIssuer       = "card_declined"
	declinedOffSession     = "authentication_required"
	declinedAuthentication = "payment_intent_authentication_failure"
	declinedExpired        = "payment_intent_payment_attempt_expired"
)

func (s *Sandbox) decline(p *payment, code string) {
	p.declineCode = code
	p.enter(stateNeedsMethod)
	s.announce(changeDeclined, p.whole())
}

func (s *Sandbox) approve(p *payment) {
	p.declineCode = ""
	if p.methodIs("review") {
		s.openReview(p)
	}
	// Adyen captures nothing that is under review.
	if !p.manual && (p.provider == Stripe || !p.inReview()) {
		capture := s.captureAutomatically(p)
		capture.effect = s.record(EffectCharge, p.whole())
		s.announce(changeCharged, capture)
		return
	}
	p.enter(stateHeld)
	p.hold = s.record(EffectAuthorisation, p.whole())
	s.announce(changeHeld, p.whole())
	lifetime := 7 * day
	if p.provider == Adyen {
		lifetime = 28 * day
	}
	s.unlessChanged(p, cmp.Or(s.behavior.HoldLifetime, lifetime), func() { s.expire(p) })
}

func (s *Sandbox) captureAutomatically(p *payment) *movement {
	p.enter(statePaid)
	capture := s.newCapture(p, p.operation, p.amount)
	capture.automatic = true
	p.captured, p.captures = p.amount, append(p.captures, capture)
	return capture
}

// releaseHold ends a payment that can still take money. What was captured stays so.
func (p *payment) releaseHold(reason string) {
	if p.captured > 0 {
		p.enter(statePaid)
		return
	}
	p.enter(stateCanceled)
	p.cancelReason = reason
	if p.hold != nil {
		p.hold.Stands = false
	}
}

func (s *Sandbox) expire(p *payment) {
	p.releaseHold("expired")
	rest := p.whole()
	rest.amount -= p.captured
	s.record(EffectExpiry, rest)
	s.announce(changeExpired, rest)
}

func (s *Sandbox) cancel(m *movement, reason string) {
	m.payment.releaseHold(reason)
	s.record(EffectCancel, m)
	s.announce(changeCanceled, m)
}
