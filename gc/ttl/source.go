package ttl

// Source is the level that a TTL comes from.
type Source string

// The sources, highest first.
const (
	SourceObject    Source = "object"
	SourceSpec      Source = "spec"
	SourceScheduler Source = "scheduler"
	SourcePolicy    Source = "policy"
	SourceNamespace Source = "namespace"
	SourceRule      Source = "rule"
)

// Sources lists every source, highest first.
func Sources() []Source {
	return []Source{SourceObject, SourceSpec, SourceScheduler, SourcePolicy, SourceNamespace, SourceRule}
}

// IsDefault is true for the levels that the object itself did not ask for.
func (s Source) IsDefault() bool { return s != "" && s != SourceObject && s != SourceSpec }
