package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const (
	deliveryTimeout = 10 * time.Second
	deliveryPoll    = 20 * time.Millisecond
	// Retries are far quicker than the providers' own, so that a test need not move the clock for them.
	retryFirst = 100 * time.Millisecond
	retryMax   = 5 * time.Second
)

// SetWebhookURL tells Run where to post a provider's webhooks, those already waiting included. An empty address
// stops that. Credentials in the address are sent as basic authentication.
func (s *Sandbox) SetWebhookURL(provider Provider, address string) error {
	if err := provider.validate(); err != nil {
		return err
	}
	parsed, err := url.Parse(address)
	if address != "" && (err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
		return fmt.Errorf("%w: a webhook address must be an http or https URL", ErrInvalid)
	}
	s.lock()
	defer s.mu.Unlock()
	s.account(provider).outbox.url = address
	return nil
}

// Run posts webhooks, one at a time for each provider, until ctx ends. It retries any that get no 2xx answer.
func (s *Sandbox) Run(ctx context.Context) {
	client := &http.Client{
		Transport: &http.Transport{}, Timeout: deliveryTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	var lanes sync.WaitGroup
	for _, provider := range []Provider{Stripe, Adyen} {
		lanes.Go(func() { s.deliverAll(ctx, client, provider) })
	}
	lanes.Wait()
}

func (s *Sandbox) deliverAll(ctx context.Context, client *http.Client, provider Provider) {
	o := &s.account(provider).outbox
	for ctx.Err() == nil {
		next, address := s.nextDelivery(o)
		if next == nil {
			select {
			case <-o.wake:
			case <-time.After(deliveryPoll):
			case <-ctx.Done():
			}
			continue
		}
		accepted := post(ctx, client, address, s.sign(provider, next.value))
		s.finishDelivery(provider, next, accepted)
		if !accepted {
			pause(ctx, deliveryPoll) // A receiver that is down must not cost a whole core.
		}
	}
}

func (s *Sandbox) nextDelivery(o *outbox) (*scheduled[delivery], string) {
	s.lock()
	defer s.mu.Unlock()
	if o.url == "" || s.webhooks.holding || o.blockedUntil.After(s.clock.now) || !o.queue.due(s.clock.now) {
		return nil, ""
	}
	o.posting++
	return o.queue.take(), o.url
}

func (s *Sandbox) finishDelivery(provider Provider, entry *scheduled[delivery], accepted bool) {
	s.lock()
	defer s.mu.Unlock()
	o, d, now := &s.account(provider).outbox, &entry.value, s.clock.now
	o.posting--
	if accepted {
		return
	}
	if d.failures == 0 {
		d.firstFailure = now
	}
	retryAt := now.Add(min(retryFirst<<min(d.failures, 10), retryMax))
	d.failures++
	switch failing := now.Sub(d.firstFailure); {
	case provider == Stripe && failing < 3*day:
		o.queue.add(retryAt, *d)
	case provider == Adyen && failing < 30*day:
		// At Adyen one failing webhook holds up all the others.
		o.blockedUntil = retryAt
		o.queue.put(entry)
	default:
		s.truth.totals.WebhooksDiscarded++
	}
}

func post(ctx context.Context, client *http.Client, address string, hook Webhook) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(hook.Body))
	if err != nil {
		return false
	}
	request.Header = hook.Header
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, requestBytesMax)) // Reading lets the connection be reused.
	return response.StatusCode/100 == 2
}
