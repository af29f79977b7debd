package stripe

import (
	"strings"

	"github.com/opledger/opledger/events"
)

// categories are the reporting categories that move a payment's money, or are a fee or money out.
var categories = map[string]events.LineType{
	"charge":                   events.LineCharge,
	"charge_failure":           events.LineChargeReversal,
	"partial_capture_reversal": events.LineUncaptured,
	"refund":                   events.LineRefund,
	"refund_failure":           events.LineRefundReversal,
	"dispute":                  events.LineDispute,
	"dispute_reversal":         events.LineDisputeReversal,
	"fee":                      events.LineFee,
	"network_cost":             events.LineFee,
	"tax":                      events.LineFee,
	"payout":                   events.LinePayout,
	"payout_reversal":          events.LinePayoutReversal,
	"transfer":                 events.LineTransfer,
	"transfer_reversal":        events.LineTransferReversal,
}

// Why a line moves the balance and leaves every payment as it was.
const (
	ofConnect  = "money between the platform and a connected account"
	ofIssuing  = "spending on a card that the account issued"
	ofFunding  = "money that the account borrowed, added or repaid"
	ofReserve  = "money that Stripe holds back or releases, and that stays the account's"
	ofPurchase = "something that the account bought with its balance"
	ofCustomer = "money in a customer's cash balance that no payment has used"
)

// otherCategories are the remaining reporting categories, each with the reason why it changes no payment.
var otherCategories = map[string]string{
	"connect_collection_transfer": ofConnect, "connect_reserved_funds": ofConnect, "platform_earning": ofConnect,
	"platform_earning_refund":    ofConnect,
	"issuing_authorization_hold": ofIssuing, "issuing_authorization_release": ofIssuing, "issuing_dispute": ofIssuing, "issuing_transaction": ofIssuing,
	"advance": ofFunding, "advance_funding": ofFunding, "anticipation_repayment": ofFunding, "topup": ofFunding, "topup_reversal": ofFunding,
	"risk_reserved_funds": ofReserve, "payment_network_reserve_hold": ofReserve, "payment_network_reserve_release": ofReserve,
	"payout_minimum_balance_hold": ofReserve, "payout_minimum_balance_release": ofReserve,
	"climate_order_purchase": ofPurchase, "climate_order_refund": ofPurchase, "contribution": ofPurchase,
	"stripe_balance_payment_debit": ofPurchase, "stripe_balance_payment_debit_reversal": ofPurchase,
	"unreconciled_customer_funds": ofCustomer,
}

// categoryOfType gives the category of the types whose name is not that of their category.
var categoryOfType = map[string]string{
	"payment": "charge", "validation": "charge", "payment_failure_refund": "charge_failure", "payment_reversal": "charge_failure",
	"payment_refund": "refund", "stripe_fee": "fee", "stripe_fx_fee": "fee", "tax_fee": "tax",
	"payout_cancel": "payout_reversal", "payout_failure": "payout_reversal",
	"application_fee": "platform_earning", "application_fee_refund": "platform_earning_refund",
	"transfer_cancel": "transfer_reversal", "transfer_failure": "transfer_reversal", "transfer_refund": "transfer_reversal",
	"reserve_transaction": "connect_reserved_funds", "reserved_funds": "risk_reserved_funds",
	"reserve_hold": "risk_reserved_funds", "reserve_release": "risk_reserved_funds", "payment_unreconciled": "unreconciled_customer_funds",
	"adjustment": categoryAdjustment, "obligation_outbound": categoryAdjustment, "obligation_reversal_inbound": categoryAdjustment,
}

// categoryAdjustment can be anything, so one that names a payment is for a person to look at.
const categoryAdjustment = "other_adjustment"

// lineType reads a reporting category. Stripe adds categories, so an unknown one is no error.
func lineType(category string, namesPayment bool) events.LineType {
	if known, ok := categories[category]; ok {
		return known
	}
	if namesPayment && otherCategories[category] == "" {
		return events.LineUnrecognized
	}
	return events.LineOther
}

// categoryOf returns the reporting category of a balance transaction's type. A dispute is an adjustment, which only its source tells from others.
func categoryOf(transactionType string, source events.Reference, amount events.Amount) string {
	disputed := strings.HasPrefix(string(source), "dp_") || strings.HasPrefix(string(source), "du_") || strings.HasPrefix(string(source), "pdp_")
	switch category, differs := categoryOfType[transactionType]; {
	case category == categoryAdjustment && disputed && amount < 0:
		return "dispute"
	case category == categoryAdjustment && disputed:
		return "dispute_reversal"
	case differs:
		return category
	default:
		return transactionType
	}
}
