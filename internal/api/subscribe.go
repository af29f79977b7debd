package api

import (
	"context"

	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

type subscribeRequest struct {
	Feed string `json:"feed" enum:"outcomes,fulfilments,orders"`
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
	feed, _ := streams.FeedNamed(r.Feed) // Subscribe refuses what is no feed.
	created, err := s.Log.Subscribe(ctx, feed, r.Name, r.Filter)
	return subscription(created), err
}
