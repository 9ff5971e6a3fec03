package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// cautions are what someone should know before the deletions go ahead. Both plan and approve give them.
type cautions struct {
	UnusedRules []string    `json:"unusedRules"`
	Exceptions  []exception `json:"exceptions"`
	// VolumeClaims go with the objects that have a deadline.
	VolumeClaims []view.VolumeClaim `json:"volumeClaims"`

	warnings []string
	unseen   []string // The user may not list these resources, whose objects go all the same.
}

// nothing starts a sentence that claims no more than the user could see.
func (c *cautions) nothing() string {
	if len(c.unseen) > 0 {
		return "Nothing that you can see"
	}
	return "Nothing"
}

// blindSpot is a sentence to follow the headline, or is empty.
func (c *cautions) blindSpot() string {
	if len(c.unseen) == 0 {
		return ""
	}
	return " More may go, since you may not list " + strings.Join(c.unseen, ", ") + "."
}

// review collects during a scan what a subject does not keep of its object, and draws the cautions from that.
type review struct {
	rules []triedRule
	told  keepMarks
	keys  *keyUses
}

func newReview(cfg *config.Config, rules []triedRule) *review {
	return &review{rules, newKeepMarks(), newKeyUses(cfg, rules)}
}

func (r *review) noteNamespace(obj metav1.Object) {
	r.told.noteNamespace(obj)
	r.keys.noteNamespace(obj)
}

func (r *review) noteObject(t cluster.Target, obj metav1.Object) {
	r.told.noteObject(obj)
	r.keys.noteObject(t.Definition.Resource, obj)
}

// cautions takes the predictions that are about to come true.
func (r *review) cautions(s *scenario, predictions []prediction) cautions {
	matches := s.ruleMatches()
	return cautions{
		UnusedRules:  unusedRules(r.rules, matches),
		Exceptions:   s.exceptions(predictions, r.told),
		VolumeClaims: view.VolumeClaimsOf(deletedByTTLGC(predictions)...),
		warnings:     slices.Concat(r.keys.warnings(), futileRules(s.eval.Judge, r.rules, matches), s.bareNumbers(predictions)),
	}
}

// bareNumbers is for the defaults of teams. The config has warnings of its own.
func (s *scenario) bareNumbers(predictions []prediction) []string {
	found := map[string]bool{}
	for _, one := range predictions {
		if source := one.verdict.Source; one.withOwner || one.deadline().IsZero() || !source.IsDefault() || source == ttl.SourceRule {
			continue
		}
		for _, sentence := range s.eval.Judgement(one.Subject).Explainer().BareNumbers() {
			found[one.Object.Namespace()+": "+strings.TrimSuffix(strings.TrimPrefix(sentence, "Warning: "), ".")] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// addConfig adds the warnings of a config, which the user knows by that name.
func (c *cautions) addConfig(ctx context.Context, conn *cluster.Connection, name string, cfg *config.Config) {
	c.warnings = slices.Concat(view.ConfigWarnings(name, cfg), c.warnings, conn.MissingNamespaces(ctx, cfg))
}

func (c *cautions) warn(streams *cli.Streams) {
	for _, warning := range c.warnings {
		streams.Warnf("%s", warning)
	}
}

func (s screen) printCautions(c cautions) error {
	err := view.PrintVolumeClaims(s.Streams, s.names, c.VolumeClaims, s.wide)
	if len(c.UnusedRules) > 0 {
		s.Printf("")
		where := ""
		if s.namespace != "" {
			where = " in " + s.namespace
		}
		s.Paragraphf(cli.Plain, "Rules that match nothing%s: %s", where, strings.Join(c.UnusedRules, ", "))
	}
	kept, lost := c.exceptionsThatAreKept(true), c.exceptionsThatAreKept(false)
	return errors.Join(err,
		s.printExceptions(kept, cli.Plain, view.KeptForOtherCleaners(len(kept), s.namespace)),
		s.printExceptions(lost, cli.Due, fmt.Sprintf("Another cleaner was told to keep %s that this would delete. Hold what should stay:",
			cli.Count(len(lost), "object"))))
}

func (c *cautions) exceptionsThatAreKept(kept bool) []exception {
	return slices.DeleteFunc(slices.Clone(c.Exceptions), func(one exception) bool { return one.Kept != kept })
}

func (s screen) printExceptions(exceptions []exception, tone cli.Tone, heading string) error {
	if len(exceptions) == 0 {
		return nil
	}
	s.Printf("")
	s.Paragraphf(tone, "%s", heading)
	columns := []cli.Column{{Heading: "NAMESPACE"}, {Heading: "NAME"}, {Heading: "SETTING", Wraps: true}}
	return view.PrintFirst(s.Streams, s.wide, columns, exceptions, func(one exception) []any {
		return []any{one.Namespace, s.names.Object(one.Resource, one.displayName), one.Setting}
	})
}
