package projections

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
)

const (
	// frozenAfter is how long a writer may keep PostgreSQL waiting before it loses its transaction.
	frozenAfter = 15 * time.Second
	// seizeTime is the longest that a rebuild makes a reader wait for its turn at a table.
	seizeTime = 150 * time.Millisecond
	lockKey   = "hashtext('opledger views ' || current_schema())"

	codeLockTimeout, codeCanceled, codeDeadlock = "55P03", "57014", "40P01"
)

var postgres = dialect{
	types:       strings.NewReplacer("TEXT", `TEXT COLLATE "C"`, "TIMESTAMP", "TIMESTAMPTZ"),
	placeholder: sqlx.DOLLAR,
	hasState:    "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'projection_state'",
	keyOf: `SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
		WHERE indrelid = to_regclass(?) AND indisprimary ORDER BY array_position(indkey, attnum)`,
	replaceView: func(name, query string) string { return "CREATE OR REPLACE VIEW " + name + " AS " + query },
	seize: func(ctx context.Context, db session, tables []string) (bool, error) {
		return within(ctx, db, "statement_timeout", seizeTime, "LOCK TABLE "+strings.Join(tables, ", "))
	},
	relaxes:   true,
	empty:     "TRUNCATE ",
	analyze:   "ANALYZE ",
	snapshot:  sql.LevelRepeatableRead,
	insert:    insertArrays,
	time:      func(t time.Time) any { return t.Truncate(time.Microsecond) },
	indexedBy: func(string) string { return "" },
}

// postgresServer keeps no setting, lock or prepared statement beyond a transaction, so PgBouncer may stand in between.
type postgresServer struct {
	searchPath  string
	frozenAfter time.Duration
}

func connectPostgres(address string) (*Store, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The parser's error can quote a malformed URL's password.
		return nil, errors.New("the views' postgres:// URL is not valid: check its port, options and percent-encoding")
	}
	// An unnamed statement is also planned for its own values, which the partial indexes need.
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	server := &postgresServer{searchPath: config.RuntimeParams["search_path"], frozenAfter: frozenAfter}
	delete(config.RuntimeParams, "search_path")
	return &Store{dialect: &postgres, database: server, writer: stdlib.OpenDB(*config), readers: stdlib.OpenDB(*config)}, nil
}

func (p *postgresServer) enter(ctx context.Context, db session) error {
	if p.searchPath == "" {
		return nil
	}
	return db.exec(ctx, "SELECT set_config('search_path', ?, true)", p.searchPath)
}

// exclude waits for a writer that is at work, however long it takes. One that has
// stopped talking to the server, between statements or within one, is cut off.
func (p *postgresServer) exclude(ctx context.Context, db session, logger *slog.Logger) error {
	for {
		locked, err := within(ctx, db, "lock_timeout", p.frozenAfter/3, "SELECT pg_advisory_xact_lock("+lockKey+")")
		if err != nil {
			return err
		}
		if locked {
			// Without a twin to cut it off, a frozen projector would still hold up dashboards and vacuuming.
			return db.exec(ctx, fmt.Sprint("SET LOCAL idle_in_transaction_session_timeout = ", 4*p.frozenAfter.Milliseconds()))
		}
		if err := db.exec(ctx, "SELECT pg_stat_clear_snapshot()"); err != nil {
			return err
		}
		frozen, err := list[bool](ctx, db, `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
			WHERE locktype = 'advisory' AND granted AND objid = `+lockKey+`::oid AND datname = current_database()
			AND wait_event_type = 'Client' AND state_change < clock_timestamp() - make_interval(secs => ?)`, p.frozenAfter.Seconds())
		switch {
		case err != nil:
			return err
		case len(frozen) > 0:
			logger.Warn("another projector froze while it held the views; its transaction was ended, and this one carries on")
		default:
			logger.Info("waiting for another projector to finish its transaction")
		}
	}
}

func (*postgresServer) explain(err error) error { return err }

// within runs a statement that takes locks, and reports whether it got them before a timeout.
func within(ctx context.Context, db session, timeout string, limit time.Duration, statement string) (bool, error) {
	err := db.exec(ctx, fmt.Sprintf("SAVEPOINT locking; SET LOCAL %[1]s = %[2]d; %[3]s; SET LOCAL %[1]s TO DEFAULT; RELEASE locking",
		timeout, limit.Milliseconds(), statement))
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok &&
		(refused.Code == codeLockTimeout || refused.Code == codeCanceled || refused.Code == codeDeadlock) {
		return false, db.exec(ctx, "ROLLBACK TO locking; RELEASE locking")
	}
	return err == nil, err
}
