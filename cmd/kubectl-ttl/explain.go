package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

type explainCommand struct {
	*invocation
	format outputFormat
	files  []string
	at     string
}

func newExplainCommand(s *invocation) *cobra.Command {
	c := &explainCommand{invocation: s}
	cmd := &cobra.Command{
		Use:     "explain (KIND/NAME... | -f FILE)",
		Aliases: []string{"why"},
		Short:   "Say why an object will be deleted or kept",
		Example: `  # An object in the cluster
  kubectl ttl explain job/nightly

  # What a CronJob asks for its runs, and where each of them stands
  kubectl ttl explain cronjob/nightly

  # Test your rules and kinds with no cluster. Namespaces, RetentionPolicies, CronJobs and claims in the file count too
  kubectl ttl explain -f objects.yaml --config config.yaml --now 2030-01-31T12:00:00Z -o json`,
		ValidArgsFunction: s.completeObjects,
		RunE:              func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	s.addSelectionFlags(cmd)
	s.addArchiveFlags(cmd)
	c.format.addFlag(cmd, "json", "yaml")
	cmd.Flags().StringArrayVarP(&c.files, "filename", "f", nil, "Judge the objects in this `file` (- for standard input), with no cluster")
	cmd.Flags().StringVar(&c.at, "now", "", "Judge as of this RFC 3339 `time`, or the start of this date in UTC")
	return cmd
}

func (c *explainCommand) run(ctx context.Context, args []string) (err error) {
	if c.at != "" {
		if c.now, err = parseMoment(c.at); err != nil {
			return fmt.Errorf("--now: %w", err)
		}
	}
	offline := len(c.files) > 0
	if offline && (len(args) > 0 || c.selector != "") {
		return errors.New("give -f or objects in the cluster, not both")
	}
	if offline && c.configFile == "" && c.configMap == "" && !c.noConfig {
		c.warnf("no --config was given, so these verdicts are for a daemon with no rules")
		c.noConfig = true
	}
	config, err := c.config(ctx)
	if err != nil && !offline && c.archiveURL() != "" { // the whole cluster may be gone
		return c.explainFromRecord(ctx, args, errors.New(err.Error())) // which must not pass for the object's NotFound
	}
	if err != nil {
		return err
	}
	j := c.judge(config)
	j.doubtsOwners, j.unfollowed = true, c.facts.unfollowed(config)
	var objects []found
	var subjects []*subject
	if offline {
		objects, subjects, err = c.fromFiles(j)
	} else if objects, subjects, err = c.fromCluster(ctx, j, args); err != nil {
		return c.explainFromRecord(ctx, args, err)
	}
	if err != nil {
		return err
	}
	if c.format.structured() {
		return j.writeItems(c.out, c.format, subjects)
	}
	workloads, schedulers := splitSchedulers(objects)
	for i, one := range workloads {
		if i > 0 {
			c.printf("")
		}
		c.print(j, subjects[i], one.obj)
	}
	for i, scheduler := range schedulers {
		if i+len(workloads) > 0 {
			c.printf("")
		}
		if err := c.printScheduler(j, scheduler, subjects[len(workloads):]); err != nil {
			return err
		}
	}
	return nil
}

func parseMoment(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if moment, err := time.Parse(layout, strings.ToUpper(strings.TrimSpace(text))); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is neither a date such as 2030-01-31 nor a time such as 2030-01-31T12:00:00Z", text)
}

func (c *explainCommand) fromCluster(ctx context.Context, j *judge, args []string) ([]found, []*subject, error) {
	targets, err := c.targets(ctx, j.config, args)
	if err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(refuseUnjudged(targets), c.requireSelection(targets)); err != nil {
		return nil, nil, err
	}
	objects, err := c.fetch(ctx, j.config, targets)
	if err != nil {
		return nil, nil, err
	}
	subjects, err := c.subjectsOrRuns(ctx, j, objects)
	return objects, subjects, err
}

// fromFiles takes a Namespace that the files lack to have no labels and no annotations.
func (c *explainCommand) fromFiles(j *judge) (objects []found, subjects []*subject, err error) {
	read, err := c.readObjects(c.files)
	if err != nil {
		return nil, nil, err
	}
	read = slices.DeleteFunc(read, func(obj *unstructured.Unstructured) bool {
		return c.putSetting(j, obj, cmp.Or(*c.kube.Namespace, metav1.NamespaceDefault))
	})
	var unsure []string
	for _, obj := range read {
		gvk := obj.GroupVersionKind()
		if gvk.GroupKind().String() == informers.Namespaces().Kind {
			c.namespaces[obj.GetName()] = team.SlimNamespace(obj)
			continue
		}
		definition := j.config.Kinds().ForObject(gvk)
		if gvk.GroupKind().String() == informers.VolumeClaims().Kind {
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), *c.kube.Namespace, metav1.NamespaceDefault))
			if j.dependents.addClaim(obj); definition == nil {
				continue
			}
		}
		if definition == nil {
			why := "ttlgc does not watch that kind"
			if kinds.Optional().ForObject(gvk) != nil {
				why = onlyIfNamed
			}
			c.warnf("skipped %s %s: %s", obj.GetAPIVersion(), gvk.Kind, why)
			continue
		}
		// Only the cluster knows whether a user's own kind has namespaces.
		namespaced := definition.IsOptional() || kinds.BuiltIn().ForObject(gvk) != nil
		if namespace := *c.kube.Namespace; obj.GetNamespace() == "" && (namespace != "" || namespaced) {
			obj.SetNamespace(cmp.Or(namespace, metav1.NamespaceDefault))
		}
		if c.namespaces[obj.GetNamespace()] == nil {
			c.namespaces[obj.GetNamespace()] = &team.Namespace{}
		}
		kind := servedKind{definition: definition,
			api: informers.Resource{GroupVersionResource: gvk.GroupVersion().WithResource(definition.Plural()), Kind: gvk.Kind}}
		objects, subjects = append(objects, found{obj: obj}), append(subjects, j.subject(kind, obj, true))
		if j.needsManagedFields(definition, obj) {
			unsure = append(unsure, displayName(kind.api, obj.GetName()))
		}
	}
	if len(unsure) > 0 {
		c.warnf("the daemon may judge %s otherwise, first %s, since it also reads managedFields; "+
			"kubectl get leaves those out unless you add --show-managed-fields", count(len(unsure), "object"), unsure[0])
	}
	if len(subjects) == 0 {
		return nil, nil, fmt.Errorf("nothing in %s is of a kind that ttlgc watches", strings.Join(c.files, ", "))
	}
	j.rank(subjects, c.namespaces)
	return objects, subjects, nil
}

