package streams

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/embedded"
)

func TestLoadRefusesABrokenHistory(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	for n, breakage := range []struct {
		fault      string
		unreadable bool
		write      func(Tip, events.EntityID) Write
	}{
		{"has version 3 after 1", false, func(tip Tip, id events.EntityID) Write { tip.Version++; return next(t, tip, id) }},
		{"does not carry the hash", false, func(tip Tip, id events.EntityID) Write { tip.Hash = "00"; return next(t, tip, id) }},
		{"record is not valid", true, func(tip Tip, id events.EntityID) Write {
			write := next(t, tip, id)
			write.Data = write.Data[:20]
			return write
		}},
		{"it belongs to", true, func(tip Tip, id events.EntityID) Write {
			write := next(t, tip, entity(99))
			write.Record.Entity = id
			return write
		}},
	} {
		id := entity(n)
		_, err := s.Append(t.Context(), breakage.write(extend(t, s.Log, Tip{}, id), id))
		require.NoError(t, err)
		_, err = s.Load(t.Context(), id, Tip{})
		require.ErrorIs(t, err, ErrDamaged)
		require.ErrorContains(t, err, breakage.fault)

		read := readAll(t, s.Log)[2*n+1]
		assert.Equal(t, breakage.unreadable, read.Damage != nil, breakage.fault)
		assert.Equal(t, id, read.Record.Entity)
	}
}

func TestARecordWrittenWithoutAGuardIsDamage(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	write := next(t, extend(t, s.Log, Tip{}, entity(1)), entity(1))
	_, err := jetStream(t, s.nc).Publish(t.Context(), entitySubject(entity(1)), write.Data)
	require.NoError(t, err)
	_, err = s.Load(t.Context(), entity(1), Tip{})
	require.ErrorIs(t, err, ErrDamaged)
}

func TestAFlippedBitOnDiskIsNeverSkipped(t *testing.T) {
	t.Parallel()
	for name, victim := range map[string]Sequence{"earlier record": 2, "entity's last record": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			s := start(t, embedded.Options{DataDir: dir}).setUp(t)
			extend(t, s.Log, Tip{}, entity(0))
			extend(t, s.Log, extend(t, s.Log, Tip{}, entity(1)), entity(1))
			extend(t, s.Log, Tip{}, entity(2))
			id := []byte(`"id":"` + readAll(t, s.Log)[victim-1].Record.ID)
			s.server.Close()

			block := filepath.Join(dir, "jetstream", "$G", "streams", streamLog, "msgs", "1.blk")
			data, err := os.ReadFile(block)
			require.NoError(t, err)
			data[bytes.Index(data, id)+10] ^= 1
			require.NoError(t, os.WriteFile(block, data, 0o600))

			s = start(t, embedded.Options{DataDir: dir})
			_, err = s.Load(t.Context(), entity(1), Tip{})
			require.ErrorIs(t, err, ErrDamaged)
			seen := follow(t, s.Log, 0)
			for want := Sequence(1); want <= 4; want++ {
				stored := receive(t, seen)
				assert.Equal(t, want, stored.Sequence)
				assert.Equal(t, want == victim, stored.Damage != nil, "record %d: %v", want, stored.Damage)
			}
		})
	}
}

func TestHalfADecisionIsDamage(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	// This is what an unreplicated server leaves when it meets its limit inside a batch.
	half := firstWrites(t, 0, 2)[0].message(firstSegment)
	half.Header.Set(headerBatchID, "torn")
	half.Header.Set("Nats-Batch-Sequence", "1")
	half.Header.Set("Nats-Batch-Commit", "1")
	_, err := s.wire.store(t.Context(), half)
	require.NoError(t, err)
	require.ErrorIs(t, endsWhole(t.Context(), s.wire, streamLog, []byte(`{"last_seq":1}`)), errInsideDecision)
	seen := follow(t, s.Log, 0)
	extend(t, s.Log, Tip{}, entity(5))

	for _, torn := range []Stored{receive(t, seen), readAll(t, s.Log)[0]} {
		require.ErrorIs(t, torn.Damage, ErrDamaged)
		assert.Equal(t, entity(0), torn.Record.Entity)
	}
	require.NoError(t, receive(t, seen).Damage)
}

func TestARecordOfANewerReleaseIsNoDamage(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	write := next(t, Tip{}, entity(1))
	write.Data = []byte(`{"format":1000}`)
	_, err := s.Append(t.Context(), write)
	require.NoError(t, err)
	_, err = s.Load(t.Context(), entity(1), Tip{})
	require.ErrorIs(t, err, events.ErrNewerFormat)
	require.NotErrorIs(t, err, ErrDamaged)
}
