package request

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

const payment = `{"order_id":"A-1042","type":"payment","account":"stripe-main","amount":4200,"currency":"EUR","customer":"cus_1","payment_method":"pm_1"}`

func with(old, replacement string) []byte {
	return []byte(strings.Replace(payment, old, replacement, 1))
}

func refusalOf(t *testing.T, err error) *aggregate.RefusalError {
	t.Helper()
	var refusal *aggregate.RefusalError
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, aggregate.CodeInvalidRequest, refusal.Code)
	require.NotEmpty(t, refusal.Field)
	require.Contains(t, refusal.Message, refusal.Field)
	return refusal
}

func TestIntentReadsEveryField(t *testing.T) {
	const predecessor = "op_5f_0123456789abcdef0123456789abcdef"
	intent, wait, err := Intent(with("}", `,"destination":"acct_1","return_url":"shop://back","capture":"manual",
		"supersedes":"`+predecessor+`","provider_params":{"b": [1.50, 9007199254740993], "a": {}},"wait":"5s"}`))
	require.NoError(t, err)
	require.Equal(t, 5*time.Second, wait)
	require.Equal(t, events.Intent{
		OrderID: "A-1042", Type: events.KindPayment, Account: "stripe-main", Amount: 4200, Currency: "EUR", Customer: "cus_1", PaymentMethod: "pm_1",
		Destination: "acct_1", ReturnURL: "shop://back", Capture: events.CaptureManual, Supersedes: predecessor,
		ProviderParams: `{"a":{},"b":[1.50,9007199254740993]}`,
	}, intent)
}

