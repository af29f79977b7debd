package projections

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// sqliteTime has a fixed width, so that text order is time order.
const sqliteTime = "2006-01-02T15:04:05.000000Z"

var sqlite = dialect{
	types:       strings.NewReplacer("BIGINT", "INTEGER", "TIMESTAMP", "DATETIME"),
	placeholder: sqlx.QUESTION,
	hasState:    "SELECT count(*) FROM sqlite_schema WHERE name = 'projection_state'",
	keyOf:       "SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk",
	replaceView: func(name, query string) string { return "DROP VIEW " + name + "; CREATE VIEW " + name + " AS " + query },
	seize:       func(context.Context, session, []string) (bool, error) { return true, nil }, // Readers keep their snapshot.
	empty:       "DELETE FROM ",
	insert:      insertEach,
	time:        func(t time.Time) any { return t.UTC().Format(sqliteTime) },
	indexedBy:   func(index string) string { return " INDEXED BY " + index },
}

// sqliteFile is the path of a SQLite database.
type sqliteFile string

func connectSQLite(path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := makePrivate(path); err != nil {
		return nil, err
	}
	file := (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String() + "?_pragma=busy_timeout(30000)"
	// A power cut may lose the last commits, but loses the position with them.
	writer, err := sql.Open("sqlite", file+"&_txlock=immediate&_pragma=journal_mode(wal)&_pragma=synchronous(normal)"+
		"&_pragma=cache_size(-131072)&_pragma=wal_autocheckpoint(32768)&_pragma=journal_size_limit(268435456)")
	if err != nil {
		return nil, err
	}
	readers, err := sql.Open("sqlite", file+"&_pragma=query_only(1)")
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	return &Store{dialect: &sqlite, database: sqliteFile(path), writer: writer, readers: readers}, nil
}

// makePrivate creates the file for its owner alone, and SQLite gives its side files the same mode.
// Files that everybody may read become private too. A mode such as 0640 is somebody's choice, and stays.
func makePrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Closing a file that this process has open already would drop SQLite's locks on it.
	created, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		return created.Close()
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, name := range []string{path, path + "-wal", path + "-shm"} {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o007 != 0 {
			if err := os.Chmod(name, 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

func (sqliteFile) enter(context.Context, session) error { return nil }

// exclude has nothing to do: a writer's transaction begins with the lock.
func (sqliteFile) exclude(context.Context, session, *slog.Logger) error { return nil }

func (f sqliteFile) explain(err error) error {
	const primaryCode = 0xff
	failed, ok := errors.AsType[*driver.Error](err)
	if !ok || failed.Code()&primaryCode != codes.SQLITE_CORRUPT && failed.Code() != codes.SQLITE_NOTADB {
		return err
	}
	return fmt.Errorf("%[1]s is corrupt, or is no file of views. Stop the projector, delete %[1]s, %[1]s-wal and %[1]s-shm, "+
		"and start it again: it rebuilds the views from the log, and nothing is lost (%[2]w)", f, err)
}
