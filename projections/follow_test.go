package projections

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// busyLog interleaves many operations' histories over a few hours.
func busyLog(seed uint64, steps int) *scriptedLog {
	random, log := rand.New(rand.NewPCG(seed, 0)), newScriptedLog()
	var all []*scripted
	for step := range steps {
		log.now = log.now.Add(time.Duration(random.IntN(40)) * time.Second)
		if len(all) == 0 || random.IntN(3) == 0 {
			account := []events.AccountName{"stripe", "adyen"}[random.IntN(2)]
			all = append(all, log.request(paymentOf(events.OrderID(fmt.Sprint("order-", seed, "-", step)), account)))
			continue
		}
		switch operation := all[random.IntN(len(all))]; random.IntN(8) {
		case 0:
			operation.retry()
		case 1:
			operation.decline()
		case 2:
			operation.lose(time.Hour)
		case 3:
			all = append(all, operation.refund(fmt.Sprint(step), 100))
		case 4:
			operation.add(events.DiscrepancyRaised{Kind: events.DiscrepancyDispute, Reference: events.Reference(fmt.Sprint(step))})
		case 5:
			operation.add(events.OperationResolved{Resolution: events.Resolution{Verdict: events.VerdictReviewed}})
		default:
			operation.succeed(events.Reference(fmt.Sprint("PSP", step)))
		}
	}
	return log
}

func expectedRows(t *testing.T, database string, log Log) map[string][]string {
	kind := "sqlite"
	if strings.HasPrefix(database, "postgres") {
		kind = "postgres"
	}
	return dump(t, project(t, databases[kind](t), log))
}

func follow(t *testing.T, store *Store, log Log) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.ErrorIs(t, store.Follow(ctx, log), context.Canceled) })
	t.Cleanup(func() { cancel(); running.Wait() })
}

// awaitLog waits until the views end with the log's last record.
func awaitLog(t *testing.T, store *Store, log Log) {
	last, err := log.Last(t.Context())
	require.NoError(t, err)
	stored, _, err := log.At(t.Context(), last)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		state, err := store.state(t.Context())
		return err == nil && state.AnchorHash == stored.Hash && !state.Rebuilding
	}, patience, poll)
}

func TestARebuildGivesTheSameRowsAsTheLiveViews(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log, random := busyLog(1, 600), rand.New(rand.NewPCG(2, 0))
		for range 6 {
			log.damage(streams.Sequence(1 + random.IntN(600)))
		}
		store := project(t, database, newScriptedLog())
		for done := 0; done < len(log.records); {
			next := min(done+1+random.IntN(12), len(log.records))
			require.NoError(t, store.apply(t.Context(), streams.Sequence(done), log.records[done:next]))
			done = next
		}
		live := dump(t, store)
		require.Equal(t, selectText(t, store, "SELECT account, type, state, count(*) FROM operations GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"),
			selectText(t, store, "SELECT account, type, state, operations FROM operation_totals ORDER BY 1, 2, 3"))

		var reported [2]streams.Sequence
		require.NoError(t, store.Rebuild(t.Context(), log, func(done, total streams.Sequence) { reported = [2]streams.Sequence{done, total} }))
		require.Equal(t, live, dump(t, store))
		require.Equal(t, [2]streams.Sequence{600, 600}, reported)
	})
}

func TestAFailedBatchLeavesNoTrace(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := busyLog(3, 100)
		store := openStore(t, database)
		require.NoError(t, store.apply(t.Context(), 0, log.records[:50]))
		before := dump(t, store)
		rename := func(from, to string) {
			runSQL(t, store, "ALTER TABLE "+from+" RENAME TO "+to)
		}
		rename("discrepancies", "away")
		require.Error(t, store.apply(t.Context(), 50, log.records[50:]))
		rename("away", "discrepancies")
		require.Equal(t, before, dump(t, store))

		resumed := project(t, database, log)
		require.Equal(t, expectedRows(t, database, log), dump(t, resumed))
		position, err := resumed.Position(t.Context())
		require.NoError(t, err)
		require.False(t, position.Rebuilding)
	})
}

func TestTwoProjectorsCountNothingTwice(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := busyLog(4, 300)
		var running sync.WaitGroup
		for _, size := range []int{7, 11} {
			store := openStore(t, database)
			running.Go(func() {
				for batch := range slices.Chunk(log.records, size) {
					assert.NoError(t, store.apply(t.Context(), batch[0].Sequence-1, batch))
				}
			})
		}
		running.Wait()
		require.Equal(t, expectedRows(t, database, log), dump(t, openStore(t, database)))
	})
}

func TestARunningProjectorSurvivesAnotherOnesRebuild(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log, store := busyLog(5, 100), openStore(t, database)
		follow(t, store, log)
		awaitLog(t, store, log)

		require.NoError(t, openStore(t, database).reset(t.Context()), "a rebuild that is killed at once")
		log.request(paymentOf("later", "adyen"))
		awaitLog(t, store, log)
		require.Equal(t, expectedRows(t, database, log), dump(t, store))
	})
}

