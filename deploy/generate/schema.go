package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"os"

	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

//go:embed values.schema.yaml
var handWrittenSchema []byte

// schema is the top level of a JSON Schema. Whatever lies below is carried over unread.
type schema struct {
	Dialect              string                     `json:"$schema,omitempty"`
	Comment              string                     `json:"$comment,omitempty"`
	Title                string                     `json:"title,omitempty"`
	Type                 string                     `json:"type"`
	AdditionalProperties *bool                      `json:"additionalProperties,omitempty"`
	Required             []string                   `json:"required,omitempty"`
	Properties           map[string]json.RawMessage `json:"properties,omitempty"`
	Items                *enum                      `json:"items,omitempty"`
	Definitions          json.RawMessage            `json:"definitions,omitempty"`
}

type enum struct {
	Values []string `json:"enum"`
}

// valuesSchema adds the values config and omitRights to the hand-written schema. Helm can follow no reference to another file.
func valuesSchema(configSchemaPath string) ([]byte, error) {
	configText, err := os.ReadFile(configSchemaPath)
	if err != nil {
		return nil, err
	}
	// Strict decoding keeps a new keyword at the top level from being dropped in silence.
	var values, config schema
	if err := errors.Join(yaml.UnmarshalStrict(handWrittenSchema, &values), yaml.UnmarshalStrict(configText, &config)); err != nil {
		return nil, err
	}
	values.Comment = "Generated from deploy/generate/values.schema.yaml and deploy/config.schema.json by `make generate`. Do not edit."
	values.Definitions = config.Definitions // References start at the root.

	// The chart writes the config's required header itself, and the key $schema is only for an editor.
	delete(config.Properties, "$schema")
	schedulers := &enum{}
	for _, scheduler := range kinds.Schedulers() {
		schedulers.Values = append(schedulers.Values, scheduler.Resource)
	}
	for name, derived := range map[string]schema{
		"config":     {Type: config.Type, AdditionalProperties: config.AdditionalProperties, Properties: config.Properties},
		"omitRights": {Type: "array", Items: schedulers},
	} {
		if values.Properties[name], err = json.Marshal(derived); err != nil {
			return nil, err
		}
	}
	return indentedJSON(values)
}
