package inspect

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/stuck"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// readStuck shows the finder the objects to explain, and then all that could lie beneath those that are unfinished or terminating.
func (o *explainOptions) readStuck(ctx context.Context, judge *verdict.Judge, objects []cluster.Fetched, subjects []*snapshot.Subject) {
	var namespaces []string
	terminating := false
	for i, one := range objects {
		object := subjects[i].Object
		o.stuck.Add(object, one.Object)
		if _, found := o.stuck.Of(object); found && !slices.Contains(namespaces, object.Namespace()) {
			namespaces = append(namespaces, object.Namespace())
		}
		terminating = terminating || object.Terminating()
	}
	if len(o.files) > 0 {
		return
	}
	if len(namespaces) > 1 && o.selection.AllNamespaces {
		namespaces = []string{metav1.NamespaceAll}
	}
	// A failure needs no warning, since the verdicts have read the same lists and have given one.
	for _, namespace := range namespaces {
		for _, t := range o.conn.EveryKind(judge, namespace) {
			fields := informers.SelectFields(append(slim.Paths(judge.Config, t.Definition), stuck.Paths(t.Definition)...))
			query := informers.Query{Resource: t.API, Namespace: namespace, Fields: fields}
			isPod := t.Definition.Resource == kinds.PodResource
			if isPod && !terminating {
				query.FieldSelector = "status.phase!=Succeeded,status.phase!=Failed"
			}
			_, err := o.conn.Client.List(ctx, query, func(obj metav1.Object) {
				o.stuck.Add(slim.Reduce(judge.Config, t.Definition, obj), obj)
			})
			if isPod && err == nil {
				o.podsSeenIn = append(o.podsSeenIn, namespace)
			}
		}
		if terminating {
			claims := informers.Query{Resource: informers.VolumeClaims(), Namespace: namespace, Fields: informers.SelectFields(nil)}
			_, _ = o.conn.Client.List(ctx, claims, o.stuck.AddClaim)
		}
	}
}

// describeStuck returns words to add to the headline, and a sentence on the cause. Both are empty if the object has finished and
// is not terminating, or is a manifest that was never applied.
func (o *explainOptions) describeStuck(object *slim.Object, state verdict.State) (headline, cause string) {
	found, isStuck := o.stuck.Of(object)
	switch {
	case !isStuck && object.Facts().Service && state == verdict.Unfinished:
		return "", "It is a service: with restartPolicy Always, it is not meant to finish."
	case !isStuck || found.Since.IsZero():
		return "", ""
	case found.Since.Before(o.conn.Now) && (state == verdict.Unfinished || state == verdict.Terminating):
		headline = " for " + duration.HumanDuration(o.conn.Now.Sub(found.Since))
	}
	if object.Terminating() {
		return headline, "Its deletion " + found.Detail + "."
	}
	if found.Cause != stuck.Running {
		return headline + " (" + found.Cause + ")", causeInWords(found)
	}
	switch {
	case object.Resource() == kinds.PodResource:
		return headline, "It is still running, and reports no trouble."
	case slices.Contains(o.podsSeenIn, object.Namespace()) || slices.Contains(o.podsSeenIn, metav1.NamespaceAll):
		return headline, "It is still running, and neither it nor a Pod of it reports trouble."
	}
	return headline, "It reports no trouble itself, but its Pods may, and they were not all read."
}

func causeInWords(found findings.StuckObject) string {
	text := map[string]string{
		stuck.Suspended: "It is suspended", stuck.Queued: "It waits for its turn", stuck.ImagePull: "An image is not available",
		stuck.MissingConfig: "A Secret or ConfigMap is missing", stuck.CrashLoop: "A container keeps crashing",
		stuck.Unschedulable: "No Node can take a Pod", stuck.NotStarting: "A Pod does not start", stuck.NodeLost: "A Pod's Node is lost",
		stuck.NoPod: "It lacks a Pod", stuck.NoStatus: "Nothing has started it",
	}[found.Cause]
	switch {
	case found.Detail != "":
		return text + ": " + found.Detail + "."
	case found.Cause == stuck.Suspended:
		return text + ", and waits for someone to resume it."
	}
	return text + "."
}
