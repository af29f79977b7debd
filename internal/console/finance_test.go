package console_test

import (
	"encoding/csv"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cdp "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

func download(t *testing.T, v *visitor, address string) [][]string {
	file := v.get(address)
	require.Equal(t, http.StatusOK, file.status)
	require.Contains(t, file.header.Get("Content-Disposition"), "attachment")
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(file.body, "\ufeff"))).ReadAll()
	require.NoError(t, err)
	return rows
}

func TestAPayoutLeadsToItsOrdersAndBack(t *testing.T) {
	s := openSite(t)
	paid := s.pay(ledgertest.Adyen, "A-1")
	_, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, OperationID: string(paid.ID), Amount: 4200, Currency: "EUR"})
	require.NoError(t, err)
	outside := s.chargeOutside(1500)
	s.settleAdyen()
	v := s.visitor()

	list := v.get("/payouts")
	list.says(t, http.StatusOK, "Adds up, 2 open breaks")
	address := list.find(t, `href="(/payout\?[^"]+)"`)
	payout := v.get(address)
	payout.says(t, http.StatusOK, "Gross 99.00 EUR", "Remainder 0.00 EUR", "Open breaks among its lines", "Duplicate charge", outside+" No order 15.00 EUR")
	order := v.get(payout.find(t, `href="(/order\?[^"]+)"`))
	order.says(t, http.StatusOK, "Order A-1", "In the provider's books", "Break: Duplicate charge")
	require.Equal(t, address, order.find(t, `href="(/payout\?[^"]+)"`))
	duplicate := v.get(order.find(t, `href="(/breaks/[^"]+)"`))
	duplicate.says(t, http.StatusOK, "The ledger has 42.00 EUR")
	require.Equal(t, address, duplicate.find(t, `href="(/payout\?[^"]+)"`))

	query, err := url.ParseQuery(strings.TrimPrefix(address, "/payout?"))
	require.NoError(t, err)
	require.Equal(t, address, v.get("/search?q="+url.QueryEscape(query.Get("id"))).at)
	v.get("/search?q="+outside).says(t, http.StatusOK, "Lines of the provider's reports", "No order 15.00 EUR")
	require.Len(t, download(t, v, payout.find(t, `href="(/payout.csv[^"]+)"`)), 1+strings.Count(payout.body, `data-label="Booked"`))
	require.Regexp(t, `adyen-main .* (now|ago) stripe-main`, v.get("/health").text())
}

func TestAPayoutWhoseAmountIsNotKnownSaysSo(t *testing.T) {
	s := openSite(t)
	money := events.Money{Amount: 950, Currency: "EUR"}
	require.NoError(t, s.Call(t.Context(), "import", reports.Request{Step: reports.StepLines, Account: ledgertest.Stripe, Basis: events.BasisBalance,
		Lines: []events.ReportLine{{ID: "txn_1", Type: events.LineOther, Name: "adjustment", At: time.Now().Add(-time.Hour).UTC(), Booked: money, Payout: "po_1"}},
	}, &reports.Reply{}))
	s.catchUp()
	v := s.visitor()
	v.get("/payouts").says(t, http.StatusOK, "Incomplete", "9.50 EUR Not known Not known")
	v.get("/search?q=po_1").says(t, http.StatusOK, "The provider has yet to give its amount", "Paid Not known Remainder Not known")
	require.Equal(t, []string{"9.50", "", ""}, download(t, v, "/payouts.csv")[1][11:14])
}

func TestEveryListDownloadsAsShown(t *testing.T) {
	s := openSite(t)
	s.pay(ledgertest.Adyen, "A-1")
	s.pay(ledgertest.Stripe, "FIN-12, -2.50 waived; @anna")
	require.NoError(t, s.Publish(t.Context(), "shop", ledgertest.Payment("nowhere", "A-9")))
	v, today := s.visitor(), time.Now().UTC()
	v.until("/refusals", "A-9")
	s.catchUp()

	period := "&from=" + today.AddDate(0, 0, -1).Format(time.DateOnly) + "&to=" + today.Format(time.DateOnly)
	for address, rows := range map[string]int{
		"/operations.csv": 2, "/operations.csv?account=stripe-main" + period: 1, "/operations.csv?to=2001-01-01": 0, "/operations.csv?q=A-1": 1,
		"/refusals.csv": 1, "/refusals.csv?to=2001-01-01": 0, "/todo.csv": 0, "/damage.csv": 0, "/breaks.csv": 0, "/payouts.csv": 0, "/webhooks.csv": 0,
	} {
		require.Len(t, download(t, v, address), 1+rows, address)
	}
	require.Subset(t, download(t, v, "/operations.csv?account=stripe-main")[1], []string{"FIN-12, -2.50 waived; @anna", "42.00", "cus_1"})
	require.Contains(t, v.get("/payouts.csv?account=adyen-main&from=2026-03-01&to=2026-03-31").header.Get("Content-Disposition"),
		`"payouts_adyen-main_from-2026-03-01_to-2026-03-31.csv"`)
	v.get("/breaks?from=2026-04-01&to=2026-03-01").says(t, http.StatusOK, "From is after To")
	v.get("/breaks.csv?from=2026-04-01&to=2026-03-01").says(t, http.StatusBadRequest, "From is after To")
}

func TestADownloadTakesAFilterThatIsChosenAndNotYetApplied(t *testing.T) {
	s, b, folder := openSite(t), newBrowser(t), t.TempDir()
	for order, account := range map[events.OrderID]events.AccountName{"wanted": ledgertest.Adyen, "other": ledgertest.Stripe} {
		s.pay(account, order)
	}
	s.catchUp()
	b.open(s.projector.URL() + "/operations")
	_, err := chromedp.Call(b.ctx, cdp.SetDownloadBehavior, cdp.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder})
	require.NoError(t, err)
	b.until(`document.querySelector("[name=account]").value = "adyen-main"`)
	b.do(chromedp.Click(".download"))

	// The browser reserves the name with an empty file, which the finished download replaces.
	var saved []byte
	require.Eventually(t, func() bool {
		if files, _ := filepath.Glob(filepath.Join(folder, "operations_adyen-main_*.csv")); len(files) == 1 {
			saved, _ = os.ReadFile(files[0])
		}
		return len(saved) > 0
	}, ledgertest.Patience, poll)
	require.Contains(t, string(saved), "wanted")
	require.NotContains(t, string(saved), "other")
}
