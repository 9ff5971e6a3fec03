package archiveapi

import (
	_ "embed"

	"sigs.k8s.io/yaml"
)

//go:embed schema.yaml
var schemaText string

// fieldSchema is as much of a schema as both versions of OpenAPI share, and records need.
type fieldSchema struct {
	Ref         string                  `json:"$ref,omitempty"`
	Description string                  `json:"description,omitempty"`
	Type        string                  `json:"type,omitempty"`
	Format      string                  `json:"format,omitempty"`
	Properties  map[string]*fieldSchema `json:"properties,omitempty"`
	Values      *fieldSchema            `json:"additionalProperties,omitempty"`
	Items       *fieldSchema            `json:"items,omitempty"`
	IsOpen      bool                    `json:"x-kubernetes-preserve-unknown-fields,omitempty"`
	Kinds       []groupVersionKind      `json:"x-kubernetes-group-version-kind,omitempty"`
}

type groupVersionKind struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
}

func kindOf(kind string) groupVersionKind {
	return groupVersionKind{Resource().Group, Resource().Version, kind}
}

// schemas gives those of Record and RecordList. Where one refers to another, it puts the prefix before the name.
func schemas(prefix string) map[string]*fieldSchema {
	var byKind map[string]*fieldSchema
	if err := yaml.UnmarshalStrict([]byte(schemaText), &byKind); err != nil {
		panic(err) // The text is built in, and a test reads it.
	}
	for kind, schema := range byKind {
		schema.Kinds = []groupVersionKind{kindOf(kind)}
	}
	items := byKind["RecordList"].Properties["items"].Items
	items.Ref = prefix + items.Ref
	return byKind
}
