package stripe_test

import (
	"bytes"
	"io"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/providers/stripe"
)

const defaultColumns = "balance_transaction_id,created,currency,gross,fee,net,reporting_category\n"

func readReport(content string, options providers.ReportOptions) (lines []events.ReportLine, summary providers.ReportSummary, err error) {
	file := io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))
	summary, err = stripe.ReadReport(file, options, func(line events.ReportLine) error {
		lines = append(lines, line)
		return nil
	})
	return lines, summary, err
}

func TestTheAPIAndTheCSVGiveTheSameLines(t *testing.T) {
	t.Parallel()
	for _, settlement := range []string{"", "USD"} {
		sb := sandbox.New(sandbox.Options{Behavior: sandbox.Behavior{SettlementCurrency: settlement, StripePageSize: 2}})
		server := httptest.NewServer(sb.Stripe())
		t.Cleanup(server.Close)
		for _, currency := range []string{"EUR", "JPY", "ISK", "KWD"} {
			payment, err := sb.ChargeOutside(sandbox.OutsideCharge{
				Provider: sandbox.Stripe, OperationID: "op_01_00000000000000000000000000000001", Amount: 42000, Currency: currency,
			})
			require.NoError(t, err)
			refund, err := sb.RefundOutside(payment, 1000)
			require.NoError(t, err)
			require.NoError(t, sb.FailRefund(refund))
			require.NoError(t, sb.OpenDispute(payment))
			require.NoError(t, sb.CloseDispute(payment, true))
		}
		var file bytes.Buffer
		require.NoError(t, sb.WriteReport(&file, sandbox.StripeBalanceChanges, 0))
		fromFile, summary, err := readReport(file.String(), providers.ReportOptions{})
		require.NoError(t, err)
		assert.Empty(t, summary.Unfit)

		provider, err := stripe.New(providers.Settings{BaseURL: server.URL, APIKey: sandbox.DefaultStripeAPIKey})
		require.NoError(t, err)
		transport := providers.NewHTTPTransport(1)
		var fromAPI []events.ReportLine
		require.NoError(t, provider.Reports().Balance.Lines(t.Context(), transport, providers.BalanceQuery{}, func(page []events.ReportLine) error {
			fromAPI = append(fromAPI, page...)
			return nil
		}))
		transport.Close()
		slices.Reverse(fromAPI)
		require.Len(t, fromAPI, 20)
		assert.True(t, fromAPI[1].Pending, "only the API knows that the refund has failed since")
		for i := range fromAPI {
			fromAPI[i].Pending = false
		}
		assert.Equal(t, fromFile, fromAPI)
		assert.Equal(t, events.Money{Amount: -1000, Currency: "ISK"}, fromFile[11].Gross)
	}
}

func TestAReportThatNamesNoPaymentProvesNoAbsence(t *testing.T) {
	t.Parallel()
	lines, summary, err := readReport(defaultColumns+"txn_1,2026-07-10 18:37,eur,10.00,0.40,9.60,charge\n",
		providers.ReportOptions{TimeZone: time.FixedZone("", 7200)})
	require.NoError(t, err)
	assert.Contains(t, summary.Unfit, "payment_intent_id")
	assert.Equal(t, time.Date(2026, 7, 10, 16, 37, 0, 0, time.UTC), lines[0].At)
	assert.True(t, lines[0].Pending, "it may be a bank debit")

	_, summary, err = readReport("payment_intent_id,"+defaultColumns+"pi_1,txn_1,2026-07-10,eur,-1,0,-1,refund\n", providers.ReportOptions{})
	require.NoError(t, err)
	assert.Contains(t, summary.Unfit, "refund_metadata[opledger_operation]")
}

func TestARowThatDoesNotAddUpIsRefused(t *testing.T) {
	t.Parallel()
	_, _, err := readReport(defaultColumns+"txn_1,2026-07-10,eur,10.00,0.40,9.50,charge\n", providers.ReportOptions{})
	require.EqualError(t, err, "line 2: gross 10.00 less fee 0.40 is not net 9.50")
}

func FuzzReadReport(f *testing.F) {
	f.Add(defaultColumns + "txn_1,2026-07-10 18:37:41,eur,10.00,0.40,9.60,charge\n")
	f.Add(strings.ReplaceAll(defaultColumns, ",", ";") + "txn_1;7/13/26 6:37 pm;kwd;-1.234,5;0;(1.234,500);refund\n")
	f.Fuzz(func(t *testing.T, content string) {
		lines, _, err := readReport(content, providers.ReportOptions{})
		if err != nil {
			return
		}
		for _, line := range lines {
			require.NotEmpty(t, line.ID)
			require.InDelta(t, 2100, line.At.Year(), 101)
			require.LessOrEqual(t, max(line.Booked.Amount, -line.Booked.Amount), events.MaxAmount)
		}
	})
}
