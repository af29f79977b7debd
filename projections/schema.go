package projections

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// foldRevision must rise whenever a fold starts to give different rows for the
// same log. A change of layout is noticed without it.
const foldRevision = 1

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
	noticesView,
	reconciliationView,
}

func allTables() []*table {
	var all []*table
	for _, v := range views {
		all = append(all, v.tables...)
	}
	return all
}

// layout returns the statements that create the views, and what they create.
func layout(d *dialect) (statements, objects []string) {
	for _, v := range views {
		for _, t := range v.tables {
			statements, objects = append(statements, t.create(d)), append(objects, "TABLE "+t.name)
			for _, i := range t.indexes {
				statements = append(statements, t.createIndex(i))
			}
		}
		for _, q := range v.derived {
			statements, objects = append(statements, "CREATE VIEW "+q.name+" AS "+q.query), append(objects, "VIEW "+q.name)
		}
	}
	return statements, objects
}

var schemaVersion = func() string {
	statements, _ := layout(&sqlite)
	return fmt.Sprintf("%d-%.12s", foldRevision, events.Sum([]byte(strings.Join(statements, ";"))))
}()

// prepare lays the views out, unless they already are as this release wants them.
func (s *Store) prepare(ctx context.Context) error {
	var found string
	// Looking first spares a reader from waiting for a busy writer.
	err := s.read(ctx, func(db session) (err error) {
		found, _, err = installed(ctx, db)
		return err
	})
	if err != nil || found == schemaVersion {
		return err
	}
	return s.write(ctx, func(db session) error {
		found, objects, err := installed(ctx, db)
		if err != nil || found == schemaVersion {
			return err
		}
		return install(ctx, db, objects)
	})
}

// installed reads the two columns of projection_state that every release has.
func installed(ctx context.Context, db session) (version string, objects []string, err error) {
	var count int
	if err := db.one(ctx, []any{&count}, db.dialect.hasState); err != nil || count == 0 {
		return "", nil, err
	}
	var names string
	err = db.one(ctx, []any{&version, &names}, "SELECT schema_version, objects FROM projection_state")
	return version, strings.Split(names, ","), err
}

// install drops only what an earlier release listed as its own, so that
// somebody else's table of the same name is an error and not a loss.
func install(ctx context.Context, db session, old []string) error {
	var drops []string
	for _, object := range slices.Backward(old) {
		kind, name, _ := strings.Cut(object, " ")
		drops = append(drops, "DROP "+kind+" IF EXISTS "+name)
	}
	creates, objects := layout(db.dialect)
	if err := db.execAll(ctx, slices.Concat(drops, creates, []string{stateTable.create(db.dialect)})); err != nil {
		return err
	}
	objects = append(objects, "TABLE "+stateTable.name)
	state := &state{version: schemaVersion, objects: strings.Join(objects, ",")}
	if err := state.save(ctx, db); err != nil {
		return err
	}
	return reset(ctx, db)
}

// reset empties the tables and does not drop them, which keeps the grants and
// the SQL views that a dashboard's owner has put on them.
func reset(ctx context.Context, db session) error {
	state, err := loadState(ctx, db)
	if err != nil {
		return err
	}
	var statements []string
	for _, t := range allTables() {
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

func (db session) execAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if err := db.exec(ctx, statement); err != nil {
			return fmt.Errorf("%.48s: %w", statement, err)
		}
	}
	return nil
}
