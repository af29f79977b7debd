package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
)

// period is a window that the overview offers.
type period struct {
	Name, Words string
	step        time.Duration
	steps       int
	// tick is the time between labels, which are written in layout.
	tick   time.Duration
	layout string
}

var periods = []period{
	{"1h", "the last hour", time.Minute, 60, 15 * time.Minute, "15:04"},
	{"24h", "the last 24 hours", 30 * time.Minute, 48, 6 * time.Hour, "15:04"},
	{"7d", "the last 7 days", 3 * time.Hour, 56, 2 * day, "2 Jan"},
	{"30d", "the last 30 days", day, 30, 7 * day, "2 Jan"},
}

type overviewPage struct {
	*projections.Overview
	Period                  period
	Periods                 []period
	Chart                   columnChart
	Unknown                 int64
	Ages                    []bar
	Kinds                   []projections.TaskKind
	KeyWarning, HoldWarning time.Duration
}

func (c *Console) overview(v *visit) error {
	chosen := periods[max(0, slices.IndexFunc(periods, func(p period) bool { return p.Name == v.r.FormValue("window") }))]
	window := projections.Window{Now: time.Now(), Step: chosen.step, Steps: chosen.steps}
	overview, err := c.views.Overview(v.ctx(), window)
	if err != nil {
		return err
	}
	page := overviewPage{
		Overview: overview, Period: chosen, Periods: periods,
		Chart:   newColumnChart(chosen, window, overview.Periods),
		Unknown: overview.Totals[events.StateUnknown], Ages: ageBars(overview.UnknownByAge[:]),
		Kinds:      projections.TaskKinds()[3:], // The first three show with their accounts, or on every page.
		KeyWarning: events.KeyWarning, HoldWarning: events.HoldWarning,
	}
	c.render(v, http.StatusOK, "overview", "Overview", page)
	return nil
}
