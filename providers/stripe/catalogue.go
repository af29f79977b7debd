package stripe

import (
	"slices"
	"strings"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
)

// This file says what each of Stripe's words means. A test holds it against the SDK.

// slowActions has every type of next action, and says whether the shopper may need days for it.
var slowActions = map[string]bool{
	"":                       false,
	"use_stripe_sdk":         false,
	"redirect_to_url":        false,
	"alipay_handle_redirect": false,
	"blik_authorize":         false,
	"await_authorization":    false,

	"cashapp_handle_redirect_or_display_qr_code": false,
	"swish_handle_redirect_or_display_qr_code":   false,
	"upi_handle_redirect_or_display_qr_code":     false,
	"paynow_display_qr_code":                     false,
	"promptpay_display_qr_code":                  false,
	"wechat_pay_display_qr_code":                 false,
	"wechat_pay_redirect_to_android_app":         false,
	"wechat_pay_redirect_to_ios_app":             false,

	"verify_with_microdeposits":          true,
	"display_bank_transfer_instructions": true,
	"card_await_notification":            true,
	"pix_display_qr_code":                true,
	"boleto_display_details":             true,
	"konbini_display_details":            true,
	"multibanco_display_details":         true,
	"oxxo_display_details":               true,
}

var refundStatuses = map[sdk.RefundStatus]events.Status{
	sdk.RefundStatusPending:        events.StatusProcessing,
	sdk.RefundStatusRequiresAction: events.StatusProcessing,
	sdk.RefundStatusSucceeded:      events.StatusSucceeded,
	sdk.RefundStatusFailed:         events.StatusUndone,
	sdk.RefundStatusCanceled:       events.StatusUndone,
}

// disputeCourses gives the steps that a dispute in each status has been through. An inquiry takes no money.
var disputeCourses = map[sdk.DisputeStatus][]events.Status{
	sdk.DisputeStatusWarningNeedsResponse: {events.StatusProcessing},
	sdk.DisputeStatusWarningUnderReview:   {events.StatusProcessing},
	sdk.DisputeStatusWarningClosed:        {events.StatusCanceled},
	sdk.DisputeStatusPrevented:            {events.StatusCanceled},
	sdk.DisputeStatusNeedsResponse:        {events.StatusSucceeded},
	sdk.DisputeStatusUnderReview:          {events.StatusSucceeded},
	sdk.DisputeStatusLost:                 {events.StatusSucceeded, events.StatusConceded},
	sdk.DisputeStatusWon:                  {events.StatusSucceeded, events.StatusWon},
}

var reviewOutcomes = map[sdk.ReviewClosedReason]events.Status{
	sdk.ReviewClosedReasonApproved:            events.StatusReviewAccepted,
	sdk.ReviewClosedReasonAcknowledged:        events.StatusReviewAccepted,
	sdk.ReviewClosedReasonRedacted:            events.StatusReviewAccepted,
	sdk.ReviewClosedReasonCanceled:            events.StatusReviewRejected,
	sdk.ReviewClosedReasonDisputed:            events.StatusReviewRejected,
	sdk.ReviewClosedReasonPaymentNeverSettled: events.StatusReviewRejected,
	sdk.ReviewClosedReasonRefunded:            events.StatusReviewRejected,
	sdk.ReviewClosedReasonRefundedAsFraud:     events.StatusReviewRejected,
}

// readEvents are the events whose object is read.
var readEvents = []sdk.EventType{
	sdk.EventTypePaymentIntentAmountCapturableUpdated, sdk.EventTypePaymentIntentCanceled, sdk.EventTypePaymentIntentCreated,
	sdk.EventTypePaymentIntentPartiallyFunded, sdk.EventTypePaymentIntentPaymentFailed, sdk.EventTypePaymentIntentProcessing,
	sdk.EventTypePaymentIntentRequiresAction, sdk.EventTypePaymentIntentSucceeded,
	sdk.EventTypeChargeSucceeded, sdk.EventTypeChargeRefunded,
	sdk.EventTypeRefundCreated, sdk.EventTypeRefundFailed, sdk.EventTypeRefundUpdated, sdk.EventTypeChargeRefundUpdated,
	sdk.EventTypeChargeDisputeClosed, sdk.EventTypeChargeDisputeCreated, sdk.EventTypeChargeDisputeFundsReinstated,
	sdk.EventTypeChargeDisputeFundsWithdrawn, sdk.EventTypeChargeDisputeUpdated,
	sdk.EventTypeCheckoutSessionCompleted, sdk.EventTypeCheckoutSessionExpired,
	sdk.EventTypeCheckoutSessionAsyncPaymentSucceeded, sdk.EventTypeCheckoutSessionAsyncPaymentFailed,
	sdk.EventTypeTransferCreated, sdk.EventTypeTransferUpdated, sdk.EventTypeTransferReversed,
	sdk.EventTypePayoutCreated, sdk.EventTypePayoutUpdated, sdk.EventTypePayoutPaid, sdk.EventTypePayoutFailed, sdk.EventTypePayoutCanceled,
	sdk.EventTypeReviewOpened, sdk.EventTypeReviewClosed,
}

// ignoredEvents lists, under the reason why they move none of a payment's money, events or whole families of them.
var ignoredEvents = map[string][]string{
	"the intent's own event tells the same": {
		"charge.captured", "charge.expired", "charge.failed", "charge.pending", "charge.updated",
		"invoice", "invoice_payment", "customer_cash_balance_transaction",
	},
	"it is only a warning": {"radar"},
	"it moves the account's own money, which the balance lists": {
		"application_fee", "balance", "cash_balance", "payout.reconciliation_completed", "reserve", "topup", "treasury", "climate",
		"issuing_authorization", "issuing_dispute", "issuing_transaction",
	},
	"it concerns an object that holds no money": {
		"account", "balance_settings", "billing", "billing_portal", "capability", "coupon", "credit_note", "customer",
		"entitlements", "file", "financial_connections", "identity", "invoiceitem", "issuing_card", "issuing_cardholder",
		"issuing_personalization_design", "issuing_token", "mandate", "payment_link", "payment_method", "person", "plan", "price",
		"product", "promotion_code", "quote", "reporting", "setup_intent", "sigma", "source", "subscription_schedule", "tax",
		"tax_rate", "terminal", "test_helpers",
	},
}

func knownEvent(name sdk.EventType) bool {
	name = sdk.EventType(strings.TrimPrefix(string(name), "v1."))
	family, _, _ := strings.Cut(string(name), ".")
	for _, names := range ignoredEvents {
		if slices.Contains(names, string(name)) || slices.Contains(names, family) {
			return true
		}
	}
	return slices.Contains(readEvents, name)
}
