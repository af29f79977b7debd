package sandbox

import (
	"cmp"
	"net/http"
	"slices"
)

// defenceTime is how long a merchant has to answer a dispute.
const defenceTime = 14 * day

func (a *stripeAccount) listCharges(r *stripeRequest) reply {
	if r.payment == nil {
		return missing("payment_intent")
	}
	return list(a, r, r.payment.intent.charges, a.viewCharge)
}

func (a *stripeAccount) listDisputes(r *stripeRequest) reply {
	switch {
	case r.payment != nil:
		return list(a, r, r.payment.disputes, a.viewDispute)
	case r.form.Has("payment_intent") || r.form.Has("charge"):
		return missing("payment_intent")
	}
	return list(a, r, a.disputes, a.viewDispute)
}

func (a *stripeAccount) getReview(r *stripeRequest) reply {
	if found := a.s.reviews[r.id]; found != nil && found.payment.provider == Stripe {
		return jsonReply(http.StatusOK, viewReview(found))
	}
	return missing("review")
}

type reviewView struct {
	ID            string   `json:"id"`
	Object        string   `json:"object"`
	ClosedReason  nullable `json:"closed_reason"`
	Open          bool     `json:"open"`
	PaymentIntent string   `json:"payment_intent"`
}

func viewReview(r *review) *reviewView {
	view := &reviewView{ID: r.id, Object: "review", Open: r.open, PaymentIntent: r.payment.id}
	if r.accepted {
		view.ClosedReason = "approved"
	} else if !r.open {
		view.ClosedReason = "refunded_as_fraud"
	}
	return view
}

func (p *payment) openReviewID() nullable {
	if p.inReview() {
		return nullable(p.review.id)
	}
	return ""
}

// releaseByRefund does what Stripe did before 2025-03-31 on a partial capture:
// it books the whole charge, and gives the rest back as a refund object.
func (a *stripeAccount) releaseByRefund(capture *movement) {
	p := capture.payment
	capture.line.gross.units = p.amount
	a.s.price(capture.line)
	p.release = a.s.newMovement(p, "re", "", p.amount-p.captured)
	p.release.metadata, p.release.line = map[string]string{}, a.s.book(lineRelease, p.release)
	a.refunds = append(a.refunds, p.release)
	a.refundEvents(p.release, "refund.created")
}

// refundObjects returns a payment's refunds as Stripe lists them.
func (p *payment) refundObjects() []*movement {
	if p.release == nil {
		return p.refunds
	}
	all := append(slices.Clone(p.refunds), p.release)
	slices.SortFunc(all, func(a, b *movement) int { return cmp.Compare(a.id, b.id) })
	return all
}
