package sandbox

import (
	"cmp"
	"fmt"
	"strings"
)

// outsideReference is the reference that another system gives to what it does at Adyen.
const outsideReference = "made-outside"

// OutsideCharge is a payment that the caller under test never asked for.
type OutsideCharge struct {
	Provider Provider `json:"provider"`
	// OperationID, if set, makes it a duplicate of that operation's payment.
	OperationID string `json:"operation_id"`
	// Reference is the merchant reference that another system gave it at Adyen.
	Reference string `json:"reference"`
	// Amount is in ISO 4217 minor units.
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
	// Manual leaves it a hold.
	Manual bool `json:"manual"`
	// WithoutIntent makes it a Stripe charge from before payment intents, whose reference is the charge's id.
	WithoutIntent bool `json:"without_intent"`
}

// ChargeOutside makes a payment and returns its reference.
func (s *Sandbox) ChargeOutside(charge OutsideCharge) (reference string, err error) {
	if err := charge.Provider.validate(); err != nil {
		return "", err
	}
	amount, err := outsideAmount(charge.Provider, charge.Amount, strings.ToUpper(charge.Currency))
	if err != nil {
		return "", err
	}
	s.lock()
	defer s.mu.Unlock()
	original := s.payments[charge.OperationID]
	p := &payment{operation: charge.OperationID, currency: amount.currency, amount: amount.units, method: "pm_outside", manual: charge.Manual, bare: charge.WithoutIntent}
	if charge.Provider == Adyen {
		p.operation = cmp.Or(p.operation, charge.Reference)
		s.adyen.addPayment(p)
	} else {
		p.metadata, p.intent = map[string]string{}, &intentDetails{captureMethod: "automatic"}
		if p.manual {
			p.intent.captureMethod = "manual"
		}
		if p.operation != "" {
			p.metadata[operationKey] = p.operation
		}
		s.stripe.addIntent(p)
	}
	if original != nil {
		s.payments[charge.OperationID] = original
	}
	s.approve(p)
	if p.provider == Stripe && p.bare {
		s.payments[p.intent.charge.id] = p
		return p.intent.charge.id, nil
	}
	return p.id, nil
}

// intentID is empty for a charge from before payment intents.
func (p *payment) intentID() nullable {
	if p.bare {
		return ""
	}
	return nullable(p.id)
}

func outsideAmount(provider Provider, amount int64, currency string) (money, error) {
	if !isCurrency(currency) {
		return money{}, fmt.Errorf("%w: currency must be three letters", ErrInvalid)
	}
	converted := provider.fromISO(min(amount, amountMax), currency)
	if amount <= 0 || converted.units > amountMax || provider.toISO(converted) != amount {
		return money{}, fmt.Errorf("%w: %s cannot move the amount %d %s", ErrInvalid, provider, amount, currency)
	}
	return converted, nil
}

// RefundOutside refunds ISO 4217 minor units as the provider's dashboard would; zero means all that is left.
// It returns the refund's reference.
func (s *Sandbox) RefundOutside(ref string, amount int64) (reference string, err error) {
	err = s.withPayment(ref, func(p *payment) error {
		if p.disputed() {
			return p.refuse("an undisputed payment")
		}
		units, err := p.share(amount, p.refundable())
		if err != nil {
			return err
		}
		m := s.newMovement(p, "re", "", units)
		m.reference, m.metadata, reference = outsideReference, map[string]string{}, m.id
		s.refund(m)
		return nil
	})
	return reference, err
}

// CaptureOutside is like RefundOutside for a hold. It releases the rest, unless Adyen's account keeps that.
func (s *Sandbox) CaptureOutside(ref string, amount int64) (reference string, err error) {
	err = s.withPayment(ref, func(p *payment) error {
		units, err := p.share(amount, p.capturable())
		if err != nil {
			return err
		}
		m := s.newCapture(p, "", units)
		m.reference, reference = outsideReference, m.id
		s.capture(m, p.provider == Stripe || !s.behavior.AdyenMultipleCaptures)
		if p.provider == Stripe && s.behavior.StripeReleasesByRefund && len(p.captures) == 1 && p.captured < p.amount {
			s.stripe.releaseByRefund(m)
		}
		return nil
	})
	return reference, err
}

// CancelOutside cancels a hold, or a payment that waits for the shopper, as the provider's dashboard would.
func (s *Sandbox) CancelOutside(ref string) error {
	return s.withPayment(ref, func(p *payment) error {
		if p.state != stateHeld && p.state != stateNeedsAction && (p.provider != Stripe || !p.confirmable()) {
			return p.refuse("a payment that can still take money")
		}
		m := s.newCapture(p, "", p.amount-p.captured)
		m.reference = outsideReference
		s.cancel(m, "requested_by_customer")
		return nil
	})
}

// share converts an ISO amount, checking it against what is available. Zero means all of that.
func (p *payment) share(amount, available int64) (int64, error) {
	if available == 0 {
		return 0, p.refuse("an amount left")
	}
	if amount == 0 {
		return available, nil
	}
	converted, err := outsideAmount(p.provider, amount, p.currency)
	if err == nil && converted.units > available {
		err = fmt.Errorf("%w: the amount %d is more than is left of payment %s", ErrState, amount, p.id)
	}
	return converted.units, err
}

// Misreport is a deliberate error in the books, for testing reconciliation.
type Misreport struct {
	// Omit leaves the line out of balance transactions and reports. The payout still includes it.
	Omit bool `json:"omit"`
	// Amount, in ISO 4217 minor units, and Currency replace the true ones where they are set.
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
}

// Misreport changes how a payment, capture or refund that is not yet paid out appears in balance transactions and
// reports. The payment APIs and Effects still tell the truth.
func (s *Sandbox) Misreport(ref string, wrong Misreport) error {
	return s.withPayment(ref, func(p *payment) error {
		m := s.movements[ref]
		if s.payments[ref] != nil && len(p.captures) > 0 {
			m = p.captures[0]
		}
		if m == nil || m.line == nil || m.line.batch != nil {
			return p.refuse("booked money that is not yet paid out")
		}
		gross, err := outsideAmount(p.provider,
			cmp.Or(wrong.Amount, p.provider.toISO(m.money())), cmp.Or(strings.ToUpper(wrong.Currency), p.currency))
		if err != nil {
			return err
		}
		if m.line.gross.units < 0 {
			gross.units = -gross.units
		}
		m.line.gross, m.line.hidden = gross, wrong.Omit
		s.price(m.line)
		return nil
	})
}
