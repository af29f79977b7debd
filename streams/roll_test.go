package streams

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/archive"
	"github.com/opledger/opledger/streams/embedded"
)

// rolling is a store that has an identity and an archive.
type rolling struct {
	store
	archiveDir string
}

var testOrigin = events.LedgerInitialized{Namespace: "test", Format: events.Format}

func newRolling(t *testing.T, s store) rolling {
	t.Helper()
	first := record(events.NewEntityID(events.EntityLedger))
	first.Events = []events.Event{testOrigin}
	must(s.Append(t.Context(), must(Tip{}.Next(first))))
	return rolling{s, t.TempDir()}
}

func openArchive(t *testing.T, dir string) *archive.Archive {
	a := archive.Open(archive.Directory(dir), t.TempDir())
	t.Cleanup(a.Close)
	return a
}

// reading gives a log the archive, with an index of its own.
func (r rolling) reading(t *testing.T, log *Log) *Log {
	log.UseArchive(openArchive(t, r.archiveDir))
	return log
}

// ledger starts a log as a ledger does, on a store that has lost nothing.
func (r rolling) ledger(t *testing.T, log *Log) *Log {
	t.Helper()
	require.Empty(t, guard(t, r.reading(t, log)).Detail)
	return log
}

func rollTimes(t *testing.T, log *Log, times int) {
	t.Helper()
	for range times {
		_, err := log.Roll(t.Context())
		require.NoError(t, err)
	}
}

// rollOnly rolls without archiving, as a ledger does that is killed afterwards.
func rollOnly(t *testing.T, log *Log) {
	t.Helper()
	require.NoError(t, log.closeHead(t.Context(), must(log.tidy(t.Context(), true))))
	must(log.writable(t.Context()))
}

func requireHistory(t *testing.T, log *Log, id events.EntityID, records int, tip Tip) {
	t.Helper()
	history, err := log.Load(t.Context(), id, Tip{})
	require.NoError(t, err)
	require.Len(t, history, records)
	assert.Equal(t, tip.Hash, history[records-1].Hash)
	last, _, err := log.Latest(t.Context(), id)
	require.NoError(t, err)
	assert.Equal(t, tip.Sequence, last.Sequence)
	at, _, err := log.At(t.Context(), tip.Sequence)
	require.NoError(t, err)
	assert.Equal(t, tip.Hash, at.Hash)
}

// requireChains checks that a reading of the log has every sequence, and no history that forks or begins twice.
func requireChains(t *testing.T, all []Stored) {
	t.Helper()
	tips := map[events.EntityID]Tip{}
	for i, stored := range all {
		require.NoError(t, stored.Damage)
		require.EqualValues(t, i+1, stored.Sequence)
		require.NoError(t, checkChain(tips[stored.Record.Entity], []Stored{stored}))
		tips[stored.Record.Entity] = stored.Tip()
	}
}

func TestNoHistoryBeginsOrForksAgainAfterARoll(t *testing.T) {
	t.Parallel()
	for name, roll := range map[string]func(*testing.T, *Log){
		"closed":   rollOnly,
		"archived": func(t *testing.T, log *Log) { rollTimes(t, log, 1) },
		"retired":  func(t *testing.T, log *Log) { rollTimes(t, log, 3) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, ctx := newRolling(t, newStore(t)), t.Context()
			roller, unaware := r.ledger(t, r.other(t)), r.ledger(t, r.other(t))
			stale := extend(t, roller, Tip{}, entity(1))
			tip := extend(t, roller, stale, entity(1))
			roll(t, roller)

			for n, log := range []*Log{unaware, roller, r.ledger(t, r.other(t))} {
				for _, from := range []Tip{{}, stale} {
					_, err := log.Append(ctx, next(t, from, entity(1)))
					require.ErrorIs(t, err, ErrConflict)
				}
				_, err := log.Append(ctx, firstWrites(t, 0, 3)...)
				require.ErrorIs(t, err, ErrConflict, "one old history fails the whole decision")
				assert.Empty(t, must(log.Load(ctx, entity(0), Tip{})))
				requireHistory(t, log, entity(1), 2, tip)
				assert.Len(t, must(log.Load(ctx, entity(1), stale)), 1)
				assert.Empty(t, must(log.Load(ctx, entity(1), tip)))
				extend(t, log, Tip{}, entity(10+n))
			}

			later := extend(t, unaware, tip, entity(1))
			_, err := roller.Append(ctx, next(t, tip, entity(1)))
			require.ErrorIs(t, err, ErrConflict)
			requireHistory(t, roller, entity(1), 3, later)
			requireChains(t, readAll(t, r.reading(t, r.other(t))))
			assert.Equal(t, testOrigin, must(r.other(t).Origin(ctx)), "which needs no archive")
		})
	}
}

