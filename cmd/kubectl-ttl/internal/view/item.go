// Package view shows verdicts in the ways that several commands share: as a table, as JSON or YAML, and as phrases and warnings.
package view

import (
	"encoding/json"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Item is one verdict in JSON output. Its keys are a public contract.
type Item struct {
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
	// PodOf is set for a Pod that goes by a podTTL. It names the run, as RESOURCE/NAME, from whose finish TTL counts.
	PodOf    string   `json:"podOf,omitempty"`
	Message  string   `json:"message,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// VolumeClaims go with it, whoever deletes it.
	VolumeClaims []VolumeClaim `json:"volumeClaims,omitempty"`
}

func newItem(eval *snapshot.Evaluator, one *snapshot.Subject) Item {
	v := eval.Verdict(one)
	result := Item{
		Resource: one.Object.Resource(), Namespace: one.Object.Namespace(), Name: one.Object.Name(),
		State: v.State, Reason: v.Reason, Grace: v.Grace, Archive: v.Archive, Outcome: v.Outcome,
		FinishedAt: cli.Timestamp(v.FinishedAt), ExpiresAt: cli.Timestamp(v.ExpiresAt),
		Source: v.Source, Rule: v.Rule, Message: escape.Line(eval.Summary(one)), VolumeClaims: VolumeClaimsOf(one),
	}
	if v.HasTTL {
		result.TTL = v.TTL.String()
	}
	if v.Run != nil {
		result.PodOf = v.Run.FullName()
	}
	for _, warning := range v.Warnings {
		result.Warnings = append(result.Warnings, escape.Line(warning.Reason+": "+warning.Message))
	}
	return result
}

// WriteItems encodes one item at a time, so that a long list needs no second copy in memory.
func WriteItems(out io.Writer, format cli.Format, eval *snapshot.Evaluator, subjects []*snapshot.Subject) error {
	if len(subjects) == 0 {
		return format.Write(out, map[string][]Item{"items": {}})
	}
	opening, between, closing := "{\n  \"items\": [\n    ", ",\n    ", "\n  ]\n}\n"
	encode := func(one Item) ([]byte, error) { return json.MarshalIndent(one, "    ", "  ") }
	if format == "yaml" {
		opening, between, closing = "items:\n", "", ""
		encode = func(one Item) ([]byte, error) { return yaml.Marshal([]Item{one}) }
	}
	for _, one := range subjects {
		text, err := encode(newItem(eval, one))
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
