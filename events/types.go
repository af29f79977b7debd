package events

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Type is an event's stored name.
type Type string

// Event is one of this package's event structs, by value.
type Event interface {
	eventType() Type
}

// TypeOf returns an event's stored name.
func TypeOf(event Event) Type { return event.eventType() }

func (OperationRequested) eventType() Type  { return "operation.requested" }
func (RequestFrozen) eventType() Type       { return "request.frozen" }
func (AttemptStarted) eventType() Type      { return "attempt.started" }
func (AttemptClassified) eventType() Type   { return "attempt.classified" }
func (SendingStopped) eventType() Type      { return "sending.stopped" }
func (ResendRequested) eventType() Type     { return "resend.requested" }
func (ClosingRequested) eventType() Type    { return "closing.requested" }
func (WebhookReceived) eventType() Type     { return "webhook.received" }
func (ReportMatched) eventType() Type       { return "report.matched" }
func (StatusQueried) eventType() Type       { return "status.queried" }
func (ReferenceLearned) eventType() Type    { return "reference.learned" }
func (StateChanged) eventType() Type        { return "state.changed" }
func (OperationLinked) eventType() Type     { return "operation.linked" }
func (OperationSuperseded) eventType() Type { return "operation.superseded" }
func (TotalsChanged) eventType() Type       { return "totals.changed" }
func (FulfilmentDecided) eventType() Type   { return "fulfilment.decided" }
func (DiscrepancyRaised) eventType() Type   { return "discrepancy.raised" }
func (ResolutionProposed) eventType() Type  { return "resolution.proposed" }
func (OperationResolved) eventType() Type   { return "operation.resolved" }
func (LedgerInitialized) eventType() Type   { return "ledger.initialized" }
func (AccountPaused) eventType() Type       { return "account.paused" }
func (AccountResumed) eventType() Type      { return "account.resumed" }
func (CoverageRecorded) eventType() Type    { return "coverage.recorded" }
func (WebhookMatched) eventType() Type      { return "webhook.matched" }
func (IntentRefused) eventType() Type       { return "intent.refused" }
func (LinesRecorded) eventType() Type       { return "lines.recorded" }
func (ReportImported) eventType() Type      { return "report.imported" }
func (PayoutRecorded) eventType() Type      { return "payout.recorded" }
func (BreakExplained) eventType() Type      { return "break.explained" }

var decoders = index(
	decoderOf[OperationRequested](),
	decoderOf[RequestFrozen](),
	decoderOf[AttemptStarted](),
	decoderOf[AttemptClassified](),
	decoderOf[SendingStopped](),
	decoderOf[ResendRequested](),
	decoderOf[ClosingRequested](),
	decoderOf[WebhookReceived](),
	decoderOf[ReportMatched](),
	decoderOf[StatusQueried](),
	decoderOf[ReferenceLearned](),
	decoderOf[StateChanged](),
	decoderOf[OperationLinked](),
	decoderOf[OperationSuperseded](),
	decoderOf[TotalsChanged](),
	decoderOf[FulfilmentDecided](),
	decoderOf[DiscrepancyRaised](),
	decoderOf[ResolutionProposed](),
	decoderOf[OperationResolved](),
	decoderOf[LedgerInitialized](),
	decoderOf[AccountPaused](),
	decoderOf[AccountResumed](),
	decoderOf[CoverageRecorded](),
	decoderOf[WebhookMatched](),
	decoderOf[IntentRefused](),
	decoderOf[LinesRecorded](),
	decoderOf[ReportImported](),
	decoderOf[PayoutRecorded](),
	decoderOf[BreakExplained](),
)

type decoder struct {
	name   Type
	decode func(in *jsontext.Decoder) (Event, error)
}

func decoderOf[E Event]() decoder {
	var zero E
	return decoder{name: zero.eventType(), decode: func(in *jsontext.Decoder) (Event, error) {
		var event E
		err := jsonv2.UnmarshalDecode(in, &event)
		return event, err
	}}
}

func index(all ...decoder) map[Type]decoder {
	byName := make(map[Type]decoder, len(all))
	for _, d := range all {
		byName[d.name] = d
	}
	return byName
}
