package streams

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// A batch is put off by at most putOffEach for each caller who waits, and maxPutOff in all.
const (
	putOffEach = 200 * time.Microsecond
	maxPutOff  = 10 * time.Millisecond
)

// putOff delays the next batch while the cores have other work, so that it is larger: each one
// costs an embedded server about as much as a hundred records do. It never leaves a core idle.
// unwoken counts the callers who will be woken once that batch is on its way.
func (l *Log) putOff(unwoken int) {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	for began := time.Now(); ; runtime.Gosched() {
		metrics.Read(runnable)
		if !worthPuttingOff(l.queue.length(), int(runnable[0].Value.Uint64()), unwoken, time.Since(began)) {
			return
		}
	}
}

// worthPuttingOff is true up to half of the callers, so that the other half has work while the batch is stored.
func worthPuttingOff(queued, runnable, unwoken int, spent time.Duration) bool {
	return runnable >= minBatch && queued < min(runnable+unwoken, maxBatchMessages) &&
		spent < min(time.Duration(queued+unwoken)*putOffEach, maxPutOff)
}

func (q *appendQueue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}
