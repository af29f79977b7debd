package console

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/streams"
)

const day = 24 * time.Hour

var (
	errBadDate   = &problemError{http.StatusBadRequest, "That date cannot be read", "Write it as 2026-01-31."}
	errBackwards = &problemError{http.StatusBadRequest, "From is after To", "No day lies between them. Swap the two dates."}
)

// listing is what every list has around its rows: filters, a download of the same rows, and pages.
type listing struct {
	Path, Text string
	Choices    []choice
	// Zone is where From and To are days. It is empty for a list that has no dates.
	From, To, Zone string
	Pager          pager
}

// Filtered reports whether some rows may be left out.
func (l listing) Filtered() bool {
	return l.From != "" || l.To != "" || slices.ContainsFunc(l.Choices, func(c choice) bool { return c.Chosen != "" })
}

// Backwards reports whether the period is empty by mistake. Dates of this form sort as text.
func (l listing) Backwards() bool { return l.To != "" && l.From > l.To }

func (v *visit) listing(next string, choices ...choice) listing {
	return listing{Path: v.r.URL.Path, Choices: choices, Zone: "UTC", From: v.query("from"), To: v.query("to"), Pager: v.pager(next)}
}

func (v *visit) query(name string) string { return v.r.URL.Query().Get(name) }

func (v *visit) account() events.AccountName { return events.AccountName(v.query("account")) }

func (l listing) inAccountZones() listing {
	l.Zone = "account's time"
	return l
}

func (v *visit) period() (from, to time.Time, err error) { return v.periodIn(time.UTC) }

// periodIn reads whole days, both included, and returns the midnight after the last.
func (v *visit) periodIn(zone *time.Location) (from, to time.Time, err error) {
	for name, into := range map[string]*time.Time{"from": &from, "to": &to} {
		if text := v.query(name); text != "" {
			if *into, err = time.ParseInLocation(time.DateOnly, text, zone); err != nil {
				return from, to, errBadDate
			}
		}
	}
	if !to.IsZero() {
		to = to.AddDate(0, 0, 1)
	}
	return from, to, nil
}

// paging returns the requested page of a list. Anything but a sequence is the first.
func (v *visit) paging() projections.Paging {
	before, _ := strconv.ParseUint(v.query("before"), 10, 63)
	return projections.Paging{Before: streams.Sequence(before)}
}

// cursor returns a page's Next as a link carries it.
func cursor(next streams.Sequence) string {
	if next == 0 {
		return ""
	}
	return strconv.FormatUint(uint64(next), 10)
}

// pager holds the links under a list. An empty one leads nowhere.
type pager struct{ Newest, Older string }

func (v *visit) pager(next string) (p pager) {
	query := v.r.URL.Query()
	if query.Del("before"); v.query("before") != "" {
		p.Newest = link(v.r.URL.Path, query)
	}
	if query.Set("before", next); next != "" {
		p.Older = link(v.r.URL.Path, query)
	}
	return p
}

func link(path string, query url.Values) string {
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// choice is a drop-down list of a filter.
type choice struct {
	Name, Label, Any, Chosen string
	Options                  []option
}

type option struct{ Value, Label string }

func newChoice[T ~string](v *visit, name, title, none string, values []T, words func(T) string) choice {
	c := choice{Name: name, Label: title, Any: none, Chosen: v.query(name)}
	for _, value := range values {
		c.Options = append(c.Options, option{string(value), words(value)})
	}
	// A filter from a typed address must show, or the empty list would mislead.
	if c.Chosen != "" && !slices.Contains(values, T(c.Chosen)) {
		c.Options = append(c.Options, option{c.Chosen, c.Chosen})
	}
	return c
}

func (c *Console) accountChoice(v *visit) (choice, error) {
	accounts, err := c.views.Accounts(v.ctx())
	return newChoice(v, "account", "Account", "Any account", accounts, func(a events.AccountName) string { return string(a) }), err
}
