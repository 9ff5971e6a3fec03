package auditor

import (
	"iter"
	"sort"
)

// step numbers the changes in the order of etcd's revisions. The state at a step is that after its change.
type step int

// window is the steps from one to another, both included.
type window struct{ from, to step }

func instant(at step) window { return window{at, at} }

// timeline has every value that something has had. Before the first, and once it is gone, that is the zero value.
type timeline[T comparable] []version[T]

type version[T comparable] struct {
	from  step
	value T
}

// set reports whether the value is a new one.
func (t *timeline[T]) set(at step, value T) bool {
	if t.at(at) == value {
		return false
	}
	*t = append(*t, version[T]{at, value})
	return true
}

// begun counts the versions that have begun by that step.
func (t timeline[T]) begun(at step) int {
	return sort.Search(len(t), func(i int) bool { return t[i].from > at })
}

func (t timeline[T]) at(at step) (value T) {
	if i := t.begun(at); i > 0 {
		return t[i-1].value
	}
	return value
}

// during gives each value of a window, with the last step of that window at which it held.
func (t timeline[T]) during(w window) iter.Seq2[T, step] {
	return func(yield func(T, step) bool) {
		value := t.at(w.from)
		for _, next := range t[t.begun(w.from):t.begun(w.to)] {
			if !yield(value, next.from-1) {
				return
			}
			value = next.value
		}
		yield(value, w.to)
	}
}

func (t timeline[T]) always(w window, holds func(T) bool) bool {
	for value := range t.during(w) {
		if !holds(value) {
			return false
		}
	}
	return true
}

func (t timeline[T]) ever(w window, holds func(T) bool) bool {
	return !t.always(w, func(value T) bool { return !holds(value) })
}
