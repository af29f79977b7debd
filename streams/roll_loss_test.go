package streams

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/archive"
	"github.com/opledger/opledger/streams/embedded"
	"github.com/opledger/opledger/test/disk"
)

// restarted stops the server, lets its files be changed, and starts it again.
func (r rolling) restarted(t *testing.T, change func(dataDir string)) rolling {
	t.Helper()
	r.server.Close()
	change(r.options.DataDir)
	r.store = start(t, r.options).setUp(t)
	r.reading(t, r.Log)
	return r
}

func removeStream(t *testing.T, dataDir, stream string) {
	t.Helper()
	require.NoError(t, os.RemoveAll(filepath.Join(dataDir, "jetstream", "$G", "streams", stream)))
}

// Whatever befalls a closed segment before it is archived, a history is whole, refused, or within a reported loss. It stays so in the archive.
func TestRule16DamageToAClosedSegmentOutlivesItsStream(t *testing.T) {
	t.Parallel()
	for _, victim := range []Sequence{8, 9} {
		t.Run(fmt.Sprint("record ", victim), func(t *testing.T) {
			t.Parallel()
			everyHarm(t, func(t *testing.T, how disk.Harm, crash bool) {
				r, ctx := newRolling(t, newStore(t)), t.Context()
				tips := fill(t, r.ledger(t, r.Log), 0, 6)
				rollOnly(t, r.Log)
				r = r.restarted(t, func(dir string) { harm(t, dir, streamLog, victim, how, crash) })
				loss := guard(t, r.Log)
				if _, err := r.Roll(ctx); err != nil {
					require.ErrorIs(t, err, ErrLost, "the server may find a fault only as it is read")
					r = r.restarted(t, func(string) {})
					loss = guard(t, r.Log)
					rollTimes(t, r.Log, 1)
				}
				require.NotContains(t, must(r.segments.list(ctx)), 1)

				for n, tip := range tips {
					switch history, err := r.Load(ctx, entity(n), Tip{}); {
					case err != nil:
						require.ErrorIs(t, err, ErrDamaged)
					case len(history) < 2:
						require.NotEmpty(t, loss.Cause, "entity %d was shortened in silence", n)
						require.True(t, loss.From.Before(recordTime(tip.Sequence-1+Sequence(len(history)))), "entity %d was lost before the window", n)
						continue
					}
					_, refusal := r.Append(ctx, next(t, Tip{}, entity(n)))
					require.Error(t, refusal, "entity %d was begun again", n)
				}
				assert.Error(t, readAll(t, r.Log)[victim-1].Damage)
			})
		})
	}
}

func TestAHistoryThatWasArchivedDamagedCanBeReinstated(t *testing.T) {
	t.Parallel()
	r, ctx := newRolling(t, newStore(t)), t.Context()
	fill(t, r.ledger(t, r.Log), 0, 3)
	var writes []Write
	for _, stored := range must(r.Load(ctx, entity(1), Tip{})) {
		writes = append(writes, Write{Record: stored.Record, Data: stored.Data, Hash: stored.Hash})
	}
	r = r.restarted(t, func(dir string) { harm(t, dir, streamLog, 5, disk.FlipSubject, false) })
	require.Zero(t, guard(t, r.Log))
	rollTimes(t, r.Log, 3)
	_, _, err := r.Latest(ctx, entity(1))
	require.ErrorIs(t, err, ErrDamaged)
	assert.Equal(t, Damage{Unmended: []Sequence{5}, Quarantined: []events.EntityID{entity(1)}}, must(r.SurveyDamage(ctx)))

	require.NoError(t, r.Reinstate(ctx, writes...))
	for records := 2; records < 5; records++ {
		history := must(r.Load(ctx, entity(1), Tip{}))
		require.Len(t, history, records)
		assert.True(t, history[1].Reinstated)
		extend(t, r.Log, history[records-1].Tip(), entity(1))
		rollTimes(t, r.Log, 1)
	}
	assert.Empty(t, must(r.SurveyDamage(ctx)).Quarantined)
}

func TestLosingTheNewestSegmentIsALossAndNoUnfinishedRoll(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(t *testing.T, dir string){
		"its end":    func(t *testing.T, dir string) { harm(t, dir, "LEDGER_2", 9, disk.Cut, true) },
		"its stream": func(t *testing.T, dir string) { removeStream(t, dir, "LEDGER_2") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, ctx := newRolling(t, newStore(t)), t.Context()
			running := r.ledger(t, r.other(t))
			old := fill(t, running, 0, 2)[0]
			rollTimes(t, running, 1)
			fill(t, running, 2, 2)
			must(running.witness.share(ctx))
			r = r.restarted(t, func(dir string) { lose(t, dir) })

			require.EventuallyWithT(t, func(c *assert.CollectT) {
				_, err := running.Append(ctx, next(t, Tip{}, entity(3)))
				require.Error(t, err)
				assert.ErrorIs(c, err, ErrLost)
			}, patience, minPoll)
			assert.Equal(t, events.LossDamage, guard(t, r.Log).Cause)
			old = extend(t, r.Log, old, entity(0))
			rollTimes(t, r.Log, 2)
			requireHistory(t, r.ledger(t, r.other(t)), entity(0), 3, old)
		})
	}
}

