// Package projections folds the log into SQL views, on SQLite or PostgreSQL,
// and answers queries from them. No decision about money reads a view.
package projections

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // Registers the driver.
)

const maxReaders = 8

// Store is a database of views. It is safe for concurrent use, and several
// processes may share one database.
type Store struct {
	dialect *dialect
	writer  *sql.DB
	readers *sql.DB
}

// Open opens the views in a SQLite file or at a postgres:// URL. It creates
// them if they are missing, and empties them if another release laid them out.
func Open(ctx context.Context, database string) (*Store, error) {
	store, err := connect(database)
	if err != nil {
		return nil, err
	}
	store.writer.SetMaxOpenConns(1)
	store.readers.SetMaxOpenConns(maxReaders)
	store.readers.SetMaxIdleConns(maxReaders)
	if err := store.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the views' database: %w", err), store.Close())
	}
	return store, nil
}

// Close releases the database.
func (s *Store) Close() error { return errors.Join(s.readers.Close(), s.writer.Close()) }

func connect(database string) (*Store, error) {
	scheme, _, isURL := strings.Cut(database, "://")
	switch {
	case database == "":
		return nil, errors.New("the views need a database: a file name or a postgres:// URL")
	case !isURL:
		return connectSQLite(database)
	case scheme == "postgres" || scheme == "postgresql":
		return connectPostgres(database)
	}
	return nil, fmt.Errorf("the views cannot use a %s:// database: give a file name or a postgres:// URL", scheme)
}

func connectPostgres(address string) (*Store, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The parser's error can quote a malformed URL's password.
		return nil, errors.New("the views' postgres:// URL is not valid: check its port, options and percent-encoding")
	}
	// A plan made for no particular value can miss the partial indexes.
	config.RuntimeParams["plan_cache_mode"] = "force_custom_plan"
	return &Store{dialect: &postgres, writer: stdlib.OpenDB(*config), readers: stdlib.OpenDB(*config)}, nil
}

func connectSQLite(path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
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
	return &Store{dialect: &sqlite, writer: writer, readers: readers}, nil
}

// write runs change in a transaction that excludes every other writer, in any process.
func (s *Store) write(ctx context.Context, change func(session) error) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It has nothing to say after a commit or another error.
	db := session{tx, s.dialect}
	if err := db.exec(ctx, s.dialect.lock); err != nil {
		return err
	}
	if err := change(db); err != nil {
		return err
	}
	return tx.Commit()
}

// read runs queries that all see the views at one position.
func (s *Store) read(ctx context.Context, queries func(session) error) error {
	tx, err := s.readers.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: s.dialect.snapshot})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // Nothing was written.
	return queries(session{tx, s.dialect})
}
