// Package projections folds the log into SQL views, on SQLite or PostgreSQL,
// and answers queries from them. No decision about money reads a view.
package projections

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
)

const maxReaders = 8

// Store is a database of views. It is safe for concurrent use, and several
// processes may share one database.
type Store struct {
	// Report is told what keeps Follow from updating the views, and nil once it has caught up.
	// Set it, and Logger, before any other use.
	Report   func(error)
	Logger   *slog.Logger
	dialect  *dialect
	database database
	writer   *sql.DB
	readers  *sql.DB
}

// database is how transactions begin and fail on SQLite or on PostgreSQL.
type database interface {
	// enter readies a new transaction.
	enter(ctx context.Context, db session) error
	// exclude makes a transaction the only writer.
	exclude(ctx context.Context, db session, logger *slog.Logger) error
	// explain adds what a person can do about an error.
	explain(err error) error
}

// Open opens the views in a SQLite file or at a postgres:// URL. It creates them if they are
// missing. Those of an earlier release get this one's layout, and are then rebuilt.
func Open(ctx context.Context, database string) (*Store, error) {
	store, err := connect(database)
	if err != nil {
		return nil, err
	}
	store.Logger, store.Report = slog.Default(), func(error) {}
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

// write runs change in a transaction that excludes every other writer, in any process.
func (s *Store) write(ctx context.Context, change func(session) error) error {
	return s.transact(ctx, s.writer, nil, func(db session) error {
		if err := s.database.exclude(ctx, db, s.Logger); err != nil {
			return err
		}
		if err := change(db); err != nil {
			return err
		}
		return db.tx.Commit()
	})
}

// read runs queries that all see the views at one position.
func (s *Store) read(ctx context.Context, queries func(session) error) error {
	return s.transact(ctx, s.readers, &sql.TxOptions{ReadOnly: true, Isolation: s.dialect.snapshot}, queries)
}

func (s *Store) transact(ctx context.Context, pool *sql.DB, options *sql.TxOptions, work func(session) error) error {
	tx, err := pool.BeginTx(ctx, options)
	if err != nil {
		return s.database.explain(err)
	}
	defer tx.Rollback() //nolint:errcheck // It has nothing to say after a read, a commit or another error.
	db := session{tx, s.dialect}
	if err = s.database.enter(ctx, db); err == nil {
		err = work(db)
	}
	return s.database.explain(err)
}
