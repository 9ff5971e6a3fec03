package config

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ttlgc/ttlgc/gc/config/internal/yamlfile"
	"github.com/ttlgc/ttlgc/gc/marks"
)

// ErrNoConfig is for manifests that are all something else.
var ErrNoConfig = errors.New("none of its manifests is a ConfigMap with a config of ttlgc under " + configMapKey)

// LoadFromGit reads a config as it may lie in a repository: by itself, under config in a Helm values
// file, or in a ConfigMap among other manifests. It also returns the approval that is shipped with it.
func LoadFromGit(r io.Reader) (config *Config, approved string, err error) {
	data, err := io.ReadAll(io.LimitReader(r, yamlfile.MostManifestBytes+1))
	if err != nil {
		return nil, "", err
	}
	if len(data) > yamlfile.MostManifestBytes {
		return nil, "", errors.New("it is larger than 16 MiB")
	}
	switch configMaps, manifests, fault := findConfigMaps(data); {
	case manifests && fault != nil: // It may hide a second config, or the policies. In a plain config, Load names a fault better.
		return nil, "", fault
	case len(configMaps) == 1:
		config, err = Load([]byte(yamlfile.NodeAt(configMaps[0], "data", configMapKey).Value))
		if err != nil {
			err = fmt.Errorf("in the ConfigMap's %s:\n%w", configMapKey, err)
		}
		return config, yamlfile.NodeAt(configMaps[0], "metadata", "annotations", marks.ApprovedAnnotation).Value, err
	case len(configMaps) > 1:
		return nil, "", fmt.Errorf("it has %d ConfigMaps with a config of ttlgc; give only one", len(configMaps))
	case manifests:
		return nil, "", ErrNoConfig
	}
	root, err := yamlfile.Parse(data)
	if err != nil {
		return nil, "", err
	}
	if values := yamlfile.NodeAt(root, "config"); values.Kind != 0 && yamlfile.NodeAt(root, "apiVersion").Kind == 0 {
		config, err = loadValues(values)
		return config, yamlfile.NodeAt(root, "approved").Value, err
	}
	config, err = Load(data)
	return config, "", err
}

// loadValues supplies the two keys that the chart does.
func loadValues(node *yaml.Node) (*Config, error) {
	file, found := defaultFile(), &yamlfile.Problems{}
	file.APIVersion, file.Kind = configAPIVersion, configKind
	if !yamlfile.IsNull(node) {
		yamlfile.Decode(node, reflect.ValueOf(&file).Elem(), "", found)
	}
	return finishLoading(file, found)
}

// findConfigMaps returns those with a config of ttlgc, and whether data is Kubernetes manifests at all.
func findConfigMaps(data []byte) (configMaps []*yaml.Node, manifests bool, err error) {
	objects, err := yamlfile.ManifestNodes(data)
	for _, obj := range objects {
		manifests = manifests || yamlfile.NodeAt(obj, "metadata").Kind != 0 && yamlfile.NodeAt(obj, "kind").Value != configKind ||
			yamlfile.NodeAt(obj, "kind").Value == PolicyKind
		ours := yamlfile.NodeAt(obj, "metadata", "name").Value == "ttlgc" ||
			strings.Contains(yamlfile.NodeAt(obj, "data", configMapKey).Value, configAPIVersion)
		if yamlfile.NodeAt(obj, "kind").Value == "ConfigMap" && yamlfile.NodeAt(obj, "data", configMapKey).Kind != 0 && ours {
			configMaps = append(configMaps, obj)
		}
	}
	return configMaps, manifests, err
}
