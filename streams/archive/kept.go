package archive

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// maxKept is far more subjects than a ledger's accounts have.
const maxKept = 4096

// kept holds the messages of a few subjects, by frame. A frame never changes, so they are never stale.
type kept struct {
	mu       sync.Mutex
	subjects map[string]map[hit][]Message
}

// Keep has a subject's messages stay in memory once they are read, so that they outlast an outage of the files.
func (a *Archive) Keep(subject string) {
	k := &a.kept
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.subjects[subject] == nil && len(k.subjects) < maxKept {
		k.subjects[subject] = map[hit][]Message{}
	}
}

// ReadKept reads what one segment has of the subjects that are kept.
func (a *Archive) ReadKept(ctx context.Context, segment Segment) error {
	a.kept.mu.Lock()
	subjects := slices.Collect(maps.Keys(a.kept.subjects))
	a.kept.mu.Unlock()
	for _, subject := range subjects {
		if _, err := a.History(ctx, segment, subject, segment.First-1); err != nil {
			return err
		}
	}
	return nil
}

func (k *kept) get(subject string, frame hit) []Message {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.subjects[subject][frame])
}

func (k *kept) offer(subject string, frame hit, messages []Message) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if frames := k.subjects[subject]; frames != nil {
		frames[frame] = slices.Clone(messages)
	}
}
