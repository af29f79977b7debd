package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// WebhookFaultKind says what goes wrong with a webhook.
type WebhookFaultKind string

// The kinds of webhook fault.
const (
	WebhookPass   WebhookFaultKind = "pass"
	WebhookDrop   WebhookFaultKind = "drop"
	WebhookDelay  WebhookFaultKind = "delay"  // delivered after Delay, so later ones overtake it
	WebhookRepeat WebhookFaultKind = "repeat" // delivered now, and again after Delay
	WebhookHold   WebhookFaultKind = "hold"   // delivered after ReleaseWebhooks
)

// WebhookFault makes webhooks go wrong. An empty Provider, Event or Match fits any webhook.
type WebhookFault struct {
	Provider Provider `json:"provider"`
	// Event is Stripe's event type or Adyen's event code.
	Event string `json:"event"`
	// Match is the operation id of the webhook's subject, or of its payment.
	Match string           `json:"match"`
	Kind  WebhookFaultKind `json:"kind"`
	Delay time.Duration    `json:"-"`
	// Times is how many webhooks it affects. Zero means one.
	Times int `json:"times"`
}

// Order is the order in which held webhooks are released.
type Order string

// The orders.
const (
	InOrder  Order = "in_order"
	Reversed Order = "reversed"
	Shuffled Order = "shuffled" // by the seed
)

type webhookFaults struct {
	script   []WebhookFault
	rate     float64
	kinds    []WebhookFaultKind
	delayMax time.Duration
	holding  bool
}

// ScriptWebhooks queues faults. Each new webhook consumes the first one that fits it. On an error none is queued.
func (s *Sandbox) ScriptWebhooks(script ...WebhookFault) error {
	for _, fault := range script {
		if err := errors.Join(oneOf("provider", fault.Provider, "", Stripe, Adyen), fault.Kind.validate()); err != nil {
			return err
		}
	}
	s.lock()
	defer s.mu.Unlock()
	if len(s.webhooks.script)+len(script) > scriptMax {
		return fmt.Errorf("%w: a script holds at most %d faults", ErrInvalid, scriptMax)
	}
	s.webhooks.script = append(s.webhooks.script, script...)
	return nil
}

// SetWebhookFaultRate gives that share (0 to 1) of unscripted webhooks a fault drawn from kinds (by default drop,
// delay and repeat), with a delay of up to delayMax.
func (s *Sandbox) SetWebhookFaultRate(rate float64, delayMax time.Duration, kinds ...WebhookFaultKind) error {
	err := validateRate(rate)
	for _, kind := range kinds {
		err = errors.Join(err, kind.validate())
	}
	if err != nil {
		return err
	}
	if len(kinds) == 0 {
		kinds = []WebhookFaultKind{WebhookDrop, WebhookDelay, WebhookRepeat}
	}
	s.lock()
	defer s.mu.Unlock()
	s.webhooks.rate, s.webhooks.kinds, s.webhooks.delayMax = rate, slices.Clone(kinds), max(delayMax, 1)
	return nil
}

// HoldWebhooks stops all delivery until ReleaseWebhooks.
func (s *Sandbox) HoldWebhooks() {
	s.lock()
	defer s.mu.Unlock()
	s.webhooks.holding = true
}

// ReleaseWebhooks resumes delivery. Each provider's held webhooks go out in the given order.
func (s *Sandbox) ReleaseWebhooks(order Order) {
	s.lock()
	defer s.mu.Unlock()
	for _, o := range []*outbox{&s.stripe.outbox, &s.adyen.outbox} {
		held := o.held
		for s.webhooks.holding && o.queue.due(s.clock.now) {
			held = append(held, o.queue.take().value)
		}
		switch order {
		case Reversed:
			slices.Reverse(held)
		case Shuffled:
			s.faultSource.Shuffle(len(held), func(i, j int) { held[i], held[j] = held[j], held[i] })
		case InOrder:
		}
		o.held = nil
		for _, d := range held {
			s.enqueue(o, d, 0)
		}
	}
	s.webhooks.holding = false
}

func (k WebhookFaultKind) validate() error {
	return oneOf("kind", k, WebhookPass, WebhookDrop, WebhookDelay, WebhookRepeat, WebhookHold)
}

func (f WebhookFault) fits(provider Provider, event string, m *movement) bool {
	return cmp.Or(f.Provider, provider) == provider && cmp.Or(f.Event, event) == event &&
		(f.Match == "" || m != nil && (f.Match == m.operation || f.Match == m.payment.operation))
}

func (s *Sandbox) nextWebhookFault(provider Provider, event string, m *movement) WebhookFault {
	w := &s.webhooks
	if i := slices.IndexFunc(w.script, func(f WebhookFault) bool { return f.fits(provider, event, m) }); i >= 0 {
		fault := w.script[i]
		if spend(&w.script[i].Times) {
			w.script = slices.Delete(w.script, i, i+1)
		}
		return fault
	}
	if w.rate > 0 && s.faultSource.Float64() < w.rate {
		kind := w.kinds[s.faultSource.IntN(len(w.kinds))]
		return WebhookFault{Kind: kind, Delay: time.Duration(s.faultSource.Int64N(int64(w.delayMax)))}
	}
	return WebhookFault{Kind: WebhookPass}
}

func (s *Sandbox) emit(provider Provider, event string, m *movement, encode func() []byte) {
	o, d := &s.account(provider).outbox, delivery{event: event, encode: encode}
	switch fault := s.nextWebhookFault(provider, event, m); fault.Kind {
	case WebhookDrop:
	case WebhookHold:
		s.withhold(o, d)
	case WebhookDelay:
		s.enqueue(o, d, fault.Delay)
	case WebhookRepeat:
		s.enqueue(o, d, 0)
		s.enqueue(o, d, fault.Delay)
	case WebhookPass:
		s.enqueue(o, d, 0)
	}
}
