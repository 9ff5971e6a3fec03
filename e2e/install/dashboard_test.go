package install

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	grafanaprometheus "github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/model"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

type classicDashboard = dashboard.Dashboard //nolint:staticcheck // the newer schema loads only in the latest Grafana

func TestDashboardAndMetrics(t *testing.T) {
	e := harness.New(t)
	e.Configure(harness.WithGrace("0", "30m, selector: ruled"))
	leader := e.Daemon(cluster.Electing()...)
	leader.Reaches(1, "ttlgc_leader")
	standby := e.Daemon(cluster.Electing()...)
	const scrapeBoth = "scrape_configs: [{job_name: ttlgc, scrape_interval: 1s, static_configs: [{targets: [%s, %s]}]}]"
	p := harness.StartPrometheus(e, fmt.Sprintf(scrapeBoth,
		strings.TrimPrefix(leader.URL, "http://"), strings.TrimPrefix(standby.URL, "http://")))
	e.Eventually("both replicas are scraped", func() bool { return len(p.Query("ttlgc_build_info")) == 2 })
	e.Create(workload.Job("kept"))
	e.Create(workload.Job("scheduled").TTL("1d"))
	e.Canary("Job")
	e.Gone(e.Create(workload.Job("ruled").Label("ruled", "")))

	e.Run("every panel has data", func() {
		plugins.RegisterDefaultPlugins()
		text := e.Read(harness.Chart("files", "dashboard.json"))
		// The SDK returns an empty list of errors, rather than nil, for success.
		faults := func(text []byte) string {
			if err := new(classicDashboard).UnmarshalJSONStrict(text); err != nil {
				return err.Error()
			}
			return ""
		}
		e.Equal("", faults(text))
		e.Contains(faults(bytes.ReplaceAll(text, []byte(`"gridPos"`), []byte(`"gridPosition"`))), "gridPosition")
		var board classicDashboard
		e.Must(json.Unmarshal(text, &board))
		e.Must(board.Validate())
		variables := strings.NewReplacer("$cluster", ".*", "$namespace", ".*", "$resource", ".*",
			"$__rate_interval", "5m", "$__range", "1h")
		queries := map[string]string{}
		for _, entry := range board.Panels {
			if entry.Panel == nil {
				continue
			}
			for _, target := range entry.Panel.Targets {
				query := target.(*grafanaprometheus.Dataquery)
				queries[*entry.Panel.Title] = variables.Replace(query.Expr)
				// One line leaves out the reasons that have not occurred; the panel's other line is their sum.
				if expression := queries[*entry.Panel.Title]; !strings.Contains(expression, "by (reason)") {
					e.Eventually(*entry.Panel.Title+": "+expression, func() bool {
						return slices.ContainsFunc(p.Query(expression), func(s *model.Sample) bool { return !math.IsNaN(float64(s.Value)) })
					})
				} else if len(p.Query(strings.TrimSuffix(expression, "> 0"))) == 0 {
					e.T.Errorf("no data for %s", expression)
				}
			}
		}
		e.Equal(32, len(queries))
		e.Eventually("two replicas count each object once", func() bool {
			total := p.Query("sum(" + queries["Finished objects"] + ")")
			return len(total) == 1 && total[0].Value == 2
		})
		var names []string
		for _, variable := range board.Templating.List {
			names = append(names, variable.Name)
		}
		e.Equal([]string{"datasource", "cluster", "namespace", "resource"}, names)
	})
	e.Run("the reference lists exactly what is served", func() {
		documented := map[string]string{}
		row := regexp.MustCompile("(?m)^\\| `([a-z_]+)` \\| (\\w+) \\|([^|]*)\\|")
		for _, match := range row.FindAllStringSubmatch(string(e.Read(cluster.Tool("E2E_ROOT", "docs", "metrics.md"))), -1) {
			documented[match[1]] = fmt.Sprint(match[2],
				slices.Sorted(slices.Values(regexp.MustCompile(`[a-z_]+`).FindAllString(match[3], -1))))
		}
		scrape, served := leader.Metrics(), map[string]string{}
		for name, family := range scrape {
			if !strings.HasPrefix(name, "go_") && !strings.HasPrefix(name, "process_") {
				var labels []string
				for _, pair := range family.GetMetric()[0].GetLabel() {
					labels = append(labels, pair.GetName())
				}
				served[name] = fmt.Sprint(strings.ToLower(family.GetType().String()), labels)
			}
		}
		e.Equal(served, documented)
		problems, err := promlint.NewWithMetricFamilies(slices.Collect(maps.Values(scrape))).Lint()
		e.Must(err)
		e.Equal(0, len(problems))
		e.Equal(18, len(scrape.Series(harness.Deletions, "resource=pods"))) // Counters start at 0.
		e.Equal(0, len(standby.Metrics().Series("ttlgc_stuck_runs")))
	})
}
