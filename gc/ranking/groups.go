package ranking

import "github.com/ttlgc/ttlgc/gc/kinds"

// Group identifies the objects that keepLast or keepAtMost compares. The zero Group is no group.
type Group struct {
	Resource  string
	Namespace string
	Outcome   kinds.Outcome
	Policy    string // empty for a rule of the config
	Rule      string
	Value     string
	Keep      int
	AtMost    bool // keep is the rule's keepAtMost, and not its keepLast
	// Policies is the digest of the namespace's. They decide who else is a member, so a rank holds under these alone.
	Policies string
}

// Groups are those that an object can be ranked in. Different rules may form them.
type Groups struct {
	KeepLast, KeepAtMost Group
	// AlsoLast is the keepLast of a policy that can only lengthen, which adds to the administrator's and does not replace it.
	AlsoLast Group
}

// Any reports whether the object is ranked at all.
func (g Groups) Any() bool { return g != Groups{} }

// Overlaps reports whether two objects share a group.
func (g Groups) Overlaps(other Groups) bool {
	shared := func(mine, theirs Group) bool { return mine != Group{} && mine == theirs }
	return shared(g.KeepLast, other.KeepLast) || shared(g.KeepAtMost, other.KeepAtMost) || shared(g.AlsoLast, other.AlsoLast)
}
