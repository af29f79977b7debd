package streams

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Fault is something wrong with the store that a person should know of.
type Fault struct {
	Kind         FaultKind
	Stream, Node string
	// Detail says what is missing, and what to do.
	Detail string
}

// FaultKind says what follows from a fault.
type FaultKind string

// The kinds of fault.
const (
	// FaultLoss is a log that lacks records. Nothing is decided while it lasts.
	FaultLoss FaultKind = "loss"
	// FaultCopy is one node's bad copy of a stream, beside better ones.
	FaultCopy FaultKind = "bad_copy"
	// FaultDamage is a record that no copy of the log can read.
	FaultDamage FaultKind = "damage"
	// FaultMended is a feed that lost notices, or an archive that lost files, and was given them again.
	FaultMended FaultKind = "mended"
	// FaultIntents is a queue that lost published intents.
	FaultIntents FaultKind = "lost_intents"
)

// lingering is how long a fault shows that is found once, and not by a check that repeats.
const lingering = time.Hour

func badCopy(stream, node, what string) Fault {
	return Fault{FaultCopy, stream, node, fmt.Sprintf(
		"the copy of %s on %s is not whole: %s. Check that node's disk, then stop it, empty its store_dir and start it, so that it copies the others",
		stream, node, what)}
}

type faultKey struct {
	kind         FaultKind
	stream, node string
}

func (f Fault) key() faultKey { return faultKey{f.Kind, f.Stream, f.Node} }

// faults holds each fault for a time after it was last found.
type faults struct {
	mu    sync.Mutex
	shown map[faultKey]*shownFault
}

type shownFault struct {
	Fault
	found, until time.Time
	told         bool
}

func (f *faults) raise(fault Fault, lasts time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.shown == nil {
		f.shown = map[faultKey]*shownFault{}
	}
	now := time.Now()
	old := f.shown[fault.key()]
	f.shown[fault.key()] = &shownFault{fault, now, now.Add(lasts), old != nil && old.told && old.until.After(now)}
}

// foundBad reports whether a node's copy was found bad so lately that it cannot have been replaced.
func (f *faults) foundBad(stream, node string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	shown := f.shown[faultKey{FaultCopy, stream, node}]
	return shown != nil && time.Since(shown.found) < 3*censusInterval
}

// list returns the faults that show. With news, it returns each only once.
func (f *faults) list(news bool) []Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	var list []Fault
	for key, shown := range f.shown {
		if !shown.until.After(time.Now()) {
			delete(f.shown, key)
		} else if !news || !shown.told {
			list, shown.told = append(list, shown.Fault), shown.told || news
		}
	}
	slices.SortFunc(list, func(a, b Fault) int { return cmp.Compare(a.Detail, b.Detail) })
	return list
}

// Faults returns what Watch has found wrong with the store and not seen mended.
func (l *Log) Faults() []Fault { return l.faults.list(false) }