// needsManagedFields reports whether obj lacks them, and would get another record if it had some.
func (j *judge) needsManagedFields(definition *kinds.Kind, obj *unstructured.Unstructured) bool {
	if len(obj.GetManagedFields()) > 0 {
		return false
	}
	written := obj.DeepCopy()
	written.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "anyone", Time: new(metav1.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC))}})
	return *slim.Reduce(j.config.Config, definition, written) != *slim.Reduce(j.config.Config, definition, obj)
}

func (c *explainCommand) print(j *judge, one *subject, obj metav1.Object) {
	v := j.verdict(one)
	where := ""
	if namespace := one.record.Namespace(); namespace != "" {
		where = " in " + namespace
	}
	c.printf("%s%s: %s", one, where, j.headline(v))
	for _, step := range j.judgement(one).Explainer().Explanation(one.kind.definition) {
		c.printf("  %s", step)
	}
	if signed := obj.GetAnnotations(); signed[marks.HeldAtAnnotation] != "" && marks.HoldsOf(obj).Active(j.now) {
		c.printf("  The hold was made by %s at %s.", cmp.Or(signed[marks.HeldByAnnotation], "someone"), signed[marks.HeldAtAnnotation])
	}
	if owner := j.config.GoverningOwner(obj); owner != nil && j.config.GoesWithOwner(one.record, one.namespace) {
		c.printf("  Its owner is %s: explain that one.", ownerName(owner))
	}
	if warning, doomed := j.ownerWarning(one); doomed && one.topOwner != nil {
		c.printf("  Warning: %s.", warning.Message)
	}
	for _, warning := range v.Warnings {
		// The steps above cover rivals, caps, and whatever keeps the object.
		covered := warning.Reason == verdict.OverrideIneffective || warning.Reason == marks.TTLCapped || v.Reason != ""
		covered = covered || warning.Reason == verdict.HistoryLimit || warning.Reason == verdict.HoldNeedsAdmission
		if !covered || warning.Reason == verdict.InvalidIgnoreGuards {
			c.printf("  Warning: %s.", warning.Message)
		}
	}
}

func (c *explainCommand) printScheduler(j *judge, scheduler found, subjects []*subject) error {
	made := scheduler.madeRun()
	runs := slices.DeleteFunc(slices.Clone(subjects), func(one *subject) bool { return !made(one) })
	c.printf("%s in %s: %s", scheduler.target, scheduler.namespace, count(len(runs), "run"))
	reduce := team.SlimScheduler(scheduler.scheduler, scheduler.obj)
	for _, step := range reduce.Explanation(j.now) {
		c.printf("  %s", step)
	}
	if len(runs) == 0 {
		return nil
	}
	c.printf("")
	defer c.warnOfHistoryLimits(j, runs)
	return (&listCommand{invocation: c.invocation}).printTable(c.out, j, runs)
}

func (j *judge) headline(v verdict.Verdict) string {
	text := string(v.State)
	if v.Reason != "" {
		text += fmt.Sprintf(" (%s)", v.Reason)
	}
	if v.Grace {
		text += " (in grace)"
	}
	if v.ExpiresAt.After(j.now) {
		text += ", expires " + j.when(v.ExpiresAt)
	}
	return text
}

func ownerName(owner *metav1.OwnerReference) string {
	api := informers.Resource{Kind: owner.Kind}
	if group, _, found := strings.Cut(owner.APIVersion, "/"); found {
		api.Group = group
	}
	return displayName(api, owner.Name)
}
