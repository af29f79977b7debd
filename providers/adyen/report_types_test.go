package adyen

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/opledger/opledger/events"
)

// knownRecordTypes are those of Adyen's settlement details, external settlement and payment accounting reports.
// Adyen publishes no machine-readable list, so these were gathered from public integrations.
const knownRecordTypes = `Received Authorised AuthorisedPending HandledExternally Refused Error Cancelled Expired SentForSettle Settled
	SettledBulk SettledExternally SettledExternallyWithInfo SettledInstallment SettledInstallmentExternallyWithInfo SettledInInstallments
	SettledReversed SuspendInstallment CaptureFailed SentForRefund RefundAuthorised Refunded RefundedBulk RefundedExternally
	RefundedExternallyWithInfo RefundedInstallment RefundedInstallmentExternallyWithInfo RefundedInInstallments RefundedReversed
	RefundFailed RefundNotCleared Chargeback ChargebackExternally ChargebackExternallyWithInfo ChargebackReversed
	ChargebackReversedExternallyWithInfo SecondChargeback Fee MiscCosts PaymentCost InvoiceDeduction MerchantPayout MerchantPayin
	MerchantPayinReversed Balancetransfer DepositCorrection ReserveAdjustment ManualCorrected MatchedStatement BankInstructionReturned
	EpaPaid XASTransfer AcquirerPayout AdjustmentExternallyWithInfo AdvancementCommissionExternallyWithInfo UnmatchedBatchExternallyWithInfo
	UnmatchedSettledExternallyWithInfo UnmatchedRefundedExternallyWithInfo UnmatchedChargebackExternallyWithInfo
	UnmatchedChargebackReversedExternallyWithInfo ReceivedPayout PayoutAuthorised RefusedPayout PayoutError SentForPayout PayoutFailed
	PaidOut PaidOutExternally PaidOutExternallyWithInfo PaidOutReversed`

func TestEveryRecordTypeIsHandledOrListedWithAReason(t *testing.T) {
	t.Parallel()
	for name := range strings.FieldsSeq(strings.ToLower(knownRecordTypes)) {
		_, handled := recordTypes[stem(name)]
		assert.NotEqual(t, handled, otherRecordTypes[stem(name)] != "", name)
	}
	assert.Equal(t, events.LineUnrecognized, typeOf("novelty", true, events.LineOther).line)
	assert.Equal(t, events.LineOther, typeOf("novelty", false, events.LineOther).line)
}
