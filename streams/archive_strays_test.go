package streams

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/archive"
)

func TestASegmentThatACopyOfTheStoreArchivedIsALoss(t *testing.T) {
	t.Parallel()
	for name, written := range map[string]int{"shorter": 3, "just as long": 6} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, copied := newRolling(t, newStore(t)), t.TempDir()
			original := r.options.DataDir
			rollTimes(t, r.ledger(t, r.Log), 1)
			r = r.restarted(t, func(dir string) { require.NoError(t, os.CopyFS(copied, os.DirFS(dir))) })
			require.Zero(t, guard(t, r.Log))
			fill(t, r.Log, 0, 6)
			rollTimes(t, r.Log, 1)
			fill(t, r.Log, 10, 30)

			r.options.DataDir = copied
			r = r.restarted(t, func(string) {})
			require.NotZero(t, guard(t, r.Log))
			fill(t, r.Log, 40, written)
			rollTimes(t, r.Log, 1)
			r.ledger(t, r.other(t))

			// The first disk comes back, and reaches further than all that is archived.
			r.options.DataDir = original
			r = r.restarted(t, func(string) {})
			assert.Contains(t, guard(t, r.Log).Detail, "another copy of this store")
			rollTimes(t, r.Log, 2)
			r.ledger(t, r.other(t))
		})
	}
}

func TestACopyOfASegmentThatWasNeverRecordedIsNoLoss(t *testing.T) {
	t.Parallel()
	r, ctx := newRolling(t, newStore(t)), t.Context()
	fill(t, r.ledger(t, r.Log), 0, 3)
	rollOnly(t, r.Log)
	seg := r.segments.known.Load().previous
	// It differs from the one that is recorded later, as if one copy of the log could not read a record.
	must(r.segments.archive.Write(ctx, archive.Segment{}, uint64(seg.last), func(yield func(archive.Message, error) bool) {
		for msg, err := range r.streamed(ctx, seg) {
			if msg.Sequence != 2 && !yield(msg, err) {
				return
			}
		}
	}))
	r.ledger(t, r.other(t))
	rollTimes(t, r.Log, 2)
	require.Len(t, must(r.segments.archive.List(ctx)), 4)
	r.ledger(t, r.other(t))
}
