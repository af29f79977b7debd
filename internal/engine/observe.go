package engine

import (
	"context"
	"time"

	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// observedLog tells an Observer how each append went.
type observedLog struct {
	ledger.Log
	observer Observer
}

func (l observedLog) Append(ctx context.Context, writes ...streams.Write) ([]streams.Sequence, error) {
	began := time.Now()
	sequences, err := l.Log.Append(ctx, writes...)
	l.observer.Appended(time.Since(began), err)
	return sequences, err
}