func TestAClosedSegmentMayBeLostOnlyOnceItIsArchived(t *testing.T) {
	t.Parallel()
	for _, archived := range []bool{false, true} {
		r, ctx := newRolling(t, newStore(t)), t.Context()
		tip := extend(t, r.ledger(t, r.Log), Tip{}, entity(1))
		rollOnly(t, r.Log)
		must(r.tidy(ctx, archived))
		r = r.restarted(t, func(dir string) { removeStream(t, dir, streamLog) })
		if !archived {
			require.ErrorContains(t, r.Guard(ctx), "restore a backup")
			continue
		}
		require.Zero(t, guard(t, r.Log))
		requireHistory(t, r.Log, entity(1), 1, tip)
		requireHistory(t, r.reading(t, r.other(t)), entity(1), 1, tip)
		requireChains(t, readAll(t, r.reading(t, r.other(t))))
	}
}

func TestAnArchiveThatIsAheadOfTheLogIsALoss(t *testing.T) {
	t.Parallel()
	r, earlier := newRolling(t, newStore(t)), t.TempDir()
	fill(t, r.ledger(t, r.Log), 0, 2)
	// A snapshot of the disk takes back the marks too, so only the archive can tell.
	r = r.restarted(t, func(dir string) { require.NoError(t, os.CopyFS(earlier, os.DirFS(dir))) })
	require.Zero(t, guard(t, r.Log))
	fill(t, r.Log, 2, 5)
	rollTimes(t, r.Log, 2)
	r.options.DataDir = earlier
	r = r.restarted(t, func(string) {})

	loss := guard(t, r.Log)
	assert.Contains(t, loss.Detail, "it ends at record 5, and the archive reaches record")
	assert.Equal(t, recordTime(5), loss.From)
	tip := extend(t, r.ledger(t, r.other(t)), Tip{}, entity(20))
	rollTimes(t, r.Log, 2)
	requireHistory(t, r.ledger(t, r.other(t)), entity(20), 1, tip)
	assert.Empty(t, must(r.Load(t.Context(), entity(3), Tip{})), "the archive's other branch is no part of this log")

	empty := r.reading(t, newStore(t).Log)
	require.ErrorContains(t, empty.Guard(t.Context()), "restore a backup")
}

