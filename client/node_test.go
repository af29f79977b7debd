package client_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/test/ledgertest"
)

func TestNodeExamplePaysAndGetsItsFulfilment(t *testing.T) {
	if _, err := os.Stat("../examples/node/node_modules"); err != nil {
		t.Skip("the Node example's packages are absent: run npm --prefix examples/node ci")
	}
	rig := ledgertest.New(t)
	node := exec.CommandContext(t.Context(), "node", "../examples/node/pay.js", "N-1")
	node.Env = append(os.Environ(), "NATS_URL="+rig.Server.NATSURL(), "NATS_USER=")
	output, err := node.CombinedOutput()
	require.NoError(t, err, string(output))

	order, err := rig.Order(t.Context(), "N-1")
	require.NoError(t, err)
	require.NotNil(t, order.Fulfilment)
	assert.Equal(t, "succeeded: Your payment is complete\nship order N-1 ("+string(order.Fulfilment.ID)+")\n", string(output))
	assert.Equal(t, 1, rig.Charges(order.Operations[0].ID))
}
