package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
)

// These keep the page small enough to mail, whatever the cluster holds.
const (
	mostRows      = 200
	longestDetail = 500
)

// tables are in the page's sections. None is empty.
type tables struct{ Forecast, Sources, Storage, Stuck []table }

type table struct {
	Title, About string
	Columns      []heading
	Rows         [][]cell
	Omitted      string // It tells of the rows beyond mostRows.
}

type heading struct {
	Name    string
	Numeric bool
	Sorted  bool // The rows come in its descending order.
}

type cell struct {
	Text, Detail string
	Value        string // A number is sorted by this.
}

func tabulate(r *findings.Report) tables {
	filled := func(all ...table) []table {
		return slices.DeleteFunc(all, func(t table) bool { return len(t.Rows) == 0 })
	}
	return tables{
		Forecast: filled(ruleTable(r.Forecast.Rules), keptTable(r.Forecast.Kept)),
		Sources: filled(
			groupTable(r, "By namespace", "Namespace", "", r.Namespaces),
			groupTable(r, "By the label "+r.Label, "Value", "", r.Labels),
			groupTable(r, "By what makes it", "Made by", "Each is a schedule, or else runs whose names start alike.", r.Makers),
			groupTable(r, "By kind", "Kind", "", r.Kinds),
			groupTable(r, "By outcome", "Outcome", "", r.Outcomes),
		),
		Storage: filled(
			claimTable(r, "Volumes that finished runs own", "Owned by", "Each goes when its run is deleted.", r.Storage.Owned),
			claimTable(r, "Volumes that only finished runs use", "Last used by",
				"ttlgc never deletes these. Ask their teams whether the data is still wanted.", r.Storage.Mounted),
		),
		Stuck: filled(
			stuckTable(r, "Unfinished for over "+inDays(r.Stuck.After), "", r.Stuck.Unfinished),
			stuckTable(r, "Half deleted", "Their deletion began, and has not ended. A finalizer is a program's mark that makes it wait.",
				r.Stuck.Terminating),
		),
	}
}

// fill gives the table a row for each of the first items. The adjective says which those are.
func fill[T any](t table, items []T, adjective string, row func(T) []cell) table {
	for _, item := range items[:min(len(items), mostRows)] {
		t.Rows = append(t.Rows, row(item))
	}
	if len(items) > mostRows {
		t.Omitted = fmt.Sprintf("This table has the %d %s of %s.", mostRows, adjective, findings.Number(len(items)))
	}
	return t
}

func groupTable(r *findings.Report, title, name, about string, groups []findings.Group) table {
	columns := []heading{{Name: name}, numeric("Runs"), numeric("Never deleted"), numeric("Could go now"),
		sorted("Objects"), numeric("Size"), numeric("Oldest")}
	return fill(table{Title: title, About: about, Columns: columns}, groups, "heaviest", func(g findings.Group) []cell {
		return []cell{named(g.Name, g.Namespace), number(g.Runs), number(g.NeverDeleted.Runs), number(g.Removable.Runs),
			number(g.Objects()), size(g.Bytes), since(r.At, g.Oldest)}
	})
}

func ruleTable(rules []findings.Rule) table {
	columns := []heading{{Name: "Rule"}, numeric("Objects now"), sorted("Within 30 days"), numeric("Size")}
	rules = slices.SortedStableFunc(slices.Values(rules), func(a, b findings.Rule) int {
		return cmp.Compare(b.In30Days.Objects(), a.In30Days.Objects())
	})
	t := table{Title: "What each rule removes", About: "Times count from the end of a run, and d stands for days.", Columns: columns}
	return fill(t, rules, "heaviest", func(rule findings.Rule) []cell {
		return []cell{{Text: rule.Name, Detail: abridge(rule.Says, longestDetail)},
			number(rule.Now.Objects()), number(rule.In30Days.Objects()), size(rule.In30Days.Bytes)}
	})
}

func keptTable(kept map[string]int) table {
	reasons := slices.SortedFunc(maps.Keys(kept), func(a, b string) int { return cmp.Or(cmp.Compare(kept[b], kept[a]), cmp.Compare(a, b)) })
	t := table{Title: "What the rules keep", Columns: []heading{{Name: "Reason"}, sorted("Runs")}}
	return fill(t, reasons, "commonest", func(reason string) []cell {
		return []cell{{Text: findings.KeptInWords(reason)}, number(kept[reason])}
	})
}

func claimTable(r *findings.Report, title, run, about string, claims []findings.Claim) table {
	about = fmt.Sprintf("%s in %s. %s", findings.Size(findings.BytesOf(claims)), findings.Count(len(claims), "volume"), about)
	columns := []heading{{Name: "Volume"}, {Name: run}, sorted("Size"), numeric("Finished for")}
	return fill(table{Title: title, About: about, Columns: columns}, claims, "largest", func(c findings.Claim) []cell {
		return []cell{named(c.Name, c.Namespace), {Text: c.Run}, size(c.Bytes), since(r.At, c.LastUsed)}
	})
}

func stuckTable(r *findings.Report, title, about string, objects []findings.StuckObject) table {
	columns := []heading{{Name: "Name"}, {Name: "Cause"}, sorted("For")}
	return fill(table{Title: title, About: about, Columns: columns}, objects, "oldest", func(o findings.StuckObject) []cell {
		name := named(o.Name, o.Namespace)
		name.Detail = strings.TrimSpace(o.Resource + " " + name.Detail)
		return []cell{name, {Text: o.Cause, Detail: abridge(o.Detail, longestDetail)}, since(r.At, o.Since)}
	})
}

func numeric(name string) heading { return heading{Name: name, Numeric: true} }

func sorted(name string) heading { return heading{Name: name, Numeric: true, Sorted: true} }

func named(name, namespace string) cell {
	c := cell{Text: cmp.Or(name, "(none)")}
	if namespace != "" {
		c.Detail = "in " + namespace
	}
	return c
}

func number(n int) cell { return cell{Text: findings.Number(n), Value: strconv.Itoa(n)} }

func size(bytes int64) cell {
	return cell{Text: findings.Size(bytes), Value: strconv.FormatInt(bytes, 10)}
}

func since(now, then time.Time) cell {
	if then.IsZero() {
		return cell{Text: "unknown", Value: "-1"}
	}
	return cell{Text: age(now.Sub(then)), Value: strconv.FormatInt(max(0, now.Unix()-then.Unix()), 10)}
}
