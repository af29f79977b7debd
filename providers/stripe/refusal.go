package stripe

import "github.com/opledger/opledger/providers"

// Recognizes looks for Stripe's error object.
func (*Provider) Recognizes(refusal providers.Reply) bool {
	return readError(refusal.Body).Type != "" || refusal.Header.Get("Idempotent-Replayed") == "true"
}
