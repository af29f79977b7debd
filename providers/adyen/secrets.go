package adyen

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

type secrets struct {
	apiKey, reportAPIKey string
	webhookKeys          [][]byte
}

// SetSecrets replaces the API keys and the webhooks' HMAC keys.
func (p *Provider) SetSecrets(settings providers.Settings) (err error) {
	next := &secrets{}
	if next.apiKey, err = adapter.Credential(settings.APIKey); err != nil {
		return fmt.Errorf("api_key: %w", err)
	}
	for i, secret := range settings.WebhookSecrets {
		key, err := hex.DecodeString(strings.TrimSpace(secret))
		if err != nil || len(key) == 0 {
			return fmt.Errorf("webhook_secrets: secret %d must be an HMAC key in hexadecimal", i+1)
		}
		next.webhookKeys = append(next.webhookKeys, key)
	}
	if settings.ReportAPIKey != "" {
		if next.reportAPIKey, err = adapter.Credential(settings.ReportAPIKey); err != nil {
			return fmt.Errorf("report_api_key: %w", err)
		}
	}
	p.secrets.Store(next)
	return nil
}
