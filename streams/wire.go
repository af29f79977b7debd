package streams

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// requestTimeout bounds each exchange with the server.
	requestTimeout = 5 * time.Second
	// maxBatchMessages is the server's default limit on an atomic batch.
	maxBatchMessages = 1000
	// maxBatchBytes bounds what is gathered into one batch.
	maxBatchBytes = 4 << 20
	// headerRoom is kept free in each message for its headers.
	headerRoom = 1024
	// storedOverhead is at least what a message's subject, headers and framing add on disk.
	storedOverhead = 384

	headerBatchID = "Nats-Batch-Id"
)

// localServer is a server that runs in this process. Package embedded has one.
type localServer interface {
	// Reserve fails, naming the limit, unless there is room for a number of bytes.
	Reserve(bytes int64) error
	// SyncFolder makes the names of a stream's files durable, which the server neglects.
	SyncFolder(stream string) error
	// StreamState returns a stream's counts, if the server is running and has it.
	StreamState(stream string) (jetstream.StreamState, bool)
	// Note keeps a few bytes outside the server's files, and LastNote returns them.
	Note(data []byte) error
	LastNote() []byte
}

// wire speaks the parts of JetStream's protocol that nats.go lacks or hides:
// atomic batches, and reads that only a stream's leader answers.
type wire struct {
	nc *nats.Conn
	// local is nil unless the server runs in this process.
	local localServer
	room  remoteRoom

	// staging keeps batches from interleaving, since the server limits the open ones.
	staging sync.Mutex
	prefix  string
	batches uint64
	limit   batchLimit
}

func newWire(nc *nats.Conn) *wire {
	w := &wire{nc: nc, prefix: randomToken()}
	w.local, _ = nc.Opts.InProcessServer.(localServer)
	return w
}

// response is what every JetStream reply may carry.
type response struct {
	Error *jetstream.APIError `json:"error"`
}

func (r response) refusal() error {
	if r.Error == nil {
		return nil
	}
	return r.Error
}

type refuser interface{ refusal() error }

// connected keeps a request from waiting in the reconnect buffer, from which
// it would be sent long after its caller had given up.
func (w *wire) connected() error {
	if !w.nc.IsConnected() {
		return fmt.Errorf("%w: not connected to NATS", ErrUnavailable)
	}
	return nil
}

func (w *wire) exchange(ctx context.Context, request *nats.Msg, reply refuser) error {
	if err := w.connected(); err != nil {
		return err
	}
	ctx, done := w.await(ctx, request.Subject, requestTimeout)
	defer done()
	answer, err := w.nc.RequestMsgWithContext(ctx, request)
	if err != nil {
		return failure(ctx, err)
	}
	if err := json.Unmarshal(answer.Data, reply); err != nil {
		return classify(err)
	}
	return classify(reply.refusal())
}

// denialCheck is how long a request waits before it looks whether it was denied.
const denialCheck = 250 * time.Millisecond

// await bounds the wait for the answer to a request on a subject. The server
// answers a denied one only with an error on the connection, which ends the wait too.
func (w *wire) await(ctx context.Context, subject string, patience time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	earlier := w.nc.LastError()
	denied := func() {
		//nolint:errorlint // Each denial is a new value, and an earlier one may have been mended since.
		if err := w.nc.LastError(); err != earlier && errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), `"`+subject+`"`) {
			cancel(fmt.Errorf("%w: the user may not publish to %s; give it the rights that this release's nats.conf has", ErrDenied, subject))
		}
	}
	soon := time.AfterFunc(denialCheck, denied)
	late := time.AfterFunc(patience, func() { denied(); cancel(context.DeadlineExceeded) })
	return ctx, func() { soon.Stop(); late.Stop(); cancel(nil) }
}

// failure classifies the error of a wait that await bounded.
func failure(ctx context.Context, err error) error {
	return classify(cmp.Or(context.Cause(ctx), err))
}

// call makes a request of the JetStream API.
func call[Request any](ctx context.Context, w *wire, verb, stream string, request Request, reply refuser) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return w.exchange(ctx, &nats.Msg{Subject: "$JS.API." + verb + "." + stream, Data: body}, reply)
}

func (w *wire) info(ctx context.Context, stream string) (jetstream.StreamInfo, error) {
	var reply struct {
		response
		jetstream.StreamInfo
	}
	if err := call(ctx, w, "STREAM.INFO", stream, struct{}{}, &reply); err != nil {
		return jetstream.StreamInfo{}, err
	}
	// A follower answers when there is no leader, and may be behind.
	if reply.Config.Replicas > 1 && (reply.Cluster == nil || reply.Cluster.Leader == "") {
		return jetstream.StreamInfo{}, fmt.Errorf("%w: stream %s has no leader", ErrUnavailable, stream)
	}
	return reply.StreamInfo, nil
}

