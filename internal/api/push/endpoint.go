package push

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

const (
	deliveryTimeout = 15 * time.Second
	// maxAnswerBytes is how much of an answer is read, so that its connection can be used again.
	maxAnswerBytes = 64 << 10
	// shortestSecret is 24 bytes in base64, the least that Standard Webhooks allows.
	shortestSecret = 32
)

// Endpoint is where a subscriber receives notices, and the secrets that sign them.
type Endpoint struct {
	url     string
	signers []*standardwebhooks.Webhook
}

// NewEndpoint checks a subscriber's settings. Its errors begin with the key at fault, and repeat no value.
func NewEndpoint(address string, secrets []string) (Endpoint, error) {
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return Endpoint{}, errors.New("url must begin with https:// or http://")
	}
	errSecrets := errors.New(`secrets must list at least one key of 24 bytes or more in base64; make one with: echo "whsec_$(openssl rand -base64 32)"`)
	if len(secrets) == 0 {
		return Endpoint{}, errSecrets
	}
	endpoint := Endpoint{url: address}
	for _, secret := range secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil || len(strings.TrimPrefix(secret, "whsec_")) < shortestSecret {
			return Endpoint{}, errSecrets
		}
		endpoint.signers = append(endpoint.signers, signer)
	}
	return endpoint, nil
}

// deliver posts a notice once. It uses no http.Client, which would follow a redirect and drop the body.
func (e *Endpoint) deliver(ctx context.Context, transport http.RoundTripper, notice streams.FeedMessage) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(notice.Data))
	if err != nil {
		return err
	}
	if err := e.sign(request.Header, notice, time.Now()); err != nil {
		return err
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "opledger")
	answer, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode >= http.StatusOK { // After a 101 the body is the raw connection, which the timeout does not bound.
		_, _ = io.CopyN(io.Discard, answer.Body, maxAnswerBytes) // Only the status counts.
	}
	if answer.StatusCode < http.StatusOK || answer.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the subscriber answered %d", answer.StatusCode)
	}
	return nil
}

func (e *Endpoint) sign(header http.Header, notice streams.FeedMessage, now time.Time) error {
	// A sequence would not do as the id: a restored feed gives it to another notice.
	id := "msg_" + string(events.Sum(notice.Data))[:32]
	signatures := make([]string, len(e.signers))
	for i, signer := range e.signers {
		var err error
		if signatures[i], err = signer.Sign(id, now, notice.Data); err != nil {
			return err
		}
	}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return nil
}
