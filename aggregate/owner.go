package aggregate

import (
	"cmp"
	"iter"
	"slices"

	"github.com/opledger/opledger/events"
)

// A receipt is recorded on one operation, but may tell of others. After a loss, a refund can come back on another
// payment than it ran on, and bring that payment's lines with it. So a finding counts for the payment that it names.

// findingsAbout returns the findings that are weighed with a payment, whichever operations of the order recorded them.
func (o *Order) findingsAbout(payment *Operation) []events.Finding {
	if o.mayBeMixed(payment) {
		return o.sortOut(payment)
	}
	findings := slices.Clip(payment.findings)
	for _, op := range o.Operations {
		if op.Payment == payment.ID {
			findings = append(findings, op.findings...)
		}
	}
	return findings
}

// familyID returns the id of the payment that an operation is, or acts on.
func (op *Operation) familyID() events.OperationID { return cmp.Or(op.Payment, op.ID) }

// mayBeMixed is false if a payment's family has recorded all the findings about it, and no others.
func (o *Order) mayBeMixed(payment *Operation) bool {
	for _, op := range o.Operations {
		member := op.familyID() == payment.ID
		for i := range op.findings {
			f := &op.findings[i]
			ref, names := f.PaymentReference(), f.Kind == events.KindPayment && f.Operation != ""
			if ref != "" && (payment.KnownAs(ref) != member || (names && (f.Operation == payment.ID) != member)) {
				return true
			}
		}
	}
	return false
}

