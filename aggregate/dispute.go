package aggregate

import (
	"cmp"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// dispute is all that was heard about one dispute.
type dispute struct {
	// references are the ids under which it was heard. The first stands for it.
	references []events.Reference
	heard      []events.Status
	money      events.Money
	reason     events.Reason
	deadline   time.Time
}

func (d *dispute) has(status events.Status) bool { return slices.Contains(d.heard, status) }

func (d *dispute) same(other dispute) bool { return slices.Contains(other.references, d.references[0]) }

// status is the furthest step of the dispute's course. A late win outweighs a
// first loss, and a second loss outweighs money that had come back.
func (d *dispute) status() events.DisputeStatus {
	switch {
	case d.has(events.StatusWon):
		return events.DisputeWon
	case d.has(events.StatusLost):
		return events.DisputeLost
	case d.has(events.StatusUndone):
		return events.DisputeWon
	case d.has(events.StatusSucceeded) && d.has(events.StatusConceded):
		return events.DisputeLost
	case d.has(events.StatusSucceeded):
		return events.DisputeOpen
	case d.has(events.StatusConceded), d.has(events.StatusCanceled):
		return events.DisputeClosed
	default:
		return events.DisputeInquiry
	}
}

func (d *dispute) absorb(other dispute) {
	for _, ref := range other.references {
		if !slices.Contains(d.references, ref) {
			d.references = append(d.references, ref)
		}
	}
	d.heard = append(d.heard, other.heard...)
	d.money, d.reason, d.deadline = larger(d.money, other.money), firstReason(d.reason, other.reason), later(d.deadline, other.deadline)
}

// weighDisputes returns a payment's disputes in the order of their ids.
func weighDisputes(payment events.Reference, findings []events.Finding) []dispute {
	var all []dispute
	for _, f := range findings {
		if f.Kind != events.KindDispute || f.Payment != "" && f.Payment != payment {
			continue
		}
		heard := dispute{
			references: []events.Reference{cmp.Or(f.Reference, payment)}, heard: []events.Status{f.Status},
			money: f.Money, reason: f.Reason, deadline: f.Deadline,
		}
		if i := slices.IndexFunc(all, func(d dispute) bool { return d.references[0] == heard.references[0] }); i >= 0 {
			all[i].absorb(heard)
		} else {
			all = append(all, heard)
		}
	}
	slices.SortFunc(all, func(a, b dispute) int { return cmp.Compare(a.references[0], b.references[0]) })
	for i := 0; i < len(all); i++ {
		if host := hostOf(&all[i], all, payment); host != nil {
			host.absorb(all[i])
			all = slices.Delete(all, i, i+1)
			i--
		}
	}
	return all
}

// hostOf returns the dispute of which a stray one is only a step, or nil. A provider
// may tell of a later step under the payment's id or a new one.
func hostOf(stray *dispute, all []dispute, payment events.Reference) *dispute {
	unnamed := stray.references[0] == payment
	if !unnamed && (stray.has(events.StatusProcessing) || stray.has(events.StatusCanceled) || stray.has(events.StatusSucceeded)) {
		return nil
	}
	// Among several, it is a step of the first that lacks one like it.
	var best *dispute
	for i := range all {
		host := &all[i]
		if host == stray || !host.has(events.StatusSucceeded) || stray.money.Amount > 0 && host.money.Amount > 0 && stray.money != host.money {
			continue
		}
		if !slices.ContainsFunc(stray.heard, host.has) {
			return host
		}
		best = cmp.Or(best, host)
	}
	return best
}

// disputed adds up what disputes have taken of a captured amount. One in another currency counts as all of it.
func (f *family) disputed(captured events.Amount) events.Amount {
	var sum events.Amount
	for i := range f.disputes {
		if d := &f.disputes[i]; d.status().Taken() && d.money.Amount > 0 {
			sum += f.amountIn(d.money, captured)
		}
	}
	return sum
}

// disputedUnknown reports whether a dispute has taken an amount that the provider has not named.
func (f *family) disputedUnknown() bool {
	return slices.ContainsFunc(f.disputes, func(d dispute) bool { return d.status().Taken() && d.money.Amount == 0 })
}

func (f *family) shownDisputes() []events.Dispute {
	var shown []events.Dispute
	for i := range f.disputes {
		d := &f.disputes[i]
		shown = append(shown, events.Dispute{
			ID: d.references[0], Payment: f.payment.ID, Status: d.status(), Money: d.money, Reason: d.reason, Deadline: d.deadline,
		})
	}
	return shown
}

// Disputes returns the disputes of all the order's payments.
func (o *Order) Disputes() []events.Dispute {
	var all []events.Dispute
	for payment := range o.payments() {
		all = append(all, o.family(payment).shownDisputes()...)
	}
	return all
}
