// Command generate writes the files of the chart that derive from other sources: the dashboard, the schema of the values,
// and the list of kinds. Run it through `make generate` or `make verify`.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	deploy := flag.String("deploy", "..", "the repository's folder deploy")
	verify := flag.Bool("verify", false, "write nothing, and fail if a file has drifted")
	flag.Parse()
	if err := run(*deploy, *verify); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(deploy string, verify bool) error {
	var drifts []error
	for _, file := range []struct {
		name     string
		generate func() ([]byte, error)
	}{
		{"files/dashboard.json", dashboardJSON},
		{"files/kinds.yaml", kindsYAML},
		{"values.schema.json", func() ([]byte, error) { return valuesSchema(filepath.Join(deploy, "config.schema.json")) }},
	} {
		content, err := file.generate()
		if err != nil {
			return fmt.Errorf("generating %s: %w", file.name, err)
		}
		path := filepath.Join(deploy, "helm", "ttlgc", file.name)
		if !verify {
			if err := os.WriteFile(path, content, 0o644); err != nil {
				return err
			}
		} else if stored, err := os.ReadFile(path); err != nil || !bytes.Equal(stored, content) {
			drifts = append(drifts, errors.Join(err, fmt.Errorf("the chart's %s has drifted from its source", file.name)))
		}
	}
	return errors.Join(drifts...)
}

// indentedJSON leaves <, > and & as they are, since people read these files.
func indentedJSON(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.Bytes(), err
}
