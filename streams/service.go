package streams

import (
	"encoding/json"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
)

// Service answers requests, and the discovery of NATS's service protocol.
// Package micro would do both, but it hides the message that Caller must measure.
type Service struct {
	conn          *nats.Conn
	identity      micro.ServiceIdentity
	description   string
	started       time.Time
	endpoints     []*endpoint
	subscriptions []*nats.Subscription
}

// Endpoint is a subject that a service answers.
type Endpoint struct {
	Name, Subject string
	Handle        nats.MsgHandler
}

type endpoint struct {
	Endpoint
	requests atomic.Int64
}

// Serve hands each request to its endpoint's handler, one at a time,
// in one of the processes that serve it. Of config it uses the name, version, description and metadata.
func Serve(nc *nats.Conn, config micro.Config, endpoints ...Endpoint) (*Service, error) {
	s := &Service{
		identity: micro.ServiceIdentity{Name: config.Name, ID: randomToken() + randomToken(), Version: config.Version, Metadata: map[string]string{}},
		conn:     nc, description: config.Description, started: time.Now().UTC(),
	}
	maps.Copy(s.identity.Metadata, config.Metadata)
	var failure error
	subscribe := func(subject, queue string, handle nats.MsgHandler) {
		subscription, err := nc.QueueSubscribe(subject, queue, handle)
		if failure = errors.Join(failure, err); err == nil {
			s.subscriptions = append(s.subscriptions, subscription)
		}
	}
	for _, given := range endpoints {
		e := &endpoint{Endpoint: given}
		s.endpoints = append(s.endpoints, e)
		subscribe(e.Subject, micro.DefaultQueueGroup, func(msg *nats.Msg) { e.requests.Add(1); e.Handle(msg) })
	}
	for verb, answer := range map[micro.Verb]func() ([]byte, error){micro.PingVerb: s.ping, micro.InfoVerb: s.info, micro.StatsVerb: s.stats} {
		all := micro.APIPrefix + "." + verb.String()
		for _, subject := range []string{all, all + "." + config.Name, all + "." + config.Name + "." + s.identity.ID} {
			subscribe(subject, "", func(msg *nats.Msg) {
				if data, err := answer(); err == nil && IsInbox(msg.Reply) {
					_ = msg.Respond(data) // The caller asks again.
				}
			})
		}
	}
	if failure != nil {
		return nil, errors.Join(failure, s.Stop())
	}
	return s, nil
}

// LimitWaiting bounds the memory of the requests that have arrived for one handler, and that it has yet to see.
// A connection WithBackpressure stops reading well before that. Any other drops the rest, and their callers ask again.
func (s *Service) LimitWaiting(bytes int) error {
	const messageBytes = 512 // What a short request takes, with its subjects and headers.
	for _, subscription := range s.subscriptions {
		if err := subscription.SetPendingLimits(bytes/messageBytes, bytes); err != nil {
			return err
		}
	}
	if valve, ok := s.conn.Opts.CustomDialer.(*valve); ok {
		subscriptions := s.subscriptions
		valve.behind.Store(new(func() bool {
			waiting := 0
			for _, subscription := range subscriptions {
				if messages, size, err := subscription.Pending(); err == nil {
					waiting += size + messages*messageBytes
				}
			}
			return waiting > bytes/8
		}))
	}
	return nil
}

// Stop takes no more requests. Those that have arrived are still handled.
func (s *Service) Stop() error {
	for _, subscription := range s.subscriptions {
		if err := subscription.Drain(); err != nil && !errors.Is(err, nats.ErrConnectionClosed) {
			return err
		}
	}
	s.subscriptions = nil
	return nil
}

func (s *Service) ping() ([]byte, error) {
	return json.Marshal(micro.Ping{ServiceIdentity: s.identity, Type: micro.PingResponseType})
}

func (s *Service) info() ([]byte, error) {
	info := micro.Info{ServiceIdentity: s.identity, Type: micro.InfoResponseType, Description: s.description}
	for _, e := range s.endpoints {
		info.Endpoints = append(info.Endpoints, micro.EndpointInfo{Name: e.Name, Subject: e.Subject, QueueGroup: micro.DefaultQueueGroup})
	}
	return json.Marshal(info)
}

func (s *Service) stats() ([]byte, error) {
	stats := micro.Stats{ServiceIdentity: s.identity, Type: micro.StatsResponseType, Started: s.started}
	for _, e := range s.endpoints {
		stats.Endpoints = append(stats.Endpoints, &micro.EndpointStats{
			Name: e.Name, Subject: e.Subject, QueueGroup: micro.DefaultQueueGroup, NumRequests: int(e.requests.Load()),
		})
	}
	return json.Marshal(stats)
}
