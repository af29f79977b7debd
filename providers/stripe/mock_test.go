package stripe_test

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/providertest"
)

// startMock runs stripe-mock, which checks requests against Stripe's OpenAPI file.
func startMock(t *testing.T) (address string) {
	program, err := exec.LookPath(cmp.Or(os.Getenv("STRIPE_MOCK"), "stripe-mock"))
	if err != nil && os.Getenv("STRIPE_MOCK") == "" {
		t.Skip("stripe-mock is not on PATH, and STRIPE_MOCK does not name it")
	}
	require.NoError(t, err)
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	// Without an address of its own, the HTTPS listener binds every interface.
	mock := exec.CommandContext(ctx, program, "-http-addr", "127.0.0.1:0", "-https-addr", "127.0.0.1:0")
	t.Cleanup(func() {
		stop()
		_ = mock.Wait()
	})
	output, err := mock.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, mock.Start())
	listening := regexp.MustCompile(`HTTP .*(127\.0\.0\.1:\d+)`)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return "http://" + match[1]
		}
	}
	require.Fail(t, "stripe-mock ended without listening")
	return ""
}

// accepting fails the test on any request that is not answered with 200.
type accepting struct {
	providers.Transport
	t *testing.T
}

func (a accepting) Send(ctx context.Context, request providers.Outgoing) providers.Reply {
	reply := a.Transport.Send(ctx, request)
	assert.Equal(a.t, http.StatusOK, reply.Status, "%s %s: %s", request.URL, request.Body, reply.Body)
	return reply
}

func TestStripeMockAcceptsOurRequests(t *testing.T) {
	t.Parallel()
	address, pool := startMock(t), providers.NewHTTPTransport(1)
	defer pool.Close()
	p, transport := offline(t, func(s *providers.Settings) { s.BaseURL = address }), accepting{pool, t}

	full := providertest.Known(providertest.Payment("pm_1", providertest.Manual, func(i *events.Intent) {
		i.Destination, i.ReturnURL = "acct_1", "https://shop.invalid/return"
	}, withParams(`{"off_session":true,"description":"Shoes","application_fee_amount":100,"metadata":{"cart":"7"},
		"payment_method_types":["card"],"shipping":{"name":"Shopper","address":{"city":"Town"}},
		"payment_method_options":{"card":{"request_three_d_secure":"any"}}}`)), "pi_1")
	extend := func(call providers.Call, params events.JSON) providers.Call {
		call.Intent.ProviderParams = params
		return call
	}
	for _, call := range []providers.Call{
		createCall, confirmCall, closeCall, captureCall, cancelCall, refundCall,
		{Target: providertest.Payment(""), Step: events.StepCreate},
		{Target: full, Step: events.StepCreate}, {Target: full, Step: events.StepExecute}, {Target: full, Step: events.StepClose},
		extend(captureCall, `{"final_capture":false}`), extend(cancelCall, `{"cancellation_reason":"duplicate"}`),
		extend(refundCall, `{"reason":"duplicate","reverse_transfer":true}`),
	} {
		require.NoError(t, p.Check(call.Intent))
		request, err := p.Prepare(call)
		require.NoError(t, err)
		result := p.Classify(call, transport.Send(t.Context(), p.Address(request, "key")))
		require.NotEqual(t, events.Rule("stripe.unreadable"), result.Rule, "Stripe's own fixtures are readable")
	}

	require.Equal(t, events.QueryFound, p.Query(t.Context(), transport, knownPayment).Result)
	require.Equal(t, events.QueryNotFound, p.Query(t.Context(), transport, createCall.Target).Result)
	_, err := p.NextAction(t.Context(), transport, "pi_1")
	require.NoError(t, err)

	unknown := p.Address(events.Request{Path: "/v1/refunds", Body: "no_such_field=1"}, "key")
	require.Equal(t, events.ClassRejected, p.Classify(refundCall, pool.Send(t.Context(), unknown)).Class, "the mock does check")
}
