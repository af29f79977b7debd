package config

import (
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/adyen"
	"github.com/opledger/opledger/providers/stripe"
)

// adapters and ReportReaders are where a provider is registered.
var adapters = map[string]adapter{
	"stripe": register(stripe.New),
	"adyen":  register(adyen.New),
}

// ReportReaders returns the readers of each provider's report files, which need no account.
func ReportReaders() map[string]providers.ReportReader {
	return map[string]providers.ReportReader{"stripe": stripe.ReadReport, "adyen": adyen.ReadReport}
}

type adapter func(providers.Settings) (providers.Provider, error)

func register[P providers.Provider](build func(providers.Settings) (P, error)) adapter {
	return func(settings providers.Settings) (providers.Provider, error) { return build(settings) }
}
