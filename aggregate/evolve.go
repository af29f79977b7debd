package aggregate

import (
	"cmp"
	"slices"

	"github.com/opledger/opledger/events"
)

func (op *Operation) apply(record *events.Record, event events.Event) {
	op.Version++
	if _, link := event.(events.OperationLinked); !link {
		op.UpdatedAt = record.Time
	}
	switch event := event.(type) {
	case events.OperationRequested:
		op.OperationRequested, op.State, op.Trace = event, events.StatePending, record.Trace
		op.CreatedAt, op.Since = record.Time, record.Time
	case events.StateChanged:
		op.State, op.Reason, op.Since = event.To, event.Reason, record.Time
		op.reference = cmp.Or(event.ProviderReference, op.reference)
		op.reviewed, op.queries, op.ProposedBy = false, 0, ""
	case events.TotalsChanged:
		op.Totals = event.Totals
	case events.OperationSuperseded:
		op.SupersededBy = event.By
	case events.DiscrepancyRaised:
		op.Discrepancies = append(op.Discrepancies, Discrepancy{DiscrepancyRaised: event, RaisedAt: record.Time})
	case events.ResolutionProposed:
		op.ProposedBy = record.Actor
	case events.OperationResolved:
		op.applyVerdict(event.Resolution)
	case events.ClosingRequested:
		op.closing = &event
	default:
		op.applySending(record, event)
		op.applyEvidence(record, event)
	}
}

func (op *Operation) applyVerdict(resolution events.Resolution) {
	if resolution.Verdict != events.VerdictReviewed {
		op.verdict, op.ProposedBy = &resolution, ""
		return
	}
	op.reviewed = true
	for i := range op.Discrepancies {
		op.Discrepancies[i].Reviewed = true
	}
}

// applySending ignores an event about a call that was never frozen. The ledger
// writes none, and an audit reports them.
func (op *Operation) applySending(record *events.Record, event events.Event) {
	switch event := event.(type) {
	case events.RequestFrozen:
		op.Calls = append(op.Calls, Call{RequestFrozen: event, retryAt: record.Time})
	case events.AttemptStarted:
		if call := op.Call(event.CallID); call != nil {
			call.start(event, record.Time)
		}
	case events.AttemptClassified:
		if call := op.Call(event.CallID); call != nil {
			call.classify(event, record.Time)
		}
		op.Action = cmp.Or(event.Action, op.Action)
	case events.SendingStopped:
		if call := op.Call(event.CallID); call != nil {
			call.stopped, call.resend, call.endedAt = event.Reason, false, record.Time
		}
	case events.ResendRequested:
		if call := op.Call(event.CallID); call != nil {
			call.resend, call.retryAt = true, record.Time
		}
		// A first approval was given for a history that this send makes obsolete.
		op.ProposedBy = ""
	}
}

func (op *Operation) applyEvidence(record *events.Record, event events.Event) {
	switch event := event.(type) {
	case events.AttemptClassified:
		op.learn(event.Findings)
	case events.WebhookReceived:
		op.receipts = append(op.receipts, event.ID)
		op.learn(event.Findings)
	case events.ReportMatched:
		op.receipts = append(op.receipts, event.ID)
		op.learn(event.Findings)
	case events.StatusQueried:
		op.LastQuery, op.QueriedAt = event.Result, record.Time
		if record.Actor == events.ActorLedger {
			op.queries++
		}
		op.learn(event.Findings)
	case events.ReferenceLearned:
		op.references = append(op.references, event.Reference)
		op.reference = cmp.Or(op.reference, event.Reference)
	}
}

func (op *Operation) learn(findings []events.Finding) {
	for _, f := range findings {
		if !slices.Contains(op.findings, f) {
			op.findings = append(op.findings, f)
		}
	}
}
