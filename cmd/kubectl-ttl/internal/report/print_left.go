package report

import (
	"errors"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/stuck"
)

// This file prints what is left behind beside finished runs: their storage, and the work that is stuck.

func (p printer) printStorage() error {
	return errors.Join(
		p.printClaims(p.Storage.Owned, "OWNER", "Finished runs own %s in %s, which can go only when they do:"),
		p.printClaims(p.Storage.Mounted, "LAST RUN", "Only finished runs mount %s in %s, which ttlgc never deletes:"))
}

func (p printer) printClaims(claims []findings.Claim, runColumn, heading string) error {
	if len(claims) == 0 {
		return nil
	}
	p.heading(heading, findings.Size(findings.BytesOf(claims)), findings.Count(len(claims), "volume claim"))
	return printTable(p, []string{"NAMESPACE", "CLAIM", "SIZE", "ENDED", runColumn}, claims, func(one findings.Claim) []any {
		if resource, name, _ := strings.Cut(one.Run, "/"); !p.wide { // With the API group, ordinary rows would not fit a line.
			plural, _, _ := strings.Cut(resource, ".")
			one.Run = plural + "/" + name
		}
		return []any{one.Namespace, one.Name, findings.Size(one.Bytes), cli.Relative(one.LastUsed, p.At), one.Run}
	})
}

func (p printer) printStuck() error {
	var err error
	// Streams and the like run for months, and being the oldest would crowd the faults out of a short table.
	var faulty, healthy []findings.StuckObject
	for _, one := range p.Stuck.Unfinished {
		if one.Cause == stuck.Running {
			healthy = append(healthy, one)
		} else {
			faulty = append(faulty, one)
		}
	}
	if runs := slices.Concat(faulty, healthy); len(runs) > 0 {
		p.heading("%s unfinished for over %s, which ttlgc will never delete:", findings.Count(len(runs), "run"), p.Stuck.After)
		err = p.printStuckObjects(runs, func(one findings.StuckObject) string {
			return strings.TrimSuffix(one.Cause+": "+one.Detail, ": ")
		})
	}
	if objects := p.Stuck.Terminating; len(objects) > 0 {
		p.heading("%s whose deletion has not ended:", findings.Count(len(objects), "object"))
		err = errors.Join(err, p.printStuckObjects(objects, func(one findings.StuckObject) string { return one.Detail }))
	}
	return err
}

func (p printer) printStuckObjects(objects []findings.StuckObject, cause func(findings.StuckObject) string) error {
	return printTable(p, []string{"NAMESPACE", "NAME", "FOR", "CAUSE"}, objects, func(one findings.StuckObject) []any {
		return []any{one.Namespace, one.Resource + "/" + one.Name, p.age(one.Since), cli.Bad.Cell(cause(one))}
	})
}
