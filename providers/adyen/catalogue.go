package adyen

import (
	"slices"

	"github.com/opledger/opledger/events"
)

// This file says what each of Adyen's words means. A test holds it against the OpenAPI files.

// meaning is what an event code says when its success is "true". If it is
// refusable, "false" is that kind's failure; otherwise "false" says nothing.
type meaning struct {
	kind      events.Kind
	status    events.Status
	refusable bool
	reason    events.Reason
}

// needsPerson is an event that may move a payment's money in a way that the ledger does not follow.
var needsPerson = meaning{kind: events.KindPayment, status: events.StatusUnrecognized}

var eventCodes = map[string]meaning{
	"AUTHORISATION":        {events.KindPayment, events.StatusAuthorized, true, ""},
	"OFFER_CLOSED":         {events.KindPayment, events.StatusAbandoned, false, events.ReasonAbandoned},
	"EXPIRE":               {events.KindPayment, events.StatusCanceled, false, events.ReasonExpired},
	"MANUAL_REVIEW_ACCEPT": {events.KindPayment, events.StatusReviewAccepted, false, ""},
	"MANUAL_REVIEW_REJECT": {events.KindPayment, events.StatusReviewRejected, false, ""},
	"RECURRING_CONTRACT":   {events.KindPayment, events.StatusCreated, false, ""},

	"CAPTURE":          {events.KindCapture, events.StatusSucceeded, true, ""},
	"CAPTURE_FAILED":   {events.KindCapture, events.StatusUndone, false, events.ReasonCaptureFailed},
	"CANCELLATION":     {events.KindCancel, events.StatusSucceeded, true, ""},
	"TECHNICAL_CANCEL": {events.KindCancel, events.StatusSucceeded, true, ""},

	"REFUND":           {events.KindRefund, events.StatusSucceeded, true, ""},
	"POSTPONED_REFUND": {events.KindRefund, events.StatusProcessing, false, ""},
	// Which of the two it was is unsigned, so the ledger goes by whether anything was captured.
	"CANCEL_OR_REFUND":  {events.KindRefund, events.StatusSucceeded, false, events.ReasonCancelOrRefund},
	"REFUND_FAILED":     {events.KindRefund, events.StatusUndone, false, "refund_failed"},
	"REFUNDED_REVERSED": {events.KindRefund, events.StatusUndone, false, "refund_reversed"},

	"REQUEST_FOR_INFORMATION":           {events.KindDispute, events.StatusProcessing, false, ""},
	"NOTIFICATION_OF_CHARGEBACK":        {events.KindDispute, events.StatusProcessing, false, ""},
	"CHARGEBACK":                        {events.KindDispute, events.StatusSucceeded, false, ""},
	"DISPUTE_DEFENSE_PERIOD_ENDED":      {events.KindDispute, events.StatusConceded, false, ""},
	"CHARGEBACK_REVERSED":               {events.KindDispute, events.StatusUndone, false, ""},
	"SECOND_CHARGEBACK":                 {events.KindDispute, events.StatusLost, false, ""},
	"PREARBITRATION_ACCEPTED":           {events.KindDispute, events.StatusLost, false, ""},
	"PREARBITRATION_LOST":               {events.KindDispute, events.StatusLost, false, ""},
	"SCHEME_ARBITRATION_LOST":           {events.KindDispute, events.StatusLost, false, ""},
	"ISSUER_RESPONSE_TIMEFRAME_EXPIRED": {events.KindDispute, events.StatusWon, false, ""},
	"PREARBITRATION_ISSUER_WITHDRAWN":   {events.KindDispute, events.StatusWon, false, ""},
	"PREARBITRATION_WON":                {events.KindDispute, events.StatusWon, false, ""},
	"SCHEME_ARBITRATION_WON":            {events.KindDispute, events.StatusWon, false, ""},

	"AUTHORISATION_ADJUSTMENT": needsPerson,
	"HANDLED_EXTERNALLY":       needsPerson,
	"REFUND_WITH_DATA":         needsPerson,
	"VOID_PENDING_REFUND":      needsPerson,
	"PAYOUT_THIRDPARTY":        needsPerson,
	"PAIDOUT_REVERSED":         needsPerson,
}

// ignoredEvents lists event codes under the reason why they move none of a payment's money.
var ignoredEvents = map[string][]string{
	"it announces a file":                {"REPORT_AVAILABLE"},
	"it is only a warning":               {"NOTIFICATION_OF_FRAUD"},
	"it changes a shopper's stored data": {"ACH_NOTIFICATION_OF_CHANGE", "DIRECT_DEBIT_NOTICE_OF_CHANGE_NOTIFICATION"},
	"it is a step between a dispute's decisions": {
		"INFORMATION_SUPPLIED", "ISSUER_COMMENTS", "PREARBITRATION_OPEN", "PREARBITRATION_DECLINED", "SCHEME_ARBITRATION",
	},
	"each payment that it concerns has its own AUTHORISATION": {
		"AUTHENTICATION", "AUTORESCUE", "CANCEL_AUTORESCUE", "ORDER_OPENED", "ORDER_CLOSED",
	},
	"it is a payout that was never made": {"PAYOUT_DECLINE", "PAYOUT_EXPIRE"},
}

// meaningOf returns the zero meaning for a code that is known to move no money.
func meaningOf(code string) meaning {
	if means, known := eventCodes[code]; known {
		return means
	}
	for _, codes := range ignoredEvents {
		if slices.Contains(codes, code) {
			return meaning{}
		}
	}
	return needsPerson
}

// capturedAtOnce are payment methods that have no separate capture: their authorisation takes the money.
var capturedAtOnce = []string{
	"bcmc", "bcmc_mobile", "blik", "eps", "ideal", "molpay_ebanking_fpx_MY", "onlineBanking_PL", "swish",
}

// fraudCancelCode is the refusal reason of a payment that was authorised, and then cancelled by Adyen's risk checks.
const fraudCancelCode = "22"
