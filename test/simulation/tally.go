package simulation

import "fmt"

// Days is simulated time. A campaign covers more than a time.Duration holds.
type Days int

// Tally counts what happened in one run, or in many.
type Tally struct {
	Runs, Operations, Steps, Records, Requests, Webhooks int
	Simulated                                            Days
	// Unknown counts entries into that state, and Resolved the operators' verdicts.
	Conflicts, Unknown, Resolved, Discrepancies int
	Faults                                      Faults
}

// Faults counts what was injected. LongPauses are those of a day or more.
type Faults struct {
	Crashes, Pauses, LongPauses, Appends, Reads, StaleReads, Network, Provider, Upsets int
}

func (t *Tally) counters() []*int {
	f := &t.Faults
	return []*int{
		&t.Runs, &t.Operations, &t.Steps, &t.Records, &t.Requests, &t.Webhooks, (*int)(&t.Simulated),
		&t.Conflicts, &t.Unknown, &t.Resolved, &t.Discrepancies,
		&f.Crashes, &f.Pauses, &f.LongPauses, &f.Appends, &f.Reads, &f.StaleReads, &f.Network, &f.Provider, &f.Upsets,
	}
}

// Add counts another tally in.
func (t *Tally) Add(other Tally) {
	theirs := other.counters()
	for i, counter := range t.counters() {
		*counter += *theirs[i]
	}
}

func (t *Tally) String() string {
	f := t.Faults
	return fmt.Sprintf(`%d operations in %d runs, over %d simulated days
%d steps, %d records, %d lost races, %d provider requests, %d webhooks
faults: %d crashes, %d pauses (%d of a day or more), %d unanswered appends, %d failed and %d stale reads,
        %d of the network, %d of the providers, %d movements of money outside the ledger
%d times unknown, %d verdicts by operators, %d discrepancies`,
		t.Operations, t.Runs, t.Simulated, t.Steps, t.Records, t.Conflicts, t.Requests, t.Webhooks,
		f.Crashes, f.Pauses, f.LongPauses, f.Appends, f.Reads, f.StaleReads, f.Network, f.Provider, f.Upsets,
		t.Unknown, t.Resolved, t.Discrepancies)
}
