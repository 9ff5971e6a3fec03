package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ttlgc/ttlgc/gc/documents"
)

const (
	MostBytes = 1 << 20
	// maxConfigWeight bounds the file with its aliases expanded, as nodes plus bytes of text.
	maxConfigWeight = 2 * MostBytes
)

var lineBreak = regexp.MustCompile(`[\n\x{85}\x{2028}\x{2029}]`) // as YAML counts lines

// Parse returns the root of a file's one YAML or JSON document.
func Parse(data []byte) (*yaml.Node, error) {
	if len(data) > MostBytes {
		return nil, errors.New("the config is larger than 1 MiB")
	}
	data, err := documents.Text(data)
	if err != nil {
		return nil, err
	}
	if json.Valid(data) {
		data = documents.JSONAsYAML(data)
	}
	root, err := singleDocument(data)
	if err != nil {
		return nil, err
	}
	return root, Prepare(root, LinesOf(data))
}

// Prepare makes a parsed node safe to decode. It takes the lines of the file.
func Prepare(node *yaml.Node, lines [][]rune) error {
	if budget := maxConfigWeight; !fits(node, &budget, 0) {
		return errors.New("the config's YAML aliases expand too far, or it nests too deeply")
	}
	restoreBareTags(node, lines)
	return nil
}

// LinesOf splits a file as the YAML parser counts its lines and columns.
func LinesOf(data []byte) (lines [][]rune) {
	data, _ = documents.Text(data) // The parser has reported any fault.
	for _, line := range lineBreak.Split(string(data), -1) {
		lines = append(lines, []rune(line))
	}
	return lines
}

// restoreBareTags marks values written after a lone "!", which the parser drops without trace.
// The selector `! keep` would otherwise turn into its opposite.
func restoreBareTags(node *yaml.Node, lines [][]rune) {
	if row, column := node.Line-1, node.Column-1; node.Kind == yaml.ScalarNode && node.Style&yaml.TaggedStyle == 0 &&
		row < len(lines) && column < len(lines[row]) && lines[row][column] == '!' {
		node.Tag = "!bare"
	}
	for _, child := range node.Content {
		restoreBareTags(child, lines)
	}
}

func singleDocument(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the config is empty")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("%s, so this is not valid YAML or JSON", strings.TrimPrefix(err.Error(), "yaml: "))
		case len(document.Content) == 0 || IsNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document; the config is one", document.Content[0].Line)
		default:
			root = document.Content[0]
		}
	}
}

func fits(node *yaml.Node, budget *int, depth int) bool {
	const maxDepth = 32 // also ends an alias that contains itself
	*budget -= 1 + len(node.Value)
	if *budget < 0 || depth > maxDepth {
		return false
	}
	if node.Alias != nil {
		return fits(node.Alias, budget, depth+1)
	}
	return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !fits(child, budget, depth+1) })
}
