package mask

import (
	"regexp"
	"strings"
)

// lookAhead bounds in bytes what is read to judge one place, so that the cost stays linear. A value that is masked may be longer.
const lookAhead = 256

// scanner finds the secrets in free text that say so themselves, as password=VALUE does.
type scanner struct {
	finder
	text  string
	spans []span
	// pos is where the search goes on, and commandEnd how far the last command's arguments were read.
	pos, commandEnd int
}

func scan(f finder, text string) []span {
	s := scanner{finder: f, text: text}
	for {
		hint := nextHint(text, s.pos)
		switch {
		case hint < 0:
			return s.spans
		case text[hint] == ':':
			s.pos = hint + len("://")
			s.userInfo(s.pos)
		case text[hint] == '@':
			s.pos = hint + 1
			s.dataSource(hint)
		default:
			start := s.pos + skipBack(text[s.pos:], hint-s.pos, isNameByte)
			s.pos = skip(text, hint, isNameByte)
			s.name(start, s.pos)
		}
	}
}

func (s *scanner) at(i int) byte { return byteAt(s.text, i) }

// add notes a value, which need not be searched further.
func (s *scanner) add(start, end int, doubtful bool) {
	s.note(start, end, doubtful)
	s.pos = max(s.pos, end)
}

func (s *scanner) note(start, end int, doubtful bool) {
	if start < end {
		s.spans = append(s.spans, span{start: start, end: end, value: s.text[start:end], doubtful: doubtful})
	}
}

func (s *scanner) name(start, end int) {
	name := s.text[start:end]
	if _, known := secretFlags[name]; known && start >= s.commandEnd {
		s.command(start)
	}
	switch {
	case strings.HasPrefix(name, "KEY-----") && strings.HasSuffix(s.text[:start], " PRIVATE "):
		s.privateKey(start + len("KEY-----"))
	case name == "thin" && strings.HasSuffix(s.text[:start], "oracle:"):
		s.oracle(end)
	case strings.EqualFold(name, "identified") && strings.EqualFold(within(s.text, end, 5), " by '"):
		s.value(assignment{secrecy: certain, start: end + len(" by ")})
	default:
		if a, found := s.assignmentTo(start, end); found {
			s.value(a)
		}
	}
}

// assignment is a name with the value that follows it.
type assignment struct {
	name    string
	secrecy secrecy
	literal bool
	// start is the value's offset, and nameStart the name's.
	start, nameStart int
	// loose is for "NAME: VALUE" and "NAME = VALUE", as prose and programs have them too.
	loose      bool
	quotedName bool
	isFlag     bool
}

var (
	// pairedValue leads from the name to the value in {"name": "token", "value": "..."}, also in YAML and as Go prints it.
	pairedValue = regexp.MustCompile(`^(\\*["'])?,?(\s|\\n)*(\\*["'])?(?i:value)(\\*["'])? ?[:=] ?`)
	colour      = regexp.MustCompile(`^(\x1b\[[0-9;]*m)+`)
)

// skipColour steps over the escape sequences with which loggers set off a name.
func (s *scanner) skipColour(i int) int {
	if s.at(i) == '\x1b' {
		i += len(colour.FindString(within(s.text, i, lookAhead)))
	}
	return i
}

