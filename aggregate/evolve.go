package aggregate

import (
	"cmp"
	"slices"

	"github.com/opledger/opledger/events"
)

func (op *Operation) apply(record *events.Record, event events.Event) {
	op.Version++
	switch event.(type) {
	case events.OperationLinked, events.OrderChanged:
	default:
		op.UpdatedAt = record.Time
	}
	switch event := event.(type) {
	case events.OperationRequested:
		op.OperationRequested, op.State, op.Trace = event, events.StatePending, record.Trace
		op.CreatedAt, op.Since = record.Time, record.Time
	case events.StateChanged:
		op.State, op.Reason, op.Since = event.To, event.Reason, record.Time
		op.providerReference = cmp.Or(event.ProviderReference, op.providerReference)
		op.reviewed, op.queries, op.ProposedBy = false, 0, ""
	case events.TotalsChanged:
		if op.Totals = event.Totals; op.authorizedAt.IsZero() && event.Authorized > 0 {
			op.authorizedAt = record.Time
		}
	case events.MoneyOutChanged:
		op.MoneyOut = event.MoneyOut
	case events.DisputesChanged:
		op.disputes = event.Disputes
	case events.ReasonChanged:
		op.Reason = event.Reason
	case events.OperationSuperseded:
		op.SupersededBy = event.By
	case events.DiscrepancyRaised:
		op.Discrepancies = append(op.Discrepancies, Discrepancy{DiscrepancyRaised: event, RaisedAt: record.Time})
	case events.ResolutionProposed:
		op.ProposedBy, op.proposal = record.Actor, event.Verdict
	case events.OperationResolved:
		op.applyVerdict(record, event.Resolution)
	case events.ClosingRequested:
		op.closing = &event
	case events.CheckoutCovered:
		op.covered = true
	case events.ResendRequested:
		op.Calls = op.Calls.Apply(event, record.Time)
		// A first approval was given for a history that this send makes obsolete.
		op.ProposedBy = ""
	default:
		op.Calls = op.Calls.Apply(event, record.Time)
		op.applyAdoption(event)
		op.applyEvidence(record, event)
	}
	op.applyWaiting(record, event)
	op.applySalvage(event)
}

func (op *Operation) applyEvidence(record *events.Record, event events.Event) {
	if record.Revision == 1 {
		op.learn(op.inTodaysWords(record, event))
	} else {
		op.checkDenial(event)
		op.learn(events.FindingsOf(event))
	}
	switch event := event.(type) {
	case events.AttemptClassified:
		op.applyReply(event)
	case events.WebhookReceived:
		op.receipts = append(op.receipts, event.ID)
	case events.ForeignWebhook:
		op.foreign = append(op.foreign, event.ID)
	case events.ReportMatched:
		op.receipts = append(op.receipts, event.ID)
	case events.StatusQueried:
		op.LastQuery, op.QueriedAt = event.Result, record.Time
		if record.Actor == events.ActorLedger {
			op.queries++
		}
		op.checkVerdict(event)
	case events.ReferenceLearned:
		if op.providerReference == op.statedReference() {
			// The provider's word replaces a person's.
			op.providerReference = ""
		}
		op.providerReferences = append(op.providerReferences, event.Reference)
		op.providerReference = cmp.Or(op.providerReference, event.Reference)
	default:
	}
}

func (op *Operation) applyReply(event events.AttemptClassified) {
	op.Action = cmp.Or(Action{event.Action, event.EncryptedAction}, op.Action)
	for _, f := range event.Findings {
		if event.Step == events.StepCreate && event.Class.Answered() && f.Kind == events.KindPayment {
			op.created = cmp.Or(op.created, f.Reference)
		} else if event.Step != events.StepClose && f.Kind == events.KindPayment {
			op.replied = cmp.Or(op.replied, f.Reference)
		}
	}
}

func (op *Operation) learn(findings []events.Finding) {
	for _, f := range findings {
		if !slices.Contains(op.findings, f) {
			op.findings = append(op.findings, f)
		}
	}
}
