package sandbox

import (
	"net/http"
	"time"
)

const (
	// An outbox that nobody reads keeps only its newest webhooks.
	outboxUnreadMax = 10_000
	outboxMax       = 1_000_000
)

// Webhook is a signed delivery: POST Body with Header.
type Webhook struct {
	Provider Provider
	// Event is Stripe's event type or Adyen's event code.
	Event  string
	Header http.Header
	Body   []byte
}

type delivery struct {
	event        string
	encode       func() []byte
	failures     int
	firstFailure time.Time
}

type outbox struct {
	queue        schedule[delivery]
	held         []delivery
	posting      int
	url          string
	pulled       bool
	blockedUntil time.Time
	wake         chan struct{}
}

func (o *outbox) size() int { return len(o.queue.entries) + len(o.held) + o.posting }

func (o *outbox) limit() int {
	if o.url == "" && !o.pulled {
		return outboxUnreadMax
	}
	return outboxMax
}

func (s *Sandbox) enqueue(o *outbox, d delivery, delay time.Duration) {
	if len(o.queue.entries) >= o.limit() {
		o.queue.take()
		s.truth.totals.WebhooksDiscarded++
	}
	o.queue.add(s.clock.now.Add(delay), d)
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (s *Sandbox) withhold(o *outbox, d delivery) {
	if len(o.held) >= o.limit() {
		o.held = o.held[1:]
		s.truth.totals.WebhooksDiscarded++
	}
	o.held = append(o.held, d)
}

// DueWebhooks takes the webhooks that are due, signed as of now: Stripe's, then Adyen's. Each is returned once.
func (s *Sandbox) DueWebhooks() []Webhook {
	s.lock()
	defer s.mu.Unlock()
	var due []Webhook
	for _, provider := range []Provider{Stripe, Adyen} {
		o := &s.account(provider).outbox
		o.pulled = true
		for !s.webhooks.holding && o.queue.due(s.clock.now) {
			due = append(due, s.sign(provider, o.queue.take().value))
		}
	}
	return due
}

func (s *Sandbox) sign(provider Provider, d delivery) Webhook {
	hook := Webhook{Provider: provider, Event: d.event, Header: http.Header{"Content-Type": {"application/json"}}, Body: d.encode()}
	if provider == Stripe {
		hook.Header.Set("Stripe-Signature", s.stripeSignature(hook.Body))
	}
	return hook
}