// assignmentTo reads what stands between a name and its value.
func (s *scanner) assignmentTo(start, end int) (a assignment, found bool) {
	name := s.text[start:end]
	a = assignment{name: name, nameStart: start, isFlag: name[0] == '-' && isLetter(byteAt(strings.TrimLeft(name, "-"), 0))}
	inQuery := s.at(start-1) == '?' || s.at(start-1) == '&'
	variable, isEnv := sparkVariable(name)
	switch {
	case isEnv:
		a.secrecy, a.literal = s.names.ofVariable(variable), !s.KeepEnv
	case inQuery && (name == "sig" || strings.HasSuffix(name, "ignature")):
		a.secrecy = certain
	case a.isFlag || inQuery:
		a.secrecy = s.names.ofVariable(name)
	default:
		a.secrecy = s.names.inText(name)
	}
	if a.secrecy == innocent && !a.literal {
		return a, false
	}
	after := s.skipColour(end)
	if quote := skip(s.text, after, func(c byte) bool { return c == '\\' }); isQuote(s.at(quote)) && isQuote(s.at(start-1)) {
		if after, a.quotedName = quote+1, true; s.at(after) == ']' {
			after++
		}
	}
	sign := skip(s.text, after, isBlank)
	rest := within(s.text, sign, lookAhead)
	switch {
	case strings.HasPrefix(rest, "==") || strings.HasPrefix(rest, "::") || strings.HasPrefix(rest, "://"):
		return a, false
	case strings.HasSuffix(s.text[:start], "${"):
		a.start = sign + 2
		return a, strings.HasPrefix(rest, ":-") || strings.HasPrefix(rest, ":=")
	case strings.HasPrefix(rest, "=>") || strings.HasPrefix(rest, ":="):
		a.start, a.loose = skip(s.text, sign+2, isBlank), true
	case s.at(sign) == '=' && sign == after:
		a.start = s.skipColour(sign + 1)
	case s.at(sign) == '=' || s.at(sign) == ':':
		a.start, a.loose = skip(s.text, s.skipColour(sign+1), isBlank), true
		// Go's tests say PASS, and a name between colons or after a slash is part of an ARN, an image or a path.
		return a, name != "PASS" && (a.start > sign+1 || s.at(start-1) != ':' && s.at(start-1) != '/')
	case s.at(end) == '>' && s.at(start-1) == '<':
		a.start = end + 1
		return a, strings.Contains(within(s.text, end, LongestSecret/4), "</"+name)
	default:
		return s.withoutSign(a, end, sign)
	}
	return a, true
}

// withoutSign reads the forms in which no sign ties a value to its name. next is the offset of what follows the name.
func (s *scanner) withoutSign(a assignment, end, next int) (_ assignment, found bool) {
	if rest := within(s.text, end, 64); strings.Contains(rest, "alue") {
		if between := pairedValue.FindString(rest); between != "" {
			a.start = end + len(between)
			return a, true
		}
	}
	a.start = next
	switch {
	case a.quotedName && s.at(next) == ',': // "--token", "VALUE" or set("password", "VALUE")
		if a.start = skip(s.text, next+1, isBlank); !a.isFlag {
			a.secrecy = min(a.secrecy, unlessOrdinary)
		}
		return a, (a.isFlag || s.at(a.nameStart-2) == '(') && (isQuote(s.at(a.start)) || s.at(a.start) == '\\')
	case a.quotedName || next == end:
		return a, false
	case a.isFlag:
		if strings.HasPrefix(s.text[next:], "\\\n") {
			a.start = skip(s.text, next+1, isSpace)
		}
		return a, strings.IndexByte("-|<>&;[", s.at(a.start)) < 0
	case a.name == "Bearer":
		a.secrecy = unlessOrdinary
	case a.name != "PASSWORD" && a.name != "password" || s.at(next) != '\'': // SQL has PASSWORD 'VALUE'.
		if strings.HasPrefix(s.text[next:], "is ") {
			a.start += len("is ")
		}
		// In a sentence, the word after "secret" or "token" is often a name, and that after "password" just a word.
		word := within(s.text, a.start, lookAhead)
		word = word[:skip(word, 0, isNameByte)]
		isMixed := len(word) >= shortestSecret && strings.ContainsAny(word, "0123456789") && !isOrdinary(word)
		if a.literal = false; !isMixed || a.secrecy < certain || consistsOf(a.name, isLetter) && !hasSuffixFold(a.name, "password") {
			a.secrecy = min(a.secrecy, ifRandom)
		}
		return a, !isQuote(s.at(a.start))
	}
	return a, true
}

