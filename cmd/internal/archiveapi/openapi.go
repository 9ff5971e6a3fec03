package archiveapi

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
)

// document is OpenAPI in either version. The API server merges version 2 with all the cluster's, where two definitions of one name
// get one of them renamed. So it defines two names of its own, and refers to no other.
type document struct {
	Swagger     string                 `json:"swagger,omitempty"`
	OpenAPI     string                 `json:"openapi,omitempty"`
	Info        map[string]string      `json:"info"`
	Paths       map[string]pathItem    `json:"paths"`
	Definitions definitions            `json:"definitions,omitempty"`
	Components  map[string]definitions `json:"components,omitempty"`
}

type definitions map[string]*fieldSchema

type pathItem struct {
	Parameters []pathParameter `json:"parameters,omitempty"`
	Get        operation       `json:"get"`
}

type pathParameter struct {
	Name     string       `json:"name"`
	In       string       `json:"in"`
	Required bool         `json:"required"`
	Type     string       `json:"type,omitempty"`   // It is for version 2.
	Schema   *fieldSchema `json:"schema,omitempty"` // It is for version 3.
}

type operation struct {
	ID        string              `json:"operationId"`
	Action    string              `json:"x-kubernetes-action"`
	Kind      groupVersionKind    `json:"x-kubernetes-group-version-kind"` // kubectl explain finds the schema by it.
	Responses map[string]response `json:"responses"`
}

type response struct {
	Description string              `json:"description,omitempty"`
	Schema      *fieldSchema        `json:"schema,omitempty"`  // It is for version 2.
	Content     map[string]response `json:"content,omitempty"` // It is for version 3.
}

func openAPIv2() document {
	d := document{Swagger: "2.0"}
	d.Definitions = d.describe("#/definitions/")
	return d
}

func openAPIv3() document {
	d := document{OpenAPI: "3.0.0"}
	d.Components = map[string]definitions{"schemas": d.describe("#/components/schemas/")}
	return d
}

func openAPIv3Path() string { return "/openapi/v3/apis/" + Resource().GroupVersion().String() }

// openAPIv3Index has a hash in its URL, since clients cache by that.
func openAPIv3Index() any {
	type link struct {
		URL string `json:"serverRelativeURL"`
	}
	text, _ := json.Marshal(openAPIv3()) // These types always encode.
	url := fmt.Sprintf("%s?hash=%X", openAPIv3Path(), sha256.Sum256(text))
	return map[string]map[string]link{"paths": {"apis/" + Resource().GroupVersion().String(): {url}}}
}

// describe adds the paths, and returns the definitions, to which they refer under a prefix.
func (d *document) describe(prefix string) definitions {
	const home = "dev.ttlgc.archive.v1."
	api, isV2 := Resource(), d.Swagger != ""
	d.Info, d.Paths = map[string]string{"title": api.Group, "version": api.Version}, map[string]pathItem{}
	for _, route := range []struct{ path, action, id, kind string }{
		{"records", "list", "RecordForAllNamespaces", "RecordList"},
		{"namespaces/{namespace}/records", "list", "NamespacedRecord", "RecordList"},
		{"namespaces/{namespace}/records/{name}", "get", "NamespacedRecord", "Record"},
	} {
		answer := response{Schema: &fieldSchema{Ref: prefix + home + route.kind}}
		if !isV2 {
			answer = response{Content: map[string]response{"application/json": answer}}
		}
		answer.Description = "OK"
		item := pathItem{Get: operation{
			route.action + "ArchiveTtlgcDevV1" + route.id, route.action, kindOf(api.Kind), map[string]response{"200": answer},
		}}
		for _, name := range []string{"namespace", "name"} {
			parameter := pathParameter{Name: name, In: "path", Required: true, Type: "string"}
			if !isV2 {
				parameter.Type, parameter.Schema = "", &fieldSchema{Type: "string"}
			}
			if strings.Contains(route.path, "{"+name+"}") {
				item.Parameters = append(item.Parameters, parameter)
			}
		}
		d.Paths["/apis/"+api.GroupVersion().String()+"/"+route.path] = item
	}
	all := definitions{}
	for kind, schema := range schemas(prefix + home) {
		all[home+kind] = schema
	}
	return all
}
