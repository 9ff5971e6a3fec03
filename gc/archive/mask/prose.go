package mask

import "strings"

var (
	// afterFlag are the words that follow a flag's name in a program's help and errors.
	afterFlag = setOf(`is was to or and not must can cannot may if in for with when instead flag option argument parameter value`)
	// receivers start an expression that reads a secret from elsewhere.
	receivers = setOf(`os self this args opts options config conf cfg settings process env secrets params var`)
)

// closesString recognises a quote at i that ends the string which the name is in, as in input("Password: ").
func (a assignment) closesString(text string, i int) bool {
	if a.quotedName {
		return false
	}
	before := text[max(0, a.nameStart-lookAhead):a.nameStart]
	before = before[strings.LastIndexByte(before, '\n')+1:]
	next := byteAt(text, i+1)
	return isQuote(text[i]) && strings.Count(before, text[i:i+1])%2 == 1 && (isSpace(next) || strings.IndexByte(`),;+}]`, next) >= 0)
}

// isText recognises, in a value without quotes, the next word of a sentence or an expression of a program.
func (a assignment) isText(text string, start, end int) bool {
	value := text[start:end]
	lower := strings.ToLower(a.name)
	isPassword := strings.Contains(lower, "pass") || strings.Contains(lower, "pw")
	switch {
	case value == "" || a.isCode(text, start, end), a.loose && strings.IndexByte("({[|>", value[0]) >= 0:
		return true
	case a.literal:
		return false
	case !isPassword && len(value) < shortestSecret && measure.MatchString(value):
		return true
	case a.isFlag && isSpace(text[start-1]):
		value = strings.TrimSuffix(value, ".")
		return afterFlag[value] || value == strings.ToUpper(strings.ReplaceAll(strings.TrimLeft(a.name, "-"), "-", "_"))
	case !a.loose:
		return false
	}
	// An error is a chain of clauses, as in "reading the token: open /x: permission denied".
	word := strings.TrimRight(value, ".!?")
	if strings.HasSuffix(value, ":") || word == "" {
		return true
	}
	// "Failed to load secret: team/db" names a Secret.
	before := skipBack(text, a.nameStart, isBlank)
	inSentence := before < a.nameStart && isLetter(byteAt(text, before-1)) && consistsOf(a.name, isLetter) && !isPassword
	if inSentence && (isOrdinary(word) || lower == "secret" && word == strings.ToLower(word) && isName(word) && !looksRandom(word)) {
		return true
	}
	next := skip(text, end, isBlank)
	return isWord(word) && next > end && !isSpace(byteAt(text, next)) && byteAt(text, next) != '#' &&
		!startsField(within(text, next, 64), false) && (!isPassword || byteAt(text, before-1) != '\n')
}

func (a assignment) isCode(text string, start, end int) bool {
	value := text[start:end]
	path := value[:skip(value, 0, func(c byte) bool { return isLetter(c) || c == '_' || c == '.' })]
	receiver, _, isDotted := strings.Cut(path, ".")
	switch rest := value[len(path):]; {
	case path == "" || looksRandom(path):
		return false
	case rest != "":
		// A call or an index is closed, or goes on with a quote or another argument.
		last, next := rest[len(rest)-1], byteAt(text, end)
		return (rest[0] == '(' || rest[0] == '[') && (a.loose || strings.IndexByte("([])", last) >= 0 || next == ',' || isQuote(next))
	case isDotted:
		return receivers[receiver]
	}
	// A variable is passed on, as in connect(password=password) and {"token": token}.
	return isIdentifier(path) && (a.quotedName || strings.HasPrefix(a.name, "self.") ||
		strings.IndexByte(",)", byteAt(text, end)) >= 0 && (hasSuffixFold(path, a.name) || hasSuffixFold(a.name, path)))
}
