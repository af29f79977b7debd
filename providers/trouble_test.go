package providers_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

func TestARefusalThatIsNotTheProvidersOwnIsTrouble(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status int
		body   string
		want   events.Cause
	}{
		{http.StatusNotFound, "<html>Not Found</html>", events.CauseIntercepted},
		{http.StatusProxyAuthRequired, "", events.CauseIntercepted},
		{http.StatusNotFound, `{"error":{"code":"resource_missing"}}`, ""},
		{http.StatusTooManyRequests, "<html>", events.CauseRateLimited},
		{http.StatusOK, "a,report", ""},
	} {
		assert.Equal(t, c.want, providers.Reply{Status: c.status, Body: []byte(c.body)}.Trouble().Cause, "%d %s", c.status, c.body)
	}
}
