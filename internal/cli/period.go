package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

// PeriodFlags are --from and --to.
type PeriodFlags struct{ from, to string }

// Add declares the flags. what says what the period is.
func (p *PeriodFlags) Add(cmd *cobra.Command, what string) {
	cmd.Flags().StringVar(&p.from, "from", "", "the start of "+what+": a `date` in the account's time_zone, or an RFC 3339 time")
	cmd.Flags().StringVar(&p.to, "to", "", "the `date` or time at which it ends, itself not included")
}

// Given reports whether either flag is set.
func (p *PeriodFlags) Given() bool { return p.from != "" || p.to != "" }

// In returns the period, with a zero time for a flag that is not set.
func (p *PeriodFlags) In(zone *time.Location) (from, to time.Time, err error) {
	if from, err = ParseMoment("--from", p.from, zone); err != nil {
		return from, to, err
	}
	if to, err = ParseMoment("--to", p.to, zone); err == nil && !to.IsZero() && !from.Before(to) {
		err = errors.New("--to must be after --from; it is not included, so for one day give the next day's date")
	}
	return from, to, err
}

// ParseMoment reads a flag that holds a time, or a date, which stands for its first moment in the zone.
func ParseMoment(flag, text string, zone *time.Location) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s: %q is not a date such as 2026-11-01, or a time such as 2026-11-01T09:00:00Z", flag, text)
}
