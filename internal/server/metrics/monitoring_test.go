package metrics_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/console/projector"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

const (
	alertsFile    = "../../../monitoring/alerts.yml"
	alertTestFile = "../../../monitoring/alerts_test.yml"
	dashboardFile = "../../../monitoring/dashboard.json"
	docFile       = "../../../docs/monitoring.md"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	program := os.Getenv("PROMTOOL")
	if program == "" {
		var err error
		if program, err = exec.LookPath("promtool"); err != nil {
			t.Skip("promtool is not on PATH, and PROMTOOL does not name it")
		}
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$__rate_interval", "1m", "$account", ".*").Replace(target.Expr))
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

func TestPromtoolAcceptsTheRulesAndTheDashboardsQueries(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", alertsFile)
	promtool(t, "", "check", "config", "../../../monitoring/prometheus.yml")
	promtool(t, "", "test", "rules", alertTestFile)

	rules := []string{"groups:\n- name: dashboard\n  rules:"}
	for i, query := range dashboardQueries(t) {
		rules = append(rules, fmt.Sprintf("  - {record: panel%d, expr: %q}", i, query))
	}
	path := filepath.Join(t.TempDir(), "rules.yml")
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(rules, "\n")), 0o600))
	promtool(t, "", "check", "rules", path)
}

func TestEveryAlertHasATestAndARunbook(t *testing.T) {
	t.Parallel()
	rules := read(t, alertsFile)
	alerts := captures(`- alert: (\w+)`, rules)
	require.NotEmpty(t, alerts)
	assert.ElementsMatch(t, alerts, captures(`### (\w+)`, read(t, docFile)))
	for _, alert := range alerts {
		link := "docs/monitoring.md#" + strings.ToLower(alert)
		assert.Contains(t, rules, link+"\n")
		assert.Contains(t, read(t, alertTestFile), link+`"`, "no test makes it fire")
	}
}

func TestWhatIsNamedIsServedAndWhatIsServedIsDocumented(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(receiver.Close)
	r := ledgertest.New(t, func(c *config.Config) {
		c.Subscribers = map[string]config.Subscriber{"warehouse": {Feed: "fulfilments", URL: receiver.URL, Secrets: []string{strings.Repeat("a", 32)}}}
	})
	views, err := projector.Start(t.Context(), projector.Options{
		NATS: streams.Connection{URL: r.Server.NATSURL()}, Database: r.Config.Projector.Database, Listen: "127.0.0.1:0", Logger: discard,
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, views.Close()) })
	await(t, views.URL(), series{"ledger_projection_up": 1, "ledger_projection_lag_records": 0, "ledger_unmatched_webhooks": 0})
	ofLedger := fetch(t, http.MethodGet, r.Server.HTTPURL()+"/metrics")
	served := ofLedger + fetch(t, http.MethodGet, views.URL()+"/metrics")

	families := captures(`# TYPE (ledger_\w+)`, served)
	assert.ElementsMatch(t, families, slices.Compact(slices.Sorted(slices.Values(captures(`\b(ledger_\w+)`, read(t, docFile))))))
	for _, text := range append(dashboardQueries(t), read(t, alertsFile), read(t, alertTestFile), read(t, dashboardFile)) {
		for _, name := range captures(`\b(ledger_\w+)`, text) {
			assert.True(t, strings.Contains(served, "\n"+name+"{") || strings.Contains(served, "\n"+name+" "), "%s is not served", name)
		}
	}
	// A misspelt label or value selects nothing, and its alert stays silent for ever.
	for _, match := range regexp.MustCompile(`(ledger_\w+)\{(.*?)\}`).FindAllStringSubmatch(read(t, alertsFile), -1) {
		for _, matcher := range regexp.MustCompile(`(\w+)=~?"(.*?)"`).FindAllStringSubmatch(match[2], -1) {
			for value := range strings.SplitSeq(matcher[2], "|") {
				assert.True(t, regexp.MustCompile(match[1]+`\{.*`+matcher[1]+`="`+value+`"`).MatchString(served), "no series fits %s in %s", value, match[0])
			}
		}
	}
	t.Run("promtool lints them", func(t *testing.T) { promtool(t, ofLedger, "check", "metrics") })
}
