package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// sums adds up the objects of finished runs.
type sums struct {
	census *census

	total                                             findings.Tally
	namespaces, kinds, outcomes, ages, makers, labels grouping

	days  [notAhead + 1]findings.Day // Each has only what goes on that day.
	rules map[string]*findings.Rule
	kept  map[string]int

	inGrace, afterAYear int
}

type (
	grouping map[groupKey]*findings.Tally
	groupKey struct{ namespace, name string }
)

const (
	noLabel    = "(none)" // No label can have this value.
	unknownAge = "unknown"
)

type ageBand struct {
	name  string
	under time.Duration
}

func ageBands() [5]ageBand {
	return [...]ageBand{
		{"under 1 day", ttl.Day}, {"1 to 7 days", 7 * ttl.Day}, {"7 to 30 days", 30 * ttl.Day}, {"30 to 90 days", 90 * ttl.Day},
		{"over 90 days", time.Duration(ttl.Forever)},
	}
}

func ageOf(finished, now time.Time) string {
	for _, band := range ageBands() {
		if !finished.IsZero() && now.Sub(finished) < band.under {
			return band.name
		}
	}
	return unknownAge
}

func newSums(c *census) *sums {
	return &sums{
		census:     c,
		namespaces: grouping{}, kinds: grouping{}, outcomes: grouping{}, ages: grouping{}, makers: grouping{}, labels: grouping{},
		rules: map[string]*findings.Rule{}, kept: map[string]int{},
	}
}

func (g grouping) of(namespace, name string) *findings.Tally {
	key := groupKey{namespace, name}
	if g[key] == nil {
		g[key] = &findings.Tally{}
	}
	return g[key]
}

func (s *sums) rule(name string) *findings.Rule {
	if s.rules[name] == nil {
		s.rules[name] = &findings.Rule{Name: name}
	}
	return s.rules[name]
}

// addOwnFate is for a run.
func (s *sums) addOwnFate(own ownFate) {
	if own.deadline.IsZero() {
		s.kept[own.kept]++
	}
	if own.inGrace {
		s.inGrace++
	}
	if own.afterAYear {
		s.afterAYear++
	}
}

// add counts a settled object in the groups of its run.
func (s *sums) add(one *object) {
	run := one.run
	own := findings.Tally{Amount: findings.Amount{Dependents: 1, Bytes: int64(one.bytes)}}
	if one == run {
		own.Runs, own.Dependents, own.Oldest = 1, 0, run.FinishedAt()
	}
	if !one.deleted {
		own.NeverDeleted = own.Amount
	}
	if one.day == 0 {
		own.Removable, one.rule.Now = own.Amount, one.rule.Now.Plus(own.Amount)
	}
	if one.day <= lastDay {
		one.rule.In30Days = one.rule.In30Days.Plus(own.Amount)
	}
	s.days[one.day].Amount = s.days[one.day].Plus(own.Amount)
	namespace := run.Namespace()
	for _, tally := range [...]*findings.Tally{
		&s.total, s.namespaces.of("", cmp.Or(namespace, "(cluster)")), s.kinds.of("", run.Resource()),
		s.outcomes.of("", string(run.Outcome())), s.ages.of("", ageOf(run.FinishedAt(), s.census.now)),
		s.makers.of(namespace, run.maker.Value()),
		s.labels.of("", cmp.Or(run.label.Value(), s.census.labelOfNamespace[namespace], noLabel)),
	} {
		addTo(tally, own)
	}
}

func addTo(sum *findings.Tally, more findings.Tally) {
	sum.Amount, sum.Oldest = sum.Plus(more.Amount), ttl.EarlierOf(sum.Oldest, more.Oldest)
	sum.NeverDeleted, sum.Removable = sum.NeverDeleted.Plus(more.NeverDeleted), sum.Removable.Plus(more.Removable)
}

func (s *sums) fill(report *findings.Report) {
	report.Total, report.Namespaces, report.Kinds = s.total, s.namespaces.heaviestFirst(), s.kinds.heaviestFirst()
	report.Outcomes, report.Makers, report.Ages = s.outcomes.heaviestFirst(), s.makers.heaviestFirst(), []findings.Group{}
	report.PrunedAfterAYear = s.afterAYear
	if s.census.label != "" {
		report.Labels = s.labels.heaviestFirst()
	}
	for _, band := range ageBands() {
		report.Ages = append(report.Ages, findings.Group{Name: band.name, Tally: *s.ages.of("", band.name)})
	}
	if unknown := s.ages.of("", unknownAge); unknown.Runs > 0 {
		report.Ages = append(report.Ages, findings.Group{Name: unknownAge, Tally: *unknown})
	}
	report.Forecast = findings.Forecast{Rules: []findings.Rule{}, Kept: s.kept, InGrace: s.inGrace}
	var gone findings.Day
	for _, today := range s.days[:notAhead] {
		gone = findings.Day{Amount: gone.Plus(today.Amount), StorageBytes: gone.StorageBytes + today.StorageBytes}
		report.Forecast.Days = append(report.Forecast.Days, gone)
	}
	for _, rule := range slices.SortedFunc(maps.Values(s.rules), func(a, b *findings.Rule) int {
		return cmp.Or(cmp.Compare(b.In30Days.Objects(), a.In30Days.Objects()), cmp.Compare(a.Name, b.Name))
	}) {
		report.Forecast.Rules = append(report.Forecast.Rules, *rule)
	}
}

func (g grouping) heaviestFirst() []findings.Group {
	groups := make([]findings.Group, 0, len(g))
	for key, tally := range g {
		groups = append(groups, findings.Group{Name: key.name, Namespace: key.namespace, Tally: *tally})
	}
	slices.SortFunc(groups, func(a, b findings.Group) int {
		return cmp.Or(cmp.Compare(b.Objects(), a.Objects()), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return groups
}
