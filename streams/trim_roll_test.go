package streams

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestARollLetsTheFeedsBeTrimmed(t *testing.T) {
	t.Parallel()
	r, feed := newRolling(t, newStore(t)), FeedOutcomes
	log := r.ledger(t, r.Log)
	const kept = 10
	all := make([]Notice, 2*kept)
	for i := range all {
		all[i] = Notice{Source: 1, Index: i, Subject: prefixOutcomes + "n"}
	}
	relayAll(t, log, feed, all)
	held := func() uint64 {
		require.NoError(t, log.trimArchived(t.Context(), time.Now(), kept))
		return must(log.wire.info(t.Context(), string(feed))).State.Msgs
	}
	require.EqualValues(t, len(all), held())
	rollTimes(t, log, 1)
	require.EqualValues(t, kept+1, held())
}
