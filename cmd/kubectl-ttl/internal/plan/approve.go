package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// approvalPolicy is the name of the RetentionPolicy that is made for a tenant who has none to carry an approval.
const approvalPolicy = "ttlgc-approval"

var errUnrecorded = errors.New("the daemon has not recorded the latest change yet; see `kubectl ttl status`, and try again")

type approveOptions struct {
	streams *cli.Streams
	conn    *cluster.Connection
	snap    *snapshot.Snapshot

	format   cli.Format
	all, yes bool
}

func newApproveCommand(streams *cli.Streams, conn *cluster.Connection) *cobra.Command {
	o := &approveOptions{streams: streams, conn: conn, snap: snapshot.New(streams, conn)}
	cmd := &cobra.Command{
		Use:   "approve [-A | -n NAMESPACE]",
		Short: "Let what waits in grace be deleted now",
		Long: "Show what waits in grace, ask, and let it be deleted now.\n" +
			"With -A it approves all changes so far, of the config and of every namespace. With -n it does so for one namespace.\n" +
			"With neither it approves the installed config alone.",
		Example: `  # Everything, as after the first start
  kubectl ttl approve -A

  # The same, naming every object before it asks
  kubectl ttl approve -A -o wide

  # The config, but no team's own change
  kubectl ttl approve

  # One namespace, without being asked
  kubectl ttl approve -n ci --yes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().BoolVarP(&o.all, "all-namespaces", "A", false, "Approve the config and the changes of every namespace")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Do not ask")
	o.format.AddFlag(cmd, "wide")
	return cmd
}

// proposal is an approval that has yet to be written.
type proposal struct {
	value string              // The annotation gets this value. It is empty if there is nothing to approve.
	going []*snapshot.Subject // These go as soon as it is written.
}

func (o *approveOptions) run(ctx context.Context) error {
	namespace := o.conn.NamespaceFlag() // The context's namespace would quietly narrow the approval.
	switch {
	case o.conn.ConfigFile != "" || o.conn.NoConfig:
		return errors.New("only the installed config can be approved: drop --config and --no-config")
	case o.all && namespace != "":
		return errors.New("give -A or -n, not both")
	}
	judge, err := o.conn.Config(ctx)
	if err != nil {
		return err
	}
	eval := o.snap.NewEvaluator(judge)
	installed, review, err := o.read(ctx, eval, namespace)
	if err != nil {
		return err
	}
	waiting := slices.DeleteFunc(slices.Clone(installed.subjects), func(one *snapshot.Subject) bool { return !eval.Verdict(one).Grace })
	var approval proposal
	if namespace == "" && !o.all {
		approval, err = o.ofConfig(eval, waiting)
	} else {
		approval, err = o.ofAllChanges(ctx, eval, waiting, namespace)
	}
	if err != nil {
		return err
	}
	predictions := installed.onApproval(approval.going)
	found := review.cautions(installed, predictions)
	found.unseen = o.conn.Unlistable(ctx, judge, namespace)
	if approval.value == "" {
		o.streams.Printf("%s waits in grace for this approval.", found.nothing())
		if guarded := len(found.exceptionsThatAreKept(true)); guarded > 0 {
			o.streams.Paragraphf(cli.Plain, "%s", view.KeptForOtherCleaners(guarded, namespace))
		}
		return nil
	}
	found.addConfig(ctx, o.conn, "the installed config", judge.Config)
	if err := newScreen(ctx, o.streams, o.conn, judge, o.format).printApproval(eval, approval.going, predictions, found); err != nil {
		return err
	}
	o.streams.Printf("")
	found.warn(o.streams)
	if err := o.ask(question(len(approval.going), len(found.unseen) > 0)); err != nil {
		return err
	}
	if namespace != "" {
		return o.approveNamespace(ctx, namespace, approval.value)
	}
	return o.write(ctx, cluster.ConfigMapTarget(o.conn.DaemonFacts.ConfigMap), approval.value)
}

// read reviews the config's rules that can reach the namespace, and for one namespace those of its policies too.
func (o *approveOptions) read(ctx context.Context, eval *snapshot.Evaluator, namespace string) (*scenario, *review, error) {
	if err := o.conn.Discover(ctx, eval.Judge); err != nil {
		return nil, nil, err
	}
	targets := o.conn.EveryKind(eval.Judge, namespace)
	o.snap.ReadRules(ctx, eval.Judge, targets)
	var rules []triedRule
	for _, r := range eval.Judge.Rules() {
		if namespace == "" || r.CoversNamespace(namespace) {
			rules = append(rules, triedRule{Rule: r})
		}
	}
	for _, policy := range o.snap.Rules.In(namespace).Policies() {
		for _, r := range policy.Rules {
			rules = append(rules, triedRule{r, namespace})
		}
	}
	installed, review := &scenario{eval: eval}, newReview(eval.Judge.Config, rules)
	o.snap.OnNamespace = review.noteNamespace
	err := o.snap.Scan(ctx, eval.Judge, targets, func(t cluster.Target, obj metav1.Object) {
		review.noteObject(t, obj)
		installed.subjects = append(installed.subjects, eval.Reduce(t.ServedKind, obj, true))
	})
	if err != nil {
		return nil, nil, err
	}
	o.snap.ReadAndRank(ctx, eval, installed.subjects, targets)
	snapshot.SortSubjects(installed.subjects)
	return installed, review, nil
}

// ofConfig approves the installed config, and no namespace's own change.
func (o *approveOptions) ofConfig(eval *snapshot.Evaluator, waiting []*snapshot.Subject) (approval proposal, err error) {
	installation := o.conn.DaemonFacts.Installation()
	if installation.Approved = eval.Judge.Grace.Approval(); installation.Approved == "" {
		return approval, errUnrecorded
	}
	approved := *eval
	approved.Judge = verdict.InstalledJudge(eval.Judge.Config, installation)
	for _, one := range waiting {
		if v := approved.Verdict(one); v.Grace {
			o.streams.Warnf("objects in %s also wait for a change of their own: `%s`",
				cmp.Or(one.Object.Namespace(), "no namespace"), v.Unapproved.ApproveCommand(one.Object.Namespace()))
		} else {
			approval.going = append(approval.going, one)
		}
	}
	if len(approval.going) > 0 || !eval.Judge.Grace.UnapprovedIn(nil, o.conn.Now).Config.IsZero() {
		approval.value = installation.Approved
	}
	return approval, nil
}

// ofAllChanges approves both sources for a namespace, or for all. It goes no further than the latest change that it has read.
func (o *approveOptions) ofAllChanges(ctx context.Context, eval *snapshot.Evaluator, waiting []*snapshot.Subject,
	namespace string) (proposal, error) {
	var latest time.Time
	if namespace == "" {
		latest = eval.Judge.Grace.UnapprovedIn(nil, o.conn.Now).Latest()
	} else if obj, _, err := o.conn.Client.Get(ctx, informers.Namespaces(), "", namespace); err == nil {
		latest = eval.Judge.Grace.UnapprovedIn(team.SlimNamespace(obj).With(o.snap.Rules.In(namespace)), o.conn.Now).Latest()
	}
	for _, one := range waiting {
		changes := eval.Verdict(one).Unapproved
		if changes.Unrecorded {
			return proposal{}, errUnrecorded
		}
		if changes.Latest().After(latest) {
			latest = changes.Latest()
		}
	}
	if latest.IsZero() {
		return proposal{}, nil
	}
	// A change in the same second as an approval is recorded for the next, and an approval in advance would never count.
	time.Sleep(min(time.Until(latest), 5*time.Second))
	return proposal{grace.ApprovalUpTo(latest), waiting}, nil
}

// question names all that is approved. An approval also covers the kinds that the user may not list.
func question(going int, blind bool) string {
	switch {
	case going == 0 && blind:
		return "Approve it, also for what you may not list?"
	case going == 0:
		return "Approve it?"
	case blind:
		return fmt.Sprintf("Delete %s now, and any more among what you may not list?", cli.Count(going, "object"))
	}
	return fmt.Sprintf("Delete %s now?", cli.Count(going, "object"))
}

func (o *approveOptions) ask(question string) error {
	if daemon := o.conn.DaemonFacts.Daemon; daemon != nil && (daemon.DryRun || len(daemon.Pauses) > 0) {
		o.streams.Warnf("ttlgc is paused or in a dry run, so it deletes nothing until that ends")
	}
	if !o.yes && !o.streams.Confirm(question) {
		return errors.New("nothing was approved; add --yes to go ahead without being asked")
	}
	return nil
}

// approveNamespace writes on the Namespace, or on one of its policies for a tenant, who may not annotate that.
func (o *approveOptions) approveNamespace(ctx context.Context, namespace, upTo string) error {
	err := o.write(ctx, cluster.Target{ServedKind: cluster.ServedKind{API: informers.Namespaces()}, Name: namespace}, upTo)
	api, served, _ := o.conn.Served.Find(config.PolicyResource, config.PolicyVersion)
	if !apierrors.IsForbidden(err) || !served {
		return err
	}
	if policies := o.snap.Rules.In(namespace).Policies(); len(policies) > 0 {
		return o.write(ctx, cluster.Target{ServedKind: cluster.ServedKind{API: api}, Namespace: namespace, Name: policies[0].Name}, upTo)
	}
	policy := metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion().String(), Kind: api.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: approvalPolicy, Annotations: map[string]string{marks.ApprovedAnnotation: upTo}},
	}
	if err := o.conn.Client.Create(ctx, api, namespace, policy); err != nil {
		return fmt.Errorf("approving takes the right to annotate Namespace %s, or to create a %s in it: %w", namespace, api.Kind, err)
	}
	o.streams.Printf("%s created, with no rules, to carry %s=%s", cluster.DisplayName(api, approvalPolicy), marks.ApprovedAnnotation, upTo)
	return nil
}

func (o *approveOptions) write(ctx context.Context, on cluster.Target, value string) error {
	if err := o.conn.Patch(ctx, on, verdict.MetadataPatch{Annotations: map[string]*string{marks.ApprovedAnnotation: &value}}); err != nil {
		return fmt.Errorf("approving takes the right to annotate %s: %w", on, err)
	}
	o.streams.Printf("%s annotated: %s=%s", on, marks.ApprovedAnnotation, value)
	if on.API == informers.ConfigMaps() {
		// Otherwise the chart's next server-side apply of its value `approved` would conflict. A failure costs no more than that.
		_ = o.conn.Client.Disown(ctx, on.Ref(), "metadata", "annotations", marks.ApprovedAnnotation)
	}
	return nil
}
