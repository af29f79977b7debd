package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/opledger/opledger/events"
)

// Files is where an archive is kept: a directory or a bucket. Names are paths with slashes.
type Files interface {
	// Put stores a file whole or not at all, and returns once it is durable.
	Put(ctx context.Context, name string, data []byte) error
	// Get returns a file. It fails with fs.ErrNotExist if there is none, and so does GetRange.
	Get(ctx context.Context, name string) ([]byte, error)
	// GetRange returns up to length bytes of a file, from an offset.
	GetRange(ctx context.Context, name string, offset, length int64) ([]byte, error)
	// List returns the names of the files in a folder.
	List(ctx context.Context, folder string) ([]string, error)
}

const (
	// lookupTimeout bounds a read for which a caller waits, and transferTimeout any other call.
	lookupTimeout   = 5 * time.Second
	transferTimeout = 2 * time.Minute
)

// request bounds a call on the files. A read from a lost mount ignores its context, so the call has a goroutine.
func request[T any](ctx context.Context, a *Archive, name string, patience time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	type result struct {
		value T
		err   error
	}
	var got result
	a.made.Add(1)
	select {
	case a.requests <- struct{}{}:
		done := make(chan result, 1)
		go func() {
			value, err := call(ctx)
			<-a.requests
			done <- result{value, err}
		}()
		select {
		case got = <-done:
		case <-ctx.Done():
			got.err = ctx.Err()
		}
	case <-ctx.Done():
		got.err = ctx.Err()
	}
	if got.err == nil {
		return got.value, nil
	}
	if !errors.Is(got.err, context.Canceled) {
		a.failed.Add(1)
	}
	if errors.Is(got.err, fs.ErrNotExist) {
		return got.value, fmt.Errorf("%w: %s", ErrMissing, name)
	}
	return got.value, fmt.Errorf("%w: %s: %w", ErrUnavailable, name, got.err)
}

func (a *Archive) put(ctx context.Context, name string, data []byte) error {
	_, err := request(ctx, a, name, transferTimeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, a.files.Put(ctx, name, data)
	})
	return err
}

// get returns a whole file that has a digest.
func (a *Archive) get(ctx context.Context, name string, digest events.Hash) ([]byte, error) {
	data, err := request(ctx, a, name, transferTimeout, func(ctx context.Context) ([]byte, error) { return a.files.Get(ctx, name) })
	if err == nil && events.Sum(data) != digest {
		return nil, a.damaged(name)
	}
	return data, err
}

// putChecked stores a file, and reads it back.
func (a *Archive) putChecked(ctx context.Context, name string, digest events.Hash, data []byte) error {
	if err := a.put(ctx, name, data); err != nil {
		return err
	}
	_, err := a.get(ctx, name, digest)
	return err
}

func (a *Archive) damaged(name string) error {
	a.failed.Add(1)
	return fmt.Errorf("%w: %s", ErrDamaged, name)
}