// value masks an assignment's value, unless that is no secret.
func (s *scanner) value(a assignment) {
	start := a.start
	if next := s.at(start + 1); s.at(start) == '[' && (isQuote(next) || next == '\\' || isHeader(a.name)) || // a header's list of values
		s.at(start) == 'b' && isQuote(next) { // Python's bytes
		start++
	}
	if start >= len(s.text) {
		return
	}
	quote := s.text[start:skip(s.text, start, func(c byte) bool { return c == '\\' })]
	if quote = within(s.text, start, len(quote)+1); !isQuote(quote[len(quote)-1]) {
		quote = ""
	} else if a.closesString(s.text, start) {
		return
	}
	start += len(quote)
	scheme, isList := afterScheme(s.text[start:])
	if start += scheme; scheme > 0 && isHeader(a.name) {
		a.secrecy, a.loose = certain, false
	}
	endIn := func(text string) int {
		switch {
		case quote != "":
			return quotedEnd(text, start, quote)
		case isList || isCookie(a.name) && strings.Contains(within(text, start, 64), "="):
			return headerEnd(text, start, s.at(a.nameStart-1))
		}
		return bareEnd(text, start)
	}
	end := endIn(s.text[:min(len(s.text), start+lookAhead)])
	value := s.text[start:end]
	isSecret := a.secrecy.covers(value)
	if !isSecret && (!a.literal || isReference(value)) || a.isFlag && s.at(start-1) != '=' && isFlag(value) ||
		quote == "" && a.isText(s.text, start, end) {
		return
	}
	if end > start+lookAhead/2 {
		end = endIn(s.text)
	}
	if len(quote) == 1 && !a.loose && s.at(end) == '\n' { // A shell's string can go on for lines.
		rest := within(s.text, end, LongestSecret)
		if i := strings.Index(rest, quote); i >= 0 && isSpace(byteAt(rest, i+1)) {
			end += i
		}
	}
	s.add(start, end, !isSecret || a.loose && quote == "")
}

func isHeader(name string) bool { return hasSuffixFold(name, "authorization") || isCookie(name) }
func isCookie(name string) bool { return hasSuffixFold(name, "cookie") }

func hasSuffixFold(text, suffix string) bool {
	return strings.EqualFold(text[max(0, len(text)-len(suffix)):], suffix)
}

// quotedEnd gives the end of a value that was opened by quote, with the backslashes that a text within a text has before it.
func quotedEnd(text string, start int, quote string) int {
	escapes, mark := len(quote)-1, quote[len(quote)-1]
	for i := start; i < len(text); i++ {
		if text[i] == '\n' {
			return i
		}
		if text[i] == mark {
			// Each level of quoting doubles the backslashes that belong to the value.
			if count := i - start - skipBack(text[start:], i-start, func(c byte) bool { return c == '\\' }); count < escapes {
				return i - count
			} else if count%(2*escapes+2) == escapes || mark == '\'' && escapes == 0 {
				return i - escapes
			}
		}
	}
	return len(text)
}

// headerEnd gives the end of a header's value. opening is the byte before its name, which may be a quote.
func headerEnd(text string, start int, opening byte) int {
	end := start
	for end < len(text) && text[end] >= ' ' && text[end] != '\\' && text[end] != ']' && (!isQuote(opening) || text[end] != opening) {
		end++
	}
	return end
}

// bareEnd gives the end of a value without quotes. Punctuation ends it only where something else plainly starts.
func bareEnd(text string, start int) int {
	open := 0
	for i := start; i < len(text); i++ {
		if end := referenceEnd(text, i); end > i {
			i = end - 1
			continue
		}
		c, next := text[i], byteAt(text, i+1)
		switch {
		case c <= ' ', c == '\\' && (strings.IndexByte(`nrt\`, next) >= 0 || isQuote(next) || isSpace(next)), c == '<' && next == '/',
			isQuote(c) && (i == start || !isAlphanumeric(next) || open > 0):
			return i
		case c == '(' || c == '[' || c == '{':
			open++
		case (c == ')' || c == ']' || c == '}') && open > 0:
			open--
		case strings.IndexByte(")]}&;,|", c) >= 0:
			field := within(text, i+1, 64)
			if !isNameByte(next) && (isSpace(next) || strings.IndexByte(`)]}&;,|:"'\`, next) >= 0) ||
				c != ')' && startsField(field, c == ';') {
				return i
			}
		}
	}
	return len(text)
}

// startsField recognises NAME= or NAME: at the start of a text. In a connection string, a name may have spaces.
func startsField(text string, withSpaces bool) bool {
	end := skip(text, 0, func(c byte) bool { return isNameByte(c) || withSpaces && c == ' ' })
	return end > 0 && (byteAt(text, end) == '=' || byteAt(text, end) == ':')
}
