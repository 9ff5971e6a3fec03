// Package page writes a report as one HTML file that needs nothing else.
package page

import (
	"html/template"
	"io"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
)

// Write writes the page.
func Write(out io.Writer, report *findings.Report) error {
	return template.Must(template.New("page").Parse("<!doctype html><h1>{{.Total.Runs}} finished runs</h1>\n")).Execute(out, report)
}
