package main

import (
	"encoding/json"
	"path/filepath"

	"github.com/grafana/grafana-foundation-sdk/go/bargauge"
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// A board is one dashboard. Its panels flow from left to right.
type board struct {
	name, title string
	filters     []string // labels that the viewer can narrow
	panels      []panel
}

type query struct{ expr, legend string }

type panel struct {
	title, unit, description string
	queries                  []query
	stack                    bool
	thresholds               []dashboard.Threshold
	build                    func(panel) cog.Builder[dashboard.Panel]
}

func number(title, unit, expr string) panel {
	return panel{title: title, unit: unit, queries: []query{{expr: expr}}, build: panel.asNumber}
}

func bars(title, unit string, q query) panel {
	return panel{title: title, unit: unit, queries: []query{q}, build: panel.asBars}
}

func graph(title, unit string, queries ...query) panel {
	return panel{title: title, unit: unit, queries: queries, build: panel.asGraph}
}

func (p panel) about(description string) panel {
	p.description = description
	return p
}

func (p panel) stacked() panel {
	p.stack = true
	return p
}

func (p panel) warnAt(orange, red float64) panel {
	p.thresholds = []dashboard.Threshold{{Color: "green"}, {Color: "orange", Value: &orange}, {Color: "red", Value: &red}}
	return p
}

var source = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

func (b board) path() string { return filepath.Join("dashboards", b.name+".json") }

func (b board) render() ([]byte, error) {
	builder := dashboard.NewDashboardBuilder("Toolgate: " + b.title) //nolint:staticcheck // older Grafanas cannot read its successor's schema
	builder.Uid("toolgate-"+b.name).Tags([]string{"toolgate"}).
		Time("now-6h", "now").Refresh("30s").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("Toolgate").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{"toolgate"}).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))
	for _, label := range b.filters {
		builder.WithVariable(dashboard.NewQueryVariableBuilder(label).Datasource(source).
			Query(dashboard.StringOrMap{String: new("label_values(toolgate_requests_total, " + label + ")")}).
			Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc).
			Multi(true).IncludeAll(true).AllValue(".*").
			Current(dashboard.VariableOption{
				Text:  dashboard.StringOrArrayOfString{String: new("All")},
				Value: dashboard.StringOrArrayOfString{String: new("$__all")},
			}))
	}
	for _, p := range b.panels {
		builder.WithPanel(p.build(p))
	}
	built, err := builder.Build()
	if err != nil {
		return nil, err
	}
	for i, p := range built.Panels {
		p.Panel.Id = new(uint32(i + 1))
	}
	content, err := json.MarshalIndent(built, "", "  ")
	return append(content, '\n'), err
}

func (p panel) asNumber() cog.Builder[dashboard.Panel] {
	return stat.NewPanelBuilder().Title(p.title).Description(p.description).Unit(p.unit).Span(6).Height(4).
		Datasource(source).Targets(p.targets(true)).Thresholds(p.colours()).ReduceOptions(lastValue()).
		GraphMode(common.BigValueGraphModeNone).NoValue("0")
}

func (p panel) asBars() cog.Builder[dashboard.Panel] {
	builder := bargauge.NewPanelBuilder().Title(p.title).Description(p.description).Unit(p.unit).Span(12).Height(8).
		Datasource(source).Targets(p.targets(true)).Thresholds(p.colours()).ReduceOptions(lastValue()).
		Orientation(common.VizOrientationHorizontal).DisplayMode(common.BarGaugeDisplayModeBasic).Min(0)
	if p.unit == "percentunit" {
		builder.Max(1)
	}
	return builder
}

func (p panel) asGraph() cog.Builder[dashboard.Panel] {
	builder := timeseries.NewPanelBuilder().Title(p.title).Description(p.description).Unit(p.unit).Span(12).Height(8).
		Datasource(source).Targets(p.targets(false)).Min(0).ShowPoints(common.VisibilityModeNever).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	if p.stack {
		builder.FillOpacity(30).Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal))
	}
	return builder
}

func (p panel) targets(instant bool) []cog.Builder[variants.Dataquery] {
	var targets []cog.Builder[variants.Dataquery]
	for i, q := range p.queries {
		target := prometheus.NewDataqueryBuilder().RefId(string(rune('A' + i))).Expr(q.expr).LegendFormat(q.legend).Range()
		if instant {
			target.Instant()
		}
		targets = append(targets, target)
	}
	return targets
}

func (p panel) colours() cog.Builder[dashboard.ThresholdsConfig] {
	steps := p.thresholds
	if steps == nil {
		steps = []dashboard.Threshold{{Color: "blue"}}
	}
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps)
}

func lastValue() cog.Builder[common.ReduceDataOptions] {
	return common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})
}
