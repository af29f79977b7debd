package simulation

import "fmt"

// Days is simulated time. A campaign covers more than a time.Duration holds.
type Days int

// Tally counts what happened in one run, or in many.
type Tally struct {
	Runs, Operations, Steps, Records, Rolls, Requests, Webhooks int
	Simulated                                                   Days
	// Unknown counts entries into that state, and Resolved the operators' verdicts.
	Conflicts, Unknown, Resolved, Discrepancies int
	Adoptions, Probes, Deadlines, MoneyOut      int
	// Forgotten counts the operations that a loss took, and Waits those that waited to be admitted.
	Forgotten, Waits int
	Checkouts        Checkouts
	Faults           Faults
	Unaided          Unaided
}

// Unaided scores the runs in which the ledger met outages alone. Each of their operations is in one of the last five counts.
type Unaided struct {
	// InOutage counts the operations that were submitted in an outage, or in the minute before one.
	Operations, InOutage int
	// Ended counts those that reached their true final state with no person and no report.
	Ended, Missed int
	// These are Adyen's payments in doubt past their deadline, and the cancels of them. Either the outage
	// outlasted the time for a technical cancel, or the run reads Adyen as not confirming the cancel of a payment that it lacks.
	TooLateToCancel, CancelUnconfirmed int
	// AwaitedReport counts Adyen's checkouts that nobody paid, and the cancels of them. Only a report can end those.
	AwaitedReport int
}

// Err fails if under 99.9% ended by themselves, leaving out those that are counted apart.
func (u Unaided) Err() error {
	if 1000*u.Missed > u.Ended+u.Missed {
		return fmt.Errorf("only %.3f%% of operations ended with no person and no report", percent(u.Ended, u.Ended+u.Missed))
	}
	return nil
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

// Faults counts what was injected. LongPauses are those of a day or more.
type Faults struct {
	Crashes, Pauses, LongPauses, Appends, Reads, StaleReads, Network, Provider, Outages, Upsets, Losses int
}

func (t *Tally) counters() []*int {
	f := &t.Faults
	return []*int{
		&t.Runs, &t.Operations, &t.Steps, &t.Records, &t.Rolls, &t.Requests, &t.Webhooks, (*int)(&t.Simulated),
		&t.Conflicts, &t.Unknown, &t.Resolved, &t.Discrepancies, &t.Adoptions, &t.MoneyOut, &t.Probes, &t.Deadlines,
		&f.Losses, &t.Forgotten, &t.Waits, &t.Unaided.Operations, &t.Unaided.InOutage, &t.Unaided.Ended, &f.Outages,
		&t.Checkouts.Opened, &t.Checkouts.Tries, &t.Checkouts.Covered,
		&f.Crashes, &f.Pauses, &f.LongPauses, &f.Appends, &f.Reads, &f.StaleReads, &f.Network, &f.Provider, &f.Upsets,
	}
}

// Add counts another tally in.
func (t *Tally) Add(other Tally) {
	theirs := other.counters()
	for i, counter := range t.counters() {
		*counter += *theirs[i]
	}
	// These may well stay zero.
	t.Unaided.AwaitedReport += other.Unaided.AwaitedReport
	t.Unaided.Missed += other.Unaided.Missed
	t.Unaided.TooLateToCancel += other.Unaided.TooLateToCancel
	t.Unaided.CancelUnconfirmed += other.Unaided.CancelUnconfirmed
}

func (t *Tally) String() string {
	f, u := t.Faults, t.Unaided
	return fmt.Sprintf(`%d operations in %d runs, over %d simulated days; %d were transfers, reversals or payouts
%d steps, %d records, %d rolls, %d lost races, %d provider requests, %d webhooks
faults: %d crashes, %d pauses (%d of a day or more), %d unanswered appends, %d failed and %d stale reads,
        %d of the network, %d of the providers, %d outages, %d movements of money outside the ledger
%d times unknown, %d verdicts by operators, %d discrepancies, %d adoptions, %d probes, %d deadlines passed
%d restores and cut logs, which forgot %d operations; %d operations waited to be admitted
%d hosted checkouts, with %d tries; reports covered %d at Adyen
unaided: %d operations, %d of them submitted in an outage; %.3f%% ended with no person and no report, and %d did not
         counted apart at Adyen: %d too late for a technical cancel, %d whose cancel was not confirmed, %d unpaid checkouts; with those, %.3f%%`,
		t.Operations, t.Runs, t.Simulated, t.MoneyOut, t.Steps, t.Records, t.Rolls, t.Conflicts, t.Requests, t.Webhooks,
		f.Crashes, f.Pauses, f.LongPauses, f.Appends, f.Reads, f.StaleReads, f.Network, f.Provider, f.Outages, f.Upsets,
		t.Unknown, t.Resolved, t.Discrepancies, t.Adoptions, t.Probes, t.Deadlines,
		f.Losses, t.Forgotten, t.Waits,
		t.Checkouts.Opened, t.Checkouts.Tries, t.Checkouts.Covered,
		u.Operations, u.InOutage, percent(u.Ended, u.Ended+u.Missed), u.Missed, u.TooLateToCancel, u.CancelUnconfirmed, u.AwaitedReport, percent(u.Ended, u.Operations))
}
