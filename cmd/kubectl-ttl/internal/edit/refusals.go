package edit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
)

// refusePast fails if the change would get anything deleted at once, and the command asks for that check.
func refusePast(c annotationChange, pending []pendingEdit, results []result) error {
	var refusals []error
	for i, one := range pending {
		if c.refusePast && results[i].deletesNow {
			refusals = append(refusals, fmt.Errorf("%s: %s", one.Target, cmp.Or(results[i].pushesOut, results[i].text)))
		}
	}
	if len(refusals) > 0 {
		return errors.Join(append(refusals, errors.New("nothing was changed; add --force to go ahead"))...)
	}
	return nil
}

// refuseSeveral fails if the change would get more than one object deleted at once, and the command asks for that check.
// The Pods of one run count as one object, as they do where the run goes with them.
func refuseSeveral(c annotationChange, results []result) error {
	if !c.refuseSeveral {
		return nil
	}
	const advice = "nothing was changed; add --force to go ahead"
	lost := map[types.UID]*snapshot.Subject{}
	var emptied []*snapshot.Subject
	for _, r := range results {
		if r.unlisted {
			return errors.New("what the hold applies to could not be listed, so any number of objects may be deleted at once\n" + advice)
		}
		for _, one := range r.loses {
			lost[one.Object.UID()] = one
		}
		if r.losesPodsOf != nil {
			emptied = append(emptied, r.losesPodsOf)
		}
	}
	if len(lost)+len(emptied) < 2 {
		return nil
	}
	var refusals []error
	if subjects := slices.Collect(maps.Values(lost)); len(subjects) > 0 {
		with := ""
		if claims := view.VolumeClaimsOf(subjects...); len(claims) > 0 {
			with = ", with " + cli.Count(len(claims), "PersistentVolumeClaim")
		}
		refusals = append(refusals,
			fmt.Errorf("%s would be deleted at once%s: %s", cli.Count(len(subjects), "object"), with, firstNames(subjects)))
	}
	if len(emptied) > 0 {
		refusals = append(refusals,
			fmt.Errorf("the Pods of %s would be deleted at once, by podTTL: %s", cli.Count(len(emptied), "run"), firstNames(emptied)))
	}
	return errors.Join(append(refusals, errors.New(advice))...)
}

func firstNames(subjects []*snapshot.Subject) string {
	snapshot.SortSubjects(subjects)
	var names []string
	for _, one := range subjects[:min(view.ShownUnlessWide, len(subjects))] {
		names = append(names, one.String())
	}
	if len(subjects) > len(names) {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}
