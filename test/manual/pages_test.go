//go:build unix

package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/providers/sandbox"
)

func TestTheREADMELeadsToAFirstPayment(t *testing.T) {
	dir, built := t.TempDir(), bin(t)
	needAddresses(t, "127.0.0.1:4222", "127.0.0.1:8080", "127.0.0.1:8081", demo.StripeListen, demo.AdyenListen)
	require.NoError(t, os.Mkdir(filepath.Join(dir, "examples"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "examples", "ledger.toml"), []byte(read(t, root, "examples", "ledger.toml")), 0o600))
	script := replace(t, shellBlocks(t, "README.md")[0], "make build", "ln -s "+built+" bin")

	output := runScript(t, dir, script+`
		until_true 'grep -q console=http://127.0.0.1:8081 "$OUTPUT"'
		echo "running: $(jobs -rp | wc -l | tr -d ' ')"`)
	require.Regexp(t, `State +succeeded`, output)
	require.Regexp(t, `Captured +42.00 EUR`, output)
	require.Contains(t, output, "running: 3")
}

func TestEveryStepOfGoingLive(t *testing.T) {
	bin(t)
	needAddresses(t, "127.0.0.1:4222", "127.0.0.1:8080",
		"127.0.0.1:4231", "127.0.0.1:4232", "127.0.0.1:4233", "127.0.0.1:6231", "127.0.0.1:6232", "127.0.0.1:6233")
	const secret = "whsec_0123456789abcdefghijklmnopqrstuv"
	providers, err := demo.StartPlayground(sandbox.Options{StripeWebhookSecret: secret, Behavior: sandbox.Behavior{Live: true}}, demo.AnyPort, demo.AnyPort)
	require.NoError(t, err)
	defer providers.Close()
	tree, err := filepath.Abs(root)
	require.NoError(t, err)

	script := strings.Join(shellBlocks(t, "docs/live.md"), "")
	script = replace(t, script, `provider = "stripe"`, fmt.Sprintf("provider = \"stripe\"\nbase_url = %q", providers.StripeURL))
	// The nats-server of go.mod is older than the page asks for.
	script = replace(t, script, `user = "ledger"\`, "synced = true\\\n"+`user = "ledger"\`)
	// A reader is slower than the nodes are to listen.
	script = replace(t, script, "ledger restore move", `until_true '[ $(grep -c "Server is ready" "$OUTPUT") = 3 ]'`+"\nledger restore move")
	output := runScript(t, t.TempDir(), script+`
		until_true 'grep -q "msg=reloaded" "$OUTPUT"'
		echo "[[" >> ledger.toml
		kill -HUP $LEDGER
		until_true 'grep -q "reload refused" "$OUTPUT"'
		sed -i.old '$d' ledger.toml
		NATS_PASSWORD=$SERVICE_NATS_PASSWORD ledger submit --user service --order second --account stripe-main \
			--amount 200 --currency EUR --payment-method pm_card
		until_true 'ledger order second | grep "Captured *2.00 EUR"'
		ledger pause stripe-main --reason migration
		until_true 'ledger repin stripe-main --id acct_new --reason migration'
		NATS_PASSWORD=$OPERATOR2_NATS_PASSWORD ledger repin stripe-main --user operator2 --id acct_new --reason migration`,
		"OPLEDGER="+tree, "STRIPE_API_KEY=sk_live_simulated", "NEW_STRIPE_API_KEY=sk_live_rotated", "STRIPE_WEBHOOK_SECRET="+secret,
		"CUSTOMER=cus_1", "PAYMENT_METHOD=pm_card")
	require.Regexp(t, `Captured +1.00 EUR`, output)
	require.Regexp(t, `Pinned to +stripe live account acct_new`, output)
	require.Equal(t, 2, providers.Totals().Charges)
}
