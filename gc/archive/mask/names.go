package mask

import (
	"slices"
	"strings"
	"unicode"
)

// secrecy is how clearly a name says that its value is secret.
type secrecy int

const (
	innocent       secrecy = iota
	ifRandom               // as key, which is mostly a map's
	unlessOrdinary         // as STRIPE_KEY or tokens
	likely                 // as PASSWORD_PROD, which in free text is only unlessOrdinary
	certain
)

// covers reports whether a value under such a name is to be masked.
func (s secrecy) covers(value string) bool {
	switch {
	case s == innocent || isNoValue(value):
		return false
	case s == ifRandom:
		return looksRandom(value) && !strings.ContainsAny(value, " \n")
	case s == unlessOrdinary:
		return !isOrdinary(value)
	}
	return !isAbsolutePath(value) && (!isURL(value) || strings.ContainsAny(value, "?;#@"))
}

// wordSet is a list of words in lower case.
type wordSet map[string]bool

func setOf(words string) wordSet {
	set := wordSet{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	// aboutSecret follow a secret's name where the value only says something about it, as in password-file.
	aboutSecret = setOf(`file files filename path paths dir directory folder location mount volume name names namespace url uri endpoint
		host server address arn type kind mode method format encoding algorithm length len size count limit budget usage rate ttl expiry
		expires expiration lifetime timeout duration interval seconds time at enabled disabled required provider providers helper source
		store manager class policy stdin prompt env var variable field header prefix selector version audience issuer scope scopes status
		error project region ids index label annotation`)
	// switches start the name of a setting that turns something on or off.
	switches = setOf(`no use ask enable disable require allow skip has is automount show print generate rotate`)
	// secretKeys and otherKeys are the words before key that settle what it is.
	secretKeys = setOf(`access secret private api account encryption encrypt decryption crypto signing sign license licence master auth
		ssh shared client session app application storage subscription admin service deploy hmac aes gpg pgp tls ssl jwt fernet sas`)
	otherKeys = setOf(`topology label annotation sort partition primary foreign unique cache routing idempotency job public pub object s3
		group row hash range shard join lookup map config configmap index dedup message record lock taint selector project issue metric
		password token username user host prefix tag id file input output artifact`)
	otherTokens = setOf(`max min num per bos eos pad unk sep cls mask start end stop first last next page continuation continue resume
		sync pagination idempotency cancellation fencing`)
	// otherSecrets come before secret where the value is a Secret's name.
	otherSecrets = setOf(`pull push existing tls cert certificate ca from checksum credential credentials creds password token key env`)
	otherPasses  = setOf(`first second last single multi one two forward backward render compiler test tests num proxy by`)
)

// nameCache remembers secrecyOf, since a log repeats a few names very often.
type nameCache map[string]secrecy

func (c nameCache) secrecyOf(name string) secrecy {
	const mostNames, longestName = 4096, 256
	name = name[max(0, len(name)-longestName):]
	if nextHint(name, 0) < 0 && !hasSuffixFold(name, "pw") { // That hint needs the byte after it.
		return innocent
	}
	s, known := c[name]
	if !known {
		if len(c) == mostNames {
			clear(c)
		}
		s = secrecyOf(wordsOf(name))
		c[strings.Clone(name)] = s
	}
	return s
}

// ofVariable judges the name of a variable, a parameter or a flag. One that is called KEY is seldom a map's.
func (c nameCache) ofVariable(name string) secrecy {
	if s := c.secrecyOf(name); s != ifRandom {
		return s
	}
	return unlessOrdinary
}

// inText judges a name in free text, which needs to be clearer than a key, unless it is written as a variable is.
func (c nameCache) inText(name string) secrecy {
	switch s := c.secrecyOf(name); {
	case s == innocent || s == certain:
		return s
	case !strings.ContainsFunc(name, unicode.IsLower):
		return unlessOrdinary
	default:
		return s - 1
	}
}

func secrecyOf(words []string) secrecy {
	if slices.Contains(words, "ref") || slices.Contains(words, "refs") {
		return innocent
	}
	most := innocent
	for i, word := range slices.Backward(words) {
		before := ""
		if i > 0 {
			before = words[i-1]
		}
		asLast, asInner, isNoun := secrecyOfWord(before, word)
		switch {
		case !isNoun && aboutSecret[word], isNoun && asLast == innocent:
			return most
		case i == len(words)-1:
			most = asLast
		default:
			most = max(most, asInner)
		}
		if most >= likely {
			if switches[words[0]] {
				return unlessOrdinary
			}
			break
		}
	}
	return most
}

// secrecyOfWord gives what a word says at the end of a name, and further in. isNoun is false for a word that names no secret.
func secrecyOfWord(before, word string) (asLast, asInner secrecy, isNoun bool) {
	// Words also come glued, as in PGPASSWORD and apikey.
	endsIn := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool {
			start, found := strings.CutSuffix(word, ending)
			if found && start != "" {
				before = start
			}
			return found
		})
	}
	unless := func(others wordSet, asInner secrecy) (secrecy, secrecy, bool) {
		if others[before] {
			return innocent, innocent, true
		}
		return certain, asInner, true
	}
	switch {
	case endsIn("password", "passwords", "passwd", "passphrase", "passcode", "pwd", "requirepass", "storepass", "keypass", "sshpass"):
		return certain, likely, true
	case endsIn("token"):
		return unless(otherTokens, unlessOrdinary)
	case endsIn("secret"):
		return unless(otherSecrets, unlessOrdinary)
	case endsIn("credential", "credentials", "creds"), word == "authorization":
		return certain, unlessOrdinary, true
	case word == "pass" && before != "", word == "dbpass", word == "pw":
		return unless(otherPasses, innocent)
	case word == "pass", word == "cookie":
		return likely, innocent, true
	case word == "secrets" && otherSecrets[before]:
		return innocent, innocent, true
	case word == "secrets": // These are mostly the names of Secrets.
		return ifRandom, innocent, true
	case word == "tokens", word == "auth", word == "bearer", word == "jwt":
		return unlessOrdinary, innocent, true
	case endsIn("key", "keys") && secretKeys[before]:
		return certain, likely, true
	case word != "key":
		return innocent, innocent, false
	case otherKeys[before]:
		return innocent, innocent, true
	case before == "":
		return ifRandom, innocent, true
	}
	return unlessOrdinary, innocent, true
}

