package sandbox_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/providers/sandbox"
)

var providers = []sandbox.Provider{sandbox.Stripe, sandbox.Adyen}

// fixture calls one provider over real HTTP.
type fixture struct {
	*sandbox.Sandbox
	t        *testing.T
	provider sandbox.Provider
	server   *httptest.Server
}

// answer has status zero if the connection was cut.
type answer struct {
	status int
	header http.Header
	body   string
}

func start(t *testing.T, provider sandbox.Provider, behavior sandbox.Behavior) *fixture {
	t.Helper()
	s := sandbox.New(sandbox.Options{Behavior: behavior})
	handler := s.Stripe()
	if provider == sandbox.Adyen {
		handler = s.Adyen()
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &fixture{s, t, provider, server}
}

func (f *fixture) send(method, path, key, body string) answer {
	request, _ := http.NewRequestWithContext(f.t.Context(), method, f.server.URL+path, strings.NewReader(body))
	request.Close = true // On a fresh connection net/http resends nothing.
	request.SetBasicAuth("key", "key")
	request.Header.Set("Idempotency-Key", key)
	response, err := f.server.Client().Transport.RoundTrip(request)
	if err != nil {
		return answer{}
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(content)}
}

func (f *fixture) post(path, body string) answer { return f.send(http.MethodPost, path, "", body) }
func (f *fixture) get(path string) answer        { return f.send(http.MethodGet, path, "", "") }

func paymentRequest(provider sandbox.Provider, operation, method string, amount int, currency string) (path, body string) {
	manual := strings.Contains(operation, "manual")
	if provider == sandbox.Adyen {
		return "/v72/payments", fmt.Sprintf(`{"amount":{"value":%d,"currency":%q},"reference":%q,"merchantAccount":"ShopECOM",
			"returnUrl":"x","paymentMethod":{"storedPaymentMethodId":%q},"additionalData":{"manualCapture":"%t"}}`,
			amount, currency, operation, method, manual)
	}
	body = fmt.Sprintf("amount=%d&currency=%s&confirm=true&payment_method=%s&metadata[opledger_operation]=%s", amount, currency, method, operation)
	if manual {
		body += "&capture_method=manual"
	}
	return "/v1/payment_intents", body
}

// pay asks for 100.00 EUR under the operation's id as key; with "manual" in the id, for a hold.
func (f *fixture) pay(operation, method string) answer {
	path, body := paymentRequest(f.provider, operation, method, 10000, "EUR")
	return f.send(http.MethodPost, path, operation, body)
}

func (f *fixture) modify(psp, kind, operation string, amount int) answer {
	return f.post("/v72/payments/"+psp+"/"+kind,
		fmt.Sprintf(`{"merchantAccount":"ShopECOM","reference":%q,"amount":{"currency":"EUR","value":%d}}`, operation, amount))
}

// field reads a dotted path; in a list it takes the first element.
func (a answer) field(path string) string {
	var value any
	_ = json.Unmarshal([]byte(a.body), &value)
	for name := range strings.SplitSeq(path, ".") {
		if list, ok := value.([]any); ok && len(list) > 0 {
			value = list[0]
		}
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return fmt.Sprint(value)
}

const item = "notificationItems.NotificationRequestItem."

// events takes the due webhooks. An unsuccessful one ends in "!".
func (f *fixture) events() string {
	var names []string
	for _, hook := range f.DueWebhooks() {
		if (answer{body: string(hook.Body)}).field(item+"success") == "false" {
			hook.Event += "!"
		}
		names = append(names, hook.Event)
	}
	return strings.Join(names, " ")
}

func (f *fixture) control(name, body string) answer {
	f.t.Helper()
	a := f.post("/sandbox/"+name, body)
	require.Equal(f.t, http.StatusOK, a.status, a.body)
	return a
}

func eachProvider(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	for _, provider := range providers {
		t.Run(string(provider), func(t *testing.T) {
			t.Parallel()
			test(t, start(t, provider, sandbox.Behavior{}))
		})
	}
}
