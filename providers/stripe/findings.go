package stripe

import (
	"cmp"
	"slices"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// intentFindings returns the facts that an intent shows, however old the view
// of it is. The first is its status.
func intentFindings(intent *object, operation events.OperationID) []events.Finding {
	payment := func(status events.Status, units int64) events.Finding {
		return events.Finding{
			Kind: events.KindPayment, Status: status, Operation: operation,
			Reference: intent.reference(), Money: foundMoney(units, intent.Currency),
		}
	}
	found := []events.Finding{payment(events.StatusCreated, intent.Amount)}
	latest := events.Try{Method: intent.PaymentMethod.reference(), Charge: intent.LatestCharge.reference()}
	switch intent.intentStatus() {
	case sdk.PaymentIntentStatusRequiresConfirmation:
	case sdk.PaymentIntentStatusRequiresPaymentMethod:
		if failure := intent.LastPaymentError; failure != nil {
			found[0].Status, found[0].Reason, found[0].Try = events.StatusFailed, failure.reason(), failure.try()
			found[0].Try.Charge = cmp.Or(found[0].Try.Charge, latest.Charge)
		}
	case sdk.PaymentIntentStatusRequiresAction:
		// The latest charge, if there is one, is that of an earlier try.
		found[0].Status, found[0].Try.Method = events.StatusRequiresAction, latest.Method
		slow, known := slowActions[intent.NextAction.Type]
		if found[0].Slow = slow || !known; !known {
			found = append(found, unrecognized(operation, "next_action."+intent.NextAction.Type))
		}
	case sdk.PaymentIntentStatusProcessing:
		found[0].Status, found[0].Try = events.StatusProcessing, latest
	case sdk.PaymentIntentStatusRequiresCapture:
		found[0] = payment(events.StatusAuthorized, intent.AmountCapturable+intent.AmountReceived)
		found[0].Try.Charge, found[0].SavedPaymentMethod = latest.Charge, savedMethod(intent)
		if intent.AmountReceived > 0 {
			found = append(found, payment(events.StatusSucceeded, intent.AmountReceived), payment(events.StatusHeld, intent.AmountReceived))
		}
	case sdk.PaymentIntentStatusSucceeded:
		found[0] = payment(events.StatusSucceeded, intent.AmountReceived)
		found[0].Try.Charge, found[0].SavedPaymentMethod = latest.Charge, savedMethod(intent)
		if intent.CaptureMethod == "manual" {
			found = append(found, payment(events.StatusAuthorized, intent.Amount))
		}
		if intent.partlyCaptured() {
			found = append(found, payment(events.StatusReleased, 0))
		}
	case sdk.PaymentIntentStatusCanceled:
		found[0].Status, found[0].Reason = events.StatusCanceled, cancellationReason(intent)
		if intent.AmountReceived > 0 {
			found = append(found, payment(events.StatusSucceeded, intent.AmountReceived), payment(events.StatusAuthorized, intent.Amount))
		}
	default:
		return []events.Finding{unrecognized(operation, objectIntent+"."+intent.Status)}
	}
	found[0].Transferred = foundMoney(intent.TransferData.Amount, intent.Currency).Amount
	return slices.Concat(found, captureFindings(intent), inReview(intent, operation, intent.reference()))
}

func (o *object) partlyCaptured() bool {
	return o.CaptureMethod == "manual" && o.AmountReceived > 0 && o.AmountReceived < o.Amount
}

// unrecognized is the finding for a word of Stripe's that this adapter does not know.
func unrecognized(operation events.OperationID, word string) events.Finding {
	return events.Finding{Kind: events.KindPayment, Status: events.StatusUnrecognized, Operation: operation, Reason: adapter.Reason(word, "unreadable")}
}

// savedMethod returns the payment method of a paid intent that was asked to store it.
func savedMethod(intent *object) string {
	usages := []string{intent.SetupFutureUsage}
	for _, options := range intent.MethodOptions {
		usages = append(usages, options.SetupFutureUsage)
	}
	if slices.Contains(usages, "off_session") || slices.Contains(usages, "on_session") {
		return string(intent.PaymentMethod.reference())
	}
	return ""
}

// inReview reads the review that an intent or a charge names.
func inReview(subject *object, operation events.OperationID, payment events.Reference) []events.Finding {
	if subject.Review.reference() == "" {
		return nil
	}
	return []events.Finding{{
		Kind: events.KindPayment, Status: events.StatusInReview, Operation: operation, Reference: payment, Review: subject.Review.reference(),
	}}
}

func reviewFindings(review *object) []events.Finding {
	status, known := reviewOutcomes[sdk.ReviewClosedReason(cmp.Or(review.ClosedReason, review.Reason))]
	found := []events.Finding{{Kind: events.KindPayment, Status: status, Reference: review.PaymentIntent.reference(), Review: review.reference()}}
	if review.Open || !known {
		found[0].Status = events.StatusInReview
	}
	if !review.Open && !known {
		found = append(found, unrecognized("", objectReview+"."+review.ClosedReason))
	}
	return found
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
	marks = marks[:min(len(marks), marksMax)]
	if len(marks) == 1 { // Stripe gives only the total.
		capture.Money = foundMoney(intent.AmountReceived, intent.Currency)
	}
	var found []events.Finding
	for _, capture.Operation = range marks {
		found = append(found, capture)
	}
	return found
}

func refundFindings(refund *object) []events.Finding {
	status, known := refundStatuses[sdk.RefundStatus(refund.Status)]
	switch {
	// Before 2025-03-31 Stripe released a hold, or its rest, with a refund that returns no money.
	case !refund.is(objectRefund), refund.Reason == string(sdk.RefundReasonExpiredUncapturedCharge):
		return nil
	case refund.BalanceTransaction == "partial_capture_reversal":
		status = events.StatusReleased
	case !known:
		return []events.Finding{unrecognized(refund.operation(), objectRefund+"."+refund.Status)}
	}
	found := events.Finding{
		Kind: events.KindRefund, Status: status, Operation: refund.operation(), Reference: refund.reference(),
		Payment: refund.payment(), Money: foundMoney(refund.Amount, refund.Currency),
		MayBeRelease: len(refund.Metadata) == 0 && refund.Reason == "" && refund.BalanceTransaction == "" && refund.TransferReversal.ID == "",
		Reversal:     refund.TransferReversal.ID.reference(),
	}
	if reversed := foundMoney(refund.TransferReversal.Amount, refund.TransferReversal.Currency); reversed.Currency == found.Currency {
		found.Reversed = reversed.Amount
	}
	if status == events.StatusUndone {
		found.Reason = adapter.Reason(refund.FailureReason, refund.Status)
	}
	return []events.Finding{found}
}

func disputeFindings(dispute *object) []events.Finding {
	step := events.Finding{
		Kind: events.KindDispute, Reference: dispute.reference(), Payment: dispute.payment(),
		Money: foundMoney(dispute.Amount, dispute.Currency), Reason: adapter.Reason(dispute.Reason),
	}
	if dueBy := time.Unix(dispute.EvidenceDetails.DueBy, 0).UTC(); dueBy.Year() >= 2000 && dueBy.Year() <= 9999 {
		step.Deadline = dueBy
	}
	var found []events.Finding
	course, known := disputeCourses[sdk.DisputeStatus(dispute.Status)]
	if !known {
		course, found = []events.Status{events.StatusProcessing}, []events.Finding{unrecognized("", objectDispute+"."+dispute.Status)}
	}
	for _, step.Status = range course {
		found = append(found, step)
	}
	return found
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
			Reference: charge.payment(), Money: foundMoney(units, charge.Currency), Try: events.Try{Charge: charge.reference()},
		})
		found = append(found, inReview(charge, charge.operation(), charge.payment())...)
	}
	// Before 2022-11-15 a charge listed its refunds.
	if event == sdk.EventTypeChargeRefunded && charge.Captured && charge.Refunds != nil {
		for _, refund := range charge.Refunds.Data[:min(len(charge.Refunds.Data), pageSize)] {
			refund.PaymentIntent = expandable(charge.payment())
			found = append(found, refundFindings(&refund)...)
		}
	}
	return found
}