// sortOut gives a payment the findings under its provider references, and those of its family that are no other payment's.
func (o *Order) sortOut(payment *Operation) (findings []events.Finding) {
	owners := map[events.Reference]events.OperationID{}
	for _, op := range o.Operations {
		member := op.familyID() == payment.ID
		for _, f := range op.findings {
			ref := f.PaymentReference()
			if _, seen := owners[ref]; !seen && ref != "" && (member || f.Operation == payment.ID || payment.KnownAs(ref)) {
				owners[ref] = o.paymentKnownAs(payment.Account, ref, payment.ID)
			}
		}
	}
	for _, op := range o.Operations {
		for _, f := range op.findings {
			if o.belongs(f, op, payment, owners[f.PaymentReference()]) {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

// belongs reports whether a finding that holder recorded is about a payment. owner is whose its provider reference is, if that is known.
func (o *Order) belongs(f events.Finding, holder, payment *Operation, owner events.OperationID) bool {
	ref, member := f.PaymentReference(), holder.familyID() == payment.ID
	if ref == "" || (!member && (owner != payment.ID || holder.Account != payment.Account)) {
		return member
	}
	if adoption := o.Find(holder.familyID()).Adoption; adoption != nil && adoption.Reference == ref {
		// An adopted payment may carry any id, and a withdrawn adoption keeps what was said of it.
		return member
	}
	return owner == payment.ID || (owner == "" && holder.barred != events.ReasonOtherPayment)
}

// paymentKnownAs returns the id of the payment that an account's provider knows by a reference, or "". That is the one
// whose id the provider gives with it, else one that has learned it, else one that the order lacks. Of several, likely wins.
func (o *Order) paymentKnownAs(account events.AccountName, ref events.Reference, likely events.OperationID) events.OperationID {
	var named, learned, absent events.OperationID
	for _, op := range o.Operations {
		if op.Account != account {
			continue
		}
		if op.Type == events.KindPayment && op.KnownAs(ref) && (learned == "" || op.ID == likely) {
			learned = op.ID
		}
		for i := range op.findings {
			f := &op.findings[i]
			if f.Kind != events.KindPayment || f.Reference != ref || f.Operation == "" {
				continue
			}
			switch payment := o.Find(f.Operation); {
			case f.Operation == likely:
				return likely
			case payment == nil && f.Status != events.StatusCanceled:
				// News of a cancelled payment may carry the id of its cancel instead.
				absent = f.Operation
			case payment != nil && payment.Type == events.KindPayment:
				named = max(named, f.Operation)
			}
		}
	}
	return cmp.Or(named, learned, absent)
}

// sightings yields each finding that names an operation, with its account: those that were kept for it, and the order's.
func (d *Decision) sightings(id events.OperationID) iter.Seq2[events.AccountName, *events.Finding] {
	return func(yield func(events.AccountName, *events.Finding) bool) {
		visit := func(account events.AccountName, findings []events.Finding) bool {
			for i := range findings {
				if findings[i].Operation == id && !yield(account, &findings[i]) {
					return false
				}
			}
			return true
		}
		for _, e := range d.kept[id].Evidence {
			if !visit(e.Account, e.Receipt.Findings) {
				return
			}
		}
		for _, op := range d.order.Operations {
			if !visit(op.Account, op.findings) {
				return
			}
		}
	}
}

// findingsOf returns what providers have said of an operation, whether or not the order has admitted it.
func (d *Decision) findingsOf(id events.OperationID) (all []events.Finding) {
	for _, f := range d.sightings(id) {
		all = append(all, *f)
	}
	return all
}

// shown reports whether a provider has an operation. A payment may be known only by a change that was made on it.
func (d *Decision) shown(id events.OperationID, kind events.Kind) bool {
	return len(d.findingsOf(id)) > 0 || (kind == events.KindPayment && slices.ContainsFunc(d.kept[id].Evidence, func(e KeptEvidence) bool {
		return slices.ContainsFunc(e.Receipt.Findings, namesPayment)
	}))
}

func namesPayment(f events.Finding) bool { return f.PaymentReference() != "" }

// ranUnrecorded reports whether a call would be the first in the log to perform an operation that its provider already shows.
func (d *Decision) ranUnrecorded(op *Operation, call events.CallID) bool {
	performs := call.Step == events.StepCreate || call.Step == events.StepExecute
	return performs && op.rules().movesMoney() && op.Attempts() == 0 && slices.ContainsFunc(d.findingsOf(op.ID), func(f events.Finding) bool {
		return f.PaymentReference() != "" && f.Status != events.StatusCreated
	})
}

// followPayment gives a capture, cancel or refund to the payment on which the provider shows it.
// While the order lacks that payment, the operation is only kept from being sent.
func (d *Decision) followPayment(op *Operation) {
	if op.barred == events.ReasonOtherAccount || (op.Type == events.KindCancel && op.State == events.StateSucceeded) {
		return
	}
	account, owner, elsewhere := d.ranOn(op)
	if !elsewhere || (account != op.Account && op.reached()) {
		// One that was tried at a second account may have run at both, which is for a person.
		return
	}
	if op.barred != events.ReasonOtherPayment {
		d.emit(op.ID, events.SendingBarred{Reason: events.ReasonOtherPayment})
	}
	if payment := d.order.Find(owner); payment != nil && payment.admitted() && payment.Account == account && payment.Currency == op.Currency {
		d.emit(op.ID, events.PaymentFound{Payment: owner, Account: account})
	}
}

// ranOn reports whether the provider shows a change on another payment than its own, and not on that too. owner may be unknown.
func (d *Decision) ranOn(op *Operation) (account events.AccountName, owner events.OperationID, elsewhere bool) {
	own := d.order.Find(op.Payment)
	var failedHere, ran bool
	for at, f := range d.sightings(op.ID) {
		ref := f.PaymentReference()
		if ref == "" || f.Kind != op.Type {
			continue
		}
		known := d.order.paymentKnownAs(at, ref, own.ID)
		here := known == own.ID || (known == "" && at == own.Account && len(own.providerReferences) == 0)
		failed := f.Status == events.StatusFailed || f.Status == events.StatusPrecluded
		switch {
		case here && !failed:
			return "", "", false
		case here:
			failedHere = true
		case !ran:
			account, owner, elsewhere, ran = at, known, true, !failed
		}
	}
	return account, owner, ran || (elsewhere && !failedHere)
}

// mayHaveRunOn returns another payment than the given one on which a capture or refund may have run, at an account that is still
// recovering, or nil. Its key would not stop it from running at a second account.
func (d *Decision) mayHaveRunOn(intent events.Intent, payment *Operation) *Operation {
	if !intent.Type.ChangesPayment() || !rulesOf(intent.Type).movesMoney() {
		return nil
	}
	return d.order.lastPayment(func(other *Operation) bool {
		return other.Account != payment.Account && !other.State.Void() && d.policy(other).Recovery.UnderWay
	})
}

// awaitsItsOperation reports whether a change that the order lacks is one that the log has lost or has on another payment, or may be one that is waiting.
func (d *Decision) awaitsItsOperation(f *family, c *change) bool {
	if !d.policy(f.payment).Recovery.HadLoss {
		return false
	}
	forgotten := slices.ContainsFunc(f.findings, func(found events.Finding) bool {
		if found.Kind != c.kind || found.Operation == "" || !slices.Contains(c.references, found.Reference) {
			return false
		}
		op := d.order.Find(found.Operation)
		return op == nil || !op.admitted() || (op.barred == events.ReasonOtherPayment && op.Payment != f.payment.ID)
	})
	return forgotten || slices.ContainsFunc(d.order.Waiting, func(op *Operation) bool {
		return op.Waits() && op.Type == c.kind && (c.money.Amount == 0 || c.money.Amount == op.Amount)
	})
}