func TestARestoredLogIsNoticed(t *testing.T) {
	for name, grown := range map[string]int{"shorter": 0, "as long": 10, "longer": 20} {
		t.Run(name, func(t *testing.T) {
			eachDatabase(t, func(t *testing.T, database string) {
				log := busyLog(6, 40)
				stopped, running := project(t, database, log), openStore(t, databases["sqlite"](t))
				follow(t, running, log)
				awaitLog(t, running, log)

				restored := newScriptedLog()
				restored.records = slices.Clone(log.records[:30])
				for i := range grown {
					restored.request(paymentOf(events.OrderID(fmt.Sprint("new-", i)), "adyen"))
				}
				log.mu.Lock()
				log.records = restored.records
				log.mu.Unlock()

				require.NoError(t, stopped.CatchUp(t.Context(), log, nil))
				require.Equal(t, expectedRows(t, database, log), dump(t, stopped))
				awaitLog(t, running, log)
				require.Equal(t, expectedRows(t, "", log), dump(t, running))
			})
		})
	}
}

type unreachableLog struct{ Log }

func (unreachableLog) Last(context.Context) (streams.Sequence, error) {
	return 0, streams.ErrUnavailable
}

func TestARebuildWithoutALogKeepsTheViews(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		store := project(t, database, busyLog(7, 10))
		before := dump(t, store)
		require.ErrorIs(t, store.Rebuild(t.Context(), unreachableLog{}, nil), streams.ErrUnavailable)
		require.Equal(t, before, dump(t, store))
	})
}

func TestAnotherReleasesViewsAreRebuilt(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := busyLog(8, 30)
		old := project(t, database, log)
		expected := dump(t, old)
		require.NoError(t, old.write(t.Context(), func(db session) error {
			return db.execAll(t.Context(), []string{
				"CREATE TABLE retired (n BIGINT)", "CREATE TABLE theirs (n BIGINT)", "DELETE FROM operation_totals",
				"UPDATE projection_state SET schema_version = 'other', objects = objects || ',TABLE retired'",
			})
		}))
		require.ErrorIs(t, old.Follow(t.Context(), log), errSchemaChanged)

		store := project(t, database, log)
		require.Equal(t, expected, dump(t, store))
		_, err := store.count(t.Context(), "SELECT count(*) FROM retired")
		require.Error(t, err)
		require.Empty(t, selectText(t, store, "SELECT n FROM theirs"))
	})
}

func TestSomebodyElsesTableIsNeverDropped(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		theirs, err := connect(database)
		require.NoError(t, err)
		defer theirs.Close()
		require.NoError(t, theirs.write(t.Context(), func(db session) error {
			return db.execAll(t.Context(), []string{"CREATE TABLE operations (n BIGINT)", "INSERT INTO operations VALUES (7)"})
		}))
		_, err = Open(t.Context(), database)
		require.ErrorContains(t, err, "already exists")
		require.Equal(t, []string{"7"}, selectText(t, theirs, "SELECT n FROM operations"))
	})
}

func TestARebuildKeepsADashboardsOwnViews(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := busyLog(9, 1)
		store := project(t, database, log)
		runSQL(t, store, "CREATE VIEW mine AS SELECT amount FROM operations")
		require.NoError(t, store.Rebuild(t.Context(), log, nil))
		require.Equal(t, []string{"4200"}, selectText(t, store, "SELECT amount FROM mine"))
	})
}

func TestABadDatabaseIsNamedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for database, cause := range map[string]string{
		"":                                     "need a database",
		"mysql://app:hunter2@127.0.0.1/views":  "cannot use a mysql://",
		"postgres://app:hunter2@127.0.0.1:x/v": "not valid",
	} {
		_, err := Open(t.Context(), database)
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestLagCountsWhatTheViewsLack(t *testing.T) {
	t.Parallel()
	log := busyLog(10, 5)
	store := project(t, databases["sqlite"](t), log)
	lag, err := store.Lag(t.Context(), log)
	require.NoError(t, err)
	require.Zero(t, lag)

	log.now = time.Now().Add(-time.Hour)
	log.request(paymentOf("late", "adyen")).succeed("PSP")
	lag, err = store.Lag(t.Context(), log)
	require.NoError(t, err)
	require.Equal(t, uint64(2), lag.Records)
	require.GreaterOrEqual(t, lag.Age, time.Hour)
	_, err = store.Lag(t.Context(), unreachableLog{})
	require.ErrorIs(t, err, streams.ErrUnavailable)
}

func TestARealLogIsFollowedAndRebuilt(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		script, log, tips := busyLog(11, 60), startLog(t), map[events.EntityID]streams.Sequence{}
		store := openStore(t, database)
		follow(t, store, log)
		for record := range slices.Chunk(script.records, 1) {
			copyRecords(t, log, tips, record)
		}
		awaitLog(t, store, log)
		expected := expectedRows(t, database, script)
		require.Equal(t, expected, dump(t, store))
		require.NoError(t, openStore(t, database).Rebuild(t.Context(), log, nil))
		require.Equal(t, expected, dump(t, store))
	})
}