func TestABackupSpansBothHomes(t *testing.T) {
	t.Parallel()
	for name, last := range map[string]func(t *testing.T, r rolling){
		"archived":   func(*testing.T, rolling) {},
		"unarchived": func(t *testing.T, r rolling) { rollOnly(t, r.Log) },
		"closed": func(t *testing.T, r rolling) {
			now := must(r.writable(t.Context()))
			require.NoError(t, r.closeHead(t.Context(), now))
			must(r.wire.store(t.Context(), next(t, Tip{}, entity(9)).message(now.head)))
		},
		"sealed": func(t *testing.T, r rolling) {
			require.NoError(t, r.closeHead(t.Context(), must(r.writable(t.Context()))))
			require.NoError(t, r.seal(t.Context(), r.segments.known.Load()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, ctx, dir := newRolling(t, start(t, embedded.Options{ConfigFile: "../nats.conf"}).setUp(t)), t.Context(), t.TempDir()
			tip := extend(t, r.ledger(t, r.Log), Tip{}, entity(1))
			for range 2 {
				rollTimes(t, r.Log, 1)
				tip = extend(t, r.Log, tip, entity(1))
			}
			last(t, r)
			require.ErrorIs(t, Backup(ctx, r.as(t, "ledger"), t.TempDir()), ErrNoArchive)
			require.NoError(t, Backup(ctx, r.as(t, "ledger"), dir, WithArchive(openArchive(t, r.archiveDir))))
			all, info := readAll(t, r.Log), must(CheckBackup(dir))
			require.NoError(t, info.Fault())
			assert.Len(t, all, info.Records)
			var read []Stored
			require.NoError(t, ReadBackup(dir, func(stored Stored) error { read = append(read, stored); return nil }))
			assert.Equal(t, all, read)

			fresh := rolling{start(t, embedded.Options{ConfigFile: "../nats.conf"}), t.TempDir()}
			require.ErrorIs(t, Restore(ctx, fresh.as(t, "ledger"), dir, 1), ErrNoArchive)
			require.NoError(t, Restore(ctx, fresh.as(t, "ledger"), dir, 1, WithArchive(openArchive(t, fresh.archiveDir))))
			require.ErrorContains(t, Restore(ctx, fresh.nc, dir, 1, WithArchive(openArchive(t, fresh.archiveDir))), "already has records")
			assert.Equal(t, all, readAll(t, fresh.reading(t, open(t, fresh.as(t, "auditor")))))
			assert.Equal(t, events.LossRestore, guard(t, fresh.reading(t, fresh.Log)).Cause)
			_, err := fresh.Append(ctx, next(t, Tip{}, entity(1)))
			require.ErrorIs(t, err, ErrConflict)
			tip = extend(t, fresh.Log, tip, entity(1))
			rollTimes(t, fresh.Log, 2)
			requireHistory(t, fresh.Log, entity(1), 4, tip)
			requireChains(t, readAll(t, fresh.Log))

			alterFiles(t, filepath.Join(dir, backupArchiveDir))
			_, err = CheckBackup(dir)
			require.ErrorContains(t, err, "is not a whole backup")
		})
	}
}

func TestABackupTakenWhileTheLogRollsRestoresIntoACluster(t *testing.T) {
	t.Parallel()
	r, ctx, dir := newRolling(t, newStore(t)), t.Context(), t.TempDir()
	tip := extend(t, r.ledger(t, r.Log), Tip{}, entity(1))
	rollTimes(t, r.Log, 2)
	stop := background(t, func(ctx context.Context) (err error) {
		for n := 1; err == nil; n++ {
			if _, err = r.Append(ctx, firstWrites(t, 10*n, 10)...); err == nil && n <= 5 {
				_, err = r.Roll(ctx)
			}
			_ = pause(ctx, minPoll)
		}
		return err
	})
	require.NoError(t, Backup(ctx, connect(t, Connection{URL: r.server.URL()}), dir, WithArchive(openArchive(t, r.archiveDir))))
	stop()
	require.NoError(t, must(CheckBackup(dir)).Fault())

	nodes := startNodes(t)
	require.NoError(t, Restore(ctx, nodes[0].as(t, "admin"), dir, 3, WithArchive(openArchive(t, r.archiveDir))))
	restored := r.reading(t, open(t, nodes[1].as(t, "ledger")))
	assert.Equal(t, events.LossRestore, guard(t, restored).Cause)
	requireHistory(t, restored, entity(1), 1, tip)
	rollTimes(t, restored, 2)
	requireChains(t, readAll(t, restored))
}

func TestWhatTheLedgersRightsCanEraseIsMissed(t *testing.T) {
	t.Parallel()
	change := func(edit func(*jetstream.StreamConfig)) func(context.Context, jetstream.JetStream) error {
		return func(ctx context.Context, js jetstream.JetStream) error {
			config := must(js.Stream(ctx, "LEDGER_3")).CachedInfo().Config
			edit(&config)
			_, err := js.UpdateStream(ctx, config)
			return err
		}
	}
	for name, erase := range map[string]func(context.Context, jetstream.JetStream) error{
		"the head is deleted": func(ctx context.Context, js jetstream.JetStream) error { return js.DeleteStream(ctx, "LEDGER_3") },
		"the head is limited": change(func(c *jetstream.StreamConfig) { c.MaxMsgs, c.Discard = 1, jetstream.DiscardOld }),
		"the archive is disowned": change(func(c *jetstream.StreamConfig) {
			h := must(parseHeading(c.Name, c.Metadata[metaHeading]))
			h.Archived = events.SegmentArchived{}
			c.Metadata[metaHeading] = must(encodeHeading(h))
		}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, ctx := newRolling(t, start(t, embedded.Options{ConfigFile: "../nats.conf"}).setUp(t)), t.Context()
			rollTimes(t, r.ledger(t, r.Log), 2)
			fill(t, r.Log, 0, 2)
			must(r.witness.share(ctx))
			require.NoError(t, erase(ctx, jetStream(t, r.as(t, "ledger"))))

			restarted := r.reading(t, open(t, r.as(t, "ledger")))
			if name != "the archive is disowned" {
				assert.Equal(t, events.LossDamage, guard(t, restarted).Cause)
				return
			}
			_, err := restarted.Load(ctx, entity(9), Tip{})
			require.ErrorContains(t, err, "no longer says where it stands")
		})
	}
}

func TestTheArchiveIsCheckedUntilItIsWhole(t *testing.T) {
	t.Parallel()
	r := newRolling(t, newStore(t))
	rollTimes(t, r.ledger(t, r.Log), 2)
	var last error
	r.Report(func(_ string, err error) { last = err })
	scrub := archiveScrub{log: r.Log}
	scrub.round(t.Context())
	require.NoError(t, last)
	alterFiles(t, r.archiveDir)
	for range 2 {
		scrub.due = time.Time{}
		scrub.round(t.Context())
		require.ErrorIs(t, last, archive.ErrDamaged)
		assert.Equal(t, 1, scrub.next)
	}
}

func TestAnEntitysMessagesAreCountedInBothHomes(t *testing.T) {
	t.Parallel()
	r := newRolling(t, newStore(t))
	tip := extend(t, r.ledger(t, r.Log), Tip{}, entity(1))
	for range 2 {
		rollOnly(t, r.Log)
		tip = extend(t, r.Log, tip, entity(1))
	}
	count, exact, err := r.Count(t.Context(), entity(1))
	require.NoError(t, err)
	assert.Equal(t, 3, count)
	assert.True(t, exact)
}
