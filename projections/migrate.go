package projections

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// prepare lays the views out, unless they already are as this release wants them.
func (s *Store) prepare(ctx context.Context) error {
	var found state
	// Looking first spares a reader from waiting for a busy writer.
	err := s.read(ctx, func(db session) (err error) {
		found, err = installed(ctx, db)
		return err
	})
	if err != nil || found.Version == schemaVersion {
		return err
	}
	return s.write(ctx, func(db session) error {
		found, err := installed(ctx, db)
		if err != nil || found.Version == schemaVersion {
			return err
		}
		return migrate(ctx, db, strings.FieldsFunc(found.Objects, func(r rune) bool { return r == ',' }))
	})
}

// installed reads the two columns of projection_state that every release has.
func installed(ctx context.Context, db session) (state, error) {
	if count, _, err := first[int](ctx, db, db.dialect.hasState); count == 0 {
		return state{}, err
	}
	found, _, err := first[state](ctx, db, "SELECT schema_version, objects FROM projection_state")
	number, _, _ := strings.Cut(found.Version, "-")
	if revision, _ := strconv.Atoi(number); revision > foldRevision {
		return found, fmt.Errorf("%w: upgrade this one, or give it a database of its own", errSchemaChanged)
	}
	return found, err
}

// migrate gives the database this release's layout, empty, for a rebuild to fill. A table that only gains
// columns is kept, with its grants and the dashboards that read it. Nothing is dropped unless an earlier
// release listed it as its own, so that somebody else's table of the same name is an error and not a loss.
func migrate(ctx context.Context, db session, old []string) error {
	var statements, objects []string
	for _, t := range append(allTables(), stateTable) {
		objects = append(objects, "TABLE "+t.name)
		changes := []string{t.create(db.dialect)}
		if slices.Contains(old, "TABLE "+t.name) {
			var err error
			if changes, err = t.alter(ctx, db); err != nil {
				return err
			}
		}
		statements = append(statements, changes...)
		for _, i := range t.indexes {
			if i.forFold {
				statements = append(statements, t.createIndex(i))
			}
		}
	}
	for _, v := range views {
		for _, q := range v.derived {
			objects = append(objects, "VIEW "+q.name)
			if slices.Contains(old, "VIEW "+q.name) {
				statements = append(statements, db.dialect.replaceView(q.name, q.query))
			} else {
				statements = append(statements, "CREATE VIEW "+q.name+" AS "+q.query)
			}
		}
	}
	for _, object := range slices.Backward(old) {
		if kind, name, _ := strings.Cut(object, " "); !slices.Contains(objects, object) {
			statements = append(statements, "DROP "+kind+" IF EXISTS "+name)
		}
	}
	if err := db.execAll(ctx, statements); err != nil {
		return err
	}
	return (&state{Version: schemaVersion, Objects: strings.Join(objects, ","), Position: Position{Rebuilding: true}}).save(ctx, db)
}

// alter returns the statements that turn an earlier release's table into an empty one of this release's.
func (t *table) alter(ctx context.Context, db session) ([]string, error) {
	rows, err := db.query(ctx, "SELECT * FROM "+t.name+" LIMIT 0", nil)
	if err != nil {
		return nil, err
	}
	had, err := rows.Columns()
	if rows.Close(); err != nil {
		return nil, err
	}
	key, err := list[string](ctx, db, db.dialect.keyOf, t.name)
	if err != nil {
		return nil, err
	}
	retired := func(name string) bool { return !slices.Contains(t.columnNames(), name) }
	nullable := slices.DeleteFunc(slices.Clone(had), func(name string) bool { return !slices.Contains(t.columns, name+" "+nullableInteger) })
	if len(nullable) > 0 && !db.dialect.relaxes || slices.ContainsFunc(had, retired) || !slices.Equal(key, t.key) {
		return []string{"DROP TABLE " + t.name, t.create(db.dialect)}, nil
	}
	var statements []string
	for _, i := range t.indexes {
		statements = append(statements, t.dropIndex(i))
	}
	statements = append(statements, db.dialect.empty+t.name)
	for _, name := range nullable {
		statements = append(statements, "ALTER TABLE "+t.name+" ALTER COLUMN "+name+" DROP NOT NULL")
	}
	for _, column := range t.columns {
		if !slices.Contains(had, columnName(column)) {
			statements = append(statements, "ALTER TABLE "+t.name+" ADD COLUMN "+db.dialect.define(column))
		}
	}
	return statements, nil
}