func TestARollThatStopsAtAnyStepIsFinishedByTheNextWrite(t *testing.T) {
	t.Parallel()
	for steps := range 4 {
		t.Run(fmt.Sprint(steps), func(t *testing.T) {
			t.Parallel()
			r, ctx := newRolling(t, newStore(t)), t.Context()
			log := r.ledger(t, r.Log)
			tip := extend(t, log, Tip{}, entity(1))
			for records := 1; records <= 2; records++ {
				require.NoError(t, log.closeHead(ctx, must(log.tidy(ctx, true))))
				for range steps {
					require.NoError(t, log.rollOn(ctx, must(log.segments.discover(ctx, log.segments.known.Load()))))
				}
				r.server.Close()
				r.store = start(t, r.options).setUp(t)
				assert.Empty(t, must(Inspect(ctx, r.nc, 1)).Faults)
				log = r.ledger(t, r.Log)
				requireHistory(t, log, entity(1), records, tip)
				_, err := log.Append(ctx, next(t, Tip{}, entity(1)))
				require.ErrorIs(t, err, ErrConflict)
				tip = extend(t, log, tip, entity(1))
			}
			rollTimes(t, log, 1)
			requireHistory(t, log, entity(1), 3, tip)
			requireChains(t, readAll(t, log))
			assert.Equal(t, []int{3, 4}, must(log.segments.list(ctx)))
		})
	}
}

func TestWhatIsStoredAfterAClosingRecordIsNotInTheLog(t *testing.T) {
	t.Parallel()
	r, ctx := newRolling(t, newStore(t)), t.Context()
	roller, writer := r.ledger(t, r.other(t)), r.ledger(t, r.other(t))
	tip := extend(t, writer, Tip{}, entity(1))
	var readers []*Log
	for range 4 {
		readers = append(readers, r.reading(t, r.other(t)))
		must(readers[len(readers)-1].Last(ctx))
	}
	followed := follow(t, r.reading(t, r.other(t)), tip.Sequence)
	require.NoError(t, roller.closeHead(ctx, must(roller.writable(ctx))))
	closing := tip.Sequence + 1
	// Their writer was killed before it could learn that.
	must(r.wire.store(ctx, next(t, tip, entity(1)).message(firstSegment)))
	must(r.wire.store(ctx, next(t, Tip{}, entity(2)).message(firstSegment)))

	requireHistory(t, readers[0], entity(1), 1, tip)
	_, found, err := readers[1].Latest(ctx, entity(2))
	require.NoError(t, err)
	assert.False(t, found)
	_, found, err = readers[2].At(ctx, closing+1)
	require.NoError(t, err)
	assert.False(t, found)
	late := follow(t, readers[3], closing)

	third := extend(t, writer, Tip{}, entity(3))
	assert.Equal(t, closing+2, third.Sequence, "it was stored again, after the opening record")
	tip = extend(t, writer, tip, entity(1))
	second := extend(t, writer, Tip{}, entity(2))
	rollTimes(t, roller, 2)
	requireHistory(t, writer, entity(1), 2, tip)
	requireHistory(t, writer, entity(2), 1, second)
	all := readAll(t, roller)
	requireChains(t, all)
	for _, stored := range all[closing-1:] {
		require.Equal(t, stored.Hash, receive(t, followed).Hash)
		if stored.Sequence > closing {
			require.Equal(t, stored.Hash, receive(t, late).Hash)
		}
	}
}

// raceAppend makes a ledger's nth write of a race, and notes the hashes that were acknowledged.
func raceAppend(t *testing.T, log *Log, n int, acknowledged *sync.Map) {
	writes := firstWrites(t, 2*n, 1+n%2)
	if history, _ := log.Load(t.Context(), entity(n), Tip{}); len(history) > 0 && n%3 == 0 {
		writes = []Write{next(t, history[len(history)-1].Tip(), entity(n))}
	}
	at, err := log.Append(t.Context(), writes...)
	assert.True(t, err == nil || errors.Is(err, ErrConflict) || errors.Is(err, ErrUnavailable), "%v", err)
	for i, at := range at {
		_, twice := acknowledged.LoadOrStore(at, writes[i].Hash)
		assert.False(t, twice, "sequence %d was acknowledged twice", at)
	}
}

