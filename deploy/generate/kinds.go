package main

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// kindsYAML lists the names of the kinds and the schedulers, from which the chart makes the rights and the admission policies.
func kindsYAML() ([]byte, error) {
	var text bytes.Buffer
	fmt.Fprintln(&text, "# Generated from gc/kinds by `make generate`. Do not edit.\nkinds:")
	writeKinds(&text, kinds.BuiltIn())
	fmt.Fprintln(&text, "\n# These are watched only once the config names them.\noptional:")
	writeKinds(&text, kinds.Optional())
	fmt.Fprintln(&text, "\n# Each of these is read if its runs are watched.\nschedulers:")
	for _, scheduler := range kinds.Schedulers() {
		fmt.Fprintf(&text, "  - {resource: %s, runs: %s}\n", scheduler.Resource, scheduler.Runs)
	}
	return text.Bytes(), nil
}

func writeKinds(text *bytes.Buffer, catalog kinds.Catalog) {
	for _, resource := range catalog.Resources() {
		kind := catalog.Of(resource)[0] // A resource with a definition for each version has the same names in all.
		fmt.Fprintf(text, "  - {resource: %s, kind: %s", resource, kind.Kind)
		if len(kind.ShortNames) > 0 {
			fmt.Fprintf(text, ", shortNames: [%s]", strings.Join(kind.ShortNames, ", "))
		}
		fmt.Fprintln(text, "}")
	}
}
