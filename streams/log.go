package streams

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// Log is the ledger's history and the feeds derived from it. It is safe for concurrent use.
type Log struct {
	wire   *wire
	recent *tail
	queue  appendQueue
	relays map[Feed]*Relay

	segments *segments
	// rolling belongs to whoever finishes a roll, and archiving to whoever begins one or tidies up after it.
	rolling, archiving turn
	// retired is the last head before whose previous segment no stream is left. archiving guards it.
	retired int
	now     func() time.Time

	witness *witness
	faults  faults
	// checking belongs to whoever drains the queue.
	checking       pager
	secondOpinions secondOpinions
	// readsMarks is set where the user may read the marks though it is no ledger.
	readsMarks bool
	report     func(loop string, err error)

	// life ends when the log is closed.
	life    context.Context
	end     context.CancelFunc
	writing sync.WaitGroup
}

// Open returns the log that a connection reaches. It does no I/O.
func Open(nc *nats.Conn) *Log {
	l := &Log{wire: newWire(nc), recent: newTail(), relays: map[Feed]*Relay{}, report: func(string, error) {}}
	l.segments, l.rolling, l.archiving, l.now = newSegments(l.wire), newTurn(), newTurn(), time.Now
	l.witness, l.checking = &witness{wire: l.wire, segments: l.segments}, l.pager()
	l.life, l.end = context.WithCancel(context.Background())
	for _, feed := range Feeds() {
		l.relays[feed] = &Relay{log: l, writer: feedWriter{wire: l.wire, feed: feed}}
	}
	return l
}

// Report has the log tell how each round of its loops ends, since they wait
// through failures. Call it before any of them starts.
func (l *Log) Report(to func(loop string, err error)) { l.report = to }

// UseClock has the records of a roll take their time from the ledger's clock. Call it before anything else.
func (l *Log) UseClock(now func() time.Time) { l.now = now }

// Close fails the appends that are still waiting. It leaves the connection open.
func (l *Log) Close() {
	l.queue.close()
	l.end()
	l.writing.Wait()
	l.checking.close()
}

// Last returns the sequence of the log's last record, or zero if it has none.
func (l *Log) Last(ctx context.Context) (Sequence, error) {
	held, err := l.segments.extent(ctx, "")
	return Sequence(held.Last), err
}

// retryPause separates attempts to reach a server that is not answering.
const retryPause = 200 * time.Millisecond

// pause waits for a time, unless the context ends first.
func pause(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
		return nil
	}
}

// randomToken returns 50 random bits that are safe in a subject.
func randomToken() string { return rand.Text()[:10] }
