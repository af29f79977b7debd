package api

import (
	"context"

	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/streams"
)

func (s *Service) subscribe(ctx context.Context, c call) (any, error) {
	f := request.Read(c.data, "feed", "name", "filter")
	f.Require("feed", "name")
	feed := map[string]streams.Feed{"outcomes": streams.FeedOutcomes, "fulfilments": streams.FeedFulfilments}[request.OneOf(f, "feed", "outcomes", "fulfilments")]
	name, filter := f.Token("name"), f.Token("filter")
	if f.Err() != nil {
		return nil, f.Err()
	}
	subscription, err := s.Log.Subscribe(ctx, feed, name, filter)
	return map[string]string{"stream": subscription.Stream, "consumer": subscription.Consumer}, err
}
