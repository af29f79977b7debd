// Package ledger carries out the aggregate's decisions: it loads an order,
// decides, appends, and calls the provider. It starts no goroutine and owns no
// timer, so the engine and the simulator run the very same code.
package ledger

import (
	"context"
	cryptorand "crypto/rand"
	"math/rand/v2"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// Log is the part of streams.Log that decisions need.
type Log interface {
	Append(ctx context.Context, writes ...streams.Write) ([]streams.Sequence, error)
	Load(ctx context.Context, entity events.EntityID, after streams.Tip) ([]streams.Stored, error)
	Latest(ctx context.Context, entity events.EntityID) (streams.Stored, bool, error)
}

// Clock is the ledger's only source of time.
type Clock interface {
	Now() time.Time
	Sleep(ctx context.Context, d time.Duration) error
}

// Index is a fold of the whole log, which may lag behind it.
type Index interface {
	// Watches reports whether an entity's last record has a Watch.
	Watches(entity events.EntityID) bool
	// Forgotten returns the operations with a tag that a Watch names as forgotten, in any order and perhaps repeated.
	Forgotten(tag events.OrderTag) []events.OperationID
	// Lookup finds a payment, or the operation that sent a technical cancel, by its provider reference. It returns "" if there is none.
	Lookup(ctx context.Context, account events.AccountName, ref events.Reference) (events.OperationID, error)
}

// Commit is a stored decision.
type Commit struct {
	Caller    Caller
	Writes    []streams.Write
	Sequences []streams.Sequence
	// Order is the order after the decision, if the decision was about one.
	Order *aggregate.Order
}

// Account is a provider account, ready to be called.
type Account struct {
	Provider providers.Provider
	// Transport carries attempts, and Reads carries queries.
	Transport, Reads providers.Transport
	Policy           aggregate.Policy
	// InitialBackoff and MaxBackoff bound the wait between attempts.
	InitialBackoff, MaxBackoff time.Duration
	// Gate is optional: without one, the account is never down.
	Gate Gate
}

// Config is what a Ledger is made of. Clock, Random, Entropy and Committed are optional.
type Config struct {
	Namespace events.Namespace
	// NewStore is the id that Claim gives a store without records.
	NewStore events.StoreID
	Accounts map[events.AccountName]Account
	Log      Log
	Index    Index
	// AwaitIndex, if not nil, returns once the Index has every record that the log has now.
	AwaitIndex func(context.Context) error
	Clock      Clock
	Random     func() uint64
	// Keys holds the data keys, and Entropy fills a new one's secret.
	Keys    KeyStore
	Entropy func([]byte) (int, error)
	// KeepPersonalData is how long personal data stays readable, or zero for ever.
	KeepPersonalData time.Duration
	// Committed is told of every decision that this process stored. It must not call the ledger.
	Committed func(Commit)
	// Inconsistent, if not nil, is told of a history that can be loaded and yet does not fit its order.
	Inconsistent func(events.EntityID, error)
	// Unlocked lets this process's writers to an entity race. Taking turns only
	// spares conflicts, and a simulation shows that the log's guard is enough.
	Unlocked bool
	// LostBefore, on a process that has the log to itself, is its start: an
	// attempt from before then has nobody left to record its result.
	LostBefore time.Time
}

// Caller is on whose behalf the ledger acts.
type Caller struct {
	Actor events.Actor
	// Trace is a valid W3C traceparent, or empty.
	Trace string
	// MoneyOut means that NATS has let the caller use a subject for transfers and payouts.
	MoneyOut bool
	// Background means that nobody is waiting for the outcome.
	Background bool
	// Waits means that the caller keeps its request open for the outcome.
	Waits bool
	// PublishedAt is when a published intent entered the queue. Its send_within counts from then.
	PublishedAt time.Time
}

// View is an operation within its order, as of a position in the log.
type View struct {
	Order     *aggregate.Order
	Operation *aggregate.Operation
	Sequence  streams.Sequence
}

// cachedOrders holds about 25 MiB of ordinary orders.
const cachedOrders = 8192

// Ledger is safe for concurrent use, and any number may share one log.
type Ledger struct {
	// config.Namespace becomes identity.Space() in Claim.
	config   Config
	identity events.Identity
	locks    Locks
	dataKeys atomic.Pointer[DataKeys]
	// orders caches a snapshot under the id of each of its operations.
	orders *lru.Cache[events.OperationID, *snapshot]
	// keptLately spares the read of a long history of unmatched evidence.
	keptLately *lru.Cache[keptID, struct{}]
	recoveries atomic.Pointer[recoveries]
}

// New returns a ledger. It does no I/O; call Claim before anything else.
func New(config Config) *Ledger {
	if config.Clock == nil {
		config.Clock = SystemClock{}
	}
	if config.Entropy == nil {
		config.Entropy = cryptorand.Read
	}
	if config.Random == nil {
		config.Random = rand.Uint64
	}
	orders, _ := lru.New[events.OperationID, *snapshot](cachedOrders) // Only a size below one fails.
	keptLately, _ := lru.New[keptID, struct{}](rememberedKept)
	return &Ledger{config: config, identity: events.Identity{Namespace: config.Namespace, Store: config.NewStore}, orders: orders, keptLately: keptLately}
}

// Policy returns an account's policy: the zero one if it is not configured.
func (l *Ledger) Policy(account events.AccountName) aggregate.Policy {
	return l.config.Accounts[account].Policy
}

// Reads returns the transport of an account's read-only requests.
func (l *Ledger) Reads(account events.AccountName) providers.Transport {
	return l.config.Accounts[account].Reads
}

// now is wall time, since the monotonic clock stops while a machine is suspended.
func (l *Ledger) now() time.Time { return l.config.Clock.Now().UTC().Truncate(time.Millisecond) }

// SystemClock is the machine's clock.
type SystemClock struct{}

// Now returns the current time.
func (SystemClock) Now() time.Time { return time.Now() }

// Sleep waits for a time, or until the context ends.
func (SystemClock) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
