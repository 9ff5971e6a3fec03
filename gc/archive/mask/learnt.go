package mask

import (
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Shorter values are masked in their own place, but would match by chance elsewhere.
const (
	shortestSecret   = 6
	shortestDoubtful = 8
)

// These bound in bytes what one record learns. Each kind has its own room, so that env values never crowd out a password.
const (
	roomForSecrets  = 2 << 20
	roomForDoubtful = 1 << 20
	roomForNames    = 2 << 20
)

// learnt is what a record's manifests have shown.
type learnt struct {
	secrets, doubtful boundedSet
	// names stay in the record in any case, so hunting one would hide nothing. Nor is an env value secret that is also public.
	names, public boundedSet
	// These are built when first needed, and dropped when something is learnt.
	all, inKeys *searcher
}

type boundedSet struct {
	values map[string]struct{}
	bytes  int
}

func (s *boundedSet) has(value string) bool {
	_, found := s.values[value]
	return found
}

func (l *learnt) put(set *boundedSet, value string, room int) (isNew bool) {
	const overhead = 32
	if set.bytes+len(value)+overhead > room || set.has(value) {
		return false
	}
	if set.values == nil {
		set.values = map[string]struct{}{}
	}
	set.values[strings.Clone(value)] = struct{}{} // A part of a manifest's string would keep all of it in memory.
	set.bytes += len(value) + overhead
	l.all, l.inKeys = nil, nil
	return true
}

func (l *learnt) isName(text string) bool { return l.names.has(text) }

// addName also notes the name's beginnings, since a Pod's name starts with its Job's, and that with its CronJob's.
func (l *learnt) addName(name string) {
	if len(name) < shortestSecret || !l.put(&l.names, name, roomForNames) {
		return
	}
	for i := range len(name) {
		if name[i] == '-' || name[i] == ':' {
			l.addPublic(name[:i])
		}
	}
}

func (l *learnt) addPublic(text string) {
	if len(text) >= shortestDoubtful {
		l.put(&l.public, text, roomForNames)
	}
}

// add notes a value that was found, and the other values that it stands for.
func (l *learnt) add(found span) {
	if !l.addValue(found.value, found.doubtful) {
		return
	}
	value := found.value
	if unescaped, err := url.PathUnescape(value); err == nil {
		l.addValue(unescaped, found.doubtful)
	}
	// A Secret's data and Basic credentials are in base64.
	if data, err := base64.StdEncoding.DecodeString(value); err == nil && isPrintable(data) {
		value = string(data)
		l.addValue(value, found.doubtful)
		if _, password, isPair := strings.Cut(value, ":"); isPair {
			l.addValue(password, found.doubtful)
		}
	}
	if !strings.Contains(value, "\n") {
		return
	}
	for line := range strings.Lines(value) {
		// Of a file's lines, the armour of a key and the names of settings are the same in every such file.
		line = strings.TrimSpace(line)
		if _, after, isKey := keyAt(line, 0); isKey && isSpace(byteAt(line, after)) {
			l.addValue(strings.Trim(line[after:], ` "',`), true)
		} else if !strings.HasPrefix(line, "-----") {
			l.addValue(line, found.doubtful)
		}
	}
}

func (l *learnt) addValue(value string, doubtful bool) (isNew bool) {
	value = strings.TrimSpace(value)
	switch {
	case len(value) < shortestSecret || strings.Contains(value, Masked) || strings.Contains(Masked, value):
		return false
	case doubtful:
		return len(value) >= shortestDoubtful && !l.doubtful.has(value) && !isOrdinary(value) && !isNoValue(value) &&
			l.put(&l.doubtful, value, roomForDoubtful)
	}
	// To hunt these would mask the very names by which other secrets are known.
	return !strings.EqualFold(value, "password") && !strings.EqualFold(value, "secret") && l.put(&l.secrets, value, roomForSecrets)
}

func isPrintable(data []byte) bool {
	return utf8.Valid(data) && !strings.ContainsFunc(string(data), func(r rune) bool { return !unicode.IsPrint(r) && !unicode.IsSpace(r) })
}

func (l *learnt) addAll(other *learnt) {
	copyAll := func(to, from *boundedSet, room int) {
		for value := range from.values {
			l.put(to, value, room)
		}
	}
	copyAll(&l.secrets, &other.secrets, roomForSecrets)
	copyAll(&l.doubtful, &other.doubtful, roomForDoubtful)
	copyAll(&l.names, &other.names, roomForNames)
	copyAll(&l.public, &other.public, roomForNames)
}

func (l *learnt) huntedSecrets() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(l.secrets.values)), l.isName)
}

func (l *learnt) searcher() *searcher {
	if l.all == nil {
		values := l.huntedSecrets()
		for value := range l.doubtful.values {
			// Operators pass a Pod's address as POD.SERVICE:PORT.
			host := value[:skip(value, 0, func(c byte) bool { return c != '.' && c != ':' })]
			if !l.isName(value) && !l.public.has(value) && (!l.isName(host) || !isName(value) || looksRandom(value)) {
				values = append(values, value)
			}
		}
		l.all = newSearcher(values)
	}
	return l.all
}

// keySearcher leaves out words, which a key such as app.kubernetes.io/name may well have by chance.
func (l *learnt) keySearcher() *searcher {
	if l.inKeys == nil {
		l.inKeys = newSearcher(slices.DeleteFunc(l.huntedSecrets(), isWord))
	}
	return l.inKeys
}
