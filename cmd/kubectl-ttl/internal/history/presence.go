package history

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/informers"
)

// askCluster says in sentences whether a record's object is still there. The record's note cannot tell that: a finalizer can hold
// what ttlgc has deleted, and others delete without a note.
func askCluster(ctx context.Context, conn *cluster.Connection, search *records.Search, clusterGone error, run *record.Run) string {
	note, orNone := "", " ttlgc has noted no deletion of its own."
	if run.Deletion != nil {
		note = " " + describeNote(run.Deletion, cli.Date)
		orNone = note
	}
	if clusterGone != nil {
		return fmt.Sprintf("Whether it is still there is unknown, since the cluster cannot be reached: %v.%s", clusterGone, orNone)
	}
	obj, definition, err := getLive(ctx, conn, search.Judge.KnownKinds(), run)
	switch {
	case err != nil:
		return fmt.Sprintf("Whether it is still there is unknown: %v.%s", err, orNone)
	case obj == nil:
		return "It is gone from this cluster." + orNone
	case string(obj.GetUID()) != run.UID:
		return fmt.Sprintf("It is gone, and another object has its name now, with the UID %.*s.%s", records.ShortUID, obj.GetUID(), orNone)
	case obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) > 0:
		return fmt.Sprintf("It is being deleted, and waits for the finalizers %v.%s", obj.GetFinalizers(), note)
	case obj.GetDeletionTimestamp() != nil:
		return "It is being deleted." + note
	}
	if definition != nil && run.Resource != informers.Pods().Resource { // A Pod never runs again, though its finish can seem to move.
		switch status, err := definition.Evaluate(kinds.NewObject(obj)); {
		case err != nil:
		case status.Outcome == "":
			return "It is still there, and is running again."
		case status.FinishedAt.Truncate(time.Second).After(run.FinishedAt):
			return fmt.Sprintf("It is still there, and has ended again since: %s at %s.", status.Outcome, cli.Date(status.FinishedAt))
		}
	}
	return "It is still there."
}

// getLive returns no object and no error if nothing has the run's name. The definition is nil for a kind that the config lacks.
func getLive(ctx context.Context, conn *cluster.Connection, known kinds.Catalog, run *record.Run) (metav1.Object, *kinds.Kind, error) {
	kind, err := conn.ServedKind(known, run.Resource)
	if err != nil {
		api, served, err := conn.FindResource(ctx, run.Resource)
		if !served {
			return nil, nil, err
		}
		kind = cluster.ServedKind{API: api}
	}
	obj, _, err := conn.Client.Get(ctx, kind.API, run.Namespace, run.Name)
	if apierrors.IsNotFound(err) {
		return nil, nil, nil
	}
	return obj, kind.Definition, err
}
