package plan

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// fewEnoughToName is how many objects approve names without -o wide.
const fewEnoughToName = 10

// onApproval returns the predictions for what is going, for its children, and for what stays whatever is approved.
func (s *scenario) onApproval(going []*snapshot.Subject) (predictions []prediction) {
	byUID, goes := snapshot.SubjectsByUID(s.subjects), snapshot.SubjectsByUID(going)
	for _, one := range s.predictions() {
		if goes[one.Object.UID()] != nil || one.deadline().IsZero() {
			predictions = append(predictions, one)
		} else if owner := s.eval.TopOwner(one.Subject, byUID); owner != nil && goes[owner.Object.UID()] != nil {
			predictions = append(predictions, prediction{one.Subject, s.eval.Verdict(owner), true})
		}
	}
	return predictions
}

func (s screen) printApproval(eval *snapshot.Evaluator, going []*snapshot.Subject, predictions []prediction, c cautions) (err error) {
	if len(going) == 0 {
		s.Paragraphf(cli.Strong, "%s is overdue just now.%s Once the change is approved, objects go as their TTL passes, with no wait.",
			c.nothing(), c.blindSpot())
		return s.printCautions(c)
	}
	s.Paragraphf(cli.Strong, "Approving immediately deletes %s.%s", howMuch(predictions, c.VolumeClaims), c.blindSpot())
	s.Printf("")
	if s.wide || len(going) <= fewEnoughToName {
		err = view.TableLayout{Namespaces: true, Wide: s.wide, NoFate: !s.wide, Names: s.names}.Print(s.Out, eval, going)
	} else {
		err = s.printBatches(batchesOf(eval, going), eval.Now)
	}
	return errors.Join(err, s.printCautions(c))
}

// batch is the objects of one namespace and kind that go for the same cause.
type batch struct {
	batchKey
	objects        int
	oldest, newest time.Time
}

type batchKey struct{ namespace, resource, source, ttl string }

// batchesOf puts the largest first, and keeps the order of the subjects among equals.
func batchesOf(eval *snapshot.Evaluator, going []*snapshot.Subject) (batches []*batch) {
	byKey := map[batchKey]*batch{}
	for _, one := range going {
		v := eval.Verdict(one)
		key := batchKey{one.Object.Namespace(), one.Object.Resource(), view.Source(v), v.TTL.String()}
		if byKey[key] == nil {
			byKey[key] = &batch{batchKey: key}
			batches = append(batches, byKey[key])
		}
		b := byKey[key]
		b.objects, b.oldest, b.newest = b.objects+1, ttl.EarlierOf(b.oldest, v.FinishedAt), ttl.LaterOf(b.newest, v.FinishedAt)
	}
	slices.SortStableFunc(batches, func(a, b *batch) int { return cmp.Compare(b.objects, a.objects) })
	return batches
}

func (s screen) printBatches(batches []*batch, now time.Time) error {
	columns := []cli.Column{
		{Heading: "NAMESPACE"}, {Heading: "KIND"}, {Heading: "OBJECTS"}, {Heading: "OLDEST", Spare: 2}, {Heading: "NEWEST", Spare: 1},
		{Heading: "TTL"}, {Heading: "SOURCE", Wraps: true},
	}
	err := view.PrintFirst(s.Streams, false, columns, batches, func(b *batch) []any {
		return []any{
			b.namespace, s.names.Kind(b.resource), b.objects, cli.Relative(b.oldest, now), cli.Relative(b.newest, now), b.ttl, b.source,
		}
	})
	if len(batches) <= view.ShownUnlessWide {
		s.Printf("-o wide names each object.")
	}
	return err
}
