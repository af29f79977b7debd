package streams

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/embedded"
)

// shippedWith starts a server from nats.conf with a text replaced.
func shippedWith(t *testing.T, old, replacement string) store {
	t.Helper()
	text := string(must(os.ReadFile("../nats.conf")))
	require.Contains(t, text, old)
	return start(t, embedded.Options{ConfigFile: writeFile(t, t.TempDir(), "nats.conf", strings.ReplaceAll(text, old, replacement))})
}

func TestTheLedgerWorksWithinAServersLimits(t *testing.T) {
	t.Parallel()
	const syncing = "sync_interval: always"
	for name, change := range map[string][2]string{
		"requests":         {syncing, syncing + ", limits {max_request_batch: 4}"},
		"batches":          {syncing, syncing + ", limits {batch {max_msgs: 20}}"},
		"acknowledgements": {syncing, syncing + ", limits {max_ack_pending: 5}"},
		"max_bytes":        {"jetstream: enabled", "jetstream: {max_file: 1GB, max_bytes_required: true}"},
		"a domain":         {"jetstream {", "feature_flags {js_ack_fc_v2: true}\njetstream {\ndomain: hub"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := shippedWith(t, change[0], change[1])
			nc := s.as(t, "ledger")
			require.Empty(t, must(Inspect(t.Context(), nc, 0)).Faults)
			require.NoError(t, Setup(t.Context(), nc, 0))
			ledger := open(t, nc)
			guard(t, ledger)
			serviceRoundTrip(t, s.as(t, "service"), ledger)

			var writers sync.WaitGroup
			for n := range 300 {
				writers.Go(func() {
					_, err := ledger.Append(t.Context(), firstWrites(t, 2*n, 2)...)
					assert.NoError(t, err)
				})
			}
			writers.Wait()
			relayAll(t, ledger, FeedFulfilments, notices(FeedFulfilments, 4, 300))
			assertFeed(t, ledger, FeedFulfilments, 1, 300)
		})
	}
}

func TestInspectNamesWhatToChange(t *testing.T) {
	t.Parallel()
	for want, change := range map[string][2]string{
		"may not publish to $JS.API.STREAM.LEADER.STEPDOWN.LEDGER_MARKS": {`"$JS.API.STREAM.LEADER.STEPDOWN.*"`, `"x"`},
		"may not publish to $SYS.REQ.USER.INFO":                          {`"$SYS.REQ.USER.INFO"`, `"x"`},
		"max_msgs at 2; raise it":                                        {"sync_interval: always", "limits {batch {max_msgs: 2}}"},
		"max_payload is 65536":                                           {"jetstream {", "max_payload: 64KB\njetstream {"},
		"max_streams is 2":                                               {"jetstream: enabled", "jetstream: {max_streams: 2}"},
		"give it a max_file":                                             {"jetstream: enabled", "jetstream: {max_bytes_required: true}"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			faults := must(Inspect(t.Context(), shippedWith(t, change[0], change[1]).as(t, "ledger", quiet), 0)).Faults
			require.Len(t, faults, 1)
			assert.Contains(t, faults[0], want)
		})
	}
}

func TestAServerThatWillNotTellIsNotTakenToSync(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	assert.Equal(t, SyncingAlways, must(Inspect(t.Context(), s.nc, 0)).Synced)
	outside := must(Inspect(t.Context(), s.other(t).wire.nc, 0))
	assert.Equal(t, SyncingUnknown, outside.Synced)
	assert.Empty(t, outside.Faults)
}

func TestAnOldServerIsRefused(t *testing.T) {
	t.Parallel()
	for version, refused := range map[string]bool{"2.12.4": true, "2.9.25": true, "": true, "2.15.0-RC.1": false, "2.15.3": false, "3.0.0": false} {
		assert.Equal(t, refused, checkVersion("n1", version) != nil, version)
	}
}

func TestAServerThatDoesNotSyncItsFoldersIsNoted(t *testing.T) {
	t.Parallel()
	for version, old := range map[string]bool{"2.15.3": true, "2.15.4-RC.1": true, "2.15.4": false, "2.15.10": false, "2.16.0": false} {
		var found Inspection
		found.noteVersion(version)
		assert.Equal(t, old, found.OldVersion != "", version)
	}
}

func TestADeniedRightIsNamed(t *testing.T) {
	t.Parallel()
	s, _ := guarded(t)
	_, err := open(t, s.as(t, "auditor", quiet)).Append(t.Context(), next(t, Tip{}, entity(1)))
	require.ErrorIs(t, err, ErrDenied)
	require.ErrorContains(t, err, "may not publish to "+entitySubject(entity(1)))
	require.ErrorContains(t, Setup(t.Context(), s.as(t, "support", quiet), 0), "may not publish to $JS.API.STREAM.INFO.LEDGER")
}
