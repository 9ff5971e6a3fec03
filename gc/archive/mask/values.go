package mask

import (
	"regexp"
	"strings"
)

var (
	// noValues stand where there is nothing, or a switch, or a type in a program's source.
	noValues = setOf(`true false yes no on off none null nil undefined empty unset set ok eof enabled disabled required optional missing
		redacted hidden str string int bool bytes`)
	// schemes come before the credentials in an Authorization header. Those of listSchemes have several parts.
	schemes     = setOf(`bearer basic token negotiate ntlm apikey bot splunk sharedkey`)
	listSchemes = setOf(`digest oauth aws4-hmac-sha256`)

	// placeholder is what a program prints, or a manual writes, in a secret's stead.
	placeholder = regexp.MustCompile(`^(\*+|[xX]{3,}|\.{3}|` +
		`((%[sqv]|%\(\w+\)s|\{(\d|[A-Za-z_.]*)\}):?)+|<[A-Za-z _|/-]+>|\[\]|\**[\[(][A-Za-z]+[\])])$`)
	// measure is a number, a size, a duration, a version, a date, a time or an IP address, or a list of them.
	measure = regexp.MustCompile(`^[-+v]?\d+(([-+.,:/ T_]|e-?|[hms])\d+)*(Z|%|[a-zA-Z]i?[bB]?|[mnu]s)?$`)
	// setting is a cloud's region, a locale or a host in the cluster.
	setting = regexp.MustCompile(`^([a-z]+-(gov-)?(north|south|east|west|central)+-?\d(-?[a-z])?|[a-z]{2}_[A-Z]{2}\.[\w-]+|` +
		`([a-z0-9.-]+\.svc(\.cluster\.local)?|localhost)(:\d+)?)$`)
)

// isNoValue recognises what is no secret under any name.
func isNoValue(value string) bool {
	const longestPlaceholder = 40
	value = strings.TrimSpace(value)
	return value == "" || value == Masked || isReference(value) || len(value) <= longestPlaceholder &&
		(noValues[strings.ToLower(value)] || strings.IndexByte("*xX.%{<[(", value[0]) >= 0 && placeholder.MatchString(value))
}

// isReference recognises a value that is put together from others, with no literal part but punctuation.
func isReference(value string) bool {
	found := false
	for i := 0; i < len(value); {
		switch end := referenceEnd(value, i); {
		case end > i:
			if _, fallback, has := strings.Cut(value[i:end], ":-"); has && value[i+1] == '{' && strings.Trim(fallback, "}") != "" &&
				fallback[0] != '$' {
				return false
			}
			i, found = end, true
		case strings.IndexByte(" \n:/-_.,@\"'", value[i]) >= 0:
			i++
		default:
			return false
		}
	}
	return found
}

// referenceEnd gives the end of the $(...), ${...}, {{...}}, `...` or $NAME that starts at i, or else i.
func referenceEnd(text string, i int) int {
	const longest = 512
	rest := within(text, i, longest)
	switch {
	case len(rest) < 2:
	case rest[0] == '`':
		if end := strings.IndexByte(rest[1:], '`'); end >= 0 {
			return i + end + 2
		}
	case strings.HasPrefix(rest, "$("):
		return i + closed(rest, '(', ')')
	case strings.HasPrefix(rest, "${"), strings.HasPrefix(rest, "{{"):
		return i + closed(rest, '{', '}')
	case rest[0] == '$':
		// A password may start with a dollar sign too, but is then seldom written as variables are.
		name := rest[1:skip(rest, 1, func(c byte) bool { return isAlphanumeric(c) || c == '_' })]
		if len(name) == 1 || name != "" && !isDigit(name[0]) && (name == strings.ToUpper(name) || isIdentifier(name)) {
			return i + 1 + len(name)
		}
	}
	return i
}

// closed gives the length of text up to the bracket that closes its first, or 0.
func closed(text string, opening, closing byte) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case opening:
			depth++
		case closing:
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// afterScheme gives the offset of the credentials in "Bearer CREDENTIALS", or 0.
func afterScheme(value string) (offset int, isList bool) {
	scheme, _, found := strings.Cut(within(value, 0, 20), " ")
	if !found {
		return 0, false
	}
	if scheme = strings.ToLower(scheme); !schemes[scheme] && !listSchemes[scheme] {
		return 0, false
	}
	return skip(value, len(scheme), isBlank), listSchemes[scheme]
}

// isOrdinary recognises a value that is plainly no secret, unless its name says so.
func isOrdinary(value string) bool {
	const longestMeasure, longestHost, longestNumber = 35, 253, 15
	if value = strings.TrimSpace(value); value == "" {
		return true
	}
	return isWord(value) || isPath(value) || isURL(value) ||
		len(value) <= longestMeasure && (isDigit(value[0]) || isDigit(byteAt(value, 1))) && measure.MatchString(value) &&
			(len(value) <= longestNumber || !consistsOf(value, isDigit)) ||
		len(value) <= longestHost && setting.MatchString(value)
}

func isWord(value string) bool {
	const longest = 24
	return len(value) <= longest && consistsOf(value, isLetter) && !looksRandom(value)
}

func isIdentifier(value string) bool {
	return consistsOf(value, func(c byte) bool { return isLetter(c) || c == '_' }) && !looksRandom(value)
}

// isPath also takes a list of paths. Base64 has slashes too, but looks random.
func isPath(value string) bool {
	isList := strings.HasPrefix(value, "/")
	return strings.Contains(value, "/") && !looksRandom(value) &&
		consistsOf(value, func(c byte) bool {
			return isNameByte(c) || c == '/' || c == '~' || c == '*' || isList && (c == ':' || c == '=')
		})
}

func isAbsolutePath(value string) bool {
	return strings.HasPrefix(strings.TrimLeft(value, ".~"), "/") && isPath(value)
}

// isURL recognises a URL without a password, and without the random part that a webhook has. scan finds the secrets in its query.
func isURL(value string) bool {
	scheme, rest, found := strings.Cut(value, "://")
	if user, host, hasUser := strings.Cut(rest, "@"); hasUser && isWord(user) {
		rest = host
	}
	return found && consistsOf(scheme, func(c byte) bool { return isNameByte(c) || c == ':' || c == '+' }) &&
		!strings.ContainsAny(rest, "@ \n") && !looksRandom(rest)
}

// looksRandom reports whether a value has a run of letters and digits that changes between their classes as no name does.
func looksRandom(value string) bool {
	const shortestMixed, shortestOfOneCase = 12, 20
	for i := 0; i < len(value); i++ {
		start := i
		var changes, uppers, lowers int
		for ; i < len(value) && isAlphanumeric(value[i]); i++ {
			c, before := value[i], byteAt(value, i-1)
			if isUpper(c) {
				uppers++
			} else if isLower(c) {
				lowers++
			}
			// A capital that starts a syllable is how names are written.
			startsWord := isUpper(c) && isLower(byteAt(value, i+1)) && isLower(byteAt(value, i+2))
			if i > start && (isDigit(c) != isDigit(before) || isUpper(c) && isLower(before) && !startsWord) {
				changes++
			}
		}
		if length := i - start; changes >= 2 && changes*8 >= length && (length >= shortestOfOneCase || length >= shortestMixed &&
			uppers > 0 && lowers > 0) {
			return true
		}
	}
	return false
}
