package page

import (
	"fmt"
	"strconv"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
)

// A chart has no viewBox. Its x are percentages and its y are pixels, so it takes any width while its text keeps its size.
const (
	barPitch   = 42  // Each bar has its label above it.
	axisHeight = 46  // This holds the ticks and the title under a plot.
	plotHeight = 180 // This is the forecast's.

	mostBars     = 6
	longestLabel = 28 // About so many characters fit beside a number on a phone.
)

type barChart struct {
	Title        string
	Bars         []bar
	Ticks        []tick
	Axis, Height int
}

type bar struct {
	Y                     int
	Label, Value, Tooltip string
	Width, NeverWidth     string
}

type columnChart struct {
	Columns       []column
	Levels, Ticks []tick
	Total         string // It is the y of the line for all that has finished.
	TotalText     string
	Axis, Height  int
}

type column struct{ X, Y, Width, Height, Tooltip string }

type tick struct{ At, Label string }

func chartOfAges(report *findings.Report) barChart {
	return barsOf("How long ago it finished", report.Ages)
}

func chartOfNamespaces(report *findings.Report) barChart {
	groups, title := report.Namespaces, "Where it is, by namespace"
	if len(groups) > mostBars {
		title = fmt.Sprintf("The %d heaviest of %s namespaces", mostBars, findings.Number(len(groups)))
	}
	return barsOf(title, groups[:min(len(groups), mostBars)])
}

func barsOf(title string, groups []findings.Group) barChart {
	most := 0
	for _, group := range groups {
		most = max(most, group.Objects())
	}
	steps := scale(most)
	end := steps[len(steps)-1]
	chart := barChart{Title: title, Axis: len(groups) * barPitch, Height: len(groups)*barPitch + axisHeight}
	for _, step := range steps {
		chart.Ticks = append(chart.Ticks, tick{percent(float64(step) / float64(end)), compact(step)})
	}
	for i, group := range groups {
		all, never, name := group.Objects(), group.NeverDeleted.Objects(), escape.Line(group.Name)
		chart.Bars = append(chart.Bars, bar{
			Y: i * barPitch, Label: abridge(name, longestLabel), Value: findings.Number(all),
			Tooltip: fmt.Sprintf("%s: %s, of which %s will never be deleted", name, findings.Count(all, "object"), findings.Number(never)),
			Width:   percent(fraction(all, end)), NeverWidth: percent(fraction(never, end)),
		})
	}
	return chart
}

func chartOfForecast(report *findings.Report) columnChart {
	days, total := report.Forecast.Days, report.Total.Objects()
	_, last := report.Forecast.Ends()
	steps := scale(max(total, last.Objects()))
	end := steps[len(steps)-1]
	y := func(objects int) float64 { return plotHeight * (1 - fraction(objects, end)) }
	chart := columnChart{Total: pixels(y(total)), TotalText: findings.Number(total), Axis: plotHeight, Height: plotHeight + axisHeight}
	for _, step := range steps {
		chart.Levels = append(chart.Levels, tick{pixels(y(step)), compact(step)})
	}
	for i, day := range days {
		pitch, when, label := 1/float64(len(days)), "Within "+findings.Count(i, "day"), strconv.Itoa(i)
		if i == 0 {
			when, label = "Now", "now"
		}
		chart.Columns = append(chart.Columns, column{
			X: percent((float64(i) + 0.12) * pitch), Width: percent(0.76 * pitch),
			Y: pixels(y(day.Objects())), Height: pixels(plotHeight - y(day.Objects())),
			Tooltip: when + ": " + findings.Count(day.Objects(), "object"),
		})
		if i%5 == 0 {
			chart.Ticks = append(chart.Ticks, tick{percent((float64(i) + 0.5) * pitch), label})
		}
	}
	return chart
}

// scale gives the round numbers of an axis, from 0 until it covers the value. More than five steps would crowd a phone.
func scale(value int) []int {
	for power := 1; ; power *= 10 {
		for _, step := range []int{power, 2 * power, 5 * power} {
			if 5*step < value {
				continue
			}
			steps := []int{0, step}
			for next := 2 * step; next-step < value; next += step {
				steps = append(steps, next)
			}
			return steps
		}
	}
}

// fraction keeps a small amount large enough to see.
func fraction(value, end int) float64 {
	if value == 0 {
		return 0
	}
	return max(0.006, float64(value)/float64(end))
}

func percent(fraction float64) string { return fmt.Sprintf("%.2f%%", 100*fraction) }

func pixels(length float64) string { return fmt.Sprintf("%.1f", length) }

// compact writes a round number of an axis.
func compact(n int) string {
	switch {
	case n >= 1e6:
		return fmt.Sprintf("%gM", float64(n)/1e6)
	case n >= 1e3:
		return fmt.Sprintf("%gk", float64(n)/1e3)
	default:
		return strconv.Itoa(n)
	}
}

// abridge drops the middle, since names that are alike often differ only at their ends.
func abridge(text string, longest int) string {
	characters := []rune(text)
	if len(characters) <= longest {
		return text
	}
	head := longest / 2
	return string(characters[:head]) + "…" + string(characters[len(characters)-(longest-head-1):])
}
