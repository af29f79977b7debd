package engine

import "context"

// loopArchive is the name under which the log reports its rolls.
const loopArchive = "check_archive"

func (e *Engine) keepRolling(ctx context.Context) error {
	return e.options.Log.KeepRolling(ctx, e.options.RollAt)
}

// Archiving reports whether the ledger has an archive and, while archiving keeps failing, why.
func (e *Engine) Archiving() (configured bool, fault string) {
	for _, loop := range e.options.Health.Statuses() {
		if loop.Name == loopArchive && loop.Failing {
			fault = loop.Err.Error()
		}
	}
	return e.options.Archive != nil, fault
}
