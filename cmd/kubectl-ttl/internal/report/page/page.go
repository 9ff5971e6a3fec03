// Package page writes a report as one HTML file that needs nothing else. Its script only sorts and folds the tables.
package page

import (
	"crypto/sha256"
	_ "embed" // The markup, the style and the script are files of their own.
	"encoding/base64"
	"fmt"
	"html/template"
	"io"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// view is all that the markup reads.
type view struct {
	*findings.Report
	Policy string
	Style  template.CSS
	Script template.JS

	Figures                  []figure
	Rules, Gain              string
	AgeChart, NamespaceChart barChart
	ForecastChart            columnChart
	Tables                   tables
}

// Write writes the page.
func Write(out io.Writer, report *findings.Report) error {
	// The template keeps the cluster's text from being markup. The function text also keeps it from hiding or reordering its neighbours.
	page, err := template.New("page").Funcs(template.FuncMap{"text": escape.Line}).Parse(markup)
	if err != nil {
		return err
	}
	const policy = "default-src 'none'; style-src %s; script-src %s; base-uri 'none'; form-action 'none'"
	return page.Execute(out, view{
		Report: report,
		Policy: fmt.Sprintf(policy, hash(style), hash(script)),
		Style:  template.CSS(style),
		Script: template.JS(script),

		Figures:        figuresOf(report),
		Rules:          rulesOf(report.Forecast.Basis),
		Gain:           gain(report.Forecast),
		AgeChart:       chartOfAges(report),
		NamespaceChart: chartOfNamespaces(report),
		ForecastChart:  chartOfForecast(report),
		Tables:         tabulate(report),
	})
}

// hash names an inline style or script in a Content-Security-Policy, so that the browser takes that one and no other.
func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
