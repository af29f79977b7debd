// Package engine runs a ledger: it follows the log, times the work that falls
// due, paces each account and announces outcomes.
// It decides nothing about money; package ledger does.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/health"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/archive"
)

// Account is a provider account and its limits. The engine makes its transports.
type Account struct {
	ledger.Account
	// Rate is in requests a second, and Concurrency in requests under way.
	Rate, Concurrency int
	// Unverified, if not nil, keeps every request off the wire for as long as it gives a cause.
	Unverified func() events.Trouble
}

// Options configures an Engine. Clock, Health and Observer are optional.
type Options struct {
	Namespace events.Namespace
	// NewStore is the id for a store that has no records yet.
	NewStore events.StoreID
	Health   *health.Monitor
	Accounts map[events.AccountName]Account
	Log      *streams.Log
	// Archive is the one that Log uses, or nil.
	Archive *archive.Archive
	// RollAt is the number of records at which a segment is closed and archived.
	RollAt uint64
	// Keys and KeepPersonalData are as in ledger.Config.
	Keys             ledger.KeyStore
	KeepPersonalData time.Duration
	Logger           *slog.Logger
	Clock            ledger.Clock
	Observer         Observer
	// StoreFailed, if not nil, yields an error when the embedded server cannot go on.
	StoreFailed <-chan error
	// Exclusive means that no other ledger outlives this one, as with the embedded server.
	Exclusive bool
}

// Observer is told what this process does, for metrics. It must not block.
type Observer interface {
	Committed(commit ledger.Commit)
	// Submitted is told the result of each intent that could be read.
	Submitted(intent events.Intent, result ledger.Submission, err error)
	Appended(took time.Duration, err error)
}

// maxAnnouncements bounds the reports that wait for a download.
const maxAnnouncements = 64

// ErrStopping refuses work once a shutdown has begun.
var ErrStopping = fmt.Errorf("the ledger is shutting down: %w", streams.ErrUnavailable)

// Engine is a running ledger.
type Engine struct {
	*ledger.Ledger
	options    Options
	transports []*providers.HTTPTransport
	lanes      map[events.AccountName]*lane
	// chores takes the work that calls no configured account.
	chores *lane
	timers *timers
	// due is told how each piece of due work ended. A full disk fails it on every node alike.
	due        *health.Loop
	board      *board
	checked    checkedLog
	references *references
	waiters    waiters
	// refreshing makes the callers who refresh one operation take turns.
	refreshing    ledger.Locks
	announcements chan ledger.Announcement
	slowLoads     chan events.OperationID

	// taking ends when a shutdown begins, and working when it gives up on what is under way.
	taking, working       context.Context
	stopTaking, stopWork  context.CancelFunc
	takers, workers       sync.WaitGroup
	failed                chan error
	longestAttemptTimeout time.Duration
}

// New builds an engine. It does no I/O.
func New(options Options) *Engine {
	if options.Clock == nil {
		options.Clock = ledger.SystemClock{}
	}
	if options.Health == nil {
		options.Health = health.NewMonitor(options.Logger, options.Clock.Now)
	}
	e := &Engine{
		options: options, lanes: map[events.AccountName]*lane{}, chores: newLane(choreRate, choreConcurrency),
		timers: newTimers(), board: newBoard(), references: newReferences(options.Archive), failed: make(chan error, 1),
		announcements: make(chan ledger.Announcement, maxAnnouncements), slowLoads: make(chan events.OperationID, maxSlowLoads),
	}
	e.due = options.Health.RemoteLoop("due work")
	e.working, e.stopWork = context.WithCancel(context.Background())
	e.taking, e.stopTaking = context.WithCancel(e.working)
	e.checked = checkedLog{options.Log, e.board, options.Logger, e.slowLoads}
	core := ledger.Config{
		Keys: options.Keys, KeepPersonalData: options.KeepPersonalData, AwaitIndex: e.AwaitFollower,
		Namespace: options.Namespace, NewStore: options.NewStore, Accounts: map[events.AccountName]ledger.Account{},
		Log: e.checked, Inconsistent: e.checked.quarantine, Index: index{e.board, e.references}, Committed: e.committed, Clock: options.Clock,
	}
	if options.Observer != nil {
		core.Log = observedLog{core.Log, options.Observer}
	}
	if options.Exclusive {
		core.LostBefore = options.Clock.Now().Truncate(time.Millisecond)
	}
	for name, account := range options.Accounts {
		transport := providers.NewHTTPTransport(account.Concurrency)
		e.transports = append(e.transports, transport)
		e.lanes[name] = newLane(account.Rate, account.Concurrency)
		e.longestAttemptTimeout = max(e.longestAttemptTimeout, account.Policy.Timeout)
		account.Transport = whenVerified{transport, account.Unverified}
		account.Reads = paced{e.lanes[name], account.Transport}
		e.lanes[name].gate = e.newGate(name, account.Account, e.lanes[name])
		account.Gate = laneGate{e.lanes[name].gate, e.lanes[name], options.Clock}
		core.Accounts[name] = account.Account
	}
	e.Ledger = ledger.New(core)
	return e
}

