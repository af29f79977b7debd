package aggregate

import (
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// verdict is a person's decision, with what has become of it.
type verdict struct {
	events.Resolution
	by events.Actor
	at time.Time
	// unchecked means that the provider has answered no query since, and refuted that it has shown the opposite.
	unchecked, refuted bool
	// writeOff means that it was given on a reversed operation, whose money is then not expected back.
	writeOff bool
}

func (op *Operation) resolvedAs(outcome events.Verdict) bool {
	return op.verdict != nil && op.verdict.Verdict == outcome
}

// vouched reports whether a person's word that the operation took effect still stands.
func (op *Operation) vouched() bool {
	return op.resolvedAs(events.VerdictCharged) && !op.verdict.refuted
}

func (op *Operation) applyVerdict(record *events.Record, resolution events.Resolution) {
	if resolution.Verdict == events.VerdictReviewed {
		op.reviewed = true
		for i := range op.Discrepancies {
			op.Discrepancies[i].Reviewed = true
		}
		return
	}
	if stated := op.statedReference(); stated != "" && resolution.ProviderReference != stated {
		op.forgetReference(stated)
	}
	op.verdict, op.ProposedBy = &verdict{
		Resolution: resolution, by: record.Actor, at: record.Time, writeOff: op.State == events.StateReversed,
		unchecked: resolution.Verdict == events.VerdictCharged && record.Revision != 1,
	}, ""
}

// checkVerdict holds a verdict of "charged" against the answer to a later query.
func (op *Operation) checkVerdict(answer events.StatusQueried) {
	// Money out is looked for in a list, which unlike a search has no lag.
	answered := answer.Result == events.QueryFound || answer.Result == events.QueryNotFound && op.Type.IsMoneyOut()
	if !op.vouched() || !answered {
		return
	}
	checked := *op.verdict
	checked.unchecked = false
	checked.refuted = !slices.ContainsFunc(answer.Findings, func(f events.Finding) bool {
		if op.Type == events.KindPayment {
			return f.Status != events.StatusCreated && f.Status != events.StatusRequiresAction
		}
		return f.Kind == op.Type && (f.Operation == op.ID || f.Reference != "" && f.Reference == checked.ProviderReference)
	})
	checked.refuted = checked.refuted || op.hosted() && !tookATry(answer.Findings)
	// The query was of the place where it did not run.
	checked.refuted = checked.refuted && !op.ranElsewhere()
	op.verdict = &checked
}

// checkDenial holds a verdict of "not charged" against later evidence that the operation is under way.
// A webhook or reply may be older than the verdict, so it counts only if it tells of an object that was not known.
func (op *Operation) checkDenial(event events.Event) {
	if !op.resolvedAs(events.VerdictNotCharged) || !op.rules().movesMoney() {
		return
	}
	_, queried := event.(events.StatusQueried)
	if slices.ContainsFunc(events.FindingsOf(event), func(f events.Finding) bool {
		known := slices.ContainsFunc(op.findings, func(old events.Finding) bool { return old.Reference == f.Reference })
		return f.Kind == op.Type && f.Operation == op.ID && f.Status == events.StatusProcessing && (queried || !known)
	}) {
		refuted := *op.verdict
		refuted.refuted, op.verdict = true, &refuted
	}
}

// heardReferences returns the ids that the provider itself has given the operation.
func (op *Operation) heardReferences() []events.Reference {
	var heard []events.Reference
	if op.hosted() {
		charges, _ := op.weighCharges(op.findings)
		for _, c := range charges {
			heard = append(heard, c.reference)
		}
		return heard
	}
	for _, f := range op.findings {
		ref := f.PaymentReference()
		if op.Type != events.KindPayment {
			if ref = f.Reference; f.Kind != op.Type || f.Operation != op.ID {
				continue
			}
		}
		if ref != "" && !slices.Contains(heard, ref) {
			heard = append(heard, ref)
		}
	}
	return heard
}

// statedReference returns the provider reference that rests on a person's word alone, if any.
func (op *Operation) statedReference() events.Reference {
	if op.verdict == nil || slices.Contains(op.heardReferences(), op.verdict.ProviderReference) {
		return ""
	}
	return op.verdict.ProviderReference
}

func (op *Operation) forgetReference(ref events.Reference) {
	op.providerReferences = slices.DeleteFunc(slices.Clone(op.providerReferences), func(each events.Reference) bool { return each == ref })
	if op.providerReference == ref {
		op.providerReference = ""
	}
}

// KnownAs reports whether the operation has a provider reference.
func (op *Operation) KnownAs(ref events.Reference) bool {
	return slices.Contains(op.providerReferences, ref)
}

// checkReference refuses a provider reference that cannot be the operation's.
func (c Resolve) checkReference(d *Decision, op *Operation) error {
	ref, heard := c.Resolution.ProviderReference, op.heardReferences()
	if ref == "" || slices.Contains(heard, ref) {
		return nil
	}
	refusal := func(format string, args ...any) error {
		return refuse(CodeInvalidRequest, "provider_reference", fmt.Sprintf(format, args...))
	}
	owner := c.ReferenceOf
	for _, other := range d.order.Operations {
		if other != op && other.Account == op.Account && other.KnownAs(ref) {
			owner = other.ID
		}
	}
	switch {
	case owner != "" && owner != op.ID:
		return refusal("%s is the provider's id for %s", ref, owner)
	case len(heard) > 0:
		return refusal("the provider knows this %s as %s, so %s is another one", op.Type, heard[0], ref)
	case op.Type == events.KindPayment && d.policy(op).Queryable:
		return refusal("the provider has not shown %s as this payment: refresh the payment first", ref)
	case !op.Type.ChangesPayment():
		return nil
	}
	for _, other := range d.order.family(d.order.PaymentOf(op)).changes {
		if other.op == nil && slices.Contains(other.references, ref) && (other.kind != op.Type || other.money.Amount > 0 && op.rules().movesMoney() && other.money != op.Money()) {
			return refusal("%s is a %s of %s", ref, other.kind, other.money)
		}
	}
	return nil
}

// amend keeps a verdict that repeats the one in force with other grounds or a corrected reference.
func (c Resolve) amend(d *Decision, op *Operation) error {
	resolution := c.Resolution
	if resolution.ProviderReference == "" {
		resolution.ProviderReference = op.verdict.ProviderReference
	}
	if resolution == op.verdict.Resolution && d.env.Actor == op.verdict.by {
		return nil
	}
	used := slices.ContainsFunc(d.order.Operations, func(other *Operation) bool {
		return other != op && d.order.SubjectOf(other) == op && !other.State.Void()
	})
	if stated := op.statedReference(); used && stated != "" && stated != resolution.ProviderReference {
		return refuse(CodeInvalidState, "provider_reference", fmt.Sprintf("a capture, cancel, refund or reversal has already gone to %s", stated))
	}
	if err := d.order.HasRoom(); err != nil {
		return err
	}
	d.emit(op.ID, events.OperationResolved{Resolution: resolution})
	return nil
}

// repeats reports whether a verdict is the one that is already in force.
func (op *Operation) repeats(outcome events.Verdict) bool {
	if outcome == events.VerdictCharged {
		return op.vouched() && op.paid()
	}
	return op.resolvedAs(outcome) && (op.State.Void() || op.verdict.writeOff && op.State == events.StateReversed)
}

// raiseOnVerdict flags a payment that the provider knows by another id than a person gave.
func (d *Decision) raiseOnVerdict(f *family) {
	if stated := f.payment.statedReference(); stated != "" && f.charge.reference != "" && f.charge.reference != stated {
		d.raiseOnce(f.payment, events.DiscrepancyContradiction, stated,
			fmt.Sprintf("an operator gave its reference as %s, but the provider shows it as %s", stated, f.charge.reference))
	}
}
