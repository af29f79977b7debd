package aggregate

import (
	"slices"

	"github.com/opledger/opledger/events"
)

// review is all that was heard of the provider's risk reviews of one payment.
type review struct {
	// opened and closed hold the provider's ids, which are empty where it gives none.
	opened, closed []events.Reference
	rejected       bool
}

func (r *review) weigh(f events.Finding) {
	if f.Status == events.StatusInReview {
		r.opened = append(r.opened, f.Review)
		return
	}
	r.closed, r.rejected = append(r.closed, f.Review), r.rejected || f.Status == events.StatusReviewRejected
}

// open returns a review that is still to be decided.
func (r *review) open() (events.Reference, bool) {
	for _, id := range r.opened {
		if !slices.Contains(r.closed, id) {
			return id, true
		}
	}
	return "", false
}

// reviewHold says why a review keeps the payment from counting as paid, or is
// empty. An operator who vouches for the payment lifts the hold.
func (f *family) reviewHold() events.Reason {
	_, open := f.charge.review.open()
	switch {
	case f.payment.vouched():
		return ""
	case f.charge.review.rejected:
		return events.ReasonReviewRejected
	case open:
		return events.ReasonUnderReview
	default:
		return ""
	}
}

// ReviewHold says why the provider's risk review keeps a payment from fulfilling its order, or is empty.
func (o *Order) ReviewHold(op *Operation) events.Reason {
	if op.Type != events.KindPayment || op.State.Void() || op.State == events.StateReversed {
		return ""
	}
	return o.family(op).reviewHold()
}

// OpenReview returns the provider's id for a payment's undecided review, as far as its own history tells.
func (op *Operation) OpenReview() (events.Reference, bool) {
	if op.Type != events.KindPayment || !op.paid() || op.vouched() {
		return "", false
	}
	c := weighCharge(op.ProviderReference(), op.findings)
	return c.review.open()
}