// raceRolls has ledgers race to begin and extend the same histories while each of them rolls.
func raceRolls(t *testing.T, ledgers []*Log, follower *Log, rolls int) {
	ctx, followed := t.Context(), follow(t, follower, 0)
	var acknowledged sync.Map
	var stop atomic.Bool
	var writers sync.WaitGroup
	progress := make(chan struct{})
	progressed := func() {
		select {
		case progress <- struct{}{}:
		default:
		}
	}
	for _, log := range append(ledgers, ledgers...) {
		writers.Go(func() {
			for n := 0; !stop.Load() && n < 1000; n++ {
				raceAppend(t, log, n, &acknowledged)
				progressed()
			}
			for !stop.Load() && pause(ctx, minPoll) == nil {
				progressed()
			}
		})
	}
	for range rolls {
		for range 10 {
			receive(t, progress)
		}
		var rollers sync.WaitGroup
		for _, log := range ledgers {
			rollers.Go(func() {
				// Two ledgers that retire one stream, or a busy cluster, may make either try again.
				assert.EventuallyWithT(t, func(c *assert.CollectT) {
					_, err := log.Roll(ctx)
					assert.NoError(c, err)
				}, 3*patience, retryPause)
			})
		}
		rollers.Wait()
	}
	stop.Store(true)
	writers.Wait()

	all := readAll(t, ledgers[0])
	requireChains(t, all)
	for at, hash := range acknowledged.Range {
		require.Equal(t, hash, all[at.(Sequence)-1].Hash, "record %d", at)
	}
	for _, stored := range all {
		require.Equal(t, stored.Hash, receive(t, followed).Hash)
	}
	assert.Greater(t, must(ledgers[0].Segments(ctx)).Current, rolls)
}

func TestLedgersThatRaceThroughRollsKeepOneHistoryEach(t *testing.T) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		r := newRolling(t, newStore(t))
		log := r.ledger(t, r.Log)
		raceRolls(t, []*Log{log}, log, 5)
	})
	t.Run("one server", func(t *testing.T) {
		t.Parallel()
		r := newRolling(t, start(t, embedded.Options{ConfigFile: "../nats.conf"}).setUp(t))
		ledgers := []*Log{r.ledger(t, open(t, r.as(t, "ledger"))), r.ledger(t, open(t, r.as(t, "ledger")))}
		raceRolls(t, ledgers, r.reading(t, open(t, r.as(t, "projector"))), 4)
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		nodes := startCluster(t)
		r := newRolling(t, nodes[0])
		ledgers := []*Log{r.ledger(t, open(t, nodes[1].as(t, "ledger"))), r.ledger(t, open(t, nodes[2].as(t, "ledger")))}
		raceRolls(t, ledgers, r.reading(t, open(t, r.as(t, "projector"))), 2)
	})
}

func TestTheLogRollsBySizeAndKeepsTwoSegments(t *testing.T) {
	t.Parallel()
	r, ctx := newRolling(t, newStore(t)), t.Context()
	log := r.ledger(t, r.Log)
	background(t, func(ctx context.Context) error { return log.KeepRolling(ctx, 20) })
	for n := range 3 {
		at := must(log.Append(ctx, firstWrites(t, 20*n, 20)...))
		require.Eventually(t, func() bool { return Sequence(log.Archived().Last) > at[19] }, patience, minPoll)
	}
	assert.Equal(t, []int{3, 4}, must(log.segments.list(ctx)))
	status := must(log.Segments(ctx))
	assert.Equal(t, SegmentStatus{Current: 4, Live: 25, LiveBytes: status.LiveBytes, Unarchived: 2, Archived: log.Archived()}, status)

	requests := log.segments.archive.Stats().Requests
	extend(t, log, Tip{}, entity(100))
	assert.Equal(t, requests, log.segments.archive.Stats().Requests, "a new history asks only the index")
}

func TestTheFirstReleaseCannotWriteAfterARoll(t *testing.T) {
	t.Parallel()
	r, ctx := newRolling(t, newStore(t)), t.Context()
	log, js := r.ledger(t, r.Log), jetStream(t, r.nc)
	for range 2 {
		rollTimes(t, log, 1)
		_, err := js.PublishMsg(ctx, next(t, Tip{}, entity(1)).message(firstSegment), jetstream.WithRetryAttempts(0))
		require.Error(t, err)
		_, err = js.CreateStream(ctx, settingsOf(streamLog))
		require.Error(t, err, "nor start a log of its own")
		r.setUp(t)
	}
	assert.Equal(t, []int{2, 3}, must(log.segments.list(ctx)))
}

func TestAStreamThatIsMadeAgainAfterItWasRetiredTakesNoRecord(t *testing.T) {
	t.Parallel()
	r, ctx := newRolling(t, newStore(t)), t.Context()
	roller := r.ledger(t, r.other(t))
	rollTimes(t, roller, 1)
	frozen, settings := r.reading(t, r.other(t)), must(r.wire.info(ctx, "LEDGER_2")).Config
	must(frozen.Last(ctx))
	tip := extend(t, roller, Tip{}, entity(1))
	rollTimes(t, roller, 2)
	// A ledger that was frozen halfway through the first roll goes on.
	must(jetStream(t, r.nc).CreateStream(ctx, settings))

	_, err := frozen.Append(ctx, next(t, Tip{}, entity(1)))
	require.Error(t, err)
	requireHistory(t, frozen, entity(1), 1, tip)
	rollTimes(t, roller, 1)
	assert.Equal(t, []int{4, 5}, must(roller.segments.list(ctx)))
}

