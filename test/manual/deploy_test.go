//go:build linux

package manual

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/providers/sandbox"
)

type composeFile struct {
	Services map[string]struct {
		Image       string
		Command     []string
		Environment map[string]string
		Configs     []struct{ Source, Target string }
		Volumes     []string
	}
	Configs map[string]struct{ File string }
}

// asProcesses lays each service's files out under dir, and returns the command that runs it there.
// A loopback address of its own stands in for each container's network.
func (c composeFile) asProcesses(t *testing.T, dir string, edit func(string) string) map[string]string {
	t.Helper()
	names, commands := slices.Sorted(maps.Keys(c.Services)), map[string]string{}
	var hosts []string
	for i, name := range names {
		hosts = append(hosts, name+":", fmt.Sprintf("127.0.7.%d:", i+1))
	}
	for i, name := range names {
		service, own, address := c.Services[name], filepath.Join(dir, name), hosts[2*i+1]
		needAddresses(t, address+"4222", address+"6222", address+"8080", address+"8081")
		moves := append(slices.Clone(hosts), "0.0.0.0:", address, "/etc/", own+"/etc/")
		for _, volume := range service.Volumes {
			_, target, _ := strings.Cut(volume, ":")
			require.NoError(t, os.MkdirAll(own+target, 0o700))
			moves = append(moves, target, own+target)
		}
		local := strings.NewReplacer(moves...)
		for _, config := range service.Configs {
			text := edit(local.Replace(read(t, root, "deploy", "compose", c.Configs[config.Source].File)))
			require.NoError(t, os.MkdirAll(filepath.Dir(own+config.Target), 0o700))
			require.NoError(t, os.WriteFile(own+config.Target, []byte(text), 0o600))
		}
		command := "env"
		for variable, value := range service.Environment {
			command += fmt.Sprintf(" %s='%s'", variable, local.Replace(value))
		}
		if strings.HasPrefix(service.Image, "nats:") {
			command += " nats-server"
		}
		commands[name] = command + " " + local.Replace(strings.Join(service.Command, " "))
	}
	return commands
}

func TestTheComposeFileRunsAsProcesses(t *testing.T) {
	bin(t)
	const secret = "whsec_0123456789abcdefghijklmnopqrstuv"
	providers, err := demo.StartPlayground(sandbox.Options{StripeWebhookSecret: secret, Behavior: sandbox.Behavior{Live: true}}, demo.AnyPort, demo.AnyPort)
	require.NoError(t, err)
	defer providers.Close()
	text := strings.NewReplacer("${STRIPE_API_KEY:?}", "sk_live_simulated", "${STRIPE_WEBHOOK_SECRET:?}", secret).
		Replace(read(t, root, "deploy", "compose", "compose.yaml"))
	var compose composeFile
	require.NoError(t, yaml.Unmarshal([]byte(regexp.MustCompile(`\$\{(\w+):\?\}`).ReplaceAllString(text, "$1")), &compose))
	require.Contains(t, read(t, root, "deploy", "compose", "ledger.toml"), `provider = "stripe"`)
	dir := t.TempDir()
	run := compose.asProcesses(t, dir, func(text string) string {
		// The nats-server of go.mod is older than the image's.
		text = strings.Replace(text, "\n[nats]\n", "\n[nats]\nsynced = true\n", 1)
		return strings.ReplaceAll(text, `provider = "stripe"`, fmt.Sprintf("provider = \"stripe\"\nbase_url = %q", providers.StripeURL))
	})

	output := runScript(t, dir, strings.Join([]string{
		run["nats1"] + " &", run["nats2"] + " &", run["nats3"] + " &",
		`until_true '[ $(grep -c "Server is ready" "$OUTPUT") = 3 ]'`,
		replace(t, run["ledger1"], " serve ", " init ") + " > store-id.txt",
		`for settings in */etc/opledger/ledger.toml; do sed -i "1i $(grep ^store_id store-id.txt)" "$settings"; done`,
		replace(t, run["ledger1"], " serve ", " check "),
		run["ledger1"] + " &", run["ledger2"] + " &", run["ledger3"] + " &", run["projector"] + " &",
		`until_true '[ $(grep -c "msg=ready" "$OUTPUT") = 4 ]'`,
		"NATS_PASSWORD=SERVICE_NATS_PASSWORD ledger submit --user service --config ledger1/etc/opledger/ledger.toml " +
			"--order A --account stripe-main --amount 100 --currency EUR --payment-method pm_card --wait 1m",
	}, "\n"))
	require.Regexp(t, `State +succeeded`, output)
	for _, node := range []string{"nats1", "nats2", "nats3"} {
		require.DirExists(t, filepath.Join(dir, node, "data/jetstream/LEDGER/streams/LEDGER"), "each node has a copy of the log")
	}
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip("this needs systemd-analyze")
	}
	path := filepath.Join(t.TempDir(), "opledger.service")
	unit := replace(t, read(t, root, "deploy", "systemd", "opledger.service"), "/usr/local/bin", bin(t))
	require.NoError(t, os.WriteFile(path, []byte(unit), 0o600))
	output, err := exec.CommandContext(t.Context(), "systemd-analyze", "verify", "--man=no", path).CombinedOutput()
	require.NoError(t, err, string(output))
	require.NotContains(t, string(output), "opledger.service:", "it warns of a line")
}
