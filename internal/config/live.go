package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/sandbox"
)

// publicSecrets are in this project's examples, and in Adyen's guide to HMAC signatures.
var publicSecrets = []string{
	sandbox.DefaultStripeWebhookSecret, sandbox.DefaultAdyenWebhookSecret,
	"44782DEF547AAA06C910C43932B1EB0C71FC68D9D0C057550C48EC2ACF6BA056",
}

// minSecretLength is below that of any secret that a provider issues, and above that of a placeholder.
const minSecretLength = 24

// checkLive refuses what would let a chargeback go unheard, or a stranger announce a payment.
func (a Account) checkLive() error {
	if len(a.WebhookSecrets) == 0 {
		return errors.New(`webhook_secrets: a live account needs one, or it would miss disputes and late results; add webhook_secrets = ["${WEBHOOK_SECRET}"] with the secret from the provider's dashboard`)
	}
	for i, secret := range a.WebhookSecrets {
		if slices.ContainsFunc(publicSecrets, func(public string) bool { return strings.EqualFold(strings.TrimSpace(secret), public) }) {
			return fmt.Errorf("webhook_secrets: secret %d is a published example, so anyone could sign a webhook; replace it with the secret from the provider's dashboard", i+1)
		}
		if len(secret) < minSecretLength {
			return fmt.Errorf("webhook_secrets: secret %d is too short to be a provider's, so anyone could guess it; replace it with the secret from the provider's dashboard", i+1)
		}
	}
	return nil
}

// CheckIdentity fails if a store is not the one that these settings name.
func (c *Config) CheckIdentity(store events.Identity) error {
	if err := c.Need("namespace", "store_id"); err != nil {
		return err
	}
	if c.Namespace != "" && c.Namespace != store.Namespace {
		return fmt.Errorf("the store belongs to namespace %q, and the settings say %q", store.Namespace, c.Namespace)
	}
	if c.StoreID == "" {
		return nil
	}
	id, err := events.ParseStoreID(c.StoreID)
	switch {
	case err != nil:
		return fmt.Errorf("store_id: %w", err)
	case id != store.Store:
		return fmt.Errorf("the store's id is %s, and the settings say %s", store.Store, id)
	default:
		return nil
	}
}

// CheckMode fails if these settings show an account in another mode than a ledger has it. They may show
// none, since a command needs no provider's key. For a live account they must then name the store: a copy
// that was made for testing can have the same namespace.
func (c *Config) CheckMode(name events.AccountName, mode events.Mode) error {
	if own := c.Mode(name); own != "" && mode != "" && own != mode {
		return fmt.Errorf("its account %s is a %s account, and the settings have a %s account of that name", name, mode, own)
	}
	if mode == events.ModeLive && c.StoreID == "" && len(c.Accounts) > 0 && !c.showsLive() {
		return fmt.Errorf("its account %s is live, and the settings show no live account; if you do mean this ledger, add its store_id to them", name)
	}
	return nil
}

func (c *Config) showsLive() bool {
	for name := range c.Accounts {
		if c.Mode(name) == events.ModeLive {
			return true
		}
	}
	return false
}

// Mode returns an account's mode, or nothing if its settings are too incomplete to show it.
func (c *Config) Mode(name events.AccountName) events.Mode {
	a := c.Accounts[name]
	if a.Live != nil {
		return providers.ModeOf(*a.Live)
	}
	a.WebhookSecrets = nil
	provider, _, err := a.adapter()
	if err != nil {
		return ""
	}
	return provider.Contract().Mode
}
