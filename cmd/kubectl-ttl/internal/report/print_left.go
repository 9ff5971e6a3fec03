package report

import (
	"errors"
	"strings"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
)

// This file prints what is left behind beside finished runs: their storage, and the work that is stuck.

func (p printer) printStorage() error {
	return errors.Join(
		p.printClaims(p.Storage.Owned, "OWNER", "Finished runs own %s in %s, which would go with them:"),
		p.printClaims(p.Storage.Mounted, "LAST RUN", "Only finished runs mount %s in %s, which ttlgc never deletes:"))
}

func (p printer) printClaims(claims []findings.Claim, runColumn, heading string) error {
	if len(claims) == 0 {
		return nil
	}
	var bytes int64
	for _, one := range claims {
		bytes += one.Bytes
	}
	p.heading(heading, findings.Size(bytes), findings.Count(len(claims), "volume claim"))
	t := cli.NewTable(p.Out)
	t.Row("NAMESPACE", "CLAIM", "SIZE", "ENDED", runColumn)
	for _, one := range claims[:p.shown(len(claims))] {
		t.Row(one.Namespace, one.Name, findings.Size(one.Bytes), cli.Relative(one.LastUsed, p.At), p.objectName(one.Run))
	}
	defer p.printRest(len(claims))
	return t.Flush()
}

// objectName leaves the API group out of RESOURCE/NAME, unless the output is wide.
func (p printer) objectName(full string) string {
	if p.wide {
		return full
	}
	resource, name, _ := strings.Cut(full, "/")
	plural, _, _ := strings.Cut(resource, ".")
	return plural + "/" + name
}

func (p printer) printStuck() error {
	var err error
	if runs := p.Stuck.Unfinished; len(runs) > 0 {
		p.heading("%s unfinished for over %s, which ttlgc will never delete:", findings.Count(len(runs), "run"), p.Stuck.After)
		err = p.printStuckObjects(runs, func(one findings.StuckObject) string { return strings.TrimSuffix(one.Cause+": "+one.Detail, ": ") })
	}
	if objects := p.Stuck.Terminating; len(objects) > 0 {
		p.heading("%s whose deletion does not end:", findings.Count(len(objects), "object"))
		err = errors.Join(err, p.printStuckObjects(objects, func(one findings.StuckObject) string { return one.Detail }))
	}
	return err
}

// printStuckObjects wraps each cause in the room that the other columns leave.
func (p printer) printStuckObjects(objects []findings.StuckObject, cause func(findings.StuckObject) string) error {
	const leastRoom = 30
	shown, rows := objects[:p.shown(len(objects))], [][3]string{{"NAMESPACE", "NAME", "FOR"}}
	for _, one := range shown {
		rows = append(rows, [3]string{one.Namespace, p.objectName(one.Resource + "/" + one.Name), p.age(one.Since)})
	}
	room := cli.Width
	for column := range rows[0] {
		width := 0
		for _, row := range rows {
			width = max(width, len(row[column]))
		}
		room -= width + columnGap
	}
	t := cli.NewTable(p.Out)
	t.Row(rows[0][0], rows[0][1], rows[0][2], "CAUSE")
	for i, one := range shown {
		row := rows[i+1]
		for _, line := range cli.Wrap(cause(one), max(room, leastRoom)) {
			t.Row(row[0], row[1], row[2], cli.Bad.Cell(line))
			row = [3]string{" ", " ", " "}
		}
	}
	defer p.printRest(len(objects))
	return t.Flush()
}
