package mask

import "strings"

// outliner reads whatever looks like YAML or JSON in a text. A parser would not do: the text is often a script with a manifest
// in the middle, a template, or a message that was cut off, and each value's place is needed to mask it and nothing else.
type outliner struct {
	text string
	pos  int
	// column is that of pos while it is at the start of a line's content, and -1 at the end of the text.
	column int
	depth  int
	visit  func(tree any)
}

const deepestOutline = 64

// outline passes to visit each tree that it finds, made of maps, lists and excerpts.
func outline(text string, visit func(tree any)) {
	o := outliner{text: text, visit: visit}
	for o.startLine(); o.column >= 0; {
		if _, _, isKey := o.key(); isKey || o.atDash() {
			visit(o.block(o.column))
		} else {
			o.finishLine()
		}
	}
}

func (o *outliner) at(offset int) byte { return byteAt(o.text, o.pos+offset) }
func (o *outliner) atDash() bool       { return o.at(0) == '-' && isSpace(o.at(1)) }

func (o *outliner) lineEnd() int {
	if i := strings.IndexByte(o.text[o.pos:], '\n'); i >= 0 {
		return o.pos + i
	}
	return len(o.text)
}

// startLine goes from the start of a line to the next content. Comments and a template's directives do not end a block.
func (o *outliner) startLine() {
	for o.pos < len(o.text) {
		start := o.pos
		o.pos = skip(o.text, o.pos, isBlank)
		if !isSpace(o.at(0)) && o.at(0) != '#' && !strings.HasPrefix(o.text[o.pos:], "{{") {
			o.column = o.pos - start
			return
		}
		o.pos = o.lineEnd() + 1
	}
	o.pos, o.column = len(o.text), -1
}

// finishLine visits the JSON and the escaped strings in the rest of a line, and goes on to the next.
func (o *outliner) finishLine() {
	for o.at(0) != '\n' {
		switch {
		case o.atFlow():
			o.visit(o.flow())
		case o.at(0) == '\\' && o.at(1) != '\n':
			o.pos += 2
		case o.at(0) == '"':
			end := quoteEnd(o.text, o.pos, true)
			if byteAt(o.text, end) != '"' || strings.HasPrefix(o.text[o.pos+1:], `{"`) { // Some programs quote without escaping.
				o.pos++
			} else {
				o.visit(o.quoted())
			}
		default:
			o.pos++
		}
	}
	o.pos++
	o.startLine()
}

// key recognises "KEY:" at pos, and gives the offset after the colon.
func (o *outliner) key() (key string, after int, isKey bool) {
	key, after, isKey = keyAt(o.text, o.pos)
	return key, after, isKey && isSpace(byteAt(o.text, after))
}

func keyAt(text string, i int) (key string, after int, isKey bool) {
	const longest = 320
	rest := within(text, i, longest)
	end := skip(rest, 0, func(c byte) bool { return isNameByte(c) || c == '/' })
	key = rest[:end]
	if isQuote(byteAt(rest, 0)) {
		end = quoteEnd(rest, 0, true)
		key, end = rest[1:end], skip(rest, end+1, isBlank)
	}
	return key, i + end + 1, end > 0 && byteAt(rest, end) == ':'
}

// block reads the list or map whose entries start in a column.
func (o *outliner) block(column int) any {
	o.depth++
	defer func() { o.depth-- }()
	if o.atDash() {
		var list []any
		for o.column == column && o.atDash() {
			next := skip(o.text, o.pos+1, isBlank)
			o.pos, o.column = next, column+next-o.pos
			if _, _, isKey := o.key(); (isKey || o.atDash()) && o.depth < deepestOutline {
				list = append(list, o.block(o.column))
			} else {
				list = append(list, o.value(column, false))
			}
		}
		return list
	}
	fields := map[string]any{}
	for o.column == column {
		key, after, isKey := o.key()
		if _, repeated := fields[key]; !isKey || repeated {
			break
		}
		o.pos = after
		fields[key] = o.value(column, true)
	}
	return fields
}

