package streams

import "errors"

// The ways in which the log can refuse.
var (
	// ErrConflict means that another writer came first. Nothing was stored.
	ErrConflict = errors.New("another record was written first")
	// ErrUnavailable means that the log did not answer. A write may or may not be stored.
	ErrUnavailable = errors.New("the log is unavailable")
	// ErrOverloaded means that too many writes are waiting. Nothing was stored.
	ErrOverloaded = errors.New("the log has too many writes waiting")
	// ErrFull means that the log has no room. Nothing was stored.
	ErrFull = errors.New("the log's storage is full")
	// ErrDamaged means that a history has an unreadable, altered or missing record.
	ErrDamaged = errors.New("a stored record is damaged")
)
