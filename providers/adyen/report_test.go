package adyen_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/adyen"
)

const (
	reportPayment = "op_01_00000000000000000000000000000001"
	reportCapture = "op_01_00000000000000000000000000000002"

	settlementHeader = "Merchant Account,Psp Reference,Merchant Reference,Creation Date,TimeZone,Type,Modification Reference," +
		"Gross Currency,Gross Debit (GC),Gross Credit (GC),Net Currency,Net Debit (NC),Net Credit (NC),Commission (NC)," +
		"Modification Merchant Reference,Batch Number\n"
	settlementRows = "Shop,P1," + reportPayment + ",2026-07-01 12:00:00,CET,Settled,C1,USD,,11.00,EUR,,9.70,0.30," + reportCapture + ",7\n" +
		"Shop,P2,other,2026-07-01 12:00:00,CET,SettledExternallyWithInfo,C2,EUR,,5.00,EUR,0.10,,0.10,<auto>,7\n" +
		"Shop,,,2026-07-02 03:00:00,CET,Fee,Fees,,,,EUR,1.00,,,,7\n" +
		"Shop,,,2026-07-02 03:00:00,CET,Fee,Fees,,,,EUR,1.00,,,,7\n" +
		"Shop,,,2026-07-02 04:00:00,CET,MerchantPayout,\"TX1, Shop\",,,,EUR,7.60,,,,7\n"
	accountingFile = "Psp Reference,Merchant Reference,Booking Date,TimeZone,Record Type,Payment Currency,Authorised (PC)," +
		"Captured (PC),Modification Merchant Reference\n" +
		"P1," + reportPayment + ",2026-07-01 12:00:00,UTC,Authorised,EUR,10.00,,\n" +
		"P1," + reportPayment + ",2026-07-01 12:00:00,UTC,SentForRefund,EUR,,-4.00,dashboard\n" +
		",,2026-07-01 13:00:00,UTC,MerchantPayout,,,,\n"
)

func readReport(content string, options providers.ReportOptions) (lines []events.ReportLine, summary providers.ReportSummary, err error) {
	file := io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))
	summary, err = adyen.ReadReport(file, options, func(line events.ReportLine) error {
		lines = append(lines, line)
		return nil
	})
	return lines, summary, err
}

func TestSettlementRowsBecomeLines(t *testing.T) {
	t.Parallel()
	amsterdam, err := time.LoadLocation("Europe/Amsterdam")
	require.NoError(t, err)
	lines, summary, err := readReport(settlementHeader+settlementRows, providers.ReportOptions{TimeZone: amsterdam, MerchantAccount: "Shop"})
	require.NoError(t, err)
	require.Len(t, lines, 5)
	assert.Equal(t, events.ReportLine{
		// The id is stored, so a change of it would count every imported line again.
		ID: "c099027b7934034fb00d0c78-1", Type: events.LineCapture, Name: "settled", At: time.Date(2026, 7, 1, 10, 0, 0, 0, time.UTC),
		Operation: reportCapture, Payment: "P1", Reference: "C1", Gross: events.Money{Amount: 1100, Currency: "USD"},
		Booked: events.Money{Amount: 1000, Currency: "EUR"}, Fee: 30, Payout: "batch 7",
	}, lines[0])
	assert.Equal(t, events.LineCharge, lines[1].Type)
	assert.Equal(t, []events.Amount{500, 0, 10}, []events.Amount{lines[1].Gross.Amount, lines[1].Booked.Amount, lines[1].Fee},
		"money settled externally never enters the balance")
	assert.NotEqual(t, lines[2].ID, lines[3].ID, "two rows that are alike are two lines")
	assert.Equal(t, time.Date(2026, 7, 2, 2, 0, 0, 0, time.UTC), summary.ClosedAt)
	assert.False(t, summary.ZoneGuessed)

	resaved := strings.NewReplacer("2026-07-01 12:00:00", "01.07.2026 12:00", "9.70", "9.7", "Settled", "SETTLED").Replace(settlementRows)
	twice, _, err := readReport(settlementHeader+resaved+settlementHeader+settlementRows, providers.ReportOptions{TimeZone: amsterdam})
	require.NoError(t, err)
	assert.Equal(t, append(lines, lines...), twice, "a file joined to itself holds no new line")
}

