package sandbox_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/providers/sandbox"
)

func TestMoneyOutIsSteeredOverHTTP(t *testing.T) {
	t.Parallel()
	f := start(t, sandbox.Stripe, sandbox.Behavior{StripeChecksBalances: true})
	balance := func(account string) string {
		return f.get("/sandbox/balance?currency=EUR&account=" + account).field("amount")
	}
	const transfer = "amount=700&currency=eur&destination=acct_1&metadata[opledger_operation]=t"
	require.Equal(t, "balance_insufficient", f.post("/v1/transfers", transfer).field("error.code"))
	f.control("top-up", `{"amount":1000,"currency":"EUR"}`)
	require.Equal(t, http.StatusOK, f.post("/v1/transfers", transfer).status)
	f.control("reverse-outside", `{"ref":"t","amount":200}`)
	require.Equal(t, http.StatusConflict, f.post("/sandbox/reverse-outside", `{"ref":"t","amount":501}`).status)
	require.Equal(t, []string{"500", "500"}, []string{balance(""), balance("acct_1")})
	require.Equal(t, "1", f.get("/sandbox/counts?operation_id=t").field("money_out"))

	payout := f.post("/v1/payouts", "amount=400&currency=eur").field("id")
	require.Equal(t, "100", balance(""))
	f.Advance(time.Hour)
	require.Equal(t, "paid", f.get("/v1/payouts/"+payout).field("status"))
	require.Equal(t, http.StatusConflict, f.post("/sandbox/cancel-payout", fmt.Sprintf(`{"ref":%q}`, payout)).status)
	f.control("fail-payout", fmt.Sprintf(`{"ref":%q}`, payout))
	require.Equal(t, "500", balance(""))

	f.control("disconnect", `{"account":"acct_1"}`)
	require.Equal(t, "resource_missing", f.post("/v1/transfers", transfer).field("error.code"))
	require.Equal(t, http.StatusNotFound, f.post("/sandbox/top-up", `{"account":"acct_1","amount":1,"currency":"EUR"}`).status)
}

func TestAKeyProtectsMoneyOutOnlyForADayAndUnderOneAccount(t *testing.T) {
	t.Parallel()
	f := start(t, sandbox.Stripe, sandbox.Behavior{})
	payOut := func(account string) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, f.server.URL+"/v1/payouts",
			strings.NewReader("amount=400&currency=eur&metadata[opledger_operation]=p"))
		require.NoError(t, err)
		request.Header = http.Header{"Authorization": {"Bearer key"}, "Idempotency-Key": {"one"}, "Stripe-Account": {account}}
		response, err := f.server.Client().Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return f.MoneyOut("p")
	}
	require.Equal(t, []int{1, 1, 2, 3}, []int{payOut("acct_1"), payOut("acct_1"), payOut("acct_2"), payOut("")})
	f.Advance(24 * time.Hour)
	require.Equal(t, 4, payOut("acct_1"))
}
