package proposal

import (
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

func reportWith(namespace string, rules ...findings.Rule) *findings.Report {
	report := &findings.Report{
		At: time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC), Namespace: namespace,
		Kinds:    []findings.Group{{Name: "workflows.argoproj.io"}, {Name: "pods"}, {Name: "jobs.batch"}},
		Forecast: findings.Forecast{Rules: rules, Days: []findings.Day{{}, {StorageBytes: 3 << 30}}},
	}
	report.Total.Runs, report.Total.Oldest = 4200, report.At.Add(-400*ttl.Day)
	return report
}

func load(t *testing.T, values string) *config.Config {
	t.Helper()
	cfg, _, err := config.LoadFromGit(strings.NewReader(values))
	expect.NoError(t, err)
	expect.Equal(t, "", strings.Join(cfg.Warnings(), "\n"))
	return cfg
}

func TestOnlyRulesWithEvidenceAreProposed(t *testing.T) {
	values := Values(reportWith("",
		findings.Rule{Name: "pods-of-successes", In30Days: findings.Amount{Dependents: 7, Bytes: 2048}},
		findings.Rule{Name: "runs", Now: findings.Amount{Runs: 1}, In30Days: findings.Amount{Runs: 1200, Dependents: 3400, Bytes: 5 << 20}},
		findings.Rule{Name: "the objects' own TTLs", In30Days: findings.Amount{Runs: 9}},
	))
	expect.Equal(t, []string{"runs", "pods-of-successes"}, load(t, values).RuleNames())
	for _, want := range []string{
		"Volume claims of 3.0 GiB go with their runs", "already set in the cluster remove 9 objects",
		"for 4,200 finished runs, the oldest from 400 days ago.", "resources: [jobs.batch, workflows.argoproj.io]",
		"removes 1 run now, and 1,200 in all within 30 days, with 3,400 dependents: about 5.0 MiB.",
		"removes 0 Pods now, and 7 in all within 30 days:",
	} {
		if !strings.Contains(values, want) {
			t.Errorf("want %q in:\n%s", want, values)
		}
	}
	expect.Equal(t, 0, load(t, Values(reportWith(""))).RuleCount())
}

// A namespace can have a name that YAML takes for a number or a boolean.
func TestAProposalForOneNamespaceReachesNoOther(t *testing.T) {
	var all []findings.Rule
	for _, r := range rules() {
		all = append(all, findings.Rule{Name: r.name})
	}
	for _, namespace := range []string{"ci", "kube-system", "007", "no"} {
		candidate, err := Candidate(namespace)
		expect.NoError(t, err)
		for _, r := range append(load(t, Values(reportWith(namespace, all...))).Rules(), candidate.Rules()...) {
			expect.Equal(t, [2]bool{true, false}, [2]bool{r.CoversNamespace(namespace), r.CoversNamespace("default")})
		}
	}
	if _, err := Candidate("*"); err == nil {
		t.Error("a pattern was taken for a namespace")
	}
}
