package streams

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	intentsConsumer = "ledger"
	// intentAckWait is how long a dead ledger keeps its intents from the others.
	intentAckWait = 10 * time.Second
	// intentPull bounds one request for intents, and so how long a lost one goes unnoticed.
	intentPull = 2 * time.Second
)

// Published is an intent from the work queue. It is delivered again, to any
// ledger, until it is acknowledged. Each delivery needs an Ack or a Retry.
type Published struct {
	// Source is the subject's end, and MessageID the publisher's Nats-Msg-Id, if any.
	Source, MessageID string
	// Sequence is the message's place in the queue. It is the same in every delivery.
	Sequence uint64
	// Deliveries counts this delivery and those before it.
	Deliveries uint64
	// At is when the server took it.
	At   time.Time
	Data []byte
	// Trace is the publisher's W3C traceparent, if any.
	Trace string

	msg  jetstream.Msg
	held *heldIntents
}

// Ack removes the intent from the queue.
func (p Published) Ack() error {
	defer p.held.release(p.msg)
	return classify(p.msg.Ack())
}

// Retry has the intent delivered again after a time. Meanwhile it holds up no other.
func (p Published) Retry(after time.Duration) error {
	defer p.held.release(p.msg)
	return classify(p.msg.NakWithDelay(after))
}

// Intents hands published intents to handle, one call at a time, with at most
// maxInFlight of them unanswered. It waits through outages, and returns when
// the context ends or the connection is closed.
func (l *Log) Intents(ctx context.Context, maxInFlight int, handle func(Published)) error {
	held := &heldIntents{limit: max(maxInFlight, 1), messages: map[jetstream.Msg]struct{}{}}
	ctx, cancel := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	defer keeper.Wait()
	defer cancel()
	keeper.Go(func() { held.keepAlive(ctx) })
	for {
		// Intents that wait for a retry count as pending, so the server sets no limit on those.
		consumer, err := l.consumer(ctx, streamIntents, jetstream.ConsumerConfig{
			Durable: intentsConsumer, AckWait: intentAckWait, MaxAckPending: -1,
		})
		if err != nil {
			l.report("intents", err)
		}
		for err == nil {
			err = held.pull(ctx, consumer, handle)
			l.report("intents", err)
		}
		if ctx.Err() == nil && l.wire.nc.IsClosed() {
			return classify(err)
		}
		if err := pause(ctx, retryPause); err != nil {
			return err
		}
	}
}

// QueuedBefore reports whether an intent published before a sequence is still unanswered.
func (l *Log) QueuedBefore(ctx context.Context, sequence uint64) (bool, error) {
	info, err := l.wire.info(ctx, streamIntents)
	return info.State.Msgs > 0 && info.State.FirstSeq < sequence, err
}

// heldIntents are the deliveries that the handler has yet to answer.
type heldIntents struct {
	limit int

	mu       sync.Mutex
	messages map[jetstream.Msg]struct{}
	released signal
}

// pull asks for as many intents as there is room for, and hands them over as they come.
func (h *heldIntents) pull(ctx context.Context, consumer jetstream.Consumer, handle func(Published)) error {
	room, err := h.room(ctx)
	if err != nil {
		return err
	}
	if limit := consumer.CachedInfo().Config.MaxRequestBatch; limit > 0 {
		room = min(room, limit)
	}
	pulling, cancel := context.WithTimeout(ctx, intentPull)
	defer cancel()
	batch, err := consumer.Fetch(room, jetstream.FetchContext(pulling))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		meta, err := msg.Metadata()
		if err != nil {
			continue // It is not a stream's message.
		}
		h.mu.Lock()
		h.messages[msg] = struct{}{}
		h.mu.Unlock()
		handle(Published{
			Source: strings.TrimPrefix(msg.Subject(), prefixIntents), MessageID: msg.Headers().Get(jetstream.MsgIDHeader),
			Sequence: meta.Sequence.Stream, Deliveries: meta.NumDelivered, At: meta.Timestamp, Data: msg.Data(), Trace: traceOf(msg), msg: msg, held: h,
		})
	}
	// A pull that outlasts its time has only found nothing.
	if err := batch.Error(); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

// traceOf accepts any spelling of the header, since NATS keeps the publisher's.
func traceOf(msg jetstream.Msg) string {
	for name, values := range msg.Headers() {
		if strings.EqualFold(name, "traceparent") && len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

func (h *heldIntents) room(ctx context.Context) (int, error) {
	for ctx.Err() == nil {
		h.mu.Lock()
		room, released := h.limit-len(h.messages), h.released.next()
		h.mu.Unlock()
		if room > 0 {
			return room, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
	return 0, ctx.Err()
}

func (h *heldIntents) release(msg jetstream.Msg) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.messages, msg)
	h.released.raise()
}

// keepAlive stops the server from delivering again what is still being worked on.
func (h *heldIntents) keepAlive(ctx context.Context) {
	for pause(ctx, intentAckWait/3) == nil {
		h.mu.Lock()
		messages := slices.Collect(maps.Keys(h.messages))
		h.mu.Unlock()
		for _, msg := range messages {
			_ = msg.InProgress() // At worst the intent is delivered twice.
		}
	}
}
