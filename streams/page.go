package streams

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The bounds on one page of the log.
const (
	pageRecords = 1000
	pageBytes   = 2 << 20
)

// pager fetches pages of a stream by direct get, which needs no consumer. Any
// replica may answer, so a page can be short or empty, but never out of order.
//
// orbit.go's jetstreamext.GetBatch believes a stored header over the server's
// own of the same name, and reports a busy replica as one that is too old.
type pager struct {
	wire   *wire
	stream string
	// segments is set in place of stream for the log, whose pages end where a segment does.
	segments *segments
	begun    bool
	inbox    string
	sub      *nats.Subscription
	asked    uint64
}

func (p *pager) close() {
	if p.sub != nil {
		_ = p.sub.Unsubscribe() // It fails only on a closed connection.
	}
}

// fetch returns up to limit messages after a sequence. It leaves out those that the copy cannot read.
func (p *pager) fetch(ctx context.Context, after, limit Sequence) ([]message, error) {
	if p.segments != nil {
		return p.fetchLog(ctx, after, limit)
	}
	return p.fetchFrom(ctx, p.stream, after, limit)
}

func (p *pager) fetchFrom(ctx context.Context, stream string, after, limit Sequence) ([]message, error) {
	subject := "$JS.API.DIRECT.GET." + stream
	ctx, done := p.wire.await(ctx, subject, requestTimeout)
	defer done()
	reply, err := p.ask(subject, after, limit)
	if err != nil {
		return nil, err
	}
	var page []message
	for previous := "0"; ; {
		msg, err := p.sub.NextMsgWithContext(ctx)
		if err != nil {
			return nil, failure(ctx, err)
		}
		if msg.Subject != reply {
			continue // It answers a request that was given up.
		}
		// Stored headers come first, so the server's own are the last of their name.
		last := func(name string) string {
			if values := msg.Header[name]; len(values) > 0 {
				return values[len(values)-1]
			}
			return ""
		}
		sequence, err := strconv.ParseUint(last(jetstream.SequenceHeader), 10, 64)
		if err != nil {
			return page, endOfPage(msg)
		}
		// A message that went astray on the way must not pass for one that is missing.
		if last(jetstream.LastSequenceHeader) == previous && Sequence(sequence) > after {
			at, _ := time.Parse(time.RFC3339Nano, last(jetstream.TimeStampHeaer))
			page = append(page, message{Subject: last(jetstream.SubjectHeader), Sequence: sequence, Data: msg.Data, Time: at}.with(msg.Header))
			previous = last(jetstream.SequenceHeader)
		}
	}
}

// unbroken returns the part of a page that follows a sequence with nothing left out.
func unbroken(page []message, after Sequence) []message {
	for i, msg := range page {
		if Sequence(msg.Sequence) != after+Sequence(i)+1 {
			return page[:i]
		}
	}
	return page
}

// readable returns the next messages, up to a sequence, that can be read. The leader decides what is left out.
func (p *pager) readable(ctx context.Context, after, through Sequence) ([]message, error) {
	page, err := p.fetch(ctx, after, min(through-after, pageRecords))
	if page = unbroken(page, after); len(page) > 0 || errors.Is(err, ErrDenied) {
		return page, err
	}
	msg, found, err := p.following(ctx, after)
	if !found || Sequence(msg.Sequence) > through {
		return nil, err
	}
	return []message{msg}, nil
}

// fromAnyCopy looks for the messages that directly follow a sequence in a cluster's other copies.
func (p *pager) fromAnyCopy(ctx context.Context, after Sequence) ([]message, error) {
	// Each read goes to a copy at random, so this misses the one good copy of three once in 17,000 times.
	const tries = 24
	for range tries {
		page, err := p.fetch(ctx, after, minBatch)
		if page = unbroken(page, after); len(page) > 0 || err != nil {
			return page, err
		}
	}
	return nil, nil
}

func (p *pager) ask(subject string, after, limit Sequence) (reply string, err error) {
	if err := p.wire.connected(); err != nil {
		return "", err
	}
	if p.sub == nil {
		p.inbox = p.wire.nc.NewInbox() + "."
		if p.sub, err = p.wire.nc.SubscribeSync(p.inbox + "*"); err != nil {
			return "", classify(err)
		}
	}
	p.asked++
	reply = p.inbox + decimal(p.asked)
	request := fmt.Appendf(nil, `{"seq":%d,"batch":%d,"max_bytes":%d}`, after+1, limit, pageBytes)
	return reply, classify(p.wire.nc.PublishRequest(subject, reply, request))
}

func endOfPage(msg *nats.Msg) error {
	if status := msg.Header.Get("Status"); status != "204" && status != "404" {
		return fmt.Errorf("%w: a read was answered with %s %s", ErrUnavailable, status, msg.Header.Get("Description"))
	}
	return nil
}

// decodePage spreads a large page over the processors.
func decodePage(page []message) []Stored {
	const share = 64
	records := make([]Stored, len(page))
	workers := min(runtime.GOMAXPROCS(0), len(page)/share+1)
	decode := func(worker int) {
		for i := worker * len(page) / workers; i < (worker+1)*len(page)/workers; i++ {
			records[i] = page[i].decode()
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < workers; worker++ {
		others.Go(func() { decode(worker) })
	}
	decode(0)
	others.Wait()
	return records
}
