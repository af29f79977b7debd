package reports

import (
	"cmp"
	"time"

	"github.com/opledger/opledger/events"
)

// Zone is where an account's dates begin: its time_zone, or else UTC.
func (s *Service) Zone(account events.AccountName) *time.Location {
	return cmp.Or(s.config.Accounts[account].TimeZone, time.UTC)
}
