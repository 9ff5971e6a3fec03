package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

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

type approveCommand struct {
	*invocation
	all, yes bool
}

func newApproveCommand(s *invocation) *cobra.Command {
	c := &approveCommand{invocation: s}
	cmd := &cobra.Command{
		Use:   "approve [-A | -n NAMESPACE]",
		Short: "Let what waits in grace be deleted now",
		Long: "Show what waits in grace, ask, and let it be deleted now.\n" +
			"With -A it approves all changes so far, of the config and of every namespace. With -n it does so for one namespace.\n" +
			"With neither it approves the installed config alone.",
		Example: `  # Everything, as after the first start
  kubectl ttl approve -A

  # The config, but no team's own change
  kubectl ttl approve

  # One namespace, without being asked
  kubectl ttl approve -n ci --yes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context()) },
	}
	cmd.Flags().BoolVarP(&c.all, "all-namespaces", "A", false, "Approve the config and the changes of every namespace")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "Do not ask")
	return cmd
}

// proposal is an approval that has yet to be written.
type proposal struct {
	value string     // of the annotation; empty if there is nothing to approve
	going []*subject // at once
}

func (c *approveCommand) run(ctx context.Context) error {
	namespace := *c.kube.Namespace // not the context's, which would quietly narrow it
	switch {
	case c.configFile != "" || c.noConfig:
		return errors.New("only the installed config can be approved: drop --config and --no-config")
	case c.all && namespace != "":
		return errors.New("give -A or -n, not both")
	}
	cfg, err := c.config(ctx)
	if err != nil {
		return err
	}
	j := c.judge(cfg)
	waiting, err := c.inGrace(ctx, j, namespace)
	if err != nil {
		return err
	}
	var approval proposal
	if namespace == "" && !c.all {
		approval, err = c.ofConfig(j, waiting)
	} else {
		approval, err = c.ofAllChanges(ctx, j, waiting, namespace)
	}
	if err != nil {
		return err
	}
	if approval.value == "" {
		c.printf("Nothing waits in grace for this approval.")
		return nil
	}
	if err := c.showAndAsk(j, approval.going); err != nil {
		return err
	}
	if namespace != "" {
		return c.approveNamespace(ctx, namespace, approval.value)
	}
	return c.write(ctx, configMapTarget(c.facts.configMap), approval.value)
}

func (c *approveCommand) inGrace(ctx context.Context, j *judge, namespace string) (subjects []*subject, err error) {
	if err := c.discover(ctx, j.config); err != nil {
		return nil, err
	}
	subjects, err = c.surveySubjects(ctx, j, c.everyKind(j.config, namespace))
	return slices.DeleteFunc(subjects, func(one *subject) bool { return !j.verdict(one).Grace }), err
}

// ofConfig approves the installed config, and no namespace's own change.
func (c *approveCommand) ofConfig(j *judge, waiting []*subject) (approval proposal, err error) {
	installation := c.facts.installation()
	if installation.Approved = j.config.Grace.Approval(); installation.Approved == "" {
		return approval, errUnrecorded
	}
	approved := *j
	approved.config = verdict.InstalledJudge(j.config.Config, installation)
	for _, one := range waiting {
		if v := approved.verdict(one); v.Grace {
			c.warnf("objects in %s also wait for a change of their own: `%s`",
				cmp.Or(one.record.Namespace(), "no namespace"), v.Unapproved.ApproveCommand(one.record.Namespace()))
		} else {
			approval.going = append(approval.going, one)
		}
	}
	if len(approval.going) > 0 || !j.config.Grace.UnapprovedIn(nil, c.now).Config.IsZero() {
		approval.value = installation.Approved
	}
	return approval, nil
}

// ofAllChanges approves both sources for a namespace, or for all. It goes no further than the latest change that it has read.
func (c *approveCommand) ofAllChanges(ctx context.Context, j *judge, waiting []*subject, namespace string) (proposal, error) {
	var latest time.Time
	if namespace == "" {
		latest = j.config.Grace.UnapprovedIn(nil, c.now).Latest()
	} else if obj, _, err := c.client.Get(ctx, informers.Namespaces(), "", namespace); err == nil {
		latest = j.config.Grace.UnapprovedIn(team.SlimNamespace(obj).With(c.settings.in(namespace)), c.now).Latest()
	}
	for _, one := range waiting {
		changes := j.verdict(one).Unapproved
		if changes.Unrecorded && c.facts.History != nil {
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

func (c *approveCommand) showAndAsk(j *judge, going []*subject) error {
	question := fmt.Sprintf("Delete %s now?", count(len(going), "object"))
	if len(going) == 0 {
		c.printf("Nothing is overdue just now. Once the change is approved, objects go as their TTL passes, with no wait.")
		question = "Approve it?"
	} else {
		c.printf("These will be deleted at once:")
		c.allNamespaces = true
		if err := (&listCommand{invocation: c.invocation}).printTable(c.out, j, going); err != nil {
			return err
		}
		if err := c.printVolumeClaims(volumeClaimsOf(going...), true); err != nil {
			return err
		}
	}
	if daemon := c.facts.Daemon; daemon != nil && (daemon.DryRun || len(daemon.Pauses) > 0) {
		c.warnf("ttlgc is paused or in a dry run, so it deletes nothing until that ends")
	}
	if !c.yes && !c.confirmed(question) {
		return errors.New("nothing was approved; add --yes to go ahead without being asked")
	}
	return nil
}

// approveNamespace writes on the Namespace, or on one of its policies for a tenant, who may not annotate that.
func (c *approveCommand) approveNamespace(ctx context.Context, namespace, upTo string) error {
	err := c.write(ctx, target{servedKind: servedKind{api: informers.Namespaces()}, name: namespace}, upTo)
	api, served, _ := c.served.Find(config.PolicyResource, config.PolicyVersion)
	if !apierrors.IsForbidden(err) || !served {
		return err
	}
	if policies := c.settings.in(namespace).Policies(); len(policies) > 0 {
		return c.write(ctx, target{servedKind: servedKind{api: api}, namespace: namespace, name: policies[0].Name}, upTo)
	}
	body, _ := json.Marshal(metav1.PartialObjectMetadata{ // these types always encode
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion().String(), Kind: api.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: approvalPolicy, Annotations: map[string]string{marks.ApprovedAnnotation: upTo}},
	})
	request := c.client.Request(http.MethodPost, api, namespace).Param("fieldManager", marks.FieldManager).
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON).Body(body)
	if err := c.client.Send(ctx, request); err != nil {
		return fmt.Errorf("approving takes the right to annotate Namespace %s, or to create a %s in it: %w", namespace, api.Kind, err)
	}
	c.printf("%s created, with no rules, to carry %s=%s",
		target{servedKind: servedKind{api: api}, namespace: namespace, name: approvalPolicy}, marks.ApprovedAnnotation, upTo)
	return nil
}

func (c *approveCommand) confirmed(question string) bool {
	fmt.Fprint(c.errOut, question, " [y/N] ")
	answer, _ := bufio.NewReader(c.in).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

func (c *approveCommand) write(ctx context.Context, on target, value string) error {
	if err := c.patch(ctx, on, metadataPatch{Annotations: map[string]*string{marks.ApprovedAnnotation: &value}}); err != nil {
		return fmt.Errorf("approving takes the right to annotate %s: %w", on, err)
	}
	c.printf("%s annotated: %s=%s", on, marks.ApprovedAnnotation, value)
	if on.api == informers.ConfigMaps() {
		c.disown(ctx, on)
	}
	return nil
}

// disown takes the approval out of ttlgc's entry in managedFields, or the chart's next
// server-side apply of its value `approved` would conflict. A failure costs no more than that.
func (c *approveCommand) disown(ctx context.Context, on target) {
	obj, _, err := c.client.Get(ctx, on.api, on.namespace, on.name)
	if err != nil {
		return
	}
	index := slices.IndexFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == marks.FieldManager && marks.Manages(entry, marks.ApprovedAnnotation)
	})
	if index >= 0 {
		body := fmt.Appendf(nil, `[{"op": "replace", "path": "/metadata/resourceVersion", "value": %q},
			{"op": "remove", "path": "/metadata/managedFields/%d/fieldsV1/f:metadata/f:annotations/f:ttlgc.dev~1approved"}]`,
			obj.GetResourceVersion(), index)
		_ = c.client.Send(ctx, c.client.Request(http.MethodPatch, on.api, on.namespace).Name(on.name).
			SetHeader("Content-Type", string(types.JSONPatchType)).Body(body))
	}
}
