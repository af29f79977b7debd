package stripe

import (
	"fmt"

	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

type secrets struct {
	authorization string
	webhook       []string
}

// SetSecrets replaces the API key and the webhook secrets.
func (p *Provider) SetSecrets(settings providers.Settings) error {
	key, err := adapter.Credential(settings.APIKey)
	if err != nil {
		return fmt.Errorf("api_key: %w", err)
	}
	next := &secrets{authorization: "Bearer " + key}
	for i, given := range settings.WebhookSecrets {
		secret, err := adapter.Credential(given)
		if err != nil {
			return fmt.Errorf("webhook_secrets: secret %d %w", i+1, err)
		}
		next.webhook = append(next.webhook, secret)
	}
	p.secrets.Store(next)
	return nil
}

func (p *Provider) authorization() string { return p.secrets.Load().authorization }