// value reads what follows a key or a dash in a column, and goes on to the line after it.
func (o *outliner) value(column int, ofKey bool) any {
	o.pos = skip(o.text, o.pos, isBlank)
	if o.at(0) == '&' || o.at(0) == '!' && o.at(1) == '!' { // an anchor or a tag
		if after := skip(o.text, o.pos+1, func(c byte) bool { return isNameByte(c) || c == '!' }); isSpace(byteAt(o.text, after)) {
			o.pos = skip(o.text, after, isBlank)
		}
	}
	if isSpace(o.at(0)) || o.at(0) == '#' {
		o.pos = o.lineEnd() + 1
		o.startLine()
		_, _, isKey := o.key()
		switch {
		case o.depth >= deepestOutline, o.column < column, o.column == column && (!ofKey || !o.atDash()):
			return nil
		case isKey || o.atDash():
			return o.block(o.column)
		case !isQuote(o.at(0)) && o.at(0) != '[' && !o.atFlow():
			return o.plain(column)
		}
	}
	var value any
	switch rest := o.text[o.pos:o.lineEnd()]; {
	case (rest[0] == '|' || rest[0] == '>') && strings.Trim(rest[1:], "+-123456789 \r") == "":
		o.pos = min(o.lineEnd()+1, len(o.text))
		return o.lines(o.pos, o.pos, column, false)
	case isQuote(rest[0]):
		value = o.quoted()
	case rest[0] == '[' || o.atFlow():
		value = o.flow()
	default:
		return o.plain(column)
	}
	o.finishLine()
	return value
}

func (o *outliner) plain(column int) *excerpt {
	start := o.pos
	line, _, _ := strings.Cut(o.text[start:o.lineEnd()], " #")
	o.pos = o.lineEnd() + 1
	return o.lines(start, start+len(strings.TrimRight(line, " ,\r")), column, true).unescaped(0)
}

// lines extends an excerpt by the lines from pos on that are indented beyond a column.
func (o *outliner) lines(start, end, column int, untilKey bool) *excerpt {
	for o.startLine(); o.column > column; o.startLine() {
		if _, _, isKey := o.key(); untilKey && isKey {
			break
		}
		end = o.lineEnd()
		o.pos = end + 1
	}
	return &excerpt{text: o.text[start:end], start: start}
}

// atFlow tells JSON and YAML's brackets from a shell's.
func (o *outliner) atFlow() bool {
	if o.at(0) != '{' && o.at(0) != '[' {
		return false
	}
	next := skip(o.text, o.pos+1, isSpace)
	if o.at(0) == '[' {
		return byteAt(o.text, next) == '{' || isQuote(o.at(1))
	}
	_, _, isKey := keyAt(o.text, next)
	return isKey && o.at(-1) != '$' && o.at(-1) != '{'
}

// flow reads a value in brackets, as far as it makes sense.
func (o *outliner) flow() any {
	o.depth++
	defer func() { o.depth-- }()
	isMap, fields, list := o.at(0) == '{', map[string]any(nil), []any(nil)
	if isMap {
		fields = map[string]any{}
	}
	for o.pos++; o.depth < deepestOutline; o.pos++ {
		o.pos = skip(o.text, o.pos, isSpace)
		if key, after, isKey := keyAt(o.text, o.pos); isMap && isKey {
			if earlier, repeated := fields[key]; repeated {
				o.visit(map[string]any{key: earlier})
			}
			quotedKey := isQuote(o.at(0))
			o.pos = skip(o.text, after, isSpace)
			fields[key] = o.inFlow(quotedKey)
		} else if !isMap {
			list = append(list, o.inFlow(false))
		}
		if o.pos = skip(o.text, o.pos, isSpace); o.at(0) != ',' {
			break
		}
	}
	if o.at(0) == '}' || o.at(0) == ']' {
		o.pos++
	}
	if isMap {
		return fields
	}
	return list
}

// inFlow reads a value within brackets. After a key in quotes, a bare word is a program's variable or JSON's constant.
func (o *outliner) inFlow(quotedKey bool) any {
	switch {
	case isQuote(o.at(0)):
		return o.quoted()
	case o.at(0) == '[' || o.at(0) == '{' && o.at(1) != '{':
		return o.flow()
	}
	start := o.pos
	for strings.IndexByte(",]}\n", o.at(0)) < 0 {
		if index := closed(within(o.text, o.pos, 128), '[', ']'); o.at(0) == '[' && index > 0 {
			o.pos += index
		} else {
			o.pos = max(o.pos+1, referenceEnd(o.text, o.pos))
		}
	}
	if quotedKey {
		return nil
	}
	return &excerpt{text: strings.TrimRight(o.text[start:o.pos], " \r"), start: start}
}

// quoteEnd gives the offset of the quote that closes the one at i, or of the end of the text or line.
func quoteEnd(text string, i int, inLine bool) int {
	quote := text[i]
	for i++; i < len(text) && (!inLine || text[i] != '\n'); i++ {
		switch {
		case quote == '"' && text[i] == '\\', quote == '\'' && text[i] == quote && byteAt(text, i+1) == quote:
			i++
		case text[i] == quote:
			return i
		}
	}
	return min(i, len(text))
}

func (o *outliner) quoted() *excerpt {
	quote, end := o.at(0), quoteEnd(o.text, o.pos, false)
	e := &excerpt{text: o.text[o.pos+1 : end], start: o.pos + 1}
	o.pos = min(end+1, len(o.text))
	return e.unescaped(quote)
}