func TestSpellingsOfOneIntent(t *testing.T) {
	want, _, err := Intent([]byte(payment))
	require.NoError(t, err)
	for name, data := range map[string][]byte{
		"byte order mark": with("{", "\uFEFF{"),
		"white space":     []byte("\r\n " + strings.ReplaceAll(payment, ",", " ,\r\n\t") + "\r\n"),
		"currency's case": with("EUR", "eur"),
		"type's case":     with(`"payment"`, `"Payment"`),
		"escapes":         with("A-1042", `\u0041-1042`),
		"absent values":   with("}", `,"reference":"","supersedes":null,"provider_params":{},"wait":null}`),
	} {
		got, _, err := Intent(data)
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestBadIntentNamesItsField(t *testing.T) {
	for _, bad := range []struct {
		field string
		data  []byte
	}{
		{"request", nil},
		{"request", []byte("null")},
		{"request", []byte(payment + payment)},
		{"request", with("}", ",}")},
		{"request", with("A-1042", "\xff")},
		{"request", with("}", strings.Repeat(" ", MaxBytes)+"}")},
		{"Amount", with("amount", "Amount")},
		{`a\nb`, with("customer", `a\nb`)},
		{`""`, with("customer", "")},
		{"(hidden)", with("customer", "4242424242424242")},
		{"order_id", with(`"A-1042"`, "1042")},
		{"order_id", with("A-1042", `A\u0000`)},
		{"order_id", with("A-1042", `A\ud800`)},
		{"type", with(`"type":"payment",`, "")},
		{"amount", with(`"amount":4200,`, "")},
		{"amount", with("4200", "4.2e3")},
		{"amount", with("4200", "42.00")},
		{"amount", with("4200", "true")},
		{"amount", with("}", `,"\u0061mount":1}`)},
		{"currency", with("EUR", "€")},
		{"reference", with("}", `,"reference":"second"}`)},
		{"capture", with("}", `,"capture":true}`)},
		{"return_url", with("}", `,"return_url":"/return"}`)},
		{"return_url", with("}", `,"return_url":"https://user:password@shop.example"}`)},
		{"wait", with("}", `,"wait":"2m"}`)},
		{"wait", with("}", `,"wait":"-1s"}`)},
		{"provider_params", with("}", `,"provider_params":[]}`)},
		{"provider_params.a", with("}", `,"provider_params":{"a":1,"a":2}}`)},
		{"provider_params.metadata", with("}", `,"provider_params":{"metadata":{"4111111111111111":"a"}}}`)},
		{"provider_params.metadata.note", with("}", `,"provider_params":{"metadata":{"note":"4111 1111 1111 1111"}}}`)},
		{"provider_params.(hidden)", with("}", `,"provider_params":{"4242424242424242":1,"4242424242424242":2}}`)},
		{"provider_params.a", with("}", `,"provider_params":{"a":[[[[[[[[1]]]]]]]]}}`)},
		{"provider_params.a", with("}", `,"provider_params":{"a":4242424242424242}}`)},
		{"reference", []byte(`{"order_id":"A","type":"refund","amount":1}`)},
		{"amount", []byte(`{"order_id":"A","type":"refund","reference":"r"}`)},
		{"destination", []byte(`{"order_id":"A","type":"transfer","reference":"r","account":"a","amount":1,"currency":"EUR"}`)},
		{"reference", []byte(`{"order_id":"A","type":"transfer","destination":"acct_1","account":"a","amount":1,"currency":"EUR"}`)},
		{"transfer", []byte(`{"order_id":"A","type":"transfer_reversal"}`)},
		{"send_within", []byte(`{"order_id":"A","type":"payout","account":"a","amount":1,"currency":"EUR","send_within":"1m"}`)},
		{"amount", []byte(`{"order_id":"A","type":"cancel","amount":1}`)},
		{"customer", []byte(`{"order_id":"A","type":"capture","customer":"cus_1"}`)},
	} {
		_, _, err := Intent(bad.data)
		require.Error(t, err, "%.200s", bad.data)
		require.Equal(t, bad.field, refusalOf(t, err).Field, "%.200s", bad.data)
	}
}

func TestANetworksIDMayPassForACardNumber(t *testing.T) {
	_, _, err := Intent(with("}", `,"provider_params":{"additionalData":{"networkTxReference":"378282246310005"}}}`))
	require.NoError(t, err)
}

func TestRefusalKeepsTheOrderID(t *testing.T) {
	intent, _, err := Intent(with("4200", "0"))
	require.Error(t, err)
	require.Equal(t, events.Intent{OrderID: "A-1042"}, intent)
}

func TestCardNumbersAndSecretsAreRefusedUnrepeated(t *testing.T) {
	for _, value := range []string{
		"4242424242424242", "4242 4242 4242 4242", "5555-5555-5555-4444", "3782 822463 10005", "2223003122003222", "6011111111111117",
		"card 4242424242424242 exp 12/30", "4242424242424242/1230", "1234567890123 4242424242424242",
		"sk_live_abcdef123456", "pi_3Nabc_secret_xyz123", "whsec_0123456789",
	} {
		_, _, err := Intent(with("pm_1", value))
		require.Error(t, err, value)
		require.Equal(t, "payment_method", refusalOf(t, err).Field)
		require.NotContains(t, err.Error(), value)
	}
	for _, value := range []string{"4242424242424241", "8415718415172200", "1766500000000", "pm_1Abc4242424242424242", "task_live_1234567"} {
		_, _, err := Intent(with("pm_1", value))
		require.NoError(t, err, value)
	}
}

func TestAsOf(t *testing.T) {
	asOf := Read([]byte(`{"as_of":"2026-03-01T13:00:00+01:00"}`), "as_of").AsOf()
	require.True(t, asOf.Time.Equal(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)))
	require.Zero(t, asOf.Version)
	for _, text := range []string{`4`, `"4"`} {
		require.Equal(t, AsOf{Version: 4}, Read([]byte(`{"as_of":`+text+`}`), "as_of").AsOf())
	}
	tokyo := time.FixedZone("", 9*60*60)
	require.Equal(t, time.Date(2026, 3, 1, 0, 0, 0, 0, tokyo), Read([]byte(`{"as_of":"2026-03-01"}`), "as_of").AsOf().In(tokyo))
	for _, text := range []string{`0`, `"01/03/2026"`, `"20260301"`, `"2026-03-01T12:00:00"`, `{}`} {
		f := Read([]byte(`{"as_of":`+text+`}`), "as_of")
		f.AsOf()
		require.Equal(t, "as_of", refusalOf(t, f.Err()).Field)
	}
}

func TestTraceKeepsOnlyAValidTraceparent(t *testing.T) {
	const valid = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	require.Equal(t, valid, Trace(valid))
	require.Empty(t, Trace(valid+"\r\nAuthorization: x"))
	require.Empty(t, Trace("hello"))
}

// FuzzIntent checks that any bytes are refused by field, or give an intent that
// is within its limits and that reads the same once a client has sent it again.
func FuzzIntent(f *testing.F) {
	f.Add([]byte(payment))
	f.Add(with("}", `,"capture":"manual","wait":"5s","return_url":"https://shop.example/?a=b&c","provider_params":{"a":[1,{"b":"<\u2028"}]}}`))
	f.Add([]byte(`{"order_id":"注文 *.>","type":"refund","reference":"return-7","amount":1000,"currency":"eur"}`))
	f.Add([]byte(`{"order_id":"A","type":"cancel","supersedes":"op_5f_0123456789abcdef0123456789abcdef"}`))
	f.Add(with("pm_1", "4242 4242 4242 4242"))
	f.Fuzz(func(t *testing.T, data []byte) {
		intent, wait, err := Intent(data)
		if err != nil {
			require.Less(t, len(refusalOf(t, err).Message), 4096)
			return
		}
		require.True(t, intent.OrderID != "" && len(intent.OrderID) <= maxToken)
		require.True(t, intent.Amount >= 0 && intent.Amount <= events.MaxAmount)
		require.True(t, wait >= 0 && wait <= MaxWait)
		sent, err := json.Marshal(intent)
		require.NoError(t, err)
		if len(sent) <= MaxBytes {
			again, _, err := Intent(sent)
			require.NoError(t, err)
			require.Equal(t, intent, again)
		}
	})
}
