package streams

import (
	"context"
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

// pager fetches pages of the log by direct get, which needs no consumer. Any
// replica may answer, so a page can be short or empty, but never out of order.
//
// orbit.go's jetstreamext.GetBatch believes a stored header over the server's
// own of the same name, and reports a busy replica as one that is too old.
type pager struct {
	wire  *wire
	inbox string
	sub   *nats.Subscription
	asked uint64
}

func (p *pager) close() {
	if p.sub != nil {
		_ = p.sub.Unsubscribe() // It fails only on a closed connection.
	}
}

// fetch returns up to limit messages that directly follow a sequence.
func (p *pager) fetch(ctx context.Context, after, limit Sequence) ([]message, error) {
	reply, err := p.ask(after, limit)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var page []message
	for {
		msg, err := p.sub.NextMsgWithContext(ctx)
		if err != nil {
			return nil, classify(err)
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
		if Sequence(sequence) == after+Sequence(len(page))+1 {
			at, _ := time.Parse(time.RFC3339Nano, last(jetstream.TimeStampHeaer))
			page = append(page, message{
				Subject: last(jetstream.SubjectHeader), Sequence: sequence, Data: msg.Data, Time: at, batch: last(headerBatchID),
			})
		}
	}
}

func (p *pager) ask(after, limit Sequence) (reply string, err error) {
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
	return reply, classify(p.wire.nc.PublishRequest("$JS.API.DIRECT.GET."+streamLog, reply, request))
}

func endOfPage(msg *nats.Msg) error {
	if status := msg.Header.Get("Status"); status != "204" && status != "404" {
		return fmt.Errorf("%w: a read was answered with %s %s", ErrUnavailable, status, msg.Header.Get("Description"))
	}
	return nil
}

// fromLeader returns the message after a sequence when a replica would not:
// the replica is behind, or the record is lost. It returns none at the log's end.
func (p *pager) fromLeader(ctx context.Context, after Sequence) ([]message, error) {
	info, err := p.wire.info(ctx, streamLog)
	if err != nil || Sequence(info.State.LastSeq) <= after {
		return nil, err
	}
	next := uint64(after) + 1
	msg, found, err := p.wire.get(ctx, streamLog, query{Sequence: next})
	if err == nil && !found && p.wire.replicated() {
		if err = classify(pause(ctx, StepDown)); err == nil {
			msg, found, err = p.wire.get(ctx, streamLog, query{Sequence: next})
		}
	}
	if err != nil {
		return nil, err
	}
	if !found {
		// The two answers must come from one leader to prove a loss.
		again, err := p.wire.info(ctx, streamLog)
		if err != nil || again.State.LastSeq < next || leaderOf(again) != leaderOf(info) {
			return nil, err
		}
		msg = message{Sequence: next}
	}
	msg.batch = msg.header(headerBatchID)
	return []message{msg}, nil
}

func leaderOf(info jetstream.StreamInfo) string {
	if info.Cluster == nil {
		return ""
	}
	return info.Cluster.Leader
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
