package aggregate

import "github.com/opledger/opledger/events"

// charge is all that was heard about one of the provider's payments.
type charge struct {
	reference events.Reference

	created, action, processing, failed, authorized, captured, canceled bool
	// revivable means that an authorisation would still outweigh canceled.
	revivable bool

	// held and taken are the largest amounts heard as authorised and as captured.
	held, taken                 events.Money
	failureReason, cancelReason events.Reason
	// dispute is the furthest status of a dispute, and disputed its amount.
	dispute  events.Status
	disputed events.Money
}

// disputeOrder is a dispute's course: announced, taken, returned, lost after all.
var disputeOrder = map[events.Status]int{
	events.StatusProcessing: 1, events.StatusSucceeded: 2, events.StatusUndone: 3, events.StatusLost: 4,
}

// weighCharge folds the findings that name a payment, or that name none. Every
// step commutes, so their order is of no consequence.
func weighCharge(reference events.Reference, findings []events.Finding) charge {
	c := charge{reference: reference}
	endedUnpaid := false
	for _, f := range findings {
		named := f.PaymentReference()
		switch {
		case named != "" && named != reference:
		case cancels(f):
			final := named != "" && f.Status != events.StatusAbandoned
			c.canceled, endedUnpaid = c.canceled || final, endedUnpaid || !final
			c.cancelReason = firstReason(c.cancelReason, f.Reason)
		case f.Kind == events.KindPayment:
			c.weigh(f)
		case f.Kind == events.KindCapture && f.Status == events.StatusSucceeded:
			// Only an authorised payment can be captured.
			c.authorized = true
		case f.Kind == events.KindDispute:
			if disputeOrder[f.Status] > disputeOrder[c.dispute] {
				c.dispute = f.Status
			}
			c.disputed = larger(c.disputed, f.Money)
		}
	}
	// Neither a shopper who gave up nor a cancel that found no payment undoes an authorisation that then turns up.
	c.revivable = endedUnpaid && !c.authorized && !c.canceled
	c.canceled = c.canceled || c.revivable
	return c
}

func (c *charge) weigh(f events.Finding) {
	switch f.Status {
	case events.StatusCreated:
		c.created = true
	case events.StatusRequiresAction:
		c.action = true
	case events.StatusProcessing:
		c.processing = true
	case events.StatusFailed:
		c.failed, c.failureReason = true, firstReason(c.failureReason, f.Reason)
	case events.StatusAuthorized:
		c.authorized, c.held = true, larger(c.held, f.Money)
	case events.StatusSucceeded:
		c.authorized, c.captured, c.taken = true, true, larger(c.taken, f.Money)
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
	for _, holds := range []bool{c.paid(), c.reference == own, c.processing && !c.failed && !c.canceled, c.canceled, c.failed} {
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
