package ledger_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/archive"
)

// hangingArchive is a log whose append uses up the caller's time.
type hangingArchive struct {
	*bench
	expire context.CancelFunc
}

func (h hangingArchive) Append(context.Context, ...streams.Write) ([]streams.Sequence, error) {
	h.expire()
	return nil, fmt.Errorf("%w: %w", streams.ErrUnavailable, archive.ErrUnavailable)
}

func (h hangingArchive) Load(ctx context.Context, _ events.EntityID, _ streams.Tip) ([]streams.Stored, error) {
	return nil, ctx.Err()
}

func TestAnAppendThatRunsOutOfTimeSaysWhy(t *testing.T) {
	t.Parallel()
	ctx, expire := context.WithCancel(t.Context())
	defer expire()
	l := ledger.New(ledger.Config{Log: hangingArchive{newBench(), expire}})
	_, err := l.Update(ctx, ledger.AccountID("main"), ledger.Caller{Actor: "shop"}, func(events.Record) []events.Event {
		return []events.Event{events.AccountPaused{Account: "main", Reason: "a drill"}}
	})
	require.ErrorIs(t, err, archive.ErrUnavailable)
}
