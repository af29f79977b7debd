package aggregate

import (
	"slices"

	"github.com/opledger/opledger/events"
)

// ReceiveWebhook records a verified webhook event once, on the operation that it concerns.
type ReceiveWebhook struct {
	Account events.AccountName
	Receipt events.Receipt
}

func (c ReceiveWebhook) decide(d *Decision) error {
	return d.receive(c.Account, c.Receipt, events.WebhookReceived{Account: c.Account, Receipt: c.Receipt})
}

// MatchReport records a line of a provider's report, but only if that changes
// a conclusion: most lines confirm what the order already knows.
type MatchReport struct {
	Account events.AccountName
	Receipt events.Receipt
}

func (c MatchReport) decide(d *Decision) error {
	event := events.ReportMatched{Account: c.Account, Receipt: c.Receipt}
	trial := NewDecision(d.order, d.env)
	if err := trial.receive(c.Account, c.Receipt, event); err != nil {
		return err
	}
	if trial.drawConsequences(); trial.emitted <= 1 && !d.order.learnsFrom(c.Account, c.Receipt) &&
		!d.order.concerned(c.Account, c.Receipt).awaitsLateHold(c.Receipt) {
		return nil
	}
	return d.receive(c.Account, c.Receipt, event)
}

func (d *Decision) receive(account events.AccountName, receipt events.Receipt, event events.Event) error {
	op := d.order.concerned(account, receipt)
	if op == nil {
		return refuse(CodeNotFound, "", "the receipt concerns no operation of this order")
	}
	if d.refuseStranger(op, receipt) {
		return nil
	}
	heard := slices.ContainsFunc(d.order.Operations, func(other *Operation) bool {
		return other.familyID() == op.familyID() && slices.Contains(other.receipts, receipt.ID)
	})
	if !heard && (op.Version < maxVersion || op.isNews(receipt)) {
		d.emit(op.ID, event)
	}
	return nil
}

// isNews ignores dates. They are unsigned, so replays of one webhook could otherwise grow a history for ever.
func (op *Operation) isNews(receipt events.Receipt) bool {
	return slices.ContainsFunc(receipt.Findings, func(f events.Finding) bool {
		return !slices.ContainsFunc(op.findings, func(known events.Finding) bool {
			known.At = f.At
			return known == f
		})
	})
}

// concerned returns the operation that a receipt is about, or nil. One
// account's news never touches another account's operation.
func (o *Order) concerned(account events.AccountName, receipt events.Receipt) *Operation {
	named := o.Find(receipt.Operation)
	if named != nil && (!named.admitted() || named.Account != account) {
		named = nil
	}
	for _, op := range o.Operations {
		if named == nil && op.Type == events.KindPayment && op.Account == account && slices.Contains(op.providerReferences, receipt.Payment) {
			named = op
		}
	}
	if named == nil {
		named = o.senderOfCancel(account, receipt.Cancel)
	}
	if named == nil {
		return nil
	}
	if named.Type != events.KindPayment || len(receipt.Findings) != 1 {
		return named
	}
	finding := receipt.Findings[0]
	for _, op := range o.Operations {
		if op.Payment == named.ID && op.Type == finding.Kind && slices.Contains(op.providerReferences, finding.Reference) {
			return op
		}
	}
	return named
}

// senderOfCancel returns the operation whose technical cancel the provider accepted under a reference, or nil.
func (o *Order) senderOfCancel(account events.AccountName, reference events.Reference) *Operation {
	for _, op := range o.Operations {
		if op.Account == account && slices.ContainsFunc(op.findings, func(f events.Finding) bool {
			return f.AcceptsTechnicalCancel() && f.Reference == reference
		}) {
			return op
		}
	}
	return nil
}

// RecordQuery records the answer to a status query.
type RecordQuery struct {
	Operation events.OperationID
	Answer    events.StatusQueried
}

func (c RecordQuery) decide(d *Decision) error {
	op, err := d.find(c.Operation)
	if err == nil && op.admitted() {
		d.emit(op.ID, c.Answer)
	}
	return err
}
