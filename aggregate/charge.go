package aggregate

import "github.com/opledger/opledger/events"

// charge is all that was heard about one of the provider's payments.
type charge struct {
	reference events.Reference

	created, authorized, captured, canceled, released bool
	// failed means that every try has failed.
	failed bool
	// revivable means that an authorisation would still outweigh canceled.
	revivable bool

	// held and taken are the largest amounts heard as authorised and as captured.
	held, taken events.Money
	// heldAfter is the largest captured amount after which the rest was heard as still held.
	heldAfter    events.Money
	cancelReason events.Reason
	tries        tries
	review       review
}

// weighCharge folds the findings that name a payment, or that name none. Every
// step commutes, so their order is of no consequence.
func weighCharge(reference events.Reference, findings []events.Finding) charge {
	c := charge{reference: reference}
	abandoned, foundNothing := false, false
	for _, f := range findings {
		named := f.PaymentReference()
		switch {
		case named != "" && named != reference:
		case cancels(f):
			gaveUp := f.Status == events.StatusAbandoned
			c.canceled = c.canceled || named != "" && !gaveUp
			abandoned, foundNothing = abandoned || gaveUp, foundNothing || named == "" && !gaveUp
			c.cancelReason = firstReason(c.cancelReason, f.Reason)
		case f.Kind == events.KindPayment:
			c.weigh(f)
		case f.Kind == events.KindCapture && f.Status == events.StatusSucceeded:
			// Only an authorised payment can be captured.
			c.authorized = true
		}
	}
	c.failed = c.tries.declined()
	// Neither a shopper who gave up nor a cancel that found no payment undoes an authorisation that then turns up.
	// Nor has such a cancel stopped a payment that the provider has, and is still working on.
	underWay := reference != "" && (c.tries.live(events.StatusProcessing) || c.tries.live(events.StatusRequiresAction))
	c.revivable = (abandoned || foundNothing && !underWay) && !c.authorized && !c.canceled
	c.canceled = c.canceled || c.revivable
	return c
}

func (c *charge) weigh(f events.Finding) {
	switch f.Status {
	case events.StatusCreated:
		c.created = true
	case events.StatusRequiresAction, events.StatusProcessing:
		c.tries.begun = append(c.tries.begun, f)
	case events.StatusFailed:
		c.tries.failed = append(c.tries.failed, f)
	case events.StatusHeld:
		c.heldAfter = larger(c.heldAfter, f.Money)
	case events.StatusReleased:
		c.released = true
	case events.StatusInReview, events.StatusReviewAccepted, events.StatusReviewRejected:
		c.review.weigh(f)
	case events.StatusAuthorized:
		c.authorized, c.held = true, larger(c.held, f.Money)
	case events.StatusSucceeded:
		c.authorized, c.captured, c.taken = true, true, larger(c.taken, f.Money)
	case events.StatusCanceled, events.StatusAbandoned, events.StatusUndone, events.StatusConceded, events.StatusLost,
		events.StatusWon, events.StatusPrecluded, events.StatusUnrecognized:
	}
}

// cancels reports whether a finding says that a payment can take no more money.
func cancels(f events.Finding) bool {
	return (f.Kind == events.KindPayment && (f.Status == events.StatusCanceled || f.Status == events.StatusAbandoned)) ||
		(f.Kind == events.KindCancel && f.Status == events.StatusSucceeded)
}

func (c *charge) paid() bool { return c.captured || (c.authorized && !c.canceled) }

// weight ranks the charges of one payment: money first, then the one that we
// created, then the one that may still take money.
func (c *charge) weight(own events.Reference) int {
	weight := 0
	for _, holds := range []bool{c.paid(), c.reference == own, c.tries.live(events.StatusProcessing) && !c.canceled, c.canceled, c.failed} {
		weight *= 2
		if holds {
			weight++
		}
	}
	return weight
}

// firstReason picks by the alphabet, which is the same in any order of arrival.
func firstReason(a, b events.Reason) events.Reason {
	if a == "" || (b != "" && b < a) {
		return b
	}
	return a
}

func larger(a, b events.Money) events.Money {
	if b.Amount > a.Amount || (b.Amount == a.Amount && b.Currency > a.Currency) {
		return b
	}
	return a
}
