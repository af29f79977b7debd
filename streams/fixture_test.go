package streams

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/embedded"
)

// patience bounds waits that end at once when all is well.
const patience = time.Minute

var users = []string{"service", "support", "operator1", "operator2", "auditor", "projector", "ledger", "admin"}

// quiet keeps refusals that a test expects out of its output.
var quiet = nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})

func password(user string) string { return "test-" + user }

func TestMain(m *testing.M) {
	for _, user := range users {
		if err := os.Setenv(strings.ToUpper(user)+"_NATS_PASSWORD", password(user)); err != nil {
			panic(err)
		}
	}
	// A NATS server that stops while it sets up the queue's source waits 30 s for its own reply.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/nats-io/nats-server/v2/server.(*stream).trySetupSourceConsumer.func3"))
}

// store is an embedded server with the ledger's own connection to it.
type store struct {
	*Log
	server *embedded.Server
	nc     *nats.Conn
	// options start the same server again.
	options embedded.Options
}

func start(t testing.TB, options embedded.Options) store {
	t.Helper()
	if options.Listen == "" {
		options.Listen = "127.0.0.1:0"
	}
	if options.DataDir == "" {
		options.DataDir = t.TempDir()
	}
	server, err := embedded.Start(options)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	nc := connect(t, Connection{URL: server.URL()}, server.ConnectOption())
	options.Listen = strings.TrimPrefix(server.URL(), "nats://")
	return store{Log: open(t, nc), server: server, nc: nc, options: options}
}

func newStore(t testing.TB) store {
	t.Helper()
	return start(t, embedded.Options{}).setUp(t)
}

func (s store) setUp(t testing.TB) store {
	t.Helper()
	require.NoError(t, Setup(t.Context(), s.nc, 1))
	return s
}

// other returns the log as another process sees it.
func (s store) other(t testing.TB) *Log {
	t.Helper()
	return open(t, connect(t, Connection{URL: s.server.URL()}))
}

func connect(t testing.TB, c Connection, options ...nats.Option) *nats.Conn {
	t.Helper()
	nc, err := Connect(c, options...)
	require.NoError(t, err)
	t.Cleanup(nc.Close)
	return nc
}

func open(t testing.TB, nc *nats.Conn) *Log {
	log := Open(nc)
	t.Cleanup(log.Close)
	return log
}

func jetStream(t testing.TB, nc *nats.Conn) jetstream.JetStream {
	t.Helper()
	js, err := jetstream.New(nc)
	require.NoError(t, err)
	return js
}

// writeConfig returns a file that includes the shipped nats.conf and adds to it.
func writeConfig(t testing.TB, more string) string {
	t.Helper()
	dir := t.TempDir()
	shipped, err := os.ReadFile("../nats.conf")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nats.conf"), shipped, 0o600))
	return writeFile(t, dir, "node.conf", "include nats.conf\n"+more)
}

func writeFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// startCluster returns three nodes that are configured from nats.conf.
func startCluster(t testing.TB) []store {
	t.Helper()
	nodes := startNodes(t)
	require.NoError(t, Setup(t.Context(), nodes[0].nc, 0))
	return nodes
}

func startNodes(t testing.TB) []store {
	t.Helper()
	var nodes []store
	var routes []string
	var reserved []net.Listener
	for range 3 {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		reserved, routes = append(reserved, listener), append(routes, strconv.Quote("nats://"+listener.Addr().String()))
	}
	for i, listener := range reserved {
		require.NoError(t, listener.Close())
		nodes = append(nodes, start(t, embedded.Options{ConfigFile: writeConfig(t, fmt.Sprintf(
			"server_name: n%d\ncluster {name: ledger, listen: %q, routes: [%s]}", i, listener.Addr(), strings.Join(routes, ",")))}))
	}
	return nodes
}

func (s store) as(t testing.TB, user string, options ...nats.Option) *nats.Conn {
	t.Helper()
	return connect(t, Connection{URL: s.server.URL(), User: user, Password: password(user)}, options...)
}

func entity(n int) events.EntityID {
	return events.NewOperationID("test", events.OrderID(strconv.Itoa(n)), "payment", "", 0).Entity()
}

func record(id events.EntityID) events.Record {
	return events.Record{
		ID: randomToken() + randomToken(), Entity: id, Time: time.Unix(1_800_000_000, 0).UTC(), Actor: "service",
		Events: []events.Event{events.AttemptStarted{CallID: events.CallID{Step: events.StepExecute}, Attempt: 1}},
	}
}

func next(t testing.TB, tip Tip, id events.EntityID) Write {
	t.Helper()
	write, err := tip.Next(record(id))
	require.NoError(t, err)
	return write
}

// extend appends a record to an entity and returns its new tip.
func extend(t testing.TB, log *Log, tip Tip, id events.EntityID) Tip {
	t.Helper()
	write := next(t, tip, id)
	at, err := log.Append(t.Context(), write)
	require.NoError(t, err)
	return write.Tip(at[0])
}

// firstWrites returns one decision that begins the histories of several entities.
func firstWrites(t testing.TB, from, count int) []Write {
	t.Helper()
	writes := make([]Write, count)
	for i := range writes {
		r := record(entity(from + i))
		r.Continued = i < count-1
		var err error
		writes[i], err = Tip{}.Next(r)
		require.NoError(t, err)
	}
	return writes
}

func readAll(t testing.TB, log *Log) []Stored {
	t.Helper()
	last, err := log.Last(t.Context())
	require.NoError(t, err)
	var all []Stored
	require.NoError(t, log.Read(t.Context(), 0, last, func(batch []Stored) error {
		all = append(all, batch...)
		return nil
	}))
	return all
}

// background runs a loop until the test ends, or until the result is called.
func background(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(ctx); ctx.Err() == nil {
			t.Errorf("stopped early: %v", err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
		panic("unreachable")
	}
}

// follow returns the records that a follower visits, and fails on a batch that splits a decision.
func follow(t testing.TB, log *Log, after Sequence) <-chan Stored {
	seen := make(chan Stored, 10_000)
	background(t, func(ctx context.Context) error {
		return log.Follow(ctx, after, func(batch []Stored) error {
			if last := batch[len(batch)-1]; last.Record.Continued {
				return fmt.Errorf("a batch ends inside a decision, at %d", last.Sequence)
			}
			for _, stored := range batch {
				seen <- stored
			}
			return nil
		})
	})
	return seen
}

func settingsOf(stream string) jetstream.StreamConfig { return streamNamed(stream).config(1) }
