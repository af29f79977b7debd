//go:build linux

package torture

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // The views' database.

	"github.com/opledger/opledger/streams"
)

// checkViews compares the views of the projector that lived through the faults with a rebuild.
func (t *trial) checkViews(ctx context.Context) error {
	live, err := sql.Open("sqlite", filepath.Join(t.cluster.dir, "views.db"))
	if err != nil {
		return err
	}
	defer live.Close()
	// An attached database belongs to one connection.
	live.SetMaxOpenConns(1)
	err = until(ctx, "the projector to catch up", func(ctx context.Context) error {
		var at streams.Sequence
		if err := live.QueryRowContext(ctx, "SELECT sequence FROM projection_state WHERE NOT rebuilding").Scan(&at); err != nil || at == t.history.through {
			return err
		}
		return fmt.Errorf("it is at %d of %d", at, t.history.through)
	})
	if err = errors.Join(err, t.cluster.projector.stop()); err != nil {
		return err
	}
	rebuilt := filepath.Join(t.cluster.dir, "rebuilt.db")
	if err := t.cluster.exec(ctx, "projector", "rebuild", "--database", rebuilt, "--config", t.cluster.readerSettings("projector")); err != nil {
		return err
	}
	if _, err := live.ExecContext(ctx, "ATTACH ? AS rebuilt", rebuilt); err != nil {
		return err
	}
	var tables string
	if err := live.QueryRowContext(ctx, "SELECT group_concat(name) FROM rebuilt.sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'").Scan(&tables); err != nil {
		return err
	}
	for table := range strings.SplitSeq(tables, ",") {
		var rows, differing int
		query := fmt.Sprintf(`SELECT (SELECT count(*) FROM main.%[1]s),
			(SELECT count(*) FROM (SELECT * FROM main.%[1]s EXCEPT SELECT * FROM rebuilt.%[1]s)) +
			(SELECT count(*) FROM (SELECT * FROM rebuilt.%[1]s EXCEPT SELECT * FROM main.%[1]s))`, table)
		if err := live.QueryRowContext(ctx, query).Scan(&rows, &differing); err != nil {
			return err
		}
		if t.report.ViewRows += rows; differing > 0 {
			t.findings.add("views differ from a rebuild", "%d rows of %s", differing, table)
		}
	}
	return nil
}
