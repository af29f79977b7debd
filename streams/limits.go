package streams

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// batchLimit learns how many messages the server takes in one batch, which it does not tell a client.
type batchLimit struct {
	mu      sync.Mutex
	size    int
	lowered time.Time
}

// batchLimitLife is how long a lowered limit holds. An election also spoils a batch, and a limit may be raised.
const batchLimitLife = time.Minute

func (b *batchLimit) get() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size == 0 || time.Since(b.lowered) > batchLimitLife {
		return maxBatchMessages
	}
	return b.size
}

// refused halves the limit after the server has dropped a batch of a size.
func (b *batchLimit) refused(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size, b.lowered = max(size/2, 1), time.Now()
}

type accountInfo struct {
	response
	jetstream.AccountInfo
}

func (w *wire) account(ctx context.Context) (reply accountInfo, err error) {
	err = w.exchange(ctx, &nats.Msg{Subject: "$JS.API.INFO"}, &reply)
	return reply, err
}

// tierFor returns the use and the limits of streams with a number of copies.
func (a accountInfo) tierFor(copies int) jetstream.Tier {
	if tier, ok := a.Tiers[fmt.Sprint("R", copies)]; ok {
		return tier
	}
	return a.Tier
}

func (a accountInfo) limitsFor(copies int) jetstream.AccountLimits { return a.tierFor(copies).Limits }

// unreserved returns the largest max_bytes that another stream can have.
func (a accountInfo) unreserved(copies int) int64 {
	tier := a.tierFor(copies)
	if tier.Limits.MaxStore <= 0 {
		return math.MaxInt64
	}
	return max((tier.Limits.MaxStore-int64(tier.ReservedStore))/int64(copies), 1)
}

// share returns a stream's max_bytes in an account that requires one, and otherwise no limit.
// The log gets half of the account's storage, and the other streams share the rest.
func (s stream) share(limits jetstream.AccountLimits, copies int) (int64, error) {
	if !limits.MaxBytesRequired {
		return -1, nil
	}
	bytes := limits.MaxStore / int64(copies) / 2
	if s.role != roleLog {
		bytes /= int64(len(layout))
	} else if s.name != streamLog {
		bytes /= 3 // During a roll, three segments have streams.
	}
	if most := limits.StoreMaxStreamBytes; most > 0 && (bytes <= 0 || bytes > most) {
		bytes = most
	}
	if bytes <= 0 {
		return 0, errors.New("the NATS account requires max_bytes of each stream but has no storage limit to share out; give it a max_file")
	}
	return bytes, nil
}
