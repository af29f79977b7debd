package sandbox_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/providers/sandbox"
)

func TestPayoutTiesOut(t *testing.T) {
	eachProvider(t, func(t *testing.T, f *fixture) {
		f.control("behavior", `{"settlement_currency":"USD"}`)
		f.pay("kept", "card")
		f.pay("disputed", "card")
		f.control("refund-outside", `{"ref":"kept","amount":1000}`)
		require.NoError(t, f.OpenDispute("disputed"))
		payouts, err := f.Payout(f.provider)
		require.NoError(t, err)
		require.Len(t, payouts, 1)
		assert.EqualValues(t, 2*(11000-190)-1100-(11000+1500)-100, payouts[0].Amount)
		if f.provider == sandbox.Stripe {
			assert.Contains(t, f.events(), "payout.paid")
			assert.Equal(t, "-7920", f.get("/v1/balance_transactions?payout="+payouts[0].ID).field("data.net"))
			assert.Equal(t, "10000", f.get("/v1/balance_transactions?type=charge&expand[]=data.source").field("data.source.amount"))
			assert.Equal(t, "[]", f.get("/v1/balance_transactions?created[lt]=1000").field("data"))
			assert.Contains(t, f.get("/sandbox/reports/stripe_payout_reconciliation?batch=1").body, ",usd,110.00,1.90,108.10,charge,")
			return
		}
		assert.Contains(t, f.events(), "REPORT_AVAILABLE")
		report := f.get("/reports/download/MerchantAccount/ShopECOM/" + payouts[0].ID).body
		assert.Contains(t, report, ",EUR,,100.00,1.100000,USD,,108.10,1.90,")
		assert.Regexp(t, `MerchantPayout,.*,USD,79.20,`, report)
		assert.Equal(t, http.StatusNotFound, f.get("/reports/download/MerchantAccount/Other/"+payouts[0].ID).status)
	})
}

func TestMisreportChangesOnlyTheBooks(t *testing.T) {
	eachProvider(t, func(t *testing.T, f *fixture) {
		f.pay("omitted", "card")
		f.pay("altered", "card")
		f.control("misreport", `{"ref":"omitted","omit":true}`)
		f.control("misreport", `{"ref":"altered","amount":777}`)
		var content strings.Builder
		report := map[sandbox.Provider]sandbox.Report{sandbox.Stripe: sandbox.StripeBalanceChanges, sandbox.Adyen: sandbox.AdyenPaymentAccounting}
		require.NoError(t, f.WriteReport(&content, report[f.provider], 0))
		assert.Contains(t, content.String(), ",7.77,")
		assert.NotContains(t, content.String(), "omitted")
		assert.EqualValues(t, 10000, f.Effects()[1].Amount)
	})
}
