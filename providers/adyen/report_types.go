package adyen

import (
	"strings"

	"github.com/opledger/opledger/events"
)

// recordType is what a row of either report means.
type recordType struct {
	line               events.LineType
	installment, final bool
	reason             events.Reason
}

// recordTypes are the types that bear on a payment, or are a fee or a payout, by their stems.
var recordTypes = map[string]recordType{
	"received": {line: events.LineAttempt}, "authorisedpending": {line: events.LineAttempt}, "handled": {line: events.LineAttempt},
	"authorised": {line: events.LineHold},
	"refused":    {line: events.LineDecline}, "error": {line: events.LineDecline},
	"cancelled": {line: events.LineRelease}, "expired": {line: events.LineRelease, reason: events.ReasonExpired},

	"sentforsettle": {line: events.LineCharge}, "settled": {line: events.LineCharge},
	"settledinstallment": {line: events.LineCharge, installment: true},
	"capturefailed":      {line: events.LineChargeReversal}, "settledreversed": {line: events.LineChargeReversal},
	"sentforrefund": {line: events.LineRefund}, "refunded": {line: events.LineRefund},
	"refundedinstallment": {line: events.LineRefund, installment: true},
	"refundfailed":        {line: events.LineRefundReversal}, "refundedreversed": {line: events.LineRefundReversal},
	"chargeback": {line: events.LineDispute}, "secondchargeback": {line: events.LineDispute, final: true},
	"chargebackreversed": {line: events.LineDisputeReversal},

	// What these do to a payment is not published, so a person must look.
	"refundnotcleared": {line: events.LineUnrecognized}, "suspendinstallment": {line: events.LineUnrecognized},
	"adjustment": {line: events.LineUnrecognized},

	"fee": {line: events.LineFee}, "invoicededuction": {line: events.LineFee}, "misccosts": {line: events.LineFee},
	"paymentcost": {line: events.LineFee}, "advancementcommission": {line: events.LineFee},
	"merchantpayout": {line: events.LinePayout},
}

// Why a row changes no payment.
const (
	ofStep      = "a step that moves no money, and that another row follows or repeats"
	ofAccount   = "money between Adyen and the merchant"
	ofAcquirer  = "money at an outside acquirer that names no payment of Adyen's"
	ofRecipient = "money sent to a shopper with no payment behind it"
)

// otherRecordTypes are the remaining types, each with the reason why it changes no payment.
var otherRecordTypes = map[string]string{
	"refundauthorised": ofStep, "settledininstallments": ofStep, "refundedininstallments": ofStep,
	"balancetransfer": ofAccount, "depositcorrection": ofAccount, "reserveadjustment": ofAccount, "manualcorrected": ofAccount,
	"matchedstatement": ofAccount, "bankinstructionreturned": ofAccount, "epapaid": ofAccount, "merchantpayin": ofAccount,
	"merchantpayinreversed": ofAccount, "xastransfer": ofAccount,
	"acquirerpayout": ofAcquirer, "unmatchedbatch": ofAcquirer, "unmatchedsettled": ofAcquirer, "unmatchedrefunded": ofAcquirer,
	"unmatchedchargeback": ofAcquirer, "unmatchedchargebackreversed": ofAcquirer,
	"receivedpayout": ofRecipient, "payoutauthorised": ofRecipient, "refusedpayout": ofRecipient, "payouterror": ofRecipient,
	"sentforpayout": ofRecipient, "payoutfailed": ofRecipient, "paidout": ofRecipient, "paidoutreversed": ofRecipient,
}

// stem drops from a type's name what only says by which route the money went.
func stem(name string) string {
	for _, suffix := range []string{"withinfo", "externally", "bulk"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}

// typeOf reads a type's name, in lower case. One that changes no payment is of the type other.
func typeOf(name string, namesPayment bool, other events.LineType) recordType {
	known, ok := recordTypes[stem(name)]
	switch {
	case ok && known.line != events.LineUnrecognized:
		return known
	case namesPayment && otherRecordTypes[stem(name)] == "":
		return recordType{line: events.LineUnrecognized}
	default:
		return recordType{line: other}
	}
}
