package push_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus/testutil"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/internal/api/push"
	"github.com/opledger/opledger/internal/health"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/embedded"
)

const (
	patience  = 45 * time.Second
	secret    = "whsec_YSBzZWNyZXQgb2YgYSB0ZXN0LCBsb25nIGVub3VnaA=="
	oldSecret = "whsec_dGhlIHNlY3JldCB0aGF0IGlzIGJlaW5nIHJldGlyZWQ="
)

type notice struct {
	OrderID string `json:"order_id"`
	Step    int    `json:"step"`
}

// world is a feed and its subscriber, who verifies each delivery with either secret.
type world struct {
	t       *testing.T
	conn    *nats.Conn
	feed    *streams.Subscriber
	monitor *health.Monitor
	url     string

	mu sync.Mutex
	// answer gives a delivery its status.
	answer   func(notice) int
	tried    map[notice][]string
	accepted []notice
}

func newStore(t *testing.T) *nats.Conn {
	t.Helper()
	server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	conn, err := streams.Connect(streams.Connection{}, server.ConnectOption())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := &world{t: t, tried: map[notice][]string{}, monitor: health.NewMonitor(slog.New(slog.DiscardHandler), time.Now)}
	w.answerWith(func(notice) int { return http.StatusNoContent })
	w.use(newStore(t))
	subscriber := httptest.NewServer(w)
	t.Cleanup(subscriber.Close)
	w.url = subscriber.URL
	return w
}

func (w *world) use(conn *nats.Conn) {
	require.NoError(w.t, streams.Setup(w.t.Context(), conn, 1))
	log := streams.Open(conn)
	w.t.Cleanup(log.Close)
	feed, err := log.Subscriber(streams.FeedOutcomes, "crm")
	require.NoError(w.t, err)
	w.conn, w.feed = conn, feed
}

func (w *world) answerWith(answer func(notice) int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answer = answer
}

func (w *world) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	for _, key := range []string{secret, oldSecret} {
		verifier, _ := standardwebhooks.NewWebhook(key)
		assert.NoError(w.t, verifier.Verify(body, r.Header))
	}
	var n notice
	assert.NoError(w.t, json.Unmarshal(body, &n))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tried[n] = append(w.tried[n], r.Header.Get("Webhook-Id"))
	assert.True(w.t, n.Step == 0 || slices.Contains(w.accepted, notice{n.OrderID, n.Step - 1}), "%v came before the one ahead of it was acknowledged", n)
	status := w.answer(n)
	if status < http.StatusMultipleChoices {
		w.accepted = append(w.accepted, n)
	}
	reply.Header().Set("Location", "/elsewhere")
	reply.WriteHeader(status)
}

func (w *world) announce(order string, steps ...int) {
	for _, step := range steps {
		data, _ := json.Marshal(notice{order, step})
		_, err := w.conn.Request("ledger.outcomes.succeeded.x", data, patience)
		require.NoError(w.t, err)
	}
}

// run starts a pusher, and returns it with a way to stop it.
func (w *world) run(change ...func(*push.Options)) (*push.Pusher, func()) {
	endpoint, err := push.NewEndpoint(w.url, []string{secret, oldSecret})
	require.NoError(w.t, err)
	options := push.Options{Feed: w.feed, Endpoint: endpoint, Loop: w.monitor.RemoteLoop("crm"), Timing: push.Timing{
		Poll: 5 * time.Millisecond, Takeover: 30 * time.Minute, FirstRetry: time.Millisecond, LastRetry: 10 * time.Millisecond,
	}}
	for _, each := range change {
		each(&options)
	}
	pusher := push.New(options)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { pusher.Run(ctx) })
	stop := func() { cancel(); running.Wait() }
	w.t.Cleanup(stop)
	return pusher, stop
}

func (w *world) await(holds func() bool) {
	w.t.Helper()
	require.Eventually(w.t, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return holds()
	}, patience, 2*time.Millisecond)
}

func (w *world) awaitLag(pusher *push.Pusher, notices uint64) {
	w.t.Helper()
	require.Eventually(w.t, func() bool {
		lag, err := pusher.Lag(context.Background())
		return err == nil && lag.Notices == notices && lag.Oldest.IsZero() == (notices == 0)
	}, patience, 2*time.Millisecond)
}

func (w *world) received() []notice {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.accepted)
}

func TestANoticeIsRetriedUnderOneIDAndHoldsUpOnlyItsOrder(t *testing.T) {
	w := newWorld(t)
	w.answerWith(func(n notice) int {
		if n.OrderID != "stuck" {
			return http.StatusOK
		}
		return []int{http.StatusInternalServerError, http.StatusFound, http.StatusGone}[len(w.tried[n])%3]
	})
	w.announce("stuck", 0, 1)
	w.announce("other", 0, 1, 2)
	pusher, _ := w.run()
	w.await(func() bool { return len(w.accepted) == 3 && len(w.tried[notice{"stuck", 0}]) > 3 })
	w.awaitLag(pusher, 2)
	require.NoError(t, testutil.CollectAndCompare(push.Pushers{"crm": pusher}, strings.NewReader(`
# HELP ledger_subscriber_lag_notices Notices that a subscriber has not acknowledged.
# TYPE ledger_subscriber_lag_notices gauge
ledger_subscriber_lag_notices{subscriber="crm"} 2
`), "ledger_subscriber_lag_notices"))
	require.ErrorContains(t, w.monitor.Statuses()[0].Err, "the subscriber answered")

	w.answerWith(func(notice) int { return http.StatusOK })
	w.awaitLag(pusher, 0)
	assert.Len(t, w.received(), 5)
	w.await(func() bool { return len(slices.Compact(w.tried[notice{"stuck", 0}])) == 1 })
}