// Start returns once the engine knows all open work and has begun on it. Call Stop even if it fails.
func (e *Engine) Start(ctx context.Context) error {
	e.options.Log.Report(e.reportLoop)
	// First, since nothing may be written to a log that has lost its end.
	if err := e.options.Log.Guard(ctx); err != nil {
		return err
	}
	if err := e.CheckOwnHistories(ctx); err != nil {
		return err
	}
	if err := e.Claim(ctx); err != nil {
		return err
	}
	if was, err := e.RaiseFormat(ctx); err != nil {
		return err
	} else if was < events.Format {
		e.options.Logger.Info("store upgraded", "from_format", was, "to_format", events.Format)
	}
	if err := e.noticeLoss(ctx); err != nil {
		return err
	}
	for _, feed := range feeds {
		e.run(e.working, &e.workers, func(ctx context.Context) error { return e.options.Log.Relay(feed).Run(ctx, NoticesFor(feed)) })
	}
	if err := e.catchUp(ctx); err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	e.run(e.working, &e.workers, e.follow)
	e.run(e.working, &e.workers, e.watchStore)
	e.run(e.working, &e.workers, e.checkStore)
	e.run(e.working, &e.workers, e.checkpointRegularly)
	e.run(e.taking, &e.takers, func(ctx context.Context) error { return e.timers.run(ctx, e.options.Clock, e.enqueue) })
	for name, lane := range e.lanes {
		e.Go(func(ctx context.Context) error { return e.keepGate(ctx, name, lane) })
	}
	if e.options.Archive != nil {
		e.Go(e.keepRolling)
	}
	e.Go(e.watchMemory)
	e.Go(e.finishLoads)
	e.Go(e.traceDamage)
	for _, lane := range e.allLanes() {
		e.run(e.taking, &e.takers, func(ctx context.Context) error { return lane.dispatch(ctx, e.advance) })
	}
	return nil
}

// Go runs a loop that brings the engine work. Its context ends when a shutdown
// begins, which waits for it. An error before then fails the engine.
func (e *Engine) Go(loop func(context.Context) error) { e.run(e.taking, &e.takers, loop) }

// Announcements yields the reports to download. One is offered again until Download has succeeded.
func (e *Engine) Announcements() <-chan ledger.Announcement { return e.announcements }

// Health returns the monitor of the process's loops.
func (e *Engine) Health() *health.Monitor { return e.options.Health }

// Failed yields an error if the engine cannot go on.
func (e *Engine) Failed() <-chan error { return e.failed }

// Stop starts no more attempts, lets those under way record their results,
// announces what is left and saves a checkpoint. The context cuts that short.
func (e *Engine) Stop(ctx context.Context) error {
	const grace = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, e.longestAttemptTimeout+grace)
	defer cancel()
	defer context.AfterFunc(ctx, e.stopWork)()
	e.stopTaking()
	e.takers.Wait()
	var err error
	for _, lane := range e.allLanes() {
		err = errors.Join(err, lane.drain(ctx))
	}
	if err == nil && e.board.caughtUp() {
		closing, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		// The next start, or another ledger, does what is left, so a stop during an election or an outage is a clean one.
		if err := e.finalCheckpoint(closing); err != nil {
			e.options.Logger.Warn("stopping without a checkpoint", "error", err)
		}
	}
	e.stopWork()
	e.workers.Wait()
	for _, transport := range e.transports {
		transport.Close()
	}
	return err
}

func (e *Engine) run(ctx context.Context, group *sync.WaitGroup, loop func(context.Context) error) {
	group.Go(func() {
		if err := loop(ctx); err != nil && ctx.Err() == nil {
			select {
			case e.failed <- err:
			default:
			}
		}
	})
}

func (e *Engine) allLanes() []*lane {
	all := []*lane{e.chores}
	for _, lane := range e.lanes {
		all = append(all, lane)
	}
	return all
}
