package api

import (
	"context"

	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

var feeds = map[string]streams.Feed{"outcomes": streams.FeedOutcomes, "fulfilments": streams.FeedFulfilments}

type subscribeRequest struct {
	Feed string `json:"feed" enum:"outcomes,fulfilments"`
	// Name has up to 64 letters, digits, hyphens or underscores.
	Name string `json:"name"`
	// Filter is a subject within the feed. It is fixed for that name.
	Filter string `json:"filter,omitempty"`
}

type subscription struct {
	Stream   string `json:"stream"`
	Consumer string `json:"consumer"`
}

func (s *Service) subscribe(ctx context.Context, _ ledger.Caller, r subscribeRequest) (subscription, error) {
	created, err := s.Log.Subscribe(ctx, feeds[r.Feed], r.Name, r.Filter)
	return subscription(created), err
}