func TestARestartRepeatsNothingAndKeepsWhatIsOpen(t *testing.T) {
	w := newWorld(t)
	w.answerWith(func(n notice) int {
		return map[bool]int{true: http.StatusBadGateway, false: http.StatusOK}[n.OrderID == "stuck"]
	})
	w.announce("stuck", 0)
	w.announce("other", 0)
	_, stop := w.run()
	w.await(func() bool { return len(w.accepted) == 1 })
	stop()

	w.answerWith(func(notice) int { return http.StatusOK })
	w.announce("stuck", 1)
	pusher, _ := w.run()
	w.awaitLag(pusher, 0)
	assert.Equal(t, []notice{{"other", 0}, {"stuck", 0}, {"stuck", 1}}, w.received())
}

func TestOneOfTwoLedgersPushes(t *testing.T) {
	w := newWorld(t)
	w.run()
	pusher, _ := w.run()
	for order := range 20 {
		w.announce(fmt.Sprint(order), 0, 1)
	}
	w.awaitLag(pusher, 0)
	assert.Len(t, w.received(), 40)
}

func TestTheTurnOfADeadLedgerIsTakenOver(t *testing.T) {
	w := newWorld(t)
	w.announce("A", 0)
	_, err := w.feed.Save(t.Context(), streams.Bookmark{Holder: "dead"})
	require.NoError(t, err)
	pusher, _ := w.run(func(o *push.Options) { o.Takeover = 100 * time.Millisecond })
	w.awaitLag(pusher, 0)
	assert.Contains(t, w.received(), notice{"A", 0})
}

// Ledgers that each believe themselves alone keep taking the turn from one another.
func TestOrderHoldsWhileLedgersFightOverTheTurn(t *testing.T) {
	w := newWorld(t)
	w.answerWith(func(n notice) int {
		return map[bool]int{true: http.StatusOK, false: http.StatusServiceUnavailable}[len(w.tried[n]) > 2]
	})
	for range 3 {
		w.run(func(o *push.Options) { o.Exclusive = true })
	}
	for step := range 5 {
		for order := range 8 {
			w.announce(fmt.Sprint(order), step)
		}
	}
	w.await(func() bool {
		return len(w.tried) == 40 && len(slices.DeleteFunc(slices.Clone(w.accepted), func(n notice) bool { return n.Step < 4 })) >= 8
	})
}

func TestANewSubscriberBeginsWhereItIsTold(t *testing.T) {
	w := newWorld(t)
	w.announce("shipped long ago", 0)
	since := time.Now()
	w.announce("new", 0)
	pusher, _ := w.run(func(o *push.Options) { o.Since = since })
	w.awaitLag(pusher, 0)
	assert.Equal(t, []notice{{"new", 0}}, w.received())
}

func TestABackupKeepsTheBookmark(t *testing.T) {
	w := newWorld(t)
	w.announce("A", 0)
	pusher, stop := w.run()
	w.awaitLag(pusher, 0)
	stop()
	w.announce("A", 1)
	backup, restored := filepath.Join(t.TempDir(), "backup"), newStore(t)
	require.NoError(t, streams.Backup(t.Context(), w.conn, backup))
	require.NoError(t, streams.Restore(t.Context(), restored, backup, 1))
	w.use(restored)
	pusher, _ = w.run()
	w.awaitLag(pusher, 0)
	assert.Equal(t, []notice{{"A", 0}, {"A", 1}}, w.received())
}

func TestABookmarkThatIsAheadOfALostFeedSkipsNothing(t *testing.T) {
	w := newWorld(t)
	w.announce("A", 0, 1, 2)
	pusher, stop := w.run()
	w.awaitLag(pusher, 0)
	stop()
	bookmark, err := w.feed.Bookmark(t.Context())
	require.NoError(t, err)

	w.use(newStore(t))
	bookmark.Revision = 0
	_, err = w.feed.Save(t.Context(), bookmark)
	require.NoError(t, err)
	w.announce("B", 0, 1, 2, 3)
	pusher, _ = w.run()
	w.awaitLag(pusher, 0)
	assert.Len(t, w.received(), 7)
}

func TestBadSettingsAreNamedAndNotRepeated(t *testing.T) {
	for want, settings := range map[string][]string{
		"url must":             {"shop.invalid/hook?token=hush", secret},
		"secrets must list":    {"http://127.0.0.1/"},
		"24 bytes or more":     {"http://127.0.0.1/", "whsec_hush"},
		"openssl rand -base64": {"http://127.0.0.1/", strings.Repeat("hush!", 10)},
	} {
		_, err := push.NewEndpoint(settings[0], settings[1:])
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hush")
	}
}
