package main

import "github.com/grafana/grafana-foundation-sdk/go/dashboard"

// dashboardJSON uses Grafana's classic schema, since the newer one loads only in the latest Grafana.
// Links to the dashboard have its uid and the ids of its panels, so those must not change.
func dashboardJSON() ([]byte, error) {
	board := dashboard.NewDashboardBuilder("ttlgc") //nolint:staticcheck // See above.
	board.Uid("ttlgc").Tags([]string{"kubernetes", "ttlgc"}).
		Description("What ttlgc deletes, what it keeps, and whether it keeps up.").
		Timezone("browser").Time("now-6h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).Editable().
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(choice("cluster", "Cluster", "label_values(ttlgc_build_info, cluster)")).
		WithVariable(choice("namespace", "Namespace", "label_values("+series("ttlgc_objects", inCluster)+", object_namespace)")).
		WithVariable(choice("resource", "Resource", "label_values("+series("ttlgc_resource_ready", inCluster)+", resource)"))
	addHealth(board)
	addFlow(board)
	addLosses(board)
	addBacklog(board)
	addTrouble(board)
	addArchive(board)
	built, err := board.Build()
	if err != nil {
		return nil, err
	}
	return indentedJSON(built)
}

// These matchers apply the dashboard's variables. A metric takes the one that has only labels of its own.
const (
	inCluster   = `cluster=~"$cluster"`
	inResource  = inCluster + `, resource=~"$resource"`
	inNamespace = inCluster + `, object_namespace=~"$namespace", resource=~"$resource"`
)

func series(metric, matchers string) string { return metric + "{" + matchers + "}" }

func rate(metric, matchers string) string {
	return "rate(" + series(metric, matchers) + "[$__rate_interval])"
}

// once counts each object once, also while the series of an old and a new leader overlap.
func once(metric, matchers string) string {
	return "max without (instance, pod) (" + series(metric, matchers) + ")"
}

type boardBuilder = dashboard.DashboardBuilder //nolint:staticcheck // See dashboardJSON.

func addHealth(board *boardBuilder) {
	board.WithRow(dashboard.NewRowBuilder("Health").Id(1))
	board.WithPanel(figure(2, "Leader", "Nothing is deleted without a leader.",
		"max("+series("ttlgc_leader", inCluster)+") or vector(0)",
		"red", from(1, "green")).Mappings(words("none", "elected")))
	board.WithPanel(figure(3, "Deleting", "Paused by the stop button, or in a dry run.",
		"max("+series("ttlgc_paused", inCluster)+" * 2 + "+series("ttlgc_dry_run", inCluster)+")",
		"green", from(1, "blue"), from(2, "orange")).Mappings(words("on", "dry run", "paused", "paused")))
	board.WithPanel(figure(4, "Config", "While the latest config is refused, the last good one stays in force.",
		"min("+series("ttlgc_config_valid", inCluster)+")",
		"red", from(1, "green")).Mappings(words("refused", "valid")))
	board.WithPanel(figure(5, "Kinds failing", "Resources that are served but cannot be watched.",
		"sum(1 - min by (resource) ("+series("ttlgc_resource_ready", inResource)+"))",
		"green", from(1, "red")))
	board.WithPanel(figure(6, "Deleted", "In the dashboard's time range.",
		"round(sum(increase("+series("ttlgc_deletions_total", inNamespace)+"[$__range])))",
		"blue"))
	board.WithPanel(figure(7, "Due now", "Past their deadline and not yet deleted.",
		"sum("+once("ttlgc_objects", inNamespace+`, state="due"`)+")",
		"green", from(1000, "orange")))
	board.WithPanel(figure(8, "Oldest due", "How far behind ttlgc is.",
		"max("+series("ttlgc_oldest_due_seconds", inResource)+")",
		"green", from(300, "orange"), from(3600, "red")).Unit("s"))
	board.WithPanel(figure(9, "Oldest terminating", "The longest that a finished object has been terminating.",
		"max("+series("ttlgc_oldest_terminating_seconds", inResource)+")",
		"green", from(300, "orange"), from(1800, "red")).Unit("s"))
}

func addFlow(board *boardBuilder) {
	board.WithRow(dashboard.NewRowBuilder("Flow").Id(10))
	board.WithPanel(graph(11, "Expirations and deletions",
		"The lines part while a backlog builds or drains, and in a dry run.", "ops",
		query{"expired", "sum(" + rate("ttlgc_expirations_total", inNamespace) + ")"},
		query{"deleted", "sum(" + rate("ttlgc_deletions_total", inNamespace) + ")"}))
	board.WithPanel(stackedGraph(12, "Deletions by kind and TTL source", "Where the TTL of each deleted object came from.", "ops",
		query{"{{resource}}: {{source}}", "sum by (resource, source) (" + rate("ttlgc_deletions_total", inNamespace) + ") > 0"}))
	board.WithPanel(graph(13, "Deletion delay", "From an object's deadline until its delete was accepted.", "s",
		percentiles("ttlgc_deletion_delay_seconds")...))
}

func addLosses(board *boardBuilder) {
	board.WithRow(dashboard.NewRowBuilder("Who loses what").Id(25))
	board.WithPanel(graph(26, "Deletions by rule", "Deletions whose TTL came from a rule of the config.", "ops",
		query{"{{rule}}", "sum by (rule) (" + rate("ttlgc_rule_deletions_total", inResource+`, rule!=""`) + ")"}).Span(half))
	board.WithPanel(graph(27, "Deletions by namespace", "The ten busiest. It needs the chart's metricsByNamespace.", "ops",
		query{"{{object_namespace}}", "topk(10, sum by (object_namespace) (" +
			rate("ttlgc_deletions_total", inNamespace) + "))"}).Span(half))
	board.WithPanel(stackedGraph(28, "In grace",
		"Overdue after a change. They go when their grace ends, unless the change is taken back.", "short",
		query{"{{resource}}", "sum by (resource) (" + once("ttlgc_objects_in_grace", inResource) + ")"}).Span(half))
	board.WithPanel(stackedGraph(36, "Pods deleted by podTTL", "By the kind of their run, which stays.", "ops",
		query{"{{resource}}", "sum by (resource) (" + rate("ttlgc_pod_ttl_deletions_total", inNamespace) + ")"}).Span(half))
}

func addBacklog(board *boardBuilder) {
	board.WithRow(dashboard.NewRowBuilder("Backlog and what is kept").Id(14))
	board.WithPanel(stackedGraph(15, "Finished objects", "By state.", "short",
		query{"{{state}}", "sum by (state) (" + once("ttlgc_objects", inNamespace+`, state!=""`) + ")"}).Span(half))
	board.WithPanel(stackedGraph(16, "Kept, and why", "`kubectl ttl list -A --reason REASON` names the objects.", "short",
		query{"{{resource}}: {{reason}}", "sum by (resource, reason) (" +
			once("ttlgc_objects", inNamespace+`, state="kept"`) + ")"}).Span(half))
	board.WithPanel(stackedGraph(17, "Backlog", "Objects past their deadline.", "short",
		query{"{{resource}}", "sum by (resource) (" + once("ttlgc_objects", inNamespace+`, state="due"`) + ")"}).Span(half))
	board.WithPanel(graph(18, "Oldest due object", "How far past its deadline it is.", "s",
		query{"{{resource}}", "max by (resource) (" + series("ttlgc_oldest_due_seconds", inResource) + ")"}).Span(half))
}

func addTrouble(board *boardBuilder) {
	board.WithRow(dashboard.NewRowBuilder("Trouble").Id(19))
	board.WithPanel(graph(20, "Stuck deletions",
		"How long the oldest terminating object has been so. A finalizer or the cluster's garbage collector holds it.", "s",
		query{"{{resource}}", "max by (resource) (" + series("ttlgc_oldest_terminating_seconds", inResource) + ")"}).Span(half))
	board.WithPanel(graph(21, "Time to go", "From an accepted delete until the object was gone.", "s",
		percentiles("ttlgc_removal_duration_seconds")...).Span(half))
	board.WithPanel(stackedGraph(37, "Stuck runs",
		"Unfinished for over a week, so ttlgc will not delete them. `kubectl ttl report -A` says why.", "short",
		query{"{{resource}}", "sum by (resource) (" + once("ttlgc_stuck_runs", inResource) + ")"}).Span(half))
	board.WithPanel(graph(38, "Oldest unfinished run", "Since it last started, or was suspended or resumed. Bare Pods are left out.", "s",
		query{"{{resource}}", "max by (resource) (" + series("ttlgc_oldest_unfinished_seconds", inResource) + ")"}).Span(half))
	board.WithPanel(graph(22, "Errors", "Failed attempts by HTTP status. Each is retried.", "ops",
		query{"{{code}}", "sum by (code) (" + rate("ttlgc_deletion_errors_total", inResource) + ")"}))
	board.WithPanel(graph(23, "Deletions averted", "The last check before a delete said no.", "ops",
		query{"{{reason}}", "sum by (reason) (" + rate("ttlgc_deletions_averted_total", inResource) + ") > 0"},
		query{"all", "sum(" + rate("ttlgc_deletions_averted_total", inResource) + ")"}))
	board.WithPanel(graph(24, "Memory", "Resident memory of each replica.", "bytes",
		query{"{{instance}}", "process_resident_memory_bytes and on (job, instance) " + series("ttlgc_build_info", inCluster)}))
}

func addArchive(board *boardBuilder) {
	board.WithRow(dashboard.NewRowBuilder("Archive").Id(29))
	board.WithPanel(graph(30, "Records saved", "And runs that went and could not be saved from their last watched state.", "ops",
		query{"saved", "sum(" + rate("ttlgc_archive_records_total", inResource) + ")"},
		query{"lost", "sum(" + rate("ttlgc_archive_lost_total", inResource) + ")"}))
	board.WithPanel(graph(31, "Bytes saved", "The size of the records, as compressed.", "Bps",
		query{"saved", "sum(" + rate("ttlgc_archive_bytes_total", inResource) + ")"}))
	board.WithPanel(graph(32, "Logs saved",
		"Attempts of containers, by how much of their log the record has, and Pods that went before they could be read.", "ops",
		query{"{{state}}", "sum by (state) (" + rate("ttlgc_archive_logs_total", inResource) + ")"},
		query{"Pods lost", "sum(" + rate("ttlgc_archive_lost_pods_total", inResource) + ")"}))
	board.WithPanel(graph(33, "Waiting for a record", "These are not deleted until it is written.", "short",
		query{"{{resource}}", "sum by (resource) (" + series("ttlgc_archive_unsaved_objects", inResource) + ")"}))
	board.WithPanel(graph(34, "Longest wait for a record", "A Pod and its log can go meanwhile.", "s",
		query{"{{resource}}", "max by (resource) (" + series("ttlgc_archive_oldest_unsaved_seconds", inResource) + ")"}))
	board.WithPanel(graph(35, "Failures to save", "By whether the store or the cluster failed. Each is retried.", "ops",
		query{"{{cause}}", "sum by (cause) (" + rate("ttlgc_archive_errors_total", inResource) + ")"}))
}
