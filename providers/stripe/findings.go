package stripe

import (
	"slices"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// intentFindings returns the facts that an intent shows, however old the view
// of it is. The first is its status; an unknown status shows nothing.
func intentFindings(intent *object, operation events.OperationID) []events.Finding {
	payment := func(status events.Status, units int64) events.Finding {
		return events.Finding{
			Kind: events.KindPayment, Status: status, Operation: operation,
			Reference: intent.reference(), Money: foundMoney(units, intent.Currency),
		}
	}
	found := []events.Finding{payment(events.StatusCreated, intent.Amount)}
	switch intent.intentStatus() {
	case sdk.PaymentIntentStatusRequiresConfirmation:
	case sdk.PaymentIntentStatusRequiresPaymentMethod:
		if intent.LastPaymentError != nil {
			found[0].Status, found[0].Reason = events.StatusFailed, intent.LastPaymentError.reason()
		}
	case sdk.PaymentIntentStatusRequiresAction:
		found[0].Status = events.StatusRequiresAction
	case sdk.PaymentIntentStatusProcessing:
		found[0].Status = events.StatusProcessing
	case sdk.PaymentIntentStatusRequiresCapture:
		found[0] = payment(events.StatusAuthorized, intent.AmountCapturable+intent.AmountReceived)
		if intent.AmountReceived > 0 {
			found = append(found, payment(events.StatusSucceeded, intent.AmountReceived))
		}
	case sdk.PaymentIntentStatusSucceeded:
		found[0] = payment(events.StatusSucceeded, intent.AmountReceived)
		if intent.CaptureMethod == "manual" {
			found = append(found, payment(events.StatusAuthorized, intent.Amount))
		}
	case sdk.PaymentIntentStatusCanceled:
		found[0].Status, found[0].Reason = events.StatusCanceled, cancellationReason(intent)
	default:
		return nil
	}
	return append(found, captureFindings(intent)...)
}

func cancellationReason(intent *object) events.Reason {
	// Before 2025-03-31, Stripe's word for an expired hold was "automatic".
	if intent.CancellationReason == "automatic" && intent.CaptureMethod == "manual" {
		return events.ReasonExpired
	}
	return adapter.Reason(intent.CancellationReason)
}

// captureFindings reads the marks that our captures left on an intent. A mark
// is no success unless money was received.
func captureFindings(intent *object) []events.Finding {
	capture := events.Finding{Kind: events.KindCapture, Payment: intent.reference()}
	switch {
	case intent.intentStatus() == sdk.PaymentIntentStatusProcessing:
		capture.Status = events.StatusProcessing
	case intent.AmountReceived > 0:
		capture.Status = events.StatusSucceeded
	default:
		return nil
	}
	var marks []events.OperationID
	for key, value := range intent.Metadata {
		if value == captureMark && adapter.Operation(key) != "" {
			marks = append(marks, events.OperationID(key))
		}
	}
	slices.Sort(marks)
	if len(marks) == 1 { // Stripe gives only the total.
		capture.Money = foundMoney(intent.AmountReceived, intent.Currency)
	}
	var found []events.Finding
	for _, capture.Operation = range marks {
		found = append(found, capture)
	}
	return found
}

var refundStatuses = map[sdk.RefundStatus]events.Status{
	sdk.RefundStatusPending:        events.StatusProcessing,
	sdk.RefundStatusRequiresAction: events.StatusProcessing,
	sdk.RefundStatusSucceeded:      events.StatusSucceeded,
	sdk.RefundStatusFailed:         events.StatusUndone,
	sdk.RefundStatusCanceled:       events.StatusUndone,
}

func refundFindings(refund *object) []events.Finding {
	status, known := refundStatuses[sdk.RefundStatus(refund.Status)]
	// Older API versions release an expired hold with a refund, which returns no money.
	if !known || !refund.is(objectRefund) || refund.Reason == string(sdk.RefundReasonExpiredUncapturedCharge) {
		return nil
	}
	found := events.Finding{
		Kind: events.KindRefund, Status: status, Operation: refund.operation(), Reference: refund.reference(),
		Payment: refund.PaymentIntent.reference(), Money: foundMoney(refund.Amount, refund.Currency),
	}
	if status == events.StatusUndone {
		found.Reason = adapter.Reason(refund.FailureReason, refund.Status)
	}
	return []events.Finding{found}
}

// An inquiry takes no money, so closing one returns none.
var disputeStatuses = map[sdk.DisputeStatus]events.Status{
	sdk.DisputeStatusWarningNeedsResponse: events.StatusProcessing,
	sdk.DisputeStatusWarningUnderReview:   events.StatusProcessing,
	sdk.DisputeStatusWarningClosed:        events.StatusProcessing,
	sdk.DisputeStatusPrevented:            events.StatusProcessing,
	sdk.DisputeStatusNeedsResponse:        events.StatusSucceeded,
	sdk.DisputeStatusUnderReview:          events.StatusSucceeded,
	sdk.DisputeStatusWon:                  events.StatusUndone,
	sdk.DisputeStatusLost:                 events.StatusLost,
}

func disputeFindings(dispute *object) []events.Finding {
	status, known := disputeStatuses[sdk.DisputeStatus(dispute.Status)]
	if !known {
		status = events.StatusProcessing
	}
	return []events.Finding{{
		Kind: events.KindDispute, Status: status, Reference: dispute.reference(),
		Payment: dispute.PaymentIntent.reference(), Money: foundMoney(dispute.Amount, dispute.Currency),
		Reason: adapter.Reason(dispute.Reason),
	}}
}

// chargeFindings leaves captures to the intent's events: a charge lacks their
// marks, so it would make ours look like someone else's.
func chargeFindings(event sdk.EventType, charge *object) []events.Finding {
	var found []events.Finding
	if event == sdk.EventTypeChargeSucceeded && charge.Status == string(sdk.ChargeStatusSucceeded) {
		status, units := events.StatusAuthorized, charge.Amount
		if charge.Captured {
			status, units = events.StatusSucceeded, charge.AmountCaptured
		}
		found = append(found, events.Finding{
			Kind: events.KindPayment, Status: status, Operation: charge.operation(),
			Reference: charge.PaymentIntent.reference(), Money: foundMoney(units, charge.Currency),
		})
	}
	// Before 2022-11-15 a charge listed its refunds.
	if event == sdk.EventTypeChargeRefunded && charge.Captured && charge.Refunds != nil {
		for _, refund := range charge.Refunds.Data[:min(len(charge.Refunds.Data), pageSize)] {
			refund.PaymentIntent = charge.PaymentIntent
			found = append(found, refundFindings(&refund)...)
		}
	}
	return found
}