// wordsOf splits a name in any of the usual styles. Digits at a word's end are left out, as in PASSWORD2.
func wordsOf(name string) (words []string) {
	start := 0
	for i := 0; i <= len(name); i++ {
		isGap := i == len(name) || !isAlphanumeric(name[i])
		if !isGap && (i == start || !isUpper(name[i]) || isUpper(name[i-1]) && (i+1 == len(name) || !isLower(name[i+1]))) {
			continue
		}
		word := strings.ToLower(name[start:i])
		if word != "s3" {
			word = strings.TrimRight(word, "0123456789")
		}
		if word != "" {
			words = append(words, word)
		}
		if start = i; isGap {
			start++
		}
	}
	return words
}

// sparkVariable gives the env variable that a Spark property sets, as spark.executorEnv.NAME does.
func sparkVariable(property string) (name string, isEnv bool) {
	if !strings.HasPrefix(property, "spark.") {
		return "", false
	}
	_, name, isEnv = strings.Cut(property, "Env.")
	return name, isEnv
}

func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isLetter(c byte) bool       { return isLower(c | 0x20) }
func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }
func isNameByte(c byte) bool     { return isAlphanumeric(c) || c == '_' || c == '.' || c == '-' }
func isBlank(c byte) bool        { return c == ' ' || c == '\t' }
func isSpace(c byte) bool        { return isBlank(c) || c == '\n' || c == '\r' }
func isQuote(c byte) bool        { return c == '"' || c == '\'' }

// byteAt gives a line break for what lies outside the text.
func byteAt(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return '\n'
	}
	return text[i]
}

// skip gives the first offset from i on whose byte is not of a class.
func skip(text string, i int, class func(byte) bool) int {
	for i < len(text) && class(text[i]) {
		i++
	}
	return i
}

// skipBack gives the start of the run of a class that ends before i.
func skipBack(text string, i int, class func(byte) bool) int {
	for i > 0 && class(text[i-1]) {
		i--
	}
	return i
}

func consistsOf(text string, class func(byte) bool) bool {
	return text != "" && skip(text, 0, class) == len(text)
}

// within gives at most n bytes of text, from i on.
func within(text string, i, n int) string { return text[min(i, len(text)):min(i+n, len(text))] }
