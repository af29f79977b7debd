package sandbox

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"
)

// announce books a change and sends its events.
func (a *stripeAccount) announce(what change, m *movement) {
	switch what {
	case changeActionNeeded:
		a.intentEvent("requires_action", m)
	case changeProcessing:
		a.settleCharge(m, statusPending)
		a.intentEvent("processing", m)
	case changeDeclined:
		if code := m.payment.declineCode; code != declinedAuthentication && code != declinedExpired {
			a.settleCharge(m, statusFailed)
		}
		a.intentEvent("payment_failed", m)
	case changeHeld:
		a.settleCharge(m, statusSucceeded)
		a.intentEvent("amount_capturable_updated", m)
	case changeCharged:
		m.line = a.s.book(lineCapture, m)
		a.settleCharge(m, statusSucceeded)
		a.stateEvent(m)
		a.passOn(m)
	case changeCaptured:
		m.line = a.s.book(lineCapture, m)
		a.chargeEvent("captured", m)
		a.stateEvent(m)
		a.passOn(m)
	case changeExpired:
		a.chargeEvent("expired", m)
		a.stateEvent(m)
	case changeCanceled:
		a.stateEvent(m)
	default:
		a.announceReturn(what, m)
	}
}

// announceReturn covers money that goes back: refunds and disputes.
func (a *stripeAccount) announceReturn(what change, m *movement) {
	switch what {
	case changeRefundCreated:
		a.refunds = append(a.refunds, m)
		m.line = a.s.book(lineRefund, m)
		a.refundEvents(m, "refund.created")
		a.chargeEvent("refunded", m)
	case changeRefundSettled:
		a.refundEvents(m, "refund.updated", "charge.refund.updated")
	case changeRefundFailed, changeRefundReversed:
		m.undoLine = a.s.book(lineRefundUndone, m)
		a.refundEvents(m, "refund.failed", "refund.updated", "charge.refund.updated")
	case changeDisputed:
		a.disputes = append(a.disputes, m)
		m.line = a.s.book(lineDispute, m)
		a.disputeEvents(m, "created", "funds_withdrawn")
	case changeDisputeWon:
		m.undoLine = a.s.book(lineDisputeUndone, m)
		a.disputeEvents(m, "closed", "funds_reinstated")
	case changeDisputeLost:
		a.disputeEvents(m, "closed")
	case changeReviewClosed:
		emitStripe(a, "review.closed", m, viewReview(m.payment.review))
	default:
	}
}

// settleCharge gives the attempt's charge its status. Each attempt has its own charge.
func (a *stripeAccount) settleCharge(m *movement, status movementStatus) {
	p := m.payment
	if p.intent.charge == nil || p.intent.charge.status != statusPending {
		p.intent.charge = &charge{identity: identity{a.s.newID(Stripe, "ch"), a.s.clock.now}, payment: p, metadata: p.metadata}
		a.charges[p.intent.charge.id], p.intent.charges = p.intent.charge, append(p.intent.charges, p.intent.charge)
	}
	p.intent.charge.status = status
	a.chargeEvent(string(status), m)
}

func (a *stripeAccount) stateEvent(m *movement) {
	if m.payment.state == stateHeld {
		a.intentEvent("amount_capturable_updated", m)
	} else {
		a.intentEvent(string(m.payment.state), m)
	}
}

func (a *stripeAccount) intentEvent(name string, m *movement) {
	if !m.payment.bare {
		emitStripe(a, "payment_intent."+name, m, a.viewIntent(m.payment))
	}
}

func (a *stripeAccount) chargeEvent(name string, m *movement) {
	emitStripe(a, "charge."+name, m, a.viewCharge(m.payment.intent.charge))
}

func (a *stripeAccount) refundEvents(m *movement, types ...string) {
	for _, eventType := range types {
		emitStripe(a, eventType, m, a.viewRefund(m))
	}
}

func (a *stripeAccount) disputeEvents(m *movement, names ...string) {
	for _, name := range names {
		emitStripe(a, "charge.dispute."+name, m, a.viewDispute(m))
	}
}

type eventView[V any] struct {
	ID         string `json:"id"`
	Object     string `json:"object"`
	Account    string `json:"account,omitempty"`
	APIVersion string `json:"api_version"`
	Created    int64  `json:"created"`
	Data       struct {
		Object *V `json:"object"`
	} `json:"data"`
	Livemode bool            `json:"livemode"`
	Request  json.RawMessage `json:"request"`
	Type     string          `json:"type"`
}

// emitStripe queues an event about m, which may be nil. It is encoded only if it is delivered.
func emitStripe[V any](a *stripeAccount, eventType string, m *movement, object *V) {
	emitOn(a, "", eventType, m, object)
}

// emitOn is emitStripe for an object of a connected account.
func emitOn[V any](a *stripeAccount, account, eventType string, m *movement, object *V) {
	s := a.s
	event := &eventView[V]{
		ID: s.newID(Stripe, "evt"), Object: "event", APIVersion: cmp.Or(s.behavior.StripeAPIVersion, "2026-03-25.dahlia"),
		Created: s.clock.now.Unix(), Livemode: s.behavior.Live, Type: eventType, Account: account,
	}
	event.Data.Object = object
	var request eventRequest
	if a.cause != nil {
		request = eventRequest{nullable(a.cause.requestID), nullable(a.cause.key)}
	}
	shape, thin := s.behavior.StripeEventRequest, s.behavior.StripeThinEvents
	s.emit(Stripe, eventType, m, func() []byte {
		if thin {
			return mustJSON(event.thin())
		}
		encoded := *event
		encoded.Request = request.in(shape)
		return mustJSON(encoded)
	})
}

type eventRequest struct {
	ID             nullable `json:"id"`
	IdempotencyKey nullable `json:"idempotency_key"`
}

func (r eventRequest) in(shape string) json.RawMessage {
	switch shape {
	case "string":
		return mustJSON(r.ID)
	case "null":
		return nil
	}
	return mustJSON(r)
}

// stripeSignature is dated by the underlying clock, without Advance, because that is the receiver's.
func (s *Sandbox) stripeSignature(body []byte) string {
	timestamp := strconv.FormatInt(s.options.Now().Unix(), 10)
	mac := hmac.New(sha256.New, []byte(s.options.StripeWebhookSecret))
	mac.Write([]byte(timestamp + "."))
	mac.Write(body)
	return "t=" + timestamp + ",v1=" + hex.EncodeToString(mac.Sum(nil))
}
