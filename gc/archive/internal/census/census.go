// Package census finds what a record lacks, by the descendants that the statuses in it count or name.
package census

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/internal/argo"
)

// These bound what a census says, however much is missing.
const (
	mostSentences       = 10
	mostNamesInSentence = 3
)

// Census compares what the statuses in a record count or name with what the record holds. Its zero value is ready for use.
type Census struct {
	members []*member
	// present has the names of the members, and for Argo's Pods also their nodes' IDs. It is true for one that opted out.
	present map[childName]bool
}

type childName struct{ resource, name string }

// member is what a census keeps of an object.
type member struct {
	childName
	kind     string
	uid      types.UID
	owners   []types.UID
	created  int64
	optedOut bool
	claims   []claim
}

// Add notes one of the record's manifests. They may come in any order.
func (c *Census) Add(resource string, obj *unstructured.Unstructured) {
	c.note(resource, obj, false).claims = claimsOf(resource, obj.Object)
}

// AddOptedOut notes an object that is left out on purpose. It is no loss, nor is anything beneath it.
func (c *Census) AddOptedOut(resource string, obj *unstructured.Unstructured) {
	c.note(resource, obj, true)
}

func (c *Census) note(resource string, obj *unstructured.Unstructured, optedOut bool) *member {
	m := &member{
		childName: childName{resource, obj.GetName()}, kind: obj.GetKind(), uid: obj.GetUID(),
		created: obj.GetCreationTimestamp().Unix(), optedOut: optedOut,
	}
	for _, owner := range obj.GetOwnerReferences() {
		m.owners = append(m.owners, owner.UID)
	}
	if c.present == nil {
		c.present = map[childName]bool{}
	}
	c.members, c.present[m.childName] = append(c.members, m), optedOut
	if id := textAt(obj.Object, "metadata", "annotations", argo.NodeID); id != "" {
		c.present[childName{resource, id}] = optedOut
	}
	return m
}

// Gaps says what is missing, and how many of those are Pods.
func (c *Census) Gaps() (sentences []string, missingPods int) {
	if len(c.members) == 0 {
		return nil, 0
	}
	t := newTally(c)
	t.visit(t.run)
	slices.Reverse(t.sentences) // An owner's come before its descendants'.
	if more := len(t.sentences) - mostSentences; more > 0 {
		t.sentences = append(t.sentences[:mostSentences-1],
			fmt.Sprintf("%d more of its descendants lack some of theirs; in all, %d Pods were gone already", more+1, t.missingPods))
	}
	return t.sentences, t.missingPods
}

// tally is one count of a census.
type tally struct {
	*Census
	run         *member
	children    map[*member][]*member
	visited     map[*member]holdings
	sentences   []string
	missingPods int
}

// holdings are the Pods and Jobs beneath a member that are in the record, or that a sentence has named as missing already.
type holdings struct {
	pods, jobs int
	// unknown is set if an owner among them opted out, with however many of its own.
	unknown bool
}

// newTally puts the members into a tree. One whose owner is missing is the run's child.
func newTally(c *Census) *tally {
	t := &tally{Census: c, children: map[*member][]*member{}, visited: map[*member]holdings{}}
	byUID := map[types.UID]*member{}
	for _, m := range c.members {
		byUID[m.uid] = m
	}
	rank := func(m *member) int {
		if m.resource == podResource || m.optedOut {
			return 1
		}
		return 0
	}
	members := slices.SortedFunc(slices.Values(c.members), func(a, b *member) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.created, b.created), cmp.Compare(a.name, b.name))
	})
	var tops []*member
	for _, m := range members {
		owned := false
		for _, uid := range m.owners {
			if owner := byUID[uid]; owner != nil && owner != m {
				t.children[owner], owned = append(t.children[owner], m), true
			}
		}
		if !owned {
			tops = append(tops, m)
		}
	}
	if len(tops) == 0 || rank(tops[0]) > rank(members[0]) { // Owner references can form a ring.
		tops = append([]*member{members[0]}, tops...)
	}
	t.run = tops[0]
	t.children[t.run] = append(t.children[t.run], tops[1:]...)
	return t
}

// visit checks the claims of a member and of all beneath it, and gives what it adds to its owner's holdings.
func (t *tally) visit(m *member) (held holdings) {
	if earlier, found := t.visited[m]; found {
		return earlier
	}
	t.visited[m] = held
	if m.optedOut {
		held.unknown = m.resource != podResource
	} else {
		for _, child := range slices.Backward(t.children[m]) {
			beneath := t.visit(child)
			held = holdings{held.pods + beneath.pods, held.jobs + beneath.jobs, held.unknown || beneath.unknown}
		}
	}
	for _, claim := range m.claims {
		switch missing := t.check(m, claim, held); claim.resource {
		case podResource:
			held.pods += missing
			t.missingPods += missing
		case jobResource:
			held.jobs += missing
		}
	}
	switch m.resource {
	case podResource:
		held.pods++
	case jobResource:
		held.jobs++
	}
	t.visited[m] = held
	return held
}

// check says what is missing of a claim, and gives its number.
func (t *tally) check(m *member, c claim, held holdings) (missing int) {
	var absent []string
	for _, name := range c.names {
		if _, found := t.present[childName{c.resource, name}]; !found {
			absent = append(absent, name)
		}
	}
	switch {
	case c.remark != "":
		if len(absent) > 0 || len(c.names) == 0 {
			t.sentences = append(t.sentences, fmt.Sprintf(c.remark, m.title()))
		}
		return 0
	case t.present[childName{c.resource, c.beneath}]:
	case len(c.names) > 0:
		missing = len(absent)
	case c.resource == jobResource && !slices.ContainsFunc(t.children[m], hidesJobs):
		missing = c.count - held.jobs
	case !held.unknown:
		missing = c.count - held.pods
	}
	if missing <= 0 {
		return 0
	}
	total := max(c.count, len(c.names))
	sentence := fmt.Sprintf("%d of its %d %s were gone already", missing, total, c.plural)
	if m != t.run {
		sentence = fmt.Sprintf("%d of the %d %s of %s were gone already", missing, total, c.plural, m.title())
	}
	t.sentences = append(t.sentences, sentence+someOf(absent))
	return missing
}

// hidesJobs is true of a JobSet that opted out. A Job that did is still counted.
func hidesJobs(m *member) bool {
	return m.optedOut && m.resource != jobResource && m.resource != podResource
}

func (m *member) title() string { return m.kind + " " + m.name }

// someOf names the first few, for the end of a sentence.
func someOf(names []string) string {
	if len(names) == 0 {
		return ""
	}
	shown := slices.Clone(names[:min(len(names), mostNamesInSentence)])
	for i, name := range shown {
		shown[i] = strings.ToValidUTF8(name[:min(len(name), 253)], "") // A status can hold any text.
	}
	if more := len(names) - len(shown); more > 0 {
		return fmt.Sprintf(": %s and %d more", strings.Join(shown, ", "), more)
	}
	return ": " + strings.Join(shown, ", ")
}
