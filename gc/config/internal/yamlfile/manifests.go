package yamlfile

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/ttlgc/ttlgc/gc/documents"
)

// MostManifestBytes bounds the manifests that a config is looked for in.
const MostManifestBytes = 16 << 20

// ManifestNodes returns each document, and each item of a List or an array, up to the first fault.
func ManifestNodes(data []byte) (objects []*yaml.Node, err error) {
	if data, err = documents.Text(data); err != nil {
		return nil, err
	}
	for _, document := range documents.Split(data) {
		root, err := document.Node()
		if err != nil {
			return objects, err
		}
		objects = appendManifests(objects, root)
	}
	return objects, nil
}

// appendManifests follows no alias, so it visits each node once.
func appendManifests(objects []*yaml.Node, node *yaml.Node) []*yaml.Node {
	items := node
	if node.Kind != yaml.SequenceNode {
		objects, items = append(objects, dereference(node)), &yaml.Node{}
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == "items" && pair[1].Kind == yaml.SequenceNode {
				items = pair[1]
			}
		}
	}
	for _, item := range items.Content {
		objects = appendManifests(objects, item)
	}
	return objects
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
