package report

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/words"
)

// gaps are what a survey could not see.
type gaps struct {
	onlyIn                                 []string // It stands for all namespaces, for want of rights.
	namespaces                             []string
	kinds, schedulers, templates, unjudged failures
	claims, policies                       error
}

// failures have the first cause for each resource.
type failures []failure

type failure struct{ resource, cause string }

func (f *failures) add(resource string, err error) {
	if !f.has(resource) {
		*f = append(*f, failure{resource, causeOf(err)})
	}
}

func (f failures) has(resource string) bool {
	return slices.ContainsFunc(f, func(one failure) bool { return one.resource == resource })
}

// String names together the resources that have the same cause.
func (f failures) String() string {
	var causes []string
	resources := map[string][]string{}
	for _, one := range f {
		if resources[one.cause] == nil {
			causes = append(causes, one.cause)
		}
		resources[one.cause] = append(resources[one.cause], one.resource)
	}
	for i, cause := range causes {
		causes[i] = fmt.Sprintf("%s (%s)", strings.Join(resources[cause], ", "), cause)
	}
	return strings.Join(causes, "; ")
}

func causeOf(err error) string {
	if apierrors.IsForbidden(err) {
		return "not allowed"
	}
	return words.Shorten(words.OneLine(err.Error()))
}

// unseen says what each gap does to the figures.
func (g *gaps) unseen() (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if len(g.onlyIn) > 0 {
		say("You may not list across the cluster, so this covers only %s.", namespacesInWords(g.onlyIn))
	}
	if len(g.kinds) > 0 {
		say("These kinds could not be listed in full: %s. The counts are too low if there are any, "+
			"and what they own counts as runs of its own.", g.kinds)
	}
	if g.kinds.has(kinds.PodResource) {
		say("Without all the Pods, it is unknown which claims only finished runs mount, and the causes of stuck work are less exact.")
	}
	if len(g.templates) > 0 {
		say("These could not be listed, and may still need a claim that only finished runs mount: %s.", g.templates)
	}
	if len(g.unjudged) > 0 {
		say("Some objects are left out, since it cannot be told whether they have finished: %s.", g.unjudged)
	}
	if g.claims != nil {
		say("PersistentVolumeClaims could not be listed (%s), so storage is missing, "+
			"and the forecast includes runs that ttlgc would keep for their volumes.", causeOf(g.claims))
	}
	if len(g.namespaces) > 0 {
		say("The labels and annotations of %s could not be read, so the figures leave out any TTL, hold or label that is set there.",
			namespacesInWords(g.namespaces))
	}
	if g.policies != nil {
		say("RetentionPolicies could not be listed (%s), so ttlgc may remove more or less than the forecast says.", causeOf(g.policies))
	}
	if len(g.schedulers) > 0 {
		say("These schedulers could not be listed: %s. Their runs may count as never deleted though a history limit takes them, "+
			"and the forecast leaves out their TTLs and holds.", g.schedulers)
	}
	return sentences
}

func namespacesInWords(names []string) string {
	text := "the " + words.Plural(int64(len(names)), "namespace") + " " + strings.Join(names[:min(len(names), shownRows)], ", ")
	if len(names) > shownRows {
		text += fmt.Sprintf(" and %d more", len(names)-shownRows)
	}
	return text
}
