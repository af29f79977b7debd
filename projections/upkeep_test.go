package projections

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

func runSQL(t *testing.T, store *Store, statements ...string) {
	store.Logger = cmp.Or(store.Logger, slog.Default())
	require.NoError(t, store.write(t.Context(), func(db session) error { return db.execAll(t.Context(), statements) }))
}

func TestTheViewsStopBeforeALaterReleasesDecision(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log, store := busyLog(20, 30), openStore(t, database)
		whole := slices.Clone(log.records)
		log.records[19].Record.Continued = true
		log.damage(21)
		log.records[20].Damage = fmt.Errorf("%w: %w", streams.ErrDamaged, events.ErrNewerFormat)

		err := store.Follow(t.Context(), log)
		require.ErrorIs(t, err, events.ErrNewerFormat)
		require.ErrorContains(t, err, "before record 21 until the projector is upgraded")
		require.Equal(t, []string{"19|0"}, selectText(t, store, "SELECT sequence, (SELECT count(*) FROM damaged_records) FROM projection_state"))

		log.records = whole // A build that can read them carries on, and has skipped nothing.
		require.NoError(t, store.CatchUp(t.Context(), log, nil))
		require.Equal(t, expectedRows(t, database, log), dump(t, store))
	})
}

func TestTheFirstReleasesViewsAreRebuiltInPlace(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		script, err := os.ReadFile("testdata/version1.sql")
		require.NoError(t, err)
		released, err := connect(database)
		require.NoError(t, err)
		defer released.Close()
		log := busyLog(21, 30)
		runSQL(t, released, released.dialect.types.Replace(strings.NewReplacer("INTEGER", "BIGINT", "DATETIME", "TIMESTAMP").Replace(string(script))),
			"CREATE VIEW dashboard AS SELECT order_id, captured FROM orders JOIN payouts USING (account)",
			"CREATE VIEW takings AS SELECT sum(amount) AS amount FROM operations",
			// The first release passed over what it could not read.
			"UPDATE projection_state SET sequence = 30",
			"INSERT INTO damaged_records VALUES (30, '', 'record format 2: written by a newer release')")

		store := project(t, database, log)
		require.Equal(t, expectedRows(t, database, log), dump(t, store))
		require.Empty(t, selectText(t, store, "SELECT * FROM dashboard"))
		require.Equal(t, selectText(t, store, "SELECT sum(amount) FROM operations"), selectText(t, store, "SELECT amount FROM takings"))
	})
}

func TestALaterReleasesViewsAreLeftAlone(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		store := project(t, database, busyLog(22, 5))
		before := dump(t, store)
		runSQL(t, store, "UPDATE projection_state SET schema_version = '99-later'")
		_, err := Open(t.Context(), database)
		require.ErrorContains(t, err, "upgrade this one")
		require.Equal(t, before, dump(t, store))
	})
}

func TestALogThatChangedWhereItWasDamagedIsNoticed(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(whole []streams.Stored) []streams.Stored{
		"cut back to the last intact record": func(whole []streams.Stored) []streams.Stored { return whole[:28] },
		"mended from a backup":               func(whole []streams.Stored) []streams.Stored { return whole },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := busyLog(23, 30)
			whole := slices.Clone(log.records)
			log.damage(29)
			log.damage(30)
			store := project(t, databases["sqlite"](t), log)
			follow(t, store, log)
			log.mu.Lock()
			log.records = change(whole)
			log.mu.Unlock()

			require.Eventually(t, func() bool { return len(selectText(t, store, "SELECT 1 FROM damaged_records")) == 0 }, patience, poll)
			awaitLog(t, store, log)
			require.Equal(t, expectedRows(t, "", log), dump(t, store))
		})
	}
}

func TestALogThatLostItsMiddleIsFoldedAgain(t *testing.T) {
	t.Parallel()
	log := busyLog(29, 30)
	store := project(t, databases["sqlite"](t), log)
	log.damage(1)
	log.add(events.NewEntityID(events.EntityRecovery, "adyen"), events.LossRecorded{Account: "adyen", Loss: events.Loss{Cause: events.LossDamage, To: log.now}})
	require.NoError(t, store.CatchUp(t.Context(), log, nil))
	require.Equal(t, []string{"1"}, selectText(t, store, "SELECT sequence FROM damaged_records"))
	require.Equal(t, expectedRows(t, "", log), dump(t, store))
}

func TestACorruptFileSaysWhatToDelete(t *testing.T) {
	t.Parallel()
	for name, from := range map[string]int{"header": 0, "pages": 4096} {
		file, log := filepath.Join(t.TempDir(), "views.db"), busyLog(24, 30)
		store, err := Open(t.Context(), file)
		require.NoError(t, err)
		require.NoError(t, store.CatchUp(t.Context(), log, nil))
		require.NoError(t, store.Close())
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		copy(data[from:], bytes.Repeat([]byte{0xa5}, len(data)))
		require.NoError(t, os.WriteFile(file, data, 0o600))

		if store, err = Open(t.Context(), file); err == nil {
			err = store.Rebuild(t.Context(), log, nil)
			require.NoError(t, store.Close())
		}
		require.ErrorContains(t, err, "delete "+file+", "+file+"-wal and "+file+"-shm", name)
	}
}

