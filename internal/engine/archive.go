package engine

import (
	"context"
	"strings"
)

// loopArchive begins the names under which the log reports its rolls, and its checks of the archive's files.
const loopArchive = "check_archive"

func (e *Engine) keepRolling(ctx context.Context) error {
	return e.options.Log.KeepRolling(ctx, e.options.RollAt)
}

// Archiving reports whether the ledger has an archive and, if the last round of archiving or of checking it failed, why.
func (e *Engine) Archiving() (configured bool, fault string) {
	for _, loop := range e.options.Health.Statuses() {
		if strings.HasPrefix(loop.Name, loopArchive) && loop.Err != nil && fault == "" {
			fault = loop.Err.Error()
		}
	}
	return e.options.Archive != nil, fault
}
