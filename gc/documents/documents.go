// Package documents splits a file of YAML and JSON into its documents, for every reader of manifests.
// Kubernetes' own decoder knows only one kind of line end and of separator, and drops in silence what it fails to split off.
package documents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kyaml "sigs.k8s.io/yaml"
)

var (
	// Files that are joined with cat bring their byte order marks along.
	lineEnds   = strings.NewReplacer("\r\n\ufeff", "\n", "\r\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")
	separator  = regexp.MustCompile(`^(?:---|\.\.\.)(?:\s|$)`)
	preamble   = regexp.MustCompile(`^(?:\s|#.*|(?m:^%.*))*`) // space, comments and directives
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// Text gives a file as UTF-8 with plain line ends. PowerShell's > writes UTF-16.
func Text(file []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return []byte(lineEnds.Replace(string(text))), err
}

// Document is one document of a file. It has more than comments.
type Document struct {
	text        []byte
	linesBefore int
	isJSON      bool
}

// Split gives the documents of a file's Text. JSON values need no separator between them.
func Split(text []byte) (all []Document) {
	lines := 0
	for section := range sections(text) {
		for len(section) > 0 {
			start, end := len(preamble.Find(section)), len(section)
			if length := jsonLength(section[start:]); length > 0 {
				end = start + length
				all = append(all, Document{section[start:end], lines + countLines(section[:start]), true})
			} else if start < end {
				all = append(all, Document{section, lines, false})
			}
			lines, section = lines+countLines(section[:end]), section[end:]
		}
	}
	return all
}

// jsonLength is that of the JSON object or array that the text starts with, or 0.
func jsonLength(text []byte) int {
	var value json.RawMessage
	if bytes.IndexAny(text[:min(1, len(text))], "{[") != 0 || json.NewDecoder(bytes.NewReader(text)).Decode(&value) != nil {
		return 0
	}
	return len(value)
}

// sections cuts the text at each separator, which no value can contain. It blanks the separator, so that columns stay as they were.
func sections(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var section []byte
		for line := range bytes.Lines(text) {
			if separator.Match(line) {
				if !yield(section) {
					return
				}
				section, line = []byte("   "), line[len("---"):]
			}
			section = append(section, line...)
		}
		yield(section)
	}
}

// countLines counts as YAML does.
func countLines(text []byte) (count int) {
	for _, lineBreak := range "\n\u0085\u2028\u2029" {
		count += bytes.Count(text, []byte(string(lineBreak)))
	}
	return count
}

// JSON converts the document as kubectl does, which takes yes and no for booleans.
func (d Document) JSON() ([]byte, error) {
	if d.isJSON {
		return d.text, nil
	}
	if _, err := d.Node(); err != nil { // The conversion would take the first of two manifests, or merge them.
		return nil, err
	}
	return kyaml.YAMLToJSON(d.text)
}

// Node parses the document. Its nodes and its errors have the lines of the file.
func (d Document) Node() (*yaml.Node, error) {
	text := d.text
	if d.isJSON {
		text = JSONAsYAML(text)
	}
	root, err := parseOne(text)
	if err != nil {
		_, err = parseOne(append(bytes.Repeat([]byte("\n"), d.linesBefore), text...))
		return nil, err
	}
	d.locate(root)
	return root, nil
}

// JSONAsYAML rewrites the two escapes of valid JSON that the YAML parser lacks: \/ and surrogate pairs.
func JSONAsYAML(valid []byte) []byte {
	return jsonString.ReplaceAllFunc(valid, func(quoted []byte) []byte {
		var text string
		_ = json.Unmarshal(quoted, &text) // It is valid.
		return []byte(strconv.Quote(text))
	})
}

func parseOne(text []byte) (*yaml.Node, error) {
	const advice = "if another manifest starts there, put a line with --- before it"
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document yaml.Node
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	root := document.Content[0]
	if err := decoder.Decode(&yaml.Node{}); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("line %d: more follows the document that starts here; %s", root.Line, advice)
	}
	if root.Kind == yaml.MappingNode {
		seen := map[string]bool{}
		for pair := range slices.Chunk(root.Content, 2) {
			if seen[pair[0].Value] {
				return nil, fmt.Errorf("line %d: %.64q is given twice; %s", pair[0].Line, pair[0].Value, advice)
			}
			seen[pair[0].Value] = true
		}
	}
	return root, nil
}

func (d Document) locate(node *yaml.Node) {
	node.Line += d.linesBefore
	if d.isJSON { // Its columns are not the file's, so this one lies beyond every line.
		node.Column = math.MaxInt32
	}
	for _, child := range node.Content {
		d.locate(child)
	}
}
