package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A static binary may run where there is no zone database.

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

const (
	fulfilOnCapture       = "capture"
	fulfilOnAuthorization = "authorization"
	quickAttempts         = 6
	defaultSendWithin     = time.Hour
	mostAttempts          = 100
	mostConcurrency       = 10_000
)

var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// Account is one provider account.
type Account struct {
	Provider        string   `toml:"provider"`
	Live            *bool    `toml:"live"`
	BaseURL         string   `toml:"base_url"`
	APIKey          string   `toml:"api_key"`
	MerchantAccount string   `toml:"merchant_account"`
	ReturnURL       string   `toml:"return_url"`
	WebhookSecrets  []string `toml:"webhook_secrets"`
	KeyRetention    Duration `toml:"key_retention"`
	HoldLifetime    Duration `toml:"hold_lifetime"`
	Rate            int      `toml:"rate"`
	Concurrency     int      `toml:"concurrency"`
	FulfilOn        string   `toml:"fulfil_on"`
	// MultipleCaptures says that the provider keeps the rest of a hold after a partial capture, where it does not tell.
	MultipleCaptures bool `toml:"multiple_captures"`

	ReportURL    string   `toml:"report_url"`
	ReportAPIKey string   `toml:"report_api_key"`
	TimeZone     string   `toml:"time_zone"`
	SettleMargin Duration `toml:"settle_margin"`
	PullInterval Duration `toml:"pull_interval"`
	// SettledElsewhere replaces the provider's list, if it is set.
	SettledElsewhere []string `toml:"settled_elsewhere"`
	// Pull is true unless it is set.
	Pull *bool `toml:"pull"`

	// The keys of [retry] may stand in the account's table, or in a retry table within it.
	Retry
	RetryTable Retry `toml:"retry"`
}

// OpenAccount is an account with its adapter built and every default applied.
type OpenAccount struct {
	// Settings are what built the Provider. They hold its secrets.
	Settings                   providers.Settings
	Provider                   providers.Provider
	Policy                     aggregate.Policy
	InitialBackoff, MaxBackoff time.Duration
	Rate, Concurrency          int
	Reports                    ReportSettings
}

// OpenAccounts checks all that a ledger needs to start, and builds its accounts. It does no I/O.
func (c *Config) OpenAccounts() (map[events.AccountName]OpenAccount, error) {
	switch err := c.Need("namespace", "store_id", "nats.url", "fulfil_on", "keep_personal_data", "http.", "api.", "accounts."); {
	case err != nil:
		return nil, err
	case !plainName.MatchString(string(c.Namespace)):
		return nil, errors.New(`namespace: give this ledger a name of up to 64 letters, digits, dots, hyphens or underscores, such as "shop-live"`)
	case len(c.Accounts) == 0:
		return nil, errors.New("accounts: there are none; add an [accounts.<name>] table")
	}
	accounts := make(map[events.AccountName]OpenAccount, len(c.Accounts))
	for _, name := range slices.Sorted(maps.Keys(c.Accounts)) {
		account, err := c.OpenAccount(name)
		if err != nil {
			return nil, err
		}
		accounts[name] = account
	}
	return accounts, nil
}

// OpenAccount builds one account.
func (c *Config) OpenAccount(name events.AccountName) (OpenAccount, error) {
	account, ok := c.Accounts[name]
	if !ok || !plainName.MatchString(string(name)) {
		return OpenAccount{}, fmt.Errorf("accounts: %q must be configured, under a name of letters, digits, dots, hyphens or underscores", name)
	}
	account.Retry = account.RetryTable.or(account.Retry).or(c.Retry)
	account.FulfilOn = strings.Replace(strings.ToLower(cmp.Or(account.FulfilOn, c.FulfilOn)), "isation", "ization", 1)
	open, err := account.open()
	if err != nil {
		return OpenAccount{}, fmt.Errorf("accounts.%s.%w", name, err)
	}
	if keep, key := c.KeepPersonalData.Duration, open.Policy.KeyRetention; keep != 0 && keep < key {
		return OpenAccount{}, fmt.Errorf("keep_personal_data: must be at least %s, for which account %s may resend a request", key, name)
	}
	return open, nil
}

