package request

import (
	"strconv"
	"strings"
	"time"
)

// AsOf is where a replay of the log stops: at an RFC 3339 time, as a date begins in
// the account's time zone, or at a version of one operation. Without it, nothing is left out.
type AsOf struct {
	Time time.Time
	// Date means that only the day of Time counts.
	Date    bool
	Version int
}

// In returns the time, which is zero for a version.
func (a AsOf) In(zone *time.Location) time.Time {
	if !a.Date {
		return a.Time
	}
	year, month, day := a.Time.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, zone)
}

// AsOf reads the field as_of.
func (f *Fields) AsOf() AsOf {
	if !f.Has("as_of") {
		return AsOf{}
	}
	text := string(f.values["as_of"])
	if f.values["as_of"].Kind() == '"' {
		text = strings.TrimSpace(f.Text("as_of", maxToken))
	}
	// 20260301 is a date without its hyphens, and no history is that long.
	if version, err := strconv.Atoi(text); err == nil && version > 0 && version < 10_000_000 {
		return AsOf{Version: version}
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil && at.Year() > 1 {
			return AsOf{Time: at, Date: layout == time.DateOnly}
		}
	}
	f.Refuse("as_of", `must be a date such as "2026-03-01", a time with its zone such as "2026-03-01T12:00:00Z", or a version from 1`)
	return AsOf{}
}
