package streams

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/archive"
)

func TestTheNewestSegmentsFilesAreWrittenAgainFromItsStream(t *testing.T) {
	t.Parallel()
	for name, notice := range map[string]func(t *testing.T, r rolling) *Log{
		"at a roll":  func(t *testing.T, r rolling) *Log { rollTimes(t, r.Log, 1); return r.Log },
		"at a start": func(t *testing.T, r rolling) *Log { return r.ledger(t, r.other(t)) },
		"after a request": func(t *testing.T, r rolling) *Log {
			_, err := r.Load(t.Context(), entity(1), Tip{})
			require.ErrorIs(t, err, archive.ErrMissing)
			(&archiveScrub{log: r.Log}).afterFailure(t.Context())
			return r.Log
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRolling(t, newStore(t))
			files := func() []string {
				return slices.Concat(must(filepath.Glob(filepath.Join(r.archiveDir, "*", "*", "*"))), must(filepath.Glob(filepath.Join(r.archiveDir, "*", "*.json"))))
			}
			rollTimes(t, r.ledger(t, r.Log), 1)
			earlier, tip := files(), extend(t, r.Log, Tip{}, entity(1))
			newest := must(r.Roll(t.Context()))
			for _, file := range files() {
				if !slices.Contains(earlier, file) {
					require.NoError(t, os.Remove(file))
				}
			}

			log := notice(t, r)
			require.NoError(t, openArchive(t, r.archiveDir).Verify(t.Context(), newest))
			requireHistory(t, log, entity(1), 1, tip)
			assert.Contains(t, untilFault(t, log, FaultMended).Detail, "segment 2")
		})
	}
}

func TestASegmentIsMendedOnlyWithItsOwnRecords(t *testing.T) {
	t.Parallel()
	r, other := newRolling(t, newStore(t)), newRolling(t, newStore(t))
	files := must(r.ledger(t, r.Log).Roll(t.Context()))
	rollTimes(t, other.ledger(t, other.Log), 1)
	a := openArchive(t, r.archiveDir)
	err := a.Mend(t.Context(), archive.Segment{}, files, other.streamed(t.Context(), segment{1, 1, Sequence(files.Last)}))
	require.ErrorContains(t, err, "no longer make the files")
	assert.Equal(t, []archive.Segment{files}, must(a.List(t.Context())))
}