func (a Account) adapter() (provider providers.Provider, settings providers.Settings, err error) {
	build, ok := adapters[strings.ToLower(a.Provider)]
	if !ok {
		return nil, settings, fmt.Errorf("provider: must be one of %q", slices.Sorted(maps.Keys(adapters)))
	}
	settings = providers.Settings{
		BaseURL: a.BaseURL, Live: a.Live, APIKey: a.APIKey, MerchantAccount: a.MerchantAccount, ReturnURL: a.ReturnURL,
		WebhookSecrets: a.WebhookSecrets, ReportURL: a.ReportURL, ReportAPIKey: a.ReportAPIKey,
	}
	if a.TimeZone != "" {
		if settings.TimeZone, err = time.LoadLocation(a.TimeZone); err != nil {
			return nil, settings, fmt.Errorf("time_zone: %w", err)
		}
	}
	provider, err = build(settings)
	return provider, settings, err
}

func (a Account) open() (OpenAccount, error) {
	provider, settings, err := a.adapter()
	if err != nil {
		return OpenAccount{}, err
	}
	contract := provider.Contract()
	return OpenAccount{
		Settings: settings, Provider: provider, Policy: a.policy(contract), InitialBackoff: min(a.Initial.Duration, a.Max.Duration), MaxBackoff: a.Max.Duration,
		Rate: cmp.Or(a.Rate, contract.Rate), Concurrency: cmp.Or(a.Concurrency, contract.Concurrency),
		Reports: a.reports(provider, settings.TimeZone),
	}, a.check(contract)
}

func (a Account) check(contract providers.Contract) error {
	switch {
	case a.KeyRetention.Duration > contract.KeyRetention:
		return fmt.Errorf("key_retention: the provider promises %s, so it may only be shortened", contract.KeyRetention)
	case a.MaxAttempts < 0 || a.MaxAttempts > mostAttempts:
		return fmt.Errorf("max_attempts: must be from 1 to %d", mostAttempts)
	case a.Timeout.Duration > contract.KeyRetention/24:
		return fmt.Errorf("timeout: must be at most %s, to stay inside the margin of a key's life", contract.KeyRetention/24)
	case a.Rate < 0:
		return errors.New("rate: must be above zero")
	case a.Concurrency < 0 || a.Concurrency > mostConcurrency:
		return fmt.Errorf("concurrency: must be from 1 to %d", mostConcurrency)
	case a.FulfilOn != fulfilOnCapture && a.FulfilOn != fulfilOnAuthorization:
		return fmt.Errorf("fulfil_on: must be %q or %q", fulfilOnCapture, fulfilOnAuthorization)
	case contract.Mode == events.ModeLive:
		return a.checkLive()
	default:
		return nil
	}
}

func (a Account) policy(contract providers.Contract) aggregate.Policy {
	return aggregate.Policy{
		Limits: calls.Limits{
			Scope: contract.Scope, KeyRetention: cmp.Or(a.KeyRetention.Duration, contract.KeyRetention),
			QuickAttempts: quickAttempts, MaxAttempts: a.MaxAttempts, Budget: a.Budget.Duration, Timeout: a.Timeout.Duration,
		},
		CancelWindow: contract.CancelWindow,
		HoldLifetime: cmp.Or(a.HoldLifetime.Duration, contract.HoldLifetime),
		TwoStep:      contract.TwoStep, Queryable: contract.Queryable, TakesDetails: contract.TakesDetails,
		SendWithin: cmp.Or(a.Budget.Duration, defaultSendWithin),
		FirstQuery: a.FirstQuery.Duration, CancelAfter: a.CancelAfter.Duration, AbandonAfter: a.AbandonAfter.Duration,
		FulfilOnAuthorization: a.FulfilOn == fulfilOnAuthorization, MultipleCaptures: a.MultipleCaptures,
	}
}
