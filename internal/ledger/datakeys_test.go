package ledger_test

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
)

// stallingKeys is a store of data keys and a clock. Its first dated key takes a month to store.
type stallingKeys struct {
	ledger.SystemClock
	keys map[events.DataKeyID][]byte
	now  time.Time
}

func (k *stallingKeys) Now() time.Time { return k.now }

func (k *stallingKeys) All(context.Context) (map[events.DataKeyID][]byte, error) {
	return maps.Clone(k.keys), nil
}

func (k *stallingKeys) Put(ctx context.Context, id events.DataKeyID, data []byte) error {
	if id == events.PermanentDataKey+1 {
		k.now = k.now.AddDate(0, 1, 0)
	}
	return k.PutBack(ctx, id, data)
}

func (k *stallingKeys) PutBack(_ context.Context, id events.DataKeyID, data []byte) error {
	k.keys[id] = data
	return nil
}

func (k *stallingKeys) Destroy(_ context.Context, id events.DataKeyID) error {
	delete(k.keys, id)
	return nil
}

func TestAKeyThatExpiresWhileItIsMadeGetsASuccessor(t *testing.T) {
	t.Parallel()
	b, keys := newBench(), &stallingKeys{keys: map[events.DataKeyID][]byte{}, now: time.Now()}
	l := ledger.New(ledger.Config{Namespace: "test", Log: b, Index: b, Keys: keys, Clock: keys, KeepPersonalData: 7 * 24 * time.Hour})
	require.NoError(t, l.TendDataKeys(t.Context()))
	require.Equal(t, []events.DataKeyID{events.PermanentDataKey, events.PermanentDataKey + 2}, slices.Sorted(maps.Keys(keys.keys)))
}
