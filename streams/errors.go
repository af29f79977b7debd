package streams

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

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

// ErrDenied means that the NATS user lacks a right, which the error names. It comes with ErrUnavailable.
var ErrDenied = errors.New("NATS denied it")

// ErrInvalid marks a request that the log will never accept. Nothing was stored.
var ErrInvalid = errors.New("invalid request")

// JetStream's error codes that nats.go does not name.
const (
	codeAccountFull     jetstream.ErrorCode = 10002
	codeServerFull      jetstream.ErrorCode = 10023
	codeStorageFull     jetstream.ErrorCode = 10047
	codeMessageTooLarge jetstream.ErrorCode = 10054
	codeStoreFailed     jetstream.ErrorCode = 10077
	codeSealed          jetstream.ErrorCode = 10109
	codeWriteInFlight   jetstream.ErrorCode = 10164
	codeTooManyMessages jetstream.ErrorCode = 10167
	codeBatchIncomplete jetstream.ErrorCode = 10176
	codeBatchTooLarge   jetstream.ErrorCode = 10199
	codeBatchDuplicate  jetstream.ErrorCode = 10201
	codeTooManyBatches  jetstream.ErrorCode = 10210
)

// errDuplicate means that a message id was seen before. It says nothing of who stored it.
var errDuplicate = fmt.Errorf("%w: the record's id was already used", ErrUnavailable)

// errBatchDropped means that the server stored nothing of a batch, as after an election or when the batch is over its limit.
var errBatchDropped = fmt.Errorf("%w: the server dropped a batch; if that goes on, raise its jetstream.limits.batch.max_msgs", ErrUnavailable)

// classify turns a failure of NATS into one of the ways in which the log can
// refuse. Whatever is not known to have stored nothing is ErrUnavailable.
func classify(err error) error {
	if err == nil {
		return nil
	}
	kind := ErrUnavailable
	switch codeOf(err) {
	case jetstream.JSErrCodeStreamWrongLastSequence, codeWriteInFlight:
		kind = ErrConflict
	case codeBatchDuplicate:
		return errDuplicate
	case codeBatchIncomplete, codeBatchTooLarge:
		return errBatchDropped
	case codeAccountFull, codeServerFull, codeStorageFull:
		kind = ErrFull
	case codeStoreFailed:
		// The code also covers a store that is closing.
		if strings.Contains(err.Error(), "maximum") {
			kind = ErrFull
		}
	case codeTooManyMessages, codeTooManyBatches:
		kind = ErrOverloaded
	case codeMessageTooLarge:
		kind = ErrInvalid
	}
	return fmt.Errorf("%w: %w", kind, err)
}

func codeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}
