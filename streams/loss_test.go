package streams

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/embedded"
	"github.com/opledger/opledger/test/disk"
)

// guard starts a log as a ledger does, and returns the loss that it found, if any.
func guard(t testing.TB, log *Log) (found events.Loss) {
	t.Helper()
	require.NoError(t, log.Guard(t.Context()))
	require.NoError(t, log.HandOverLoss(t.Context(), func(_ context.Context, loss events.Loss) error { found = loss; return nil }))
	return found
}

// watch runs a log's checks and relays, and returns what is said of lost intents.
func watch(t *testing.T, log *Log) <-chan string {
	for _, feed := range Feeds() {
		background(t, func(ctx context.Context) error { return log.Relay(feed).Run(ctx, announcing(feed)) })
	}
	return runChecks(t, log)
}

func runChecks(t testing.TB, log *Log) <-chan string {
	lost := make(chan string, 100)
	background(t, func(ctx context.Context) error {
		return log.Watch(ctx, Watcher{
			Found: func(Fault) {}, Unreadable: func(Sequence) bool { return false },
			IntentsLost: func(_ context.Context, detail string) error { lost <- detail; return nil },
		})
	})
	return lost
}

// announcing gives each record one fulfilment, which is its id.
func announcing(feed Feed) Derive {
	return func(batch []Stored) (notices []Notice, _ error) {
		for _, stored := range batch {
			if feed == FeedFulfilments && stored.Damage == nil {
				notices = append(notices, Notice{Source: stored.Sequence, Subject: feed.prefix() + "x", Data: []byte(stored.Record.ID)})
			}
		}
		return notices, nil
	}
}

func untilFault(t *testing.T, log *Log, kind FaultKind) (found Fault) {
	t.Helper()
	require.Eventually(t, func() bool {
		faults := log.Faults()
		i := slices.IndexFunc(faults, func(f Fault) bool { return f.Kind == kind })
		if i >= 0 {
			found = faults[i]
		}
		return i >= 0
	}, patience, 20*time.Millisecond, "no fault of the kind %s", kind)
	return found
}

// harm damages a message in a stream's files. After a crash the server has no index to go by.
func harm(t *testing.T, dir, stream string, at Sequence, how disk.Harm, crash bool) {
	t.Helper()
	files := must(disk.Find(dir, stream))
	messages := must(files.Messages())
	i := slices.IndexFunc(messages, func(m disk.Message) bool { return m.Sequence == uint64(at) })
	require.GreaterOrEqual(t, i, 0, "%s has no message %d", stream, at)
	require.NoError(t, messages[i].Suffer(how))
	if crash {
		require.NoError(t, files.ForgetIndex())
	}
}

func everyHarm(t *testing.T, test func(t *testing.T, how disk.Harm, crash bool)) {
	for _, how := range disk.Harms {
		for _, crash := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, crash %t", how, crash), func(t *testing.T) {
				t.Parallel()
				test(t, how, crash)
			})
		}
	}
}

// recordTime is when the record at a sequence of fill's is decided.
func recordTime(at Sequence) time.Time { return time.Unix(1_800_000_000+int64(at), 0).UTC() }

// fill gives each of some entities two records, and returns their tips.
func fill(t *testing.T, log *Log, from, count int) (tips []Tip) {
	t.Helper()
	for n := from; n < from+count; n++ {
		var tip Tip
		for range 2 {
			r := record(entity(n))
			r.Time = recordTime(must(log.Last(t.Context())) + 1)
			write := must(tip.Next(r))
			tip = write.Tip(must(log.Append(t.Context(), write))[0])
		}
		tips = append(tips, tip)
	}
	return tips
}