// query selects one message of a stream.
type query struct {
	Sequence uint64 `json:"seq,omitempty"`
	LastOf   string `json:"last_by_subj,omitempty"`
	// NextOf selects a subject's first message from Sequence on.
	NextOf string `json:"next_by_subj,omitempty"`
	// Since replaces Sequence with that of the first message stored from then on.
	Since time.Time `json:"start_time,omitzero"`
}

// get asks a stream's leader for one message.
func (w *wire) get(ctx context.Context, stream string, q query) (message, bool, error) {
	var reply struct {
		response
		Message message `json:"message"`
	}
	err := call(ctx, w, "STREAM.MSG.GET", stream, q, &reply)
	if codeOf(err) == jetstream.JSErrCodeMessageNotFound {
		return message{}, false, nil
	}
	return reply.Message.parsed(), err == nil, err
}

// StepDown is the time that a cluster's deposed leader needs to hear of its successor: two heartbeats.
const StepDown = 2 * time.Second

// replicated reports whether a deposed leader may answer a read. It would call
// a record absent that its successor has, so an absence counts only if it lasts.
func (w *wire) replicated() bool { return w.nc.ConnectedClusterName() != "" }

// alone reports whether this process has the server to itself.
func (w *wire) alone() bool { return w.local != nil && !w.replicated() }

// copies returns the number of copies that a setting asks for. Unset, a cluster has three.
func (w *wire) copies(replicas int) int {
	if replicas == 0 && w.replicated() {
		return 3
	}
	return max(replicas, 1)
}

// store writes messages to one stream, all or none, and returns the last one's
// sequence once they are synced. It adds to their headers.
func (w *wire) store(ctx context.Context, messages ...*nats.Msg) (uint64, error) {
	return w.storeAfter(ctx, func() {}, messages)
}

// storeAfter is store, but calls staged once all messages except the last are sent.
func (w *wire) storeAfter(ctx context.Context, staged func(), messages []*nats.Msg) (uint64, error) {
	if err := w.connected(); err != nil {
		return 0, err
	}
	bytes, reserve := 0, w.room.Reserve
	if w.local != nil {
		reserve = w.local.Reserve
	}
	for _, msg := range messages {
		bytes += len(msg.Data) + storedOverhead
	}
	if err := reserve(int64(bytes)); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrFull, err)
	}
	if len(messages) > 1 {
		if err := w.stage(messages); err != nil {
			return 0, classify(err)
		}
	}
	staged()
	var ack struct {
		response
		jetstream.PubAck
	}
	switch err := w.exchange(ctx, messages[len(messages)-1], &ack); {
	case errors.Is(err, errBatchDropped):
		w.limit.refused(len(messages))
		return 0, err
	case err != nil:
		return 0, err
	case ack.Duplicate:
		return 0, errDuplicate
	case ack.Sequence < uint64(len(messages)):
		return 0, fmt.Errorf("%w: the reply is not a stream's acknowledgement", ErrUnavailable)
	case w.local != nil:
		return ack.Sequence, classify(w.local.SyncFolder(ack.Stream))
	}
	return ack.Sequence, nil
}

// stage marks messages as one atomic batch and sends all but the last, which commits it.
//
// orbit.go's jetstreamext would send it too, but it cannot keep batches from
// interleaving without also waiting for each one's sync. The server allows 50
// open batches, which a few ledgers would then use up.
func (w *wire) stage(messages []*nats.Msg) error {
	w.staging.Lock()
	defer w.staging.Unlock()
	w.batches++
	id := []string{w.prefix + strconv.FormatUint(w.batches, 36)}
	for i, msg := range messages {
		msg.Header[headerBatchID] = id
		msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		if i == len(messages)-1 {
			msg.Header.Set("Nats-Batch-Commit", "1")
		} else if err := w.nc.PublishMsg(msg); err != nil {
			return err
		}
	}
	return nil
}

// fits refuses a payload that the server would not take.
func (w *wire) fits(data []byte) error {
	if limit := int(w.nc.MaxPayload()) - headerRoom; limit > 0 && len(data) > limit {
		return fmt.Errorf("%w: a message of %d bytes is over the server's limit of %d", ErrInvalid, len(data), limit)
	}
	return nil
}

func decimal[N ~uint64](n N) string { return strconv.FormatUint(uint64(n), 10) }
