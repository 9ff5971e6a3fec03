package main

import (
	"fmt"
	"strconv"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// These are widths on Grafana's grid of 24 columns. The SDK starts a new line when one is full.
const (
	eighth = 3
	third  = 8
	half   = 12
)

func datasource() common.DataSourceRef {
	return common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}
}

// query is one line of a graph, or one for each series that it returns.
type query struct{ legend, expression string }

func (q query) target(index int) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId(string(rune('A' + index))).Datasource(datasource()).
		Expr(q.expression).LegendFormat(q.legend)
}

// figure is a panel of one number. It has the base colour below the first threshold.
func figure(id uint32, title, description, expression, base string, thresholds ...dashboard.Threshold) *stat.PanelBuilder {
	steps := append([]dashboard.Threshold{{Color: base}}, thresholds...)
	return stat.NewPanelBuilder().Id(id).Title(title).Description(description).Span(eighth).Height(4).
		Datasource(datasource()).WithTarget(query{title, expression}.target(0).Instant()).Unit("short").
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdThresholds)).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps)).
		ColorMode(common.BigValueColorModeBackground).GraphMode(common.BigValueGraphModeNone).
		TextMode(common.BigValueTextModeValue).Orientation(common.VizOrientationAuto).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"}))
}

func from(value float64, colour string) dashboard.Threshold {
	return dashboard.Threshold{Value: &value, Color: colour}
}

// words has a figure show a word in place of 0, of 1, and so on.
func words(texts ...string) []dashboard.ValueMapping {
	mapping := &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: map[string]dashboard.ValueMappingResult{}}
	for value, text := range texts {
		mapping.Options[strconv.Itoa(value)] = dashboard.ValueMappingResult{Text: &text, Index: new(int32(value))}
	}
	return []dashboard.ValueMapping{{ValueMap: mapping}}
}

// graph is a panel of lines over time, a third of the page wide.
func graph(id uint32, title, description, unit string, queries ...query) *timeseries.PanelBuilder {
	panel := timeseries.NewPanelBuilder().Id(id).Title(title).Description(description).Span(third).Height(8).
		Datasource(datasource()).Unit(unit).Min(0).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdPaletteClassic)).
		DrawStyle(common.GraphDrawStyleLine).FillOpacity(8).ShowPoints(common.VisibilityModeNever).
		Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNone).Group("A")).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).
			DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	for index, q := range queries {
		panel.WithTarget(q.target(index).Range())
	}
	return panel
}

// stackedGraph is a graph whose lines are the parts of a whole.
func stackedGraph(id uint32, title, description, unit string, parts query) *timeseries.PanelBuilder {
	return graph(id, title, description, unit, parts).FillOpacity(30).
		Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal).Group("A"))
}

// percentiles returns the usual three of a histogram.
func percentiles(histogram string) (queries []query) {
	for _, percent := range []float64{50, 90, 99} {
		expression := fmt.Sprintf("histogram_quantile(%g, sum by (le) (%s))", percent/100, rate(histogram+"_bucket", inResource))
		queries = append(queries, query{fmt.Sprint("p", percent), expression})
	}
	return queries
}

// choice is a variable that picks any of a label's values, and all of them at first.
func choice(name, label, values string) *dashboard.QueryVariableBuilder {
	all := dashboard.VariableOption{
		Text:  dashboard.StringOrArrayOfString{String: new("All")},
		Value: dashboard.StringOrArrayOfString{String: new("$__all")},
	}
	return dashboard.NewQueryVariableBuilder(name).Label(label).Datasource(datasource()).Query(dashboard.StringOrMap{String: &values}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc).
		Multi(true).IncludeAll(true).AllValue(".*").Current(all)
}