// Whatever the damage, a history is whole, refused, or within a reported loss.
func TestRule16NoDamageMakesAHistoryLookShorter(t *testing.T) {
	t.Parallel()
	for _, victim := range []Sequence{25, 26, 60} {
		t.Run(fmt.Sprint("record ", victim), func(t *testing.T) {
			t.Parallel()
			everyHarm(t, func(t *testing.T, how disk.Harm, crash bool) {
				dir := t.TempDir()
				s := start(t, embedded.Options{DataDir: dir}).setUp(t)
				require.Zero(t, guard(t, s.Log))
				tips := fill(t, s.Log, 0, 30)
				s.server.Close()
				harm(t, dir, streamLog, victim, how, crash)

				s = start(t, embedded.Options{DataDir: dir})
				loss := guard(t, s.Log)
				for n := 0; n < len(tips) && loss.Cause == ""; n++ {
					history, err := s.Load(t.Context(), entity(n), Tip{})
					if err == nil {
						require.Len(t, history, 2, "entity %d", n)
					}
					_, refusal := s.Append(t.Context(), next(t, Tip{}, entity(n)))
					require.Error(t, refusal, "entity %d was begun again", n)
					if errors.Is(err, ErrLost) {
						loss = guard(t, open(t, s.nc))
					}
				}
				if loss.Cause == "" {
					_, err := s.Load(t.Context(), entity(int(victim-1)/2), Tip{})
					require.ErrorIs(t, err, ErrDamaged)
					return
				}
				assert.Contains(t, loss.Detail, "the embedded server")
				assertWithinLoss(t, open(t, s.nc), tips, loss)
				assert.True(t, loss.From.After(recordTime(victim-15)), "the window begins at %s", loss.From)
			})
		})
	}
}

// assertWithinLoss checks that whatever a restarted log lacks of some histories lies in a loss's window.
func assertWithinLoss(t *testing.T, restarted *Log, tips []Tip, loss events.Loss) {
	t.Helper()
	require.Zero(t, guard(t, restarted), "a loss is recorded once")
	for n, tip := range tips {
		// A history of which nothing is left can begin again.
		switch history, err := restarted.Load(t.Context(), entity(n), Tip{}); {
		case err == nil && len(history) < 2:
			assert.True(t, loss.From.Before(recordTime(tip.Sequence-1+Sequence(len(history)))), "entity %d was lost before the window", n)
			if len(history) == 0 {
				extend(t, restarted, Tip{}, entity(n))
			}
		case err != nil:
			require.ErrorIs(t, err, ErrDamaged)
		}
	}
}

func TestAHiddenHistoryCannotBeBegunAgainAmongOtherLedgersWrites(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, embedded.Options{DataDir: dir}).setUp(t)
	extend(t, s.Log, Tip{}, entity(0))
	fill(t, s.Log, 1, 2)
	s.server.Close()
	harm(t, dir, streamLog, 1, disk.FlipSubject, false)

	s = start(t, embedded.Options{DataDir: dir})
	ledger := s.other(t)
	guard(t, ledger)
	fill(t, s.Log, 10, 1)
	_, err := ledger.Append(t.Context(), firstWrites(t, 20, minPagedCheck)...)
	require.NoError(t, err)
	fill(t, s.Log, 11, 1)
	_, err = ledger.Append(t.Context(), firstWrites(t, 1-minPagedCheck, minPagedCheck)...)
	require.ErrorIs(t, err, ErrDamaged)
}

func TestALedgerStopsWhenItsServerComesBackWithLess(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(t *testing.T, dir string){
		"a cut log":      func(t *testing.T, dir string) { harm(t, dir, streamLog, 11, disk.Cut, true) },
		"an empty store": func(t *testing.T, dir string) { require.NoError(t, os.RemoveAll(filepath.Join(dir, "jetstream"))) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := embedded.Options{DataDir: t.TempDir()}
			s := start(t, options).setUp(t)
			ledger := s.other(t)
			guard(t, ledger)
			fill(t, ledger, 0, 10)
			options = s.options
			s.server.Close()
			lose(t, options.DataDir)
			s = start(t, options)

			require.Eventually(t, func() bool {
				_, err := ledger.Append(t.Context(), next(t, Tip{}, entity(9)))
				require.Error(t, err)
				return errors.Is(err, ErrLost)
			}, patience, 20*time.Millisecond)
			_, err := ledger.Load(t.Context(), entity(9), Tip{})
			require.ErrorIs(t, err, ErrLost)
			require.ErrorContains(t, ledger.Whole(t.Context()), options.Listen)
			watch(t, ledger)
			assert.Contains(t, untilFault(t, ledger, FaultLoss).Detail, "The ledger has stopped")
			require.Eventually(t, func() bool {
				kept, _, _ := readMark[reach](t.Context(), s.wire, reachMark)
				return kept.Last == 20
			}, patience, 20*time.Millisecond, "what the ledger knew does not outlive it")

			if restarted := s.setUp(t).other(t); name == "an empty store" {
				require.ErrorContains(t, restarted.Guard(t.Context()), "restore a backup")
			} else {
				assert.Equal(t, recordTime(10), guard(t, restarted).From)
			}
		})
	}
}

