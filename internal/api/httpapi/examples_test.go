package httpapi_test

import (
	"bufio"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/config"
)

const (
	examples = "../../../examples/http/"
	secret   = "whsec_YSBzZWNyZXQgb2YgYSB0ZXN0LCBsb25nIGVub3VnaA=="
)

func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(program + " is not on PATH")
	}
}

func (l ledger) run(t *testing.T, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "no_proxy=*", "LEDGER_URL="+l.Server.APIURL(), "LEDGER_USER=service:"+passwordOf("service"))
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, string(output))
	return string(output)
}

func TestTheCurlExamplePaysAndRefundsOnce(t *testing.T) {
	need(t, "curl")
	l := start(t, withUsers)
	for range 2 {
		lines := strings.Split(strings.TrimSpace(l.run(t, examples+"pay.sh", "A 1042")), "\n")
		var order client.Order
		require.NoError(t, json.Unmarshal([]byte(lines[len(lines)-1]), &order))
		assert.EqualValues(t, 3200, order.Totals.Refundable)
	}
	assert.Equal(t, 1, l.Sandbox.Totals().Charges)
}

func TestThePythonExamplesPayAndShip(t *testing.T) {
	need(t, "python3")
	warehouse := exec.CommandContext(t.Context(), "python3", examples+"warehouse.py", "0")
	warehouse.Env = append(os.Environ(), "WAREHOUSE_SECRET="+secret)
	printed := bufio.NewScanner(must(warehouse.StdoutPipe()))
	require.NoError(t, warehouse.Start())
	t.Cleanup(func() { _ = warehouse.Wait() }) // The test's context has killed it.
	require.True(t, printed.Scan())
	address := printed.Text()

	l := start(t, withUsers, func(c *config.Config) {
		c.Subscribers = map[string]config.Subscriber{"warehouse": {Feed: "fulfilments", URL: address, Secrets: []string{secret}}}
	})
	forged := must(http.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader(`{"id":"x","order_id":"forged"}`)))
	assert.Equal(t, http.StatusUnauthorized, l.http.Send(forged).Status)
	assert.Equal(t, "succeeded: Your payment is complete\ncaptured 4200 EUR\n", l.run(t, "python3", examples+"pay.py", "A&1"))
	require.True(t, printed.Scan())
	assert.Equal(t, "ship order A&1", printed.Text())
}
