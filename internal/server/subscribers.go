package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/opledger/opledger/internal/api/push"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/streams"
)

// openSubscribers checks their settings, and starts nothing.
func (s *Server) openSubscribers() error {
	if err := s.options.Config.Need("subscribers."); err != nil {
		return err
	}
	s.pushers = push.Pushers{}
	for name, settings := range s.options.Config.Subscribers {
		pusher, err := s.newPusher(name, settings)
		if err != nil {
			return fmt.Errorf("subscribers.%s: %w", name, err)
		}
		s.pushers[name] = pusher
	}
	return nil
}

func (s *Server) newPusher(name string, settings config.Subscriber) (*push.Pusher, error) {
	feed, known := streams.FeedNamed(settings.Feed)
	if !known {
		var names []string
		for _, feed := range streams.Feeds() {
			names = append(names, feed.Name())
		}
		return nil, fmt.Errorf("feed must be one of %q", names)
	}
	options := push.Options{Exclusive: s.options.Config.NATS.Embedded(), Loop: s.health.RemoteLoop("subscriber " + name)}
	var err error
	if options.Feed, err = s.log.Subscriber(feed, name); err != nil {
		return nil, err
	}
	if options.Endpoint, err = push.NewEndpoint(settings.URL, settings.Secrets); err != nil {
		return nil, err
	}
	options.Since, err = settings.Start()
	return push.New(options), err
}

// nextEndpoints checks the subscribers' new URLs and secrets, for a reload.
func (s *Server) nextEndpoints(settings config.Config) (map[string]push.Endpoint, error) {
	if err := settings.Need("subscribers."); err != nil {
		return nil, err
	}
	if !maps.EqualFunc(settings.Subscribers, s.options.Config.Subscribers, func(a, b config.Subscriber) bool { return a.Feed == b.Feed }) {
		return nil, errors.New("subscribers: adding or removing one, or changing its feed, takes a restart")
	}
	endpoints := map[string]push.Endpoint{}
	for name, subscriber := range settings.Subscribers {
		endpoint, err := push.NewEndpoint(subscriber.URL, subscriber.Secrets)
		if err != nil {
			return nil, fmt.Errorf("subscribers.%s: %w", name, err)
		}
		endpoints[name] = endpoint
	}
	return endpoints, nil
}

// pushFeeds runs until the server stops.
func (s *Server) pushFeeds(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var pushing sync.WaitGroup
	for _, pusher := range s.pushers {
		pushing.Go(func() { pusher.Run(ctx) })
	}
	s.onStop(func(context.Context) error {
		cancel()
		pushing.Wait()
		return nil
	})
}
