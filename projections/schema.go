package projections

import (
	"context"
	"fmt"
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// foldRevision must rise whenever a fold starts to give different rows for the
// same log. A change of layout is noticed without it.
const foldRevision = 2

// view is a group of tables with the fold that fills them.
type view struct {
	tables []*table
	// derived are SQL views over tables.
	derived []derived
	// fold receives each record once, in order, damaged ones included. Its rows
	// must not depend on the clock or on where batches end.
	fold func(ctx context.Context, db session, batch []streams.Stored) error
	// finish, if set, ends a rebuild, once every index exists.
	finish func(ctx context.Context, db session) error
}

type derived struct{ name, query string }

// views are folded in this order, in one transaction.
var views = []view{
	operationsView,
	attentionView,
	reconciliationView,
}

func allTables() []*table {
	var all []*table
	for _, v := range views {
		all = append(all, v.tables...)
	}
	return all
}

// schemaVersion changes with the fold's revision and with any table, index or SQL view.
var schemaVersion = func() string {
	var statements []string
	for _, v := range views {
		for _, t := range v.tables {
			statements = append(statements, t.create(&sqlite))
			for _, i := range t.indexes {
				statements = append(statements, t.createIndex(i))
			}
		}
		for _, q := range v.derived {
			statements = append(statements, q.query)
		}
	}
	return fmt.Sprintf("%d-%.12s", foldRevision, events.Sum([]byte(strings.Join(statements, ";"))))
}()

// reset empties the tables and does not drop them, which keeps the grants and
// the SQL views that a dashboard's owner has put on them.
func reset(ctx context.Context, db session) error {
	state, err := loadState(ctx, db)
	if err != nil {
		return err
	}
	names := []string{stateTable.name}
	for _, t := range allTables() {
		names = append(names, t.name)
	}
	alone, err := db.dialect.seize(ctx, db, names)
	if err != nil {
		return err
	}
	var statements []string
	for _, t := range allTables() {
		if !alone { // The slow way, beside whoever is reading.
			statements = append(statements, "DELETE FROM "+t.name)
			continue
		}
		for _, i := range t.indexes {
			if !i.forFold {
				statements = append(statements, t.dropIndex(i))
			}
		}
		statements = append(statements, db.dialect.empty+t.name)
	}
	if err := db.execAll(ctx, statements); err != nil {
		return err
	}
	state.Position, state.anchor = Position{Rebuilding: true}, anchor{}
	return state.save(ctx, db)
}

// finishRebuild builds the indexes, unless the views were emptied again
// before reaching through.
func finishRebuild(ctx context.Context, db session, through streams.Sequence) error {
	state, err := loadState(ctx, db)
	if err != nil || !state.Rebuilding {
		return err
	}
	if state.Sequence < through {
		return errMoved
	}
	var statements []string
	for _, t := range allTables() {
		for _, i := range t.indexes {
			statements = append(statements, t.createIndex(i))
		}
		if db.dialect.analyze != "" && through > 0 {
			statements = append(statements, db.dialect.analyze+t.name)
		}
	}
	if err := db.execAll(ctx, statements); err != nil {
		return err
	}
	for _, v := range views {
		if v.finish == nil {
			continue
		}
		if err := v.finish(ctx, db); err != nil {
			return err
		}
	}
	state.Rebuilding = false
	return state.save(ctx, db)
}
