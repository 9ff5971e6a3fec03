package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// Caps says how maxTTL cuts the object's TTL, or will once it has finished, as sentences.
func (j Explainer) Caps() []string {
	var steps []string
	bound := "the config's maxTTL"
	if j.matched.maxFrom != nil {
		bound = describeBound("maxTTL", j.matched.maxFrom)
	}
	for _, outcome := range kinds.Outcomes() {
		if r := j.resolve(outcome); r.capped && (j.Outcome == "" || j.Outcome == outcome) {
			steps = append(steps, words.Sentence(fmt.Sprintf("%s cuts %s, from %s, to %s",
				bound, r.value, j.describeSource(r.candidate), r.lifetime)))
		}
	}
	return slices.Compact(steps)
}

func (j Explainer) explainLevels() []string {
	var steps []string
	candidates := j.candidates(nil, j.Outcome)
	if j.winner.surplus {
		candidates = slices.Insert(candidates, 0, j.winner.candidate)
	}
	for i, o := range candidates {
		switch {
		case o.doubt: // if that matters, it is a reason for keeping the object
		case i == 0 && o.valid():
			steps = append(steps, fmt.Sprintf("Its TTL is %s.", j.describeTTL()))
		case i == 0 && !o.misspelt:
			steps = append(steps, fmt.Sprintf("Its TTL comes from %s.", j.describeSource(o)))
		case i == 0:
			steps = append(steps, "Its TTL is in doubt, because a key is misspelt.")
		case o.valid():
			steps = append(steps, fmt.Sprintf("That overrides %s from %s.", o.value, j.describeSource(o)))
		default:
			steps = append(steps, fmt.Sprintf("That overrides the invalid value %q from %s.", o.text, j.describeSource(o)))
		}
	}
	return steps
}

func (j Explainer) explainCounts() []string {
	steps := j.explainLengthening()
	switch counting := j.ruleWithCount(); {
	case counting.rule == nil:
	case j.lacksGroupLabel(counting):
		steps = append(steps, fmt.Sprintf("It has no value for the label %s, so the keepAtMost of %s does not take it.",
			strings.Join(counting.rule.Spec.GroupBy, " or "), counting.rule))
	case !j.rank.Surplus:
		steps = append(steps, fmt.Sprintf("It is among the newest %d of its group, and goes sooner if it drops out of those, "+
			"by the keepAtMost of %s.", counting.rule.KeepAtMost.Of(j.Outcome).Value, counting.rule))
	}
	if until := j.sparedUntil(); !until.IsZero() && !j.now.Before(until) {
		steps = append(steps, words.Sentence(j.whySpared()+", and that ended at "+words.Timestamp(until)))
	}
	return steps
}

func (j Explainer) explainLengthening() []string {
	switch r := j.byTTL; {
	case r.beneath.source != "":
		return []string{fmt.Sprintf("That lengthens %s from %s.", r.beneath.value, j.describeSource(r.beneath))}
	case r.lengthening != nil:
		return []string{fmt.Sprintf("It matches %s, but a policy can only lengthen the life of %s.", r.lengthening, j.Resource)}
	}
	return nil
}

func (j Explainer) explainUncounted() []string {
	if until := j.uncountedUntil(); j.now.Before(until) && j.winner.valid() && j.after(j.winner.lifetime).Before(until) {
		return []string{fmt.Sprintf("%s has yet to count it as finished, and ttlgc waits for that until %s at the latest.",
			j.run, words.Timestamp(until))}
	}
	return nil
}

// describeTTL gives the TTL in force, where it comes from, and any bound that changed it.
func (j wording) describeTTL() string {
	return j.describeLifetime(j.winner, j.describeSource(j.winner.candidate))
}

func (j wording) describeLifetime(w resolution, source string) string {
	lowest, highest := describeBound("minTTL", j.matched.minFrom), describeBound("maxTTL", j.matched.maxFrom)
	switch {
	case w.surplus:
		return fmt.Sprintf("%s, which is %s, since it is beyond the newest %d of its group that %s keeps at most",
			w.lifetime, j.describeSurplusTTL(), w.rule.KeepAtMost.Of(j.Outcome).Value, source)
	case w.capped && w.lifetime > j.maxTTL():
		return fmt.Sprintf("%s: %s from %s, capped by %s, which cuts no lower than %s or the matching rule",
			w.lifetime, w.value, source, highest, lowest)
	case w.capped:
		return fmt.Sprintf("%s: %s from %s, capped by %s", w.lifetime, w.value, source, highest)
	case w.lifetime > w.value:
		return fmt.Sprintf("%s: %s from %s, raised to %s", w.lifetime, w.value, source, lowest)
	}
	return fmt.Sprintf("%s, from %s", w.value, source)
}

// describeSurplusTTL names what gives the lifetime of an object beyond keepAtMost.
func (j wording) describeSurplusTTL() string {
	if j.winner.floor > j.minTTL() {
		return "the TTL of " + j.winner.lengthening.String()
	}
	return describeBound("minTTL", j.matched.minFrom)
}

// describeBound takes the rule that sets minTTL or maxTTL, or nil for the config's own.
func describeBound(key string, setBy *config.Rule) string {
	if setBy == nil {
		return key
	}
	return fmt.Sprintf("the %s of rule %q", key, setBy.Name)
}

func (j wording) describeSource(o candidate) string {
	switch o.source {
	case ttl.SourceObject:
		return "its annotation " + marks.TTLAnnotation
	case ttl.SourceSpec:
		return "its spec"
	case ttl.SourceScheduler:
		return fmt.Sprintf("the annotation %s on %s", marks.TTLAnnotation, j.run)
	case ttl.SourceNamespace:
		return fmt.Sprintf("the annotation %s on Namespace %s", marks.TTLAnnotation, j.Namespace)
	default:
		return o.rule.String()
	}
}
