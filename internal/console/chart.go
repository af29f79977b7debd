package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
)

// percent is an SVG length. Charts are laid out in percentages and not
// scaled, so that their text keeps its size at any width.
type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

func share(part, whole int64) percent {
	if whole == 0 {
		return 0
	}
	return 100 * percent(part) / percent(whole)
}

// visible gives even the smallest count a mark: one unknown among thousands matters.
func visible(p percent) percent {
	const least = 1.2
	if p == 0 {
		return 0
	}
	return max(p, least)
}

// columnChart is operations over time, stacked by state.
type columnChart struct {
	Columns []column
	Levels  []tick
	Times   []tick
	Legend  []stateCount
	Total   int64
}

type column struct {
	X, Width percent
	Title    string
	Blocks   []block
}

type block struct {
	State     events.State
	Y, Height percent
}

type tick struct {
	At    percent
	Label string
}

type stateCount struct {
	State events.State
	Count int64
}

func newColumnChart(chosen period, window projections.Window, periods []map[events.State]int64) columnChart {
	var (
		chart   columnChart
		tallest int64
	)
	totals := map[events.State]int64{}
	for _, counts := range periods {
		var sum int64
		for state, count := range counts {
			totals[state] += count
			sum += count
		}
		tallest, chart.Total = max(tallest, sum), chart.Total+sum
	}
	for _, state := range states {
		if totals[state] > 0 {
			chart.Legend = append(chart.Legend, stateCount{state, totals[state]})
		}
	}
	step := roundStep(tallest)
	levels := max(1, (tallest+step-1)/step)
	for level := range levels + 1 {
		chart.Levels = append(chart.Levels, tick{100 - share(level, levels), strings.ReplaceAll(humanize.SIWithDigits(float64(level*step), 1, ""), " ", "")})
	}
	slot := share(1, int64(len(periods)))
	for i, counts := range periods {
		start := window.Start().Add(time.Duration(i) * window.Step)
		drawn := newColumn(start, counts, step*levels)
		drawn.X, drawn.Width = slot*(percent(i)+0.14), slot*0.72
		chart.Columns = append(chart.Columns, drawn)
		if start.Truncate(chosen.tick).Equal(start) {
			chart.Times = append(chart.Times, tick{slot * (percent(i) + 0.5), start.Format(chosen.layout)})
		}
	}
	return chart
}

func newColumn(start time.Time, counts map[events.State]int64, scale int64) column {
	drawn, top := column{Title: start.Format("2 Jan 15:04 UTC")}, percent(100)
	for _, state := range states {
		if count := counts[state]; count > 0 {
			height := visible(share(count, scale))
			top -= height
			drawn.Blocks = append(drawn.Blocks, block{state, top, height})
			drawn.Title += "\n" + label(state) + ": " + humanize.Comma(count)
		}
	}
	return drawn
}

// roundStep returns the smallest round number of which a few reach the tallest column.
func roundStep(tallest int64) int64 {
	const mostLevels = 5
	for magnitude := int64(1); ; magnitude *= 10 {
		for _, leading := range []int64{1, 2, 5} {
			if leading*magnitude*mostLevels >= tallest {
				return leading * magnitude
			}
		}
	}
}

// bar is one line of a horizontal chart.
type bar struct {
	Label string
	Count int64
	Width percent
}

func scaled(bars []bar) []bar {
	var longest int64
	for _, b := range bars {
		longest = max(longest, b.Count)
	}
	for i := range bars {
		bars[i].Width = visible(share(bars[i].Count, longest))
	}
	return bars
}

func ageBars(counts []int64) []bar {
	bars := make([]bar, len(counts))
	for i, count := range counts {
		switch ages := projections.UnknownAges; i {
		case 0:
			bars[i] = bar{Label: "Under " + span(ages[i]), Count: count}
		case len(ages):
			bars[i] = bar{Label: "Over " + span(ages[i-1]), Count: count}
		default:
			bars[i] = bar{Label: span(ages[i-1]) + " to " + span(ages[i]), Count: count}
		}
	}
	return scaled(bars)
}
