package client

import "github.com/opledger/opledger/events"

// TransferReversal is what a refund took back of a transfer.
type TransferReversal struct {
	ProviderReference events.Reference `json:"provider_reference"`
	Amount            events.Amount    `json:"amount"`
}
