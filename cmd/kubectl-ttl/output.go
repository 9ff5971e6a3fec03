package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// item is one verdict in JSON output. Its keys are a public contract.
type item struct {
	Resource   string         `json:"resource"`
	Namespace  string         `json:"namespace"`
	Name       string         `json:"name"`
	State      verdict.State  `json:"state"`
	Reason     verdict.Reason `json:"reason,omitempty"`
	Grace      bool           `json:"grace,omitempty"`
	Archive    bool           `json:"archive,omitempty"`
	Outcome    kinds.Outcome  `json:"outcome,omitempty"`
	FinishedAt string         `json:"finishedAt,omitempty"`
	ExpiresAt  string         `json:"expiresAt,omitempty"`
	TTL        string         `json:"ttl,omitempty"`
	Source     ttl.Source     `json:"source,omitempty"`
	Rule       string         `json:"rule,omitempty"`
	Message    string         `json:"message,omitempty"`
	Warnings   []string       `json:"warnings,omitempty"`
	// VolumeClaims go with it, whoever deletes it.
	VolumeClaims []volumeClaim `json:"volumeClaims,omitempty"`
}

func (j *judge) item(one *subject) item {
	v := j.verdict(one)
	result := item{
		Resource: one.record.Resource(), Namespace: one.record.Namespace(), Name: one.record.Name,
		State: v.State, Reason: v.Reason, Grace: v.Grace, Archive: v.Archive, Outcome: v.Outcome,
		FinishedAt: timestamp(v.FinishedAt), ExpiresAt: timestamp(v.ExpiresAt),
		Source: v.Source, Rule: v.Rule, Message: printable(j.summary(one)), VolumeClaims: volumeClaimsOf(one),
	}
	if v.HasTTL {
		result.TTL = v.TTL.String()
	}
	for _, warning := range v.Warnings {
		result.Warnings = append(result.Warnings, printable(warning.Reason+": "+warning.Message))
	}
	return result
}

// writeItems encodes one item at a time, so that a long list needs no second copy in memory.
func (j *judge) writeItems(out io.Writer, format outputFormat, subjects []*subject) error {
	if len(subjects) == 0 {
		return format.write(out, map[string][]item{"items": {}})
	}
	opening, between, closing := "{\n  \"items\": [\n    ", ",\n    ", "\n  ]\n}\n"
	encode := func(one item) ([]byte, error) { return json.MarshalIndent(one, "    ", "  ") }
	if format == "yaml" {
		opening, between, closing = "items:\n", "", ""
		encode = func(one item) ([]byte, error) { return yaml.Marshal([]item{one}) }
	}
	for _, one := range subjects {
		text, err := encode(j.item(one))
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "%s%s", opening, text); err != nil {
			return err
		}
		opening = between
	}
	_, err := io.WriteString(out, closing)
	return err
}

// outputFormat is the value of -o.
type outputFormat string

func (f *outputFormat) addFlag(cmd *cobra.Command, allowed ...string) {
	cmd.Flags().StringVarP((*string)(f), "output", "o", "", "Output `format`: "+strings.Join(allowed, ", "))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *f == "" {
			return nil
		}
		return oneOf("--output", allowed, string(*f))
	}
}

func (f outputFormat) structured() bool { return f == "json" || f == "yaml" }

func (f outputFormat) write(out io.Writer, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	text = append(text, '\n')
	if err == nil && f == "yaml" {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

func oneOf(flag string, allowed []string, values ...string) error {
	for _, value := range values {
		if !slices.Contains(allowed, value) {
			return fmt.Errorf("%s: %q is not one of %s", flag, value, strings.Join(allowed, ", "))
		}
	}
	return nil
}

type table struct{ *tabwriter.Writer }

func newTable(out io.Writer) table { return table{tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)} }

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable(fmt.Sprint(cell))
		if texts[i] == "" {
			texts[i] = "-"
		}
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

// printable escapes control characters, so that text from an object cannot drive the terminal.
func printable(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func relative(t, now time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.Year()-now.Year() > 200: // beyond a Duration's range
		return fmt.Sprintf("in %dy", t.Year()-now.Year())
	case t.After(now):
		return "in " + duration.HumanDuration(t.Sub(now))
	}
	return duration.HumanDuration(now.Sub(t)) + " ago"
}

// when gives a time both ways, as in "in 2h (2030-01-31T12:00:00Z)".
func (j *judge) when(t time.Time) string {
	return fmt.Sprintf("%s (%s)", relative(t, j.now), timestamp(t))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func asStrings[T ~string](values []T) []string {
	converted := make([]string, len(values))
	for i, value := range values {
		converted[i] = string(value)
	}
	return converted
}
