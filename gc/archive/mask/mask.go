// Package mask takes secrets out of what goes into a record: manifests, messages and logs.
//
// A value is found by its place, such as a key, a flag or a URL that says it is secret, and is then hunted in the rest of the record.
// walk.go judges the places in a tree, which outline.go also makes of YAML and JSON in a text. scan.go judges those in free text.
package mask

import (
	"encoding/json"
	"regexp"
	"strconv"

	"github.com/ttlgc/ttlgc/gc/archive/internal/argo"
)

// Masked stands for a value that was not kept.
const Masked = "(masked)"

// LongestSecret is the size in bytes of the longest value that is looked for in a log. A longer one is looked for in pieces.
const LongestSecret = 4 << 10

// Options are the operator's choices.
type Options struct {
	// KeepEnv keeps literal env values whose names do not say that they are secret.
	KeepEnv bool
	// Patterns are matched against each line, and their whole matches are masked.
	Patterns []*regexp.Regexp
}

// Masker masks one record or part. What it has masked, it leaves as it is. It is not safe for concurrent use.
type Masker struct {
	options Options
	learnt  learnt
	names   nameCache
}

// New returns a Masker that has learnt nothing.
func New(options Options) *Masker { return &Masker{options: options, names: nameCache{}} }

// Learn notes a manifest's secret values, and changes nothing. Call it for all of a record's manifests before any is masked.
func (m *Masker) Learn(manifest map[string]any) {
	f := finder{Options: Options{KeepEnv: m.options.KeepEnv}, names: m.names, learning: true}
	w := walker{names: m.names, keepEnv: m.options.KeepEnv}
	w.leaf = func(value any, at place) (string, bool) {
		text, _ := textOf(value)
		switch {
		case at.packedNodes:
			// Nodes that cannot be read are masked whole, so nothing is lost with the error.
			_ = argo.Unpack(text, func(_ string, node map[string]any) { w.fields(node, place{}) })
			return "", false
		case at.identity:
			m.learnt.addName(text)
			return "", false
		case at.label:
			m.learnt.addPublic(text)
		}
		for _, found := range f.inValue(text, at, 0) {
			m.learnt.add(found)
		}
		return "", false
	}
	w.fields(manifest, place{})
}

// LearnFrom notes what other has learnt. It only reads other.
func (m *Masker) LearnFrom(other *Masker) { m.learnt.addAll(&other.learnt) }

// Manifest masks a manifest in place, and drops its managedFields and tools' copies of it.
func (m *Masker) Manifest(manifest map[string]any) {
	f := m.finder()
	w := walker{names: m.names, keepEnv: m.options.KeepEnv, dropCopies: true}
	w.rename = func(key string) string { return m.key(f, key) }
	w.leaf = func(value any, at place) (string, bool) {
		text, isString := textOf(value)
		masked := text
		switch {
		case at.identity, !isString && at.secrecy < likely && !at.literal:
		case at.packedNodes:
			var err error
			if masked, err = argo.Repack(text, func(node map[string]any) { w.fields(node, place{}) }); err != nil {
				masked = Masked
			}
		case at.secrecy == innocent && !at.literal && m.learnt.isName(text):
		default:
			masked = f.mask(text, at)
		}
		return masked, masked != text
	}
	w.fields(manifest, place{})
}

// key masks a secret in a map's key. A field's name is part of the schema, whatever someone chose for a password.
func (m *Masker) key(f finder, key string) string {
	if isWord(key) || len(f.hunted.find(nil, key)) == 0 || m.learnt.isName(key) {
		return key
	}
	return replace(key, m.learnt.keySearcher().find(nil, key))
}

// Text masks a message.
func (m *Masker) Text(text string) string { return m.finder().mask(text, place{}) }

func (m *Masker) finder() finder {
	return finder{Options: m.options, names: m.names, hunted: m.learnt.searcher()}
}

// textOf gives a string or a number as text.
func textOf(value any) (text string, isString bool) {
	switch typed := value.(type) {
	case string:
		return typed, true
	case *excerpt:
		return typed.text, true
	case int64:
		return strconv.FormatInt(typed, 10), false
	case float64:
		return strconv.FormatFloat(typed, 'f', -1, 64), false
	case json.Number:
		return typed.String(), false
	}
	return "", false
}
