package inspect

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

func (o *explainOptions) print(eval *snapshot.Evaluator, one *snapshot.Subject, obj metav1.Object) {
	v := eval.Verdict(one)
	where := ""
	if namespace := one.Object.Namespace(); namespace != "" {
		where = " in " + namespace
	}
	age, cause := o.describeStuck(one.Object, v.State)
	o.streams.Linef(cli.Strong, "%s%s: %s%s", one, where, view.Headline(v, eval.Now), age)
	if cause != "" {
		o.streams.Sentencef("%s", cause)
	}
	explainer := eval.Judgement(one).Explainer()
	explainer.Wide = o.format == "wide"
	for _, step := range explainer.Explanation(one.Kind.Definition) {
		o.streams.Sentencef("%s", step)
	}
	if signed := obj.GetAnnotations(); signed[marks.HeldAtAnnotation] != "" && marks.HoldsOf(obj).Active(eval.Now) {
		o.streams.Sentencef("The hold was made by %s at %s.",
			cmp.Or(signed[marks.HeldByAnnotation], "someone"), signed[marks.HeldAtAnnotation])
	}
	if owner := eval.Judge.GoverningOwner(obj); owner != nil && eval.Judge.GoesWithOwner(one.Object, one.Namespace) {
		o.streams.Sentencef("Its owner is %s: explain that one.", cluster.OwnerName(owner))
	}
	if warning, outlived := eval.OwnerWarning(one); outlived && one.TopOwner != nil {
		o.streams.Sentencef("Warning: %s.", warning.Message)
	}
	for _, warning := range eval.PrunedWithOwner(one) {
		o.streams.Sentencef("Warning: %s.", warning.Message)
	}
	for _, warning := range v.Warnings {
		// The steps above cover competing TTLs, caps, and whatever keeps the object.
		covered := warning.Reason == verdict.OverrideIneffective || warning.Reason == marks.TTLCapped || v.Reason != ""
		covered = covered || warning.Reason == verdict.HistoryLimit || warning.Reason == verdict.HoldNeedsAdmission
		if !covered || warning.Reason == verdict.InvalidIgnoreGuards {
			o.streams.Sentencef("Warning: %s.", warning.Message)
		}
	}
}

func (o *explainOptions) printScheduler(ctx context.Context, eval *snapshot.Evaluator, scheduler cluster.Fetched,
	subjects []*snapshot.Subject) error {
	made := snapshot.IsRunOf(scheduler)
	runs := slices.DeleteFunc(slices.Clone(subjects), func(one *snapshot.Subject) bool { return !made(one) })
	o.streams.Printf("%s in %s: %s", scheduler.Target, scheduler.Namespace, cli.Count(len(runs), "run"))
	for _, step := range team.SlimScheduler(scheduler.Scheduler, scheduler.Object).Explanation(eval.Now) {
		o.streams.Sentencef("%s", step)
	}
	if len(runs) == 0 {
		return nil
	}
	o.streams.Printf("")
	defer view.WarnOfHistoryLimits(o.streams, eval, runs)
	names := view.NamesIn(ctx, o.conn, eval.Judge.KnownKinds())
	return view.TableLayout{Namespaces: o.selection.AllNamespaces, Wide: o.format == "wide", Names: names}.Print(o.streams.Out, eval, runs)
}
