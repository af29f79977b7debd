package streams

import "context"

// Queued is a published intent that no ledger has acknowledged.
type Queued struct {
	Sequence uint64
	Data     []byte
}

// NextQueued returns the first intent in the queue from a sequence on, whichever ledger it was handed to.
func (l *Log) NextQueued(ctx context.Context, from uint64) (Queued, bool, error) {
	msg, found, err := l.wire.get(ctx, streamIntents, query{Sequence: from, NextOf: prefixIntents + ">"})
	return Queued{Sequence: msg.Sequence, Data: msg.Data}, found, err
}
