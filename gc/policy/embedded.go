package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxManifestBytes bounds the manifests that a config is looked for in.
const maxManifestBytes = 16 << 20

// ErrNoConfig is for manifests that are all something else.
var ErrNoConfig = errors.New("none of its manifests is a ConfigMap with a config of ttlgc under " + configMapKey)

// LoadFromGit reads a config as it may lie in a repository: by itself, under config in a Helm values
// file, or in a ConfigMap among other manifests. It also returns the approval that is shipped with it.
func LoadFromGit(r io.Reader) (config *Config, approved string, err error) {
	data, err := io.ReadAll(io.LimitReader(r, maxManifestBytes+1))
	if err != nil {
		return nil, "", err
	}
	if len(data) > maxManifestBytes {
		return nil, "", errors.New("it is larger than 16 MiB")
	}
	switch configMaps, manifests := findConfigMaps(data); {
	case len(configMaps) == 1:
		config, err = Load([]byte(nodeAt(configMaps[0], "data", configMapKey).Value))
		if err != nil {
			err = fmt.Errorf("in the ConfigMap's %s:\n%w", configMapKey, err)
		}
		return config, nodeAt(configMaps[0], "metadata", "annotations", ApprovedAnnotation).Value, err
	case len(configMaps) > 1:
		return nil, "", fmt.Errorf("it has %d ConfigMaps with a config of ttlgc; give only one", len(configMaps))
	case manifests:
		return nil, "", ErrNoConfig
	}
	root, err := parseDocument(data)
	if err != nil {
		return nil, "", err
	}
	if values := nodeAt(root, "config"); values.Kind != 0 && nodeAt(root, "apiVersion").Kind == 0 {
		config, err = loadValues(values)
		return config, nodeAt(root, "approved").Value, err
	}
	config, err = Load(data)
	return config, "", err
}

// loadValues supplies the two keys that the chart does.
func loadValues(node *yaml.Node) (*Config, error) {
	file, found := defaultFile(), &problems{}
	file.APIVersion, file.Kind = configAPIVersion, configKind
	if !isNull(node) {
		decodeNode(node, reflect.ValueOf(&file).Elem(), "", found)
	}
	return finishLoading(file, found)
}

// findConfigMaps returns those with a config of ttlgc, and whether data is Kubernetes manifests at all.
func findConfigMaps(data []byte) (configMaps []*yaml.Node, manifests bool) {
	objects, _ := manifestNodes(data) // Load names a fault better
	for _, obj := range objects {
		manifests = manifests || nodeAt(obj, "metadata").Kind != 0 && nodeAt(obj, "kind").Value != configKind ||
			nodeAt(obj, "kind").Value == PolicyKind
		ours := nodeAt(obj, "metadata", "name").Value == "ttlgc" ||
			strings.Contains(nodeAt(obj, "data", configMapKey).Value, configAPIVersion)
		if nodeAt(obj, "kind").Value == "ConfigMap" && nodeAt(obj, "data", configMapKey).Kind != 0 && ours {
			configMaps = append(configMaps, obj)
		}
	}
	return configMaps, manifests
}

// manifestNodes returns each document, and each item of a List, up to the first fault.
func manifestNodes(data []byte) (objects []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return objects, err
		}
		for _, root := range document.Content {
			objects = append(append(objects, root), nodeAt(root, "items").Content...)
		}
	}
}

// nodeAt follows keys through mappings. It returns a zero node where there is nothing.
func nodeAt(node *yaml.Node, keys ...string) *yaml.Node {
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
