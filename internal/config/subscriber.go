package config

import (
	"fmt"
	"time"
)

// Subscriber is a URL to which a feed is pushed.
type Subscriber struct {
	Feed    string   `toml:"feed"`
	URL     string   `toml:"url"`
	Secrets []string `toml:"secrets"`
	// Since leaves out what the feed had before then. It counts only when the subscriber is new.
	Since string `toml:"since"`
}

// Start reads Since, which may be empty.
func (s Subscriber) Start() (time.Time, error) {
	if s.Since == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, s.Since)
	if err != nil {
		return at, fmt.Errorf("since must be a time with its zone, such as %q", "2026-03-01T12:00:00Z")
	}
	return at, nil
}