func TestAZoneThatSaysTooLittleIsRefused(t *testing.T) {
	t.Parallel()
	_, _, err := readReport(settlementHeader+strings.ReplaceAll(settlementRows, "CET", "IST"), providers.ReportOptions{})
	require.ErrorContains(t, err, `line 2: TimeZone is "IST", which does not say enough: set the account's time_zone`)
}

func TestAccountingRowsBecomeSteps(t *testing.T) {
	t.Parallel()
	lines, summary, err := readReport(accountingFile, providers.ReportOptions{})
	require.NoError(t, err)
	assert.Equal(t, events.BasisAttempts, summary.Basis)
	assert.Equal(t, []events.LineType{events.LineHold, events.LineRefund, events.LineNote}, []events.LineType{lines[0].Type, lines[1].Type, lines[2].Type})
	assert.Equal(t, events.Money{Amount: -400, Currency: "EUR"}, lines[1].Gross)
	assert.Empty(t, lines[1].Operation, "a refund with no id of its own must not borrow its payment's")
}

func TestThePublicReportsAllRead(t *testing.T) {
	t.Parallel()
	const samples = "../../../shared/samples/adyen/reports"
	if _, err := os.Stat(samples); err != nil {
		t.Skip("the public sample reports are not beside the checkout")
	}
	for name, want := range map[string]struct {
		lines      int
		gross, net events.Amount
	}{
		"payments_accounting_report_nyce.csv":            {4, 1040, 0},
		"settlement_detail_report_chargeback.csv":        {3, -100, -883},
		"settlement_detail_report_donation.csv":          {2, 100, 0},
		"settlement_detail_report_invoice_deduction.csv": {2, 0, -3},
		"settlement_detail_report_refund.csv":            {3, -100, -683},
	} {
		content, err := os.ReadFile(filepath.Join(samples, name))
		require.NoError(t, err)
		lines, _, err := readReport(string(content), providers.ReportOptions{})
		require.NoError(t, err, name)
		require.Len(t, lines, want.lines, name)
		var net events.Amount
		for _, line := range lines {
			net += line.Booked.Amount - line.Fee
		}
		assert.Equal(t, want.gross, lines[0].Gross.Amount, name)
		assert.Equal(t, want.net, net, name)
	}
}

func TestAReportComesFromTheConfiguredAddressOnly(t *testing.T) {
	t.Parallel()
	paths := make(chan string, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		paths <- r.URL.Path + " " + r.Header.Get("X-API-Key")
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	}))
	defer server.Close()
	provider, err := adyen.New(providers.Settings{BaseURL: server.URL, APIKey: "pay", MerchantAccount: "Shop", ReportURL: server.URL, ReportAPIKey: "read"})
	require.NoError(t, err)
	var into bytes.Buffer
	publisher := provider.Reports().Publisher
	require.ErrorContains(t, publisher.Download(t.Context(), publisher.BatchName(7), &into), "status 302")
	require.Error(t, publisher.Download(t.Context(), "settlement_detail_report_/../../x.csv", &into))
	require.Len(t, paths, 1)
	assert.Equal(t, "/reports/download/MerchantAccount/Shop/settlement_detail_report_batch_7.csv read", <-paths)
}

func FuzzReadReport(f *testing.F) {
	f.Add(settlementHeader + settlementRows)
	f.Add(accountingFile)
	f.Add("title\r\n" + strings.NewReplacer(",", ";", ".", ",", "2026-07-01", "13/07/26").Replace(settlementHeader+settlementRows))
	f.Fuzz(func(t *testing.T, content string) {
		lines, summary, err := readReport(content, providers.ReportOptions{})
		if err != nil {
			return
		}
		require.Len(t, lines, summary.Lines)
		record := events.Record{Entity: reportPayment, Version: 1, Events: []events.Event{events.LinesRecorded{Lines: lines}}}
		stored, err := events.Encode(record)
		require.NoError(t, err)
		decoded, err := events.Decode(stored)
		require.NoError(t, err)
		require.Equal(t, record.Events, decoded.Events, "what is read is stored unchanged")
	})
}
