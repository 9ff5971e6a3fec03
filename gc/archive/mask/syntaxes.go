package mask

import "strings"

// This file has the secrets in free text that are known by a syntax of their own, and not by a name.

// userInfo masks the password of the URL whose authority starts at start, and a user name that is a token.
func (s *scanner) userInfo(start int) {
	rest := within(s.text, start, LongestSecret/2)
	rest = rest[:skip(rest, 0, func(c byte) bool { return c > ' ' && c != '"' })]
	rest, _, _ = strings.Cut(rest, "://")
	colon := strings.IndexAny(rest, ":/?[")
	if colon < 0 || rest[colon] != ':' {
		if user, _, found := strings.Cut(rest, "@"); found && (colon < 0 || len(user) < colon) && looksRandom(user) {
			s.add(start, start+len(user), false)
		}
		return
	}
	at := strings.IndexByte(rest[colon:], '@')
	// A password should have its slashes escaped, but often has not. A port or an image's tag is none.
	port := skip(rest, colon+1, isDigit)
	if at < 0 || port > colon+1 && strings.IndexByte("/?,;'", byteAt(rest, port)) >= 0 || strings.HasPrefix(rest[colon+at:], "@sha256:") {
		if user, _, found := strings.Cut(rest[:colon], "@"); found && looksRandom(user) {
			s.add(start, start+len(user), false)
		}
		return
	}
	at += colon
	host := skip(rest, at, func(c byte) bool { return c != '/' && c != '?' && c != ',' && c != '\'' })
	at += strings.LastIndexByte(rest[at:host], '@') // It may hold an @ too.
	if looksRandom(rest[:colon]) {
		s.add(start, start+colon, false)
	}
	s.password(start+colon+1, start+at)
}

func (s *scanner) password(start, end int) {
	if !isNoValue(s.text[start:end]) {
		s.add(start, end, false)
	}
}

// dataSource masks the password in USER:PASSWORD@tcp(HOST), as Go's MySQL driver has it.
func (s *scanner) dataSource(at int) {
	if !strings.HasPrefix(s.text[at:], "@tcp(") && !strings.HasPrefix(s.text[at:], "@unix(") {
		return
	}
	from := max(0, at-lookAhead)
	from += skipBack(s.text[from:], at-from, func(c byte) bool { return c > ' ' && !isQuote(c) })
	if colon := strings.IndexByte(s.text[from:at], ':'); colon >= 0 && !strings.Contains(s.text[from:at], "://") {
		s.password(from+colon+1, at)
	}
}

// oracle masks the password in jdbc:oracle:thin:USER/PASSWORD@HOST.
func (s *scanner) oracle(start int) {
	credentials, _, found := strings.Cut(within(s.text, start, lookAhead), "@")
	if slash := strings.IndexByte(credentials, '/'); found && slash >= 0 && !strings.ContainsAny(credentials, " \n") {
		s.password(start+slash+1, start+len(credentials))
	}
}

// privateKey masks what lies between the armour of a PEM key, or all the base64 that follows if its end was cut off.
func (s *scanner) privateKey(start int) {
	if !strings.Contains(s.text[max(0, start-40):start], "BEGIN") {
		return
	}
	body, after, _ := strings.Cut(within(s.text, start, 2*LongestSecret), "-----")
	if !strings.HasPrefix(after, "END") {
		body = body[:skip(body, 0, func(c byte) bool { return isBase64Byte(c) || strings.IndexByte("=\r\n\\", c) >= 0 })]
	}
	end := start + len(strings.TrimSuffix(strings.TrimRight(body, " \r\n"), `\n`))
	start += len(body) - len(strings.TrimPrefix(strings.TrimLeft(body, " \r\n"), `\n`))
	if end-start >= longMatch {
		s.add(start, end, false)
	}
}

// command masks the values of the secretFlags of the command at start.
func (s *scanner) command(start int) {
	var line commandLine
	text := s.text[:min(len(s.text), start+4*lookAhead)]
	for i := start; i < len(text) && strings.IndexByte("\n;|&", text[i]) < 0; i = skip(text, i, isBlank) {
		if strings.HasPrefix(text[i:], "\\\n") {
			i += 2
			continue
		}
		from := i
		for ; i < len(text) && !isBlank(text[i]) && text[i] != '\n' && text[i] != ';'; i = min(len(text), max(i+1, referenceEnd(text, i))) {
			// A quote that is followed by nothing closes the string that the whole command is in.
			if isQuote(text[i]) && !isSpace(byteAt(text, i+1)) {
				i = quoteEnd(text, i, true)
			}
		}
		s.commandEnd = i
		if at := line.ofProgram(text[from:i]); at.secrecy > innocent {
			end := skipBack(text, i, func(c byte) bool { return isQuote(c) || c == '\r' || c == '\\' })
			// Other arguments may hold secrets too, so the search goes on from the command's name.
			if from = skip(text, from+at.offset, isQuote); from < end && certain.covers(text[from:end]) {
				s.note(from, end, false)
			}
		}
	}
}