func TestALogThatWasCutAndHasGrownAgainIsALoss(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, embedded.Options{DataDir: dir}).setUp(t)
	guard(t, s.Log)
	fill(t, s.Log, 0, 10)
	s.server.Close()
	harm(t, dir, streamLog, 11, disk.Cut, true)
	s = start(t, embedded.Options{DataDir: dir})
	fill(t, s.other(t), 100, 10)

	require.NoError(t, s.Guard(t.Context()))
	loss := guard(t, open(t, s.nc))
	assert.Equal(t, recordTime(10), loss.From, "a ledger that died before it recorded the loss left it for the next")
	assert.Contains(t, loss.Detail, "record 20 is not the one that was stored")
}

func TestABackupSaysWhatItLacksAndARestoreHidesNothing(t *testing.T) {
	t.Parallel()
	for _, how := range []disk.Harm{disk.FlipData, disk.FlipSubject} {
		dir, backup := t.TempDir(), t.TempDir()
		s := start(t, embedded.Options{DataDir: dir}).setUp(t)
		fill(t, s.Log, 0, 10)
		s.server.Close()
		harm(t, dir, streamLog, 8, how, false)
		require.NoError(t, Backup(t.Context(), start(t, embedded.Options{DataDir: dir}).nc, backup))
		info := must(CheckBackup(backup))
		assert.Equal(t, 19, info.Records)
		require.EqualError(t, info.Fault(), "the backup is not whole: it lacks record 8 of the log; part of the history of "+string(entity(3)))

		fresh := start(t, embedded.Options{})
		require.NoError(t, Restore(t.Context(), fresh.nc, backup, 1))
		assert.Equal(t, recordTime(7), guard(t, fresh.Log).From)
		_, err := fresh.Load(t.Context(), entity(3), Tip{})
		require.ErrorIs(t, err, ErrDamaged)
		assert.Len(t, must(fresh.Load(t.Context(), entity(4), Tip{})), 2)
	}
}

func TestAReinstatedHistoryTakesThePlaceOfADamagedOne(t *testing.T) {
	t.Parallel()
	dir, backup := t.TempDir(), t.TempDir()
	s := start(t, embedded.Options{DataDir: dir}).setUp(t)
	tips := fill(t, s.Log, 0, 3)
	require.NoError(t, Backup(t.Context(), s.nc, backup))
	require.NoError(t, must(CheckBackup(backup)).Fault())
	s.server.Close()
	harm(t, dir, streamLog, 4, disk.FlipData, false)
	s = start(t, embedded.Options{DataDir: dir})
	guard(t, s.Log)

	var writes []Write
	require.NoError(t, ReadBackup(backup, func(stored Stored) error {
		if stored.Record.Entity != entity(2) {
			writes = append(writes, Write{Record: stored.Record, Data: stored.Data, Hash: stored.Hash})
		}
		return nil
	}))
	require.ErrorIs(t, s.Reinstate(t.Context(), writes[1:]...), ErrInvalid)
	require.NoError(t, s.Reinstate(t.Context(), writes[0], writes[2], writes[1], writes[3]))
	history := must(s.Load(t.Context(), entity(1), Tip{}))
	require.Len(t, history, 2)
	assert.True(t, history[1].Reinstated)
	extend(t, s.Log, history[1].Tip(), entity(1))
	assert.Len(t, must(s.Load(t.Context(), entity(1), Tip{})), 3)
	_, err := s.Load(t.Context(), entity(0), tips[0])
	require.ErrorIs(t, err, ErrReinstated)
}

func TestALossThatTakesTheRecordOfAnEarlierOneInheritsItsWindow(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, embedded.Options{DataDir: dir}).setUp(t)
	guard(t, s.Log)
	fill(t, s.Log, 0, 10)
	// The first loss began long ago, and records 19 and 20 stand for those that tell of it.
	longAgo := recordTime(3)
	require.NoError(t, putMark(t.Context(), s.wire, owedMark, events.Loss{Cause: events.LossDamage, From: longAgo}))
	guard(t, s.Log)
	fill(t, s.Log, 10, 10)
	for _, cut := range []struct {
		at   Sequence
		from time.Time
	}{{31, recordTime(30)}, {19, longAgo}} {
		s.server.Close()
		harm(t, dir, streamLog, cut.at, disk.Cut, true)
		s = start(t, embedded.Options{DataDir: dir})
		assert.Equal(t, cut.from, guard(t, s.Log).From)
	}
}
