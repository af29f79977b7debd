package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
)

const (
	secret  = "sk_test_51VerySecretKey"
	minimal = "namespace = \"shop\"\n[accounts.main]\nprovider = \"stripe\"\nbase_url = \"http://127.0.0.1:12111\"\napi_key = \"" + secret + "\"\nwebhook_secrets = [\"whsec_1\"]\n"
)

func load(t *testing.T, text string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ledger.toml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

func openAll(t *testing.T, text string) (map[events.AccountName]OpenAccount, error) {
	t.Helper()
	settings, err := load(t, text)
	if err != nil {
		return nil, err
	}
	return settings.OpenAccounts()
}

func TestPublishedSettingsLoadAsWritten(t *testing.T) {
	const adyenKey = `AQE$1"\#${STRIPE_API_KEY}`
	t.Setenv("STRIPE_API_KEY", secret)
	t.Setenv("STRIPE_WEBHOOK_SECRET", "whsec_1")
	t.Setenv("ADYEN_API_KEY", adyenKey)
	t.Setenv("ADYEN_HMAC_KEY", strings.Repeat("AB", 32))
	settings, err := Load("testdata/ledger.toml")
	require.NoError(t, err)
	limited := Default().Retry
	limited.MaxAttempts = 6
	require.Equal(t, limited, settings.Retry, "the file shows the defaults, and a hard limit")
	require.Equal(t, filepath.Join("testdata", "data"), settings.NATS.DataDir)
	require.Equal(t, []string{"whsec_1"}, settings.Accounts["stripe-main"].WebhookSecrets)
	require.Equal(t, adyenKey, settings.Accounts["adyen-main"].APIKey, "a variable's value is taken as it is")

	accounts, err := settings.OpenAccounts()
	require.NoError(t, err)
	require.Equal(t, 24*time.Hour, accounts["stripe-main"].Policy.KeyRetention)
	require.Equal(t, 7*24*time.Hour, accounts["adyen-main"].Policy.KeyRetention)
}

func TestExampleLoads(t *testing.T) {
	settings, err := Load("../../examples/ledger.toml")
	require.NoError(t, err)
	accounts, err := settings.OpenAccounts()
	require.NoError(t, err)
	require.Len(t, accounts, 2)
}

func TestFileAsWindowsSavesIt(t *testing.T) {
	windows := "\uFEFF" + strings.ReplaceAll(minimal, "\n", "\r\n")
	var utf16 []byte
	for _, r := range windows {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	for _, text := range []string{windows, string(utf16)} {
		settings, err := load(t, text)
		require.NoError(t, err)
		require.Equal(t, secret, settings.Accounts["main"].APIKey)
	}
}

func TestAccountOverridesTheRetrySettings(t *testing.T) {
	t.Setenv("TIMEOUT", "7s")
	accounts, err := openAll(t, "fulfil_on = \"Authorisation\"\nretry = {max_attempts = 2, first_query = \"1m\"}\n"+minimal+
		"max_attempts = 4\nkey_retention = \"12h\"\n[accounts.main.retry]\ntimeout = \"${TIMEOUT}\"\n")
	require.NoError(t, err)
	policy := accounts["main"].Policy
	require.Equal(t, 4, policy.MaxAttempts)
	require.Equal(t, []time.Duration{7 * time.Second, time.Minute, 12 * time.Hour}, []time.Duration{policy.Timeout, policy.FirstQuery, policy.KeyRetention})
	require.True(t, policy.FulfilOnAuthorization)
}

func TestUnsetVariableMattersOnlyToWhatUsesIt(t *testing.T) {
	settings, err := load(t, strings.Replace(minimal, secret, "${OPLEDGER_TEST_UNSET}", 1))
	require.NoError(t, err)
	require.NoError(t, settings.NeedConnection())
	_, err = settings.OpenAccounts()
	require.EqualError(t, err, "accounts.main.api_key: the environment variable OPLEDGER_TEST_UNSET is not set")
}

func TestMistakesAreNamedAndShowNoSecret(t *testing.T) {
	replace := func(old, replacement string) string { return strings.Replace(minimal, old, replacement, 1) }
	for _, c := range []struct{ text, want string }{
		{"colour = 1\n" + minimal, "line 1: unknown key colour"},
		{replace("api_key", "apikey"), "line 5: unknown key accounts.main.apikey"},
		{minimal + "[retries]\nmax = \"1s\"\n", "unknown key retries"},
		{replace(`"`+secret+`"`, secret), "line 5"},
		{replace(secret+`"`, secret), "line 5"},
		{replace(`"`+secret+`"`, `["`+secret+`"]`), "line 5"},
		{replace(`["whsec_1"]`, `"`+secret+`"`), "accounts.main.webhook_secrets"},
		{minimal + "api_key = \"" + secret + "\"\n", "api_key"},
		{replace("api_key = ", "api_key =\u00a0"), "no-break space"},
		{replace(`"stripe"`, "“stripe”"), "curly quote"},
		{replace(secret, ""), "accounts.main.api_key"},
		{replace(secret, secret+`\nx`), "accounts.main.api_key"},
		{replace("127.0.0.1", "user:"+secret+"@127.0.0.1"), "accounts.main.base_url"},
		{replace("127.0.0.1", "stripe.example"), "accounts.main.base_url"},
		{replace(`"stripe"`, `"paypal"`), "accounts.main.provider"},
		{replace(`namespace = "shop"`, ""), "namespace"},
		{replace("accounts.main", `accounts."a b"`), `"a b"`},
		{`namespace = "shop"`, "accounts"},
		{minimal + "timeout = 30\n", "has its unit"},
		{minimal + "timeout = \"30\"\n", "accounts.main.timeout: a duration"},
		{minimal + "timeout = \"${OPLEDGER_TEST_UNSET}\"\n", "OPLEDGER_TEST_UNSET is not set"},
		{minimal + "timeout = \"2h\"\n", "accounts.main.timeout"},
		{"keep_personal_data = \"23h\"\n" + minimal, "keep_personal_data: must be at least 24h"},
		{minimal + "key_retention = \"25h\"\n", "accounts.main.key_retention"},
		{minimal + "max_attempts = -1\n", "accounts.main.max_attempts"},
		{minimal + "rate = \"20\"\n", "accounts.main.rate"},
		{minimal + "rate = -1\n", "accounts.main.rate"},
		{minimal + "fulfil_on = \"payment\"\n", "accounts.main.fulfil_on"},
		{minimal + "time_zone = \"Mars/Olympus\"\n", "accounts.main.time_zone"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := openAll(t, c.text)
			require.Error(t, err)
			message := err.Error()[strings.LastIndex(err.Error(), "ledger.toml")+1:]
			require.Contains(t, message, c.want)
			require.NotContains(t, message, "VerySecret")
			require.NotContains(t, message, "struct", "it speaks of the file, not of the program")
		})
	}
}

func TestCommandsReachAServerThatListensEverywhereOnLoopback(t *testing.T) {
	for _, listen := range []string{":4223", "0.0.0.0:4223", "[::]:4223", "127.0.0.1:4223"} {
		require.Equal(t, "nats://127.0.0.1:4223", NATS{Listen: listen}.Connection().URL)
	}
}