func TestOnlyItsOwnerReadsTheFile(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "views.db")
	modes := func() (found []os.FileMode) {
		project(t, file, busyLog(25, 3))
		for _, name := range []string{file, file + "-wal", file + "-shm"} {
			info, err := os.Stat(name)
			require.NoError(t, err)
			found = append(found, info.Mode().Perm())
		}
		return found
	}
	require.Equal(t, []os.FileMode{0o600, 0o600, 0o600}, modes())
	require.NoError(t, os.Chmod(file, 0o644), "as the first release left it")
	require.NoError(t, os.Chmod(file+"-wal", 0o640), "as a dashboard's owner may want it")
	require.Equal(t, []os.FileMode{0o600, 0o640, 0o600}, modes())
}

func TestAFrozenProjectorIsLeftBehindByItsTwin(t *testing.T) {
	t.Parallel()
	database, log := newPostgres(t), busyLog(26, 30)
	frozen, twin := openStore(t, database), openStore(t, database)
	var said bytes.Buffer
	twin.Logger, twin.database.(*postgresServer).frozenAfter = slog.New(slog.NewTextHandler(&said, nil)), time.Second

	err := frozen.write(t.Context(), func(db session) error {
		require.NoError(t, db.exec(t.Context(), "UPDATE projection_state SET sequence = 7"))
		require.NoError(t, twin.CatchUp(t.Context(), log, nil))
		return nil
	})
	require.Error(t, err, "on waking it can commit nothing")
	require.Contains(t, said.String(), "another projector froze")
	require.NoError(t, frozen.CatchUp(t.Context(), log, nil))
	require.Equal(t, expectedRows(t, database, log), dump(t, twin))
}

func TestARebuildMakesNoReaderWaitForADashboard(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := busyLog(27, 30)
		store, dashboard := project(t, database, log), openStore(t, database)
		require.NoError(t, dashboard.read(t.Context(), func(db session) error {
			before, _, err := first[int](t.Context(), db, "SELECT count(*) FROM operations")
			require.NoError(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			require.NoError(t, store.Rebuild(ctx, log, nil), "it ends while the dashboard's transaction is still open")
			page, err := store.Operations(ctx, Filter{})
			require.Len(t, page.Rows, before)
			return err
		}))
		require.Equal(t, expectedRows(t, database, log), dump(t, store))
	})
}

// throughPgBouncer starts a pool in transaction mode in front of a database, and returns its URL.
func throughPgBouncer(t *testing.T, database string) string {
	program, err := exec.LookPath(cmp.Or(os.Getenv("PGBOUNCER"), "pgbouncer"))
	if err != nil && os.Getenv("PGBOUNCER") == "" {
		t.Skip("pgbouncer is not on PATH")
	}
	require.NoError(t, err)
	address, err := url.Parse(database)
	require.NoError(t, err)
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	server := fmt.Sprintf("host=%s port=%s user=%s", address.Hostname(), cmp.Or(address.Port(), "5432"), address.User.Username())
	if password, given := address.User.Password(); given {
		server += " password=" + password
	}
	settings := fmt.Sprintf("[databases]\n* = %s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\n"+
		"auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n", server, free.Addr().(*net.TCPAddr).Port)
	if os.Getuid() == 0 {
		settings += "user = nobody\n"
	}
	file := filepath.Join(t.TempDir(), "pgbouncer.ini")
	require.NoError(t, os.WriteFile(file, []byte(settings), 0o600))
	pool := exec.CommandContext(context.Background(), program, "-q", file)
	pool.Stderr = os.Stderr
	require.NoError(t, pool.Start())
	t.Cleanup(func() { _, _ = pool.Process.Kill(), pool.Wait() })
	address.Host = free.Addr().String()
	require.Eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address.Host)
		return err == nil && conn.Close() == nil
	}, patience, poll)
	return address.String()
}

func TestTheViewsWorkThroughPgBouncer(t *testing.T) {
	t.Parallel()
	database, log := newPostgres(t), busyLog(28, 60)
	pooled := throughPgBouncer(t, database)
	store := openStore(t, pooled)
	follow(t, store, log)
	awaitLog(t, store, log)
	require.NoError(t, openStore(t, pooled).Rebuild(t.Context(), log, nil))
	for range 5 {
		require.Equal(t, selectText(t, store, "SELECT id FROM operations ORDER BY sequence DESC"), search(t, store, Filter{}))
	}
	require.Equal(t, expectedRows(t, database, log), dump(t, openStore(t, database)))
}
