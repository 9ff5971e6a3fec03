package edit

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// detach moves a finished run's reference to its scheduler into an annotation, on the local copy and in the patch.
func (e *editor) detach(ctx context.Context, one cluster.Fetched, patch *verdict.MetadataPatch) error {
	var run *slim.Object
	obstacle := verdict.NoScheduler
	if one.IsWorkload() {
		run = slim.Reduce(e.eval.Judge.Config, one.Definition, one.Object)
		obstacle = verdict.ObstacleToDetaching(run, nil)
	}
	if obstacle == verdict.NoObstacle {
		scheduler, err := e.readScheduler(ctx, run.Scheduler(), one.Namespace)
		if err != nil {
			return fmt.Errorf("%s cannot be read, and may still count %s as active; hold it without --detach: %w",
				run.Scheduler(), one.Target, err)
		}
		obstacle = verdict.ObstacleToDetaching(run, scheduler)
	}
	switch obstacle {
	case verdict.NoObstacle:
		return moveOwner(verdict.Detach, run, one.Object, patch)
	case verdict.NothingToDetach:
	case verdict.NoScheduler:
		e.streams.Warnf("%s: it has no CronJob to be detached from", one.Target)
	case verdict.KnownByLabel:
		return fmt.Errorf("%s cannot be detached: %s knows its runs by a label; raise its history limit instead",
			one.Target, run.Scheduler())
	case verdict.StillRunning:
		return fmt.Errorf("%s is still running, and %s would count it as active for good: "+
			"hold it now, and detach it once it has finished", one.Target, run.Scheduler())
	case verdict.HasInstanceLabel:
		return fmt.Errorf("%s cannot be detached: Argo CD would prune a run that has an instance label and no owner; "+
			"hold it without --detach", one.Target)
	case verdict.StillActive:
		return fmt.Errorf("%s has yet to see %s finish, and would count it as active for good: try again in a few seconds",
			run.Scheduler(), one.Target)
	}
	return nil
}

// detachUnasked makes a new hold work on the runs that neither the daemon nor admission keeps from their scheduler: all but Jobs.
// Where it cannot, the hold is still made, and its verdict warns of the history limit.
func (e *editor) detachUnasked(ctx context.Context, one cluster.Fetched, patch *verdict.MetadataPatch) {
	holds := e.change.annotations[marks.HoldAnnotation] != nil || e.change.annotations[marks.HoldUntilAnnotation] != nil
	if !holds || !one.IsWorkload() || one.Definition.Resource == kinds.JobResource {
		return
	}
	if kind := slim.Reduce(e.eval.Judge.Config, one.Definition, one.Object).Scheduler().Kind; kind == nil || len(kind.Limits) == 0 {
		return
	}
	// Admission lets only those detach a run who may delete it.
	if !e.conn.MayNot(ctx, authorizationv1.ResourceAttributes{
		Verb: "delete", Group: one.API.Group, Resource: one.API.Resource, Namespace: one.Namespace, Name: one.Name,
	}) {
		_ = e.detach(ctx, one, patch)
	}
}

// readScheduler asks the API server, since the snapshot lacks the schedulers that it could not list,
// and those that the daemon disregards.
func (e *editor) readScheduler(ctx context.Context, ref team.SchedulerRef, namespace string) (*team.Scheduler, error) {
	api, served, err := e.conn.Served.Find(ref.Kind.Resource, ref.Kind.Versions...)
	if err != nil || !served {
		return nil, cmp.Or(err, cluster.ErrNotServed)
	}
	obj, err := e.conn.Client.GetWhole(ctx, api, namespace, ref.Name)
	if err != nil {
		return nil, err
	}
	return team.SlimScheduler(ref.Kind, obj), nil
}

// attach undoes detach, if that very scheduler is still there. A Job is left to the daemon, which also sees a hold end by itself.
func (e *editor) attach(one cluster.Fetched, patch *verdict.MetadataPatch) error {
	if !one.IsWorkload() || one.Definition.Resource == kinds.JobResource {
		return nil
	}
	run := e.eval.Reduce(one.ServedKind, one.Object, true).Object
	if !e.eval.Judge.MayAttach(run, e.snap.NamespaceWithRules(one.Namespace), e.eval.Now) {
		return nil
	}
	return moveOwner(verdict.Attach, run, one.Object, patch)
}

// moveOwner adds Detach or Attach to a patch, and makes it on the local copy.
func moveOwner(move verdict.Edit, run *slim.Object, obj metav1.Object, patch *verdict.MetadataPatch) error {
	moved, err := move.OwnerPatch(run, obj)
	if err != nil {
		return err
	}
	maps.Copy(moved.Annotations, patch.Annotations)
	moved.UID = patch.UID
	*patch = moved
	annotate(obj, patch.Annotations)
	obj.SetOwnerReferences(patch.OwnerReferences)
	return nil
}
