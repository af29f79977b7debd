package aggregate

import (
	"cmp"
	"slices"

	"github.com/opledger/opledger/events"
)

// family is a payment with its captures, cancels and refunds, and the weighing
// of every finding about them (rule 12).
type family struct {
	payment  *Operation
	findings []events.Finding
	// charges are the provider's payments that carry our id: one, unless it ran twice.
	charges []charge
	// charge is the one that decides the payment's state.
	charge charge
	// changes are ours, in order of creation, then those made outside the ledger.
	changes []change
	// capture is the provider's own capture of an automatic payment.
	capture  change
	disputes []dispute
	// checkout is a hosted payment's. atCheckout means that no try has completed it with an authorisation,
	// and checkoutOver that none can any more.
	checkout                 events.Checkout
	atCheckout, checkoutOver bool
	// vouchedTryEnded means that the provider has cancelled the try which a person said had paid.
	vouchedTryEnded bool
}

// family is short enough to be inlined, so that the large result can stay on its caller's stack.
func (o *Order) family(payment *Operation) *family {
	f := &family{payment: payment}
	f.weigh(o)
	return f
}

func (f *family) weigh(o *Order) {
	payment := f.payment
	f.findings = o.findingsAbout(payment)
	for _, op := range o.Operations {
		if op.Payment == payment.ID {
			f.changes = append(f.changes, change{op: op, kind: op.Type})
		}
	}
	f.findings = o.withoutEarlyCancels(payment, f.findings)
	f.charges, f.charge = payment.weighCharges(f.findings)
	if payment.withdrawn() {
		// A refund that failed still names the provider's payment, which is no longer this one.
		f.charges, f.charge.reference = nil, ""
	}
	f.weighChanges()
	f.pairFailures()
	f.weighRevival()
	f.weighCancelsOrRefunds()
	f.weighCheckout()
	f.disputes = weighDisputes(cmp.Or(f.charge.reference, payment.providerReference), f.findings)
}

// weighCharges returns the provider's payments that some findings name, and the one that stands for the operation.
func (op *Operation) weighCharges(findings []events.Finding) (all []charge, chosen charge) {
	for _, finding := range findings {
		ref := finding.PaymentReference()
		if ref != "" && !slices.ContainsFunc(all, func(c charge) bool { return c.reference == ref }) {
			all = append(all, weighCharge(ref, findings))
		}
	}
	own := cmp.Or(op.created, op.replied)
	if op.hosted() {
		all, own = withoutTries(all, findings), authorizedAtCheckout(findings)
	}
	if len(all) == 0 {
		return nil, weighCharge("", findings)
	}
	return all, slices.MaxFunc(all, func(a, b charge) int {
		return cmp.Or(cmp.Compare(a.weight(own), b.weight(own)), cmp.Compare(b.reference, a.reference))
	})
}

// weighChanges gives each capture, cancel and refund finding to our operation,
// by its id or else by the provider's reference, or to a change made outside.
func (f *family) weighChanges() {
	for i := range f.changes {
		c := &f.changes[i]
		if c.op.verdict != nil {
			c.addReference(c.op.verdict.ProviderReference)
		}
		for _, finding := range f.findings {
			if c.named(finding) {
				c.addReference(finding.Reference)
			}
		}
	}
	for _, finding := range f.findings {
		if finding.Kind.ChangesPayment() {
			if owner := f.ownerOf(finding); owner != nil {
				owner.weigh(f.shareOf(owner, finding))
			}
		}
	}
}

// shareOf limits a finding to what our capture asked for. A provider whose captures have
// no ids gives only the payment's total, in which the excess is another client's capture.
func (f *family) shareOf(c *change, finding events.Finding) events.Finding {
	total := finding.Kind == events.KindCapture && finding.Reference == "" && finding.Amount <= f.charge.taken.Amount
	if total && c.op != nil {
		finding.Amount = min(finding.Amount, c.op.Amount)
	}
	return finding
}

func (f *family) ownerOf(finding events.Finding) *change {
	if i := slices.IndexFunc(f.changes, func(c change) bool { return c.named(finding) }); i >= 0 {
		return &f.changes[i]
	}
	// A cancel may share its payment's reference with another cancel, so the latest owner wins.
	for i := len(f.changes) - 1; i >= 0; i-- {
		if c := &f.changes[i]; c.kind == finding.Kind && slices.Contains(c.references, finding.Reference) {
			return c
		}
	}
	switch {
	case !f.concerns(finding):
		return nil
	case finding.Kind == events.KindCapture && f.payment.Capture != events.CaptureManual:
		return &f.capture
	}
	f.changes = append(f.changes, change{kind: finding.Kind, references: []events.Reference{finding.Reference}})
	return &f.changes[len(f.changes)-1]
}

// concerns is false for news of a duplicate charge, such as its refund.
func (f *family) concerns(finding events.Finding) bool {
	ref := finding.PaymentReference()
	return ref == "" || ref == f.charge.reference
}
