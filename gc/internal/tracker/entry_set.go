package tracker

// entrySet needs no map for a single entry, since most Jobs have one Pod and a map would cost thrice what its entry does.
// The zero value is empty.
type entrySet struct {
	one  *entry
	more map[*entry]struct{}
}

func (s entrySet) len() int {
	if s.one != nil {
		return 1 + len(s.more)
	}
	return len(s.more)
}

func (s entrySet) all(yield func(*entry) bool) {
	if s.one != nil && !yield(s.one) {
		return
	}
	for e := range s.more {
		if !yield(e) {
			return
		}
	}
}

func addTo[K comparable](sets map[K]entrySet, key K, e *entry) {
	switch s := sets[key]; {
	case s.one == e:
	case s.len() == 0:
		sets[key] = entrySet{one: e}
	case s.more == nil:
		sets[key] = entrySet{s.one, map[*entry]struct{}{e: {}}}
	default:
		s.more[e] = struct{}{}
	}
}

func removeFrom[K comparable](sets map[K]entrySet, key K, e *entry) {
	s := sets[key]
	if delete(s.more, e); s.one == e {
		s.one = nil
		sets[key] = s
	}
	if s.len() == 0 {
		delete(sets, key)
	}
}
