package informers

// Fields selects parts of objects. The rest may be skipped without being decoded, which is most of the work
// for a Job, a Pod or a large custom resource. A nil Fields selects everything.
type Fields struct{ byName map[string]*Fields }

// SelectFields selects each path, with all that lies beneath it.
func SelectFields(paths [][]string) *Fields {
	// A watch can also carry a Status, and every object must be identified.
	always := [][]string{{"apiVersion"}, {"kind"}, {"metadata"}, {"code"}, {"reason"}, {"message"}, {"details"}, {"status", ""}}
	selected := &Fields{map[string]*Fields{}}
	for _, path := range append(always, paths...) {
		selected = selected.with(path)
	}
	return selected
}

func (f *Fields) with(path []string) *Fields {
	if f == nil || len(path) == 0 {
		return nil
	}
	beneath, found := f.byName[path[0]]
	if !found {
		beneath = &Fields{map[string]*Fields{}}
	}
	f.byName[path[0]] = beneath.with(path[1:])
	return f
}

func (f *Fields) hasMoreOfSpecThan(name string) bool {
	if f == nil {
		return true
	}
	spec, selected := f.byName["spec"]
	if !selected || spec == nil {
		return selected
	}
	_, hasThatOne := spec.byName[name]
	return len(spec.byName) > 1 || !hasThatOne
}
