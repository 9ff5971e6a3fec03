package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

// MostManifestBytes bounds the manifests that a config is looked for in.
const MostManifestBytes = 16 << 20

// ManifestNodes returns each document, and each item of a List, up to the first fault.
func ManifestNodes(data []byte) (objects []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return objects, err
		}
		for _, root := range document.Content {
			objects = append(append(objects, root), NodeAt(root, "items").Content...)
		}
	}
}

// NodeAt follows keys through mappings. It returns a zero node where there is nothing.
func NodeAt(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		next := &yaml.Node{}
		for pair := range slices.Chunk(node.Content, 2) {
			if node.Kind == yaml.MappingNode && pair[0].Value == key {
				next = dereference(pair[1])
			}
		}
		node = next
	}
	return node
}
