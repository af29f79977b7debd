// Package push delivers a feed to a subscriber's URL, signed by Standard Webhooks.
//
// A notice is sent only once every earlier one of its order is acknowledged. That
// holds whichever ledger sends it, so the turns that ledgers take only spare the
// subscriber repeats: a ledger that is frozen and replaced can do no harm.
package push

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/opledger/opledger/internal/health"
	"github.com/opledger/opledger/streams"
)

// standbyPolls is how many polls pass between looks at another ledger's bookmark.
const standbyPolls = 10

// Timing paces a pusher. Zero values have their defaults.
type Timing struct {
	// Poll is how often the feed is read and the bookmark saved.
	Poll time.Duration
	// Takeover is how long a bookmark may stay unsaved before another ledger takes its turn.
	Takeover time.Duration
	// FirstRetry doubles up to LastRetry.
	FirstRetry, LastRetry time.Duration
}

// Options configures a pusher.
type Options struct {
	Feed     *streams.Subscriber
	Endpoint Endpoint
	// Since is where a subscriber with no bookmark begins. Zero is the feed's beginning.
	Since time.Time
	// Exclusive means that no other ledger can be running on this store.
	Exclusive bool
	Loop      *health.Loop
	Timing
}

// Pusher pushes one feed to one subscriber.
type Pusher struct {
	options   Options
	holder    string
	endpoint  atomic.Pointer[Endpoint]
	transport *http.Transport
}

// New returns a pusher that is not running yet.
func New(options Options) *Pusher {
	t := &options.Timing
	t.Poll, t.Takeover = cmp.Or(t.Poll, 100*time.Millisecond), cmp.Or(t.Takeover, 15*time.Second)
	t.FirstRetry, t.LastRetry = cmp.Or(t.FirstRetry, time.Second), cmp.Or(t.LastRetry, time.Minute)
	p := &Pusher{options: options, holder: rand.Text(), transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: maxSending, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxAnswerBytes,
	}}
	p.SetEndpoint(options.Endpoint)
	return p
}

// SetEndpoint applies to the next delivery.
func (p *Pusher) SetEndpoint(endpoint Endpoint) { p.endpoint.Store(&endpoint) }

// Run pushes, or stands by for the ledger that does, until the context ends.
func (p *Pusher) Run(ctx context.Context) {
	defer p.transport.CloseIdleConnections()
	var seen uint64
	changed := time.Now()
	for look := time.Tick(standbyPolls * p.options.Poll); ctx.Err() == nil; {
		bookmark, err := p.options.Feed.Bookmark(ctx)
		if err == nil && bookmark.Revision != seen {
			seen, changed = bookmark.Revision, time.Now()
		}
		free := bookmark.Holder == "" || bookmark.Holder == p.holder || p.options.Exclusive || time.Since(changed) > p.options.Takeover
		if err == nil && free {
			err = p.takeTurn(ctx, bookmark)
		}
		if errors.Is(err, streams.ErrConflict) {
			err = nil // Another ledger has the turn.
		}
		if ctx.Err() == nil {
			p.options.Loop.Report(err)
		}
		select {
		case <-look:
		case <-ctx.Done():
		}
	}
}

func (p *Pusher) align(ctx context.Context, bookmark streams.Bookmark) (streams.Bookmark, error) {
	if bookmark.Revision == 0 {
		bookmark.Time = p.options.Since
	}
	return p.options.Feed.Align(ctx, bookmark)
}

// Lag is what a subscriber has yet to acknowledge.
type Lag struct {
	Notices uint64
	// Oldest is when the first of them was written, and zero if there is none.
	Oldest time.Time
}

// Lag goes by the saved bookmark, so every ledger gives the same answer.
func (p *Pusher) Lag(ctx context.Context) (Lag, error) {
	feed := p.options.Feed
	bookmark, err := feed.Bookmark(ctx)
	if err == nil {
		bookmark, err = p.align(ctx, bookmark)
	}
	if err != nil {
		return Lag{}, err
	}
	acknowledged := bookmark.Through
	if len(bookmark.Open) > 0 {
		acknowledged = bookmark.Open[0] - 1
	}
	oldest, found, err := feed.After(ctx, acknowledged)
	if !found {
		return Lag{}, err
	}
	last, err := feed.Last(ctx)
	return Lag{Notices: max(last, bookmark.Through) - bookmark.Through + uint64(len(bookmark.Open)), Oldest: oldest.Time}, err
}
