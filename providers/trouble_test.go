package providers_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/adyen"
	"github.com/opledger/opledger/providers/stripe"
)

func TestARefusalThatIsNotTheProvidersOwnIsTrouble(t *testing.T) {
	t.Parallel()
	settings := providers.Settings{BaseURL: "http://127.0.0.1:1", APIKey: "sk_test_1"}
	atStripe, err := stripe.New(settings)
	require.NoError(t, err)
	settings.MerchantAccount = "Shop"
	atAdyen, err := adyen.New(settings)
	require.NoError(t, err)
	const stripes, adyens = `{"error":{"type":"invalid_request_error"}}`, `{"errorCode":"14_030","errorType":"validation"}`
	const intercepted = events.CauseIntercepted
	for _, c := range []struct {
		status        int
		body          string
		stripe, adyen events.Cause
	}{
		{http.StatusNotFound, "<html>Not Found</html>", intercepted, intercepted},
		{http.StatusProxyAuthRequired, "", intercepted, intercepted},
		{http.StatusNotFound, `{"message":"no Route matched"}`, intercepted, intercepted},
		{http.StatusBadRequest, `{"error":"bad request"}`, intercepted, intercepted},
		{http.StatusNotFound, stripes, "", intercepted},
		{http.StatusUnprocessableEntity, adyens, intercepted, ""},
		{http.StatusTooManyRequests, "<html>", events.CauseRateLimited, events.CauseRateLimited},
		{http.StatusOK, "a,report", "", ""},
	} {
		reply := providers.Reply{Status: c.status, Body: []byte(c.body)}
		assert.Equal(t, c.stripe, reply.TroubleAt(atStripe).Cause, "%d %s", c.status, c.body)
		assert.Equal(t, c.adyen, reply.TroubleAt(atAdyen).Cause, "%d %s", c.status, c.body)
	}
}