func TestAnArchiveThatCannotAnswerRefusesWhatDependsOnIt(t *testing.T) {
	t.Parallel()
	r, ctx := newRolling(t, newStore(t)), t.Context()
	roller := r.ledger(t, r.other(t))
	tip := extend(t, roller, Tip{}, entity(1))
	rollTimes(t, roller, 2)
	empty, altered := r, r
	empty.archiveDir, altered.archiveDir = t.TempDir(), t.TempDir()
	require.NoError(t, os.CopyFS(altered.archiveDir, os.DirFS(r.archiveDir)))
	alterFiles(t, altered.archiveDir)

	for name, log := range map[string]*Log{"none": r.other(t), "empty": empty.reading(t, r.other(t)), "altered": altered.reading(t, r.other(t))} {
		_, appended := log.Append(ctx, next(t, Tip{}, entity(1)))
		_, loaded := log.Load(ctx, entity(1), Tip{})
		_, _, latest := log.Latest(ctx, entity(1))
		_, _, at := log.At(ctx, tip.Sequence)
		for _, err := range []error{appended, loaded, latest, at, log.Read(ctx, 0, 1, func([]Stored) error { return nil }), log.Guard(ctx)} {
			require.ErrorIs(t, err, ErrUnavailable, name)
			require.NotErrorIs(t, err, ErrDamaged, name)
		}
	}
	requireHistory(t, r.ledger(t, r.other(t)), entity(1), 1, tip)
}

func alterFiles(t *testing.T, dir string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data := must(os.ReadFile(path))
		data[len(data)/2] ^= 1
		return errors.Join(os.Remove(path), os.WriteFile(path, data, 0o600))
	}))
}

func TestASegmentStaysWhileItsArchivedCopyIsNotWhole(t *testing.T) {
	t.Parallel()
	r, ctx := newRolling(t, newStore(t)), t.Context()
	log := r.ledger(t, r.Log)
	rollTimes(t, log, 1)
	require.NoError(t, os.RemoveAll(r.archiveDir))
	_, err := log.Roll(ctx)
	require.ErrorIs(t, err, archive.ErrMissing)
	assert.NoDirExists(t, r.archiveDir, "it may be a mount that has gone")
	assert.Contains(t, must(log.segments.list(ctx)), 1)
	extend(t, log, Tip{}, entity(1))
}

func TestARollThatCouldNotBeFinishedIsNotBegun(t *testing.T) {
	t.Parallel()
	for refusal, change := range map[string][2]string{
		"must be allowed to publish to $JS.API.STREAM.DELETE.LEDGER": {`, "$JS.API.STREAM.DELETE.*"`, ""},
		"would not create the next segment's stream":                 {"jetstream: enabled", fmt.Sprintf("jetstream: {max_streams: %d}", len(layout))},
	} {
		r := newRolling(t, shippedWith(t, change[0], change[1]).setUp(t))
		log := r.ledger(t, open(t, r.as(t, "ledger")))
		_, err := log.Roll(t.Context())
		require.ErrorContains(t, err, refusal)
		assert.EqualValues(t, 2, extend(t, log, Tip{}, entity(1)).Sequence)
	}
}

func TestTheLogRollsInAnAccountThatRequiresLimits(t *testing.T) {
	t.Parallel()
	r := newRolling(t, shippedWith(t, "jetstream: enabled", "jetstream: {max_file: 1GB, max_bytes_required: true}").setUp(t))
	log := r.ledger(t, open(t, r.as(t, "ledger")))
	rollTimes(t, log, 4)
	assert.Greater(t, must(r.wire.info(t.Context(), "LEDGER_5")).Config.MaxBytes, int64(100<<20))
}

func TestAClusterRollsWhileANodeIsAway(t *testing.T) {
	t.Parallel()
	nodes, ctx := startCluster(t), t.Context()
	r := newRolling(t, nodes[0])
	log := r.ledger(t, open(t, r.as(t, "ledger")))
	tip := extend(t, log, Tip{}, entity(1))
	nodes[2].server.Close()
	rollTimes(t, log, 1)
	assert.Equal(t, 2, log.segments.known.Load().head.number)
	var at []Sequence
	require.NoError(t, log.patiently(ctx, func(ctx context.Context) (err error) {
		at, err = log.Append(ctx, next(t, tip, entity(1)))
		return err
	}))
	assert.Greater(t, at[0], Sequence(log.Archived().Last))
	assert.Equal(t, 3, must(r.wire.info(ctx, log.segments.known.Load().head.stream())).Config.Replicas)
}
