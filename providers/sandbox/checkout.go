package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// checkoutState uses Stripe's words for both providers.
type checkoutState string

const (
	checkoutOpen     checkoutState = "open"
	checkoutComplete checkoutState = "complete"
	checkoutExpired  checkoutState = "expired"
)

// adyenTriesMax is how many refusals end a session.
const adyenTriesMax = 5

// checkout is a Stripe Checkout Session or an Adyen session.
type checkout struct {
	identity
	state   checkoutState
	expires time.Time
	secret  string
	// model is what each try is a copy of. At Stripe all tries share one intent.
	model payment
	tries []*payment
	// metadata is a Stripe session's own, and embedded says that it has no page of its own.
	metadata map[string]string
	embedded bool
	// blocked are the payment methods that an Adyen session does not offer.
	blocked []string
}

func (s *Sandbox) openCheckout(c *checkout, id string, lifetime time.Duration) {
	lifetime = cmp.Or(s.behavior.CheckoutLifetime, lifetime)
	c.identity, c.state, c.secret = identity{id, s.clock.now}, checkoutOpen, s.randomText(32)
	c.expires = s.clock.now.Add(lifetime + time.Second - 1).Truncate(time.Second)
	s.checkouts[id], s.checkouts[c.model.operation] = c, c
	s.truth.totals.Checkouts++
	s.after(c.expires.Sub(s.clock.now), func() { s.expireCheckout(c) })
}

func (c *checkout) latest() *payment {
	if len(c.tries) == 0 {
		return nil
	}
	return c.tries[len(c.tries)-1]
}

// expireCheckout ends a checkout that is still open. Adyen tells nobody, and lets a try that has begun go on.
func (s *Sandbox) expireCheckout(c *checkout) {
	if c.state != checkoutOpen {
		return
	}
	if c.state = checkoutExpired; c.model.provider == Adyen {
		return
	}
	if p := c.latest(); p != nil && p.confirmable() {
		s.cancel(p.whole(), "automatic")
	}
	s.stripe.sessionEvent("expired", c)
}

// followTry moves a checkout on after a change to one of its tries.
func (s *Sandbox) followTry(what change, p *payment) {
	c, event := p.checkout, ""
	finished := what == changeProcessing || what == changeHeld || what == changeCharged || what == changeActionNeeded && p.awaitsVoucher()
	switch {
	case c.state == checkoutOpen && finished:
		c.state, event = checkoutComplete, "completed"
	case c.state == checkoutComplete && what == changeCharged:
		event = "async_payment_succeeded"
	case c.state == checkoutComplete && what == changeDeclined:
		event = "async_payment_failed"
	}
	if event != "" && p.provider == Stripe {
		s.stripe.sessionEvent(event, c)
	}
}

// PayAtCheckout has the shopper make one try at an open checkout. ref is the operation's id or the checkout's. The
// method behaves by its name, as in the API; an empty one succeeds. A decline is an outcome, not an error.
func (s *Sandbox) PayAtCheckout(ref, method string) error {
	s.lock()
	defer s.mu.Unlock()
	c := s.checkouts[ref]
	if c == nil || ref == "" {
		return fmt.Errorf("%w: no checkout %q", ErrNotFound, ref)
	}
	p := c.model
	p.checkout, p.method = c, cmp.Or(method, "pm_checkout")
	switch {
	case !c.takesTries():
		return fmt.Errorf("%w: the checkout %s takes no more tries", ErrState, c.id)
	case slices.ContainsFunc(c.blocked, p.methodIs):
		return fmt.Errorf("%w: the checkout %s does not offer %s", ErrState, c.id, method)
	case p.provider == Adyen:
		if earlier := c.latest(); earlier != nil && earlier.state == stateNeedsAction {
			earlier.enter(stateCanceled)
			s.announce(changeAbandoned, earlier.whole())
		}
		c.tries = append(c.tries, &p)
		s.adyen.addPayment(&p)
	case len(c.tries) == 0:
		c.tries = append(c.tries, &p)
		s.stripe.addIntent(&p)
	}
	try := c.latest()
	// A payment form makes a new payment method for each try.
	try.method = p.method + "_" + strconv.Itoa(try.changes)
	s.attempt(try)
	return nil
}

func (c *checkout) takesTries() bool { return c.state == checkoutOpen && len(c.tries) < adyenTriesMax }

// CheckoutCanTakeMoney reports whether a checkout is open, or has a try whose outcome is still to come.
func (s *Sandbox) CheckoutCanTakeMoney(ref string) bool {
	s.lock()
	defer s.mu.Unlock()
	c := s.checkouts[ref]
	return c != nil && (c.takesTries() || slices.ContainsFunc(c.tries, func(p *payment) bool {
		return p.state == stateNeedsAction || p.state == stateProcessing
	}))
}
