package audit

import (
	"fmt"

	"github.com/opledger/opledger/events"
)

// checkAdoption holds each adoption to the claim just before it. A further claim needs a withdrawal, so no two orders share a payment.
func (r *replay) checkAdoption(e entry) {
	claim := r.claim
	r.claim = events.PaymentClaimed{}
	var account events.AccountName
	for _, event := range e.Events {
		switch event := event.(type) {
		case events.PaymentClaimed:
			if r.claim = event; e.Version != 1 && !r.freed[e.Entity] || e.Entity != events.AdoptionID(event.Account, event.Reference) {
				r.flag(KindRule, e, fmt.Sprintf("it is not the one claim on the payment %s", event.Reference))
			}
			delete(r.freed, e.Entity)
		case events.AdoptionWithdrawn:
			r.freed[events.AdoptionID(event.Account, event.Reference)] = true
		case events.OperationRequested:
			account = event.Account
		case events.PaymentAdopted:
			if claim.Operation.Entity() != e.Entity || claim.Reference != event.Reference || claim.Account != account {
				r.flag(KindRule, e, fmt.Sprintf("it adopts %s with no claim on it, so another order may have it too", event.Reference))
			}
		default:
		}
	}
}
