package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/policy"
	"github.com/ttlgc/ttlgc/informers"
)

type approveCommand struct {
	*invocation
	yes bool
}

func newApproveCommand(s *invocation) *cobra.Command {
	c := &approveCommand{invocation: s}
	cmd := &cobra.Command{
		Use:   "approve [-n NAMESPACE]",
		Short: "Let what waits in grace be deleted now",
		Long: "Show what waits in grace, ask, and let it be deleted now.\n" +
			"Without -n it approves the installed config, for every namespace. With -n it approves all changes so far, for that namespace.",
		Example: `  # The config, as its administrator
  kubectl ttl approve

  # One namespace, without being asked
  kubectl ttl approve -n ci --yes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context()) },
	}
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "Do not ask")
	return cmd
}

func (c *approveCommand) run(ctx context.Context) error {
	if c.configFile != "" || c.noConfig {
		return errors.New("only the installed config can be approved: drop --config and --no-config")
	}
	config, err := c.config(ctx)
	if err != nil {
		return err
	}
	namespace := *c.kube.Namespace // not the context's, which would quietly narrow it
	j := c.judge(config)
	waiting, err := c.inGrace(ctx, j, namespace)
	if err != nil {
		return err
	}
	going, latest, err := c.released(j, waiting, namespace)
	if err != nil {
		return err
	}
	if len(going) == 0 {
		c.printf("Nothing waits in grace for this approval.")
		return nil
	}
	c.printf("These will be deleted at once:")
	c.allNamespaces = true
	if err := (&listCommand{invocation: c.invocation}).printTable(c.out, j, going); err != nil {
		return err
	}
	if !c.yes && !c.confirmed(fmt.Sprintf("Delete %s now?", count(len(going), "object"))) {
		return errors.New("nothing was approved; add --yes to go ahead without being asked")
	}
	if namespace != "" {
		return c.approveNamespace(ctx, namespace, timestamp(latest))
	}
	return c.write(ctx, configMapTarget(c.facts.configMap), config.Hash())
}

func (c *approveCommand) inGrace(ctx context.Context, j *judge, namespace string) (subjects []*subject, err error) {
	if err := c.discover(ctx, j.config); err != nil {
		return nil, err
	}
	subjects, err = c.surveySubjects(ctx, j, c.everyKind(j.config, namespace))
	return slices.DeleteFunc(subjects, func(one *subject) bool { return !j.verdict(one).Grace }), err
}

// released returns those that the approval lets go, and the latest change that they wait for.
func (c *approveCommand) released(j *judge, waiting []*subject, namespace string) (going []*subject, latest time.Time, err error) {
	installation := c.facts.installation()
	installation.Approved = j.config.Hash()
	approved := c.judge(j.config.InstalledAs(installation))
	for _, one := range waiting {
		changes := j.verdict(one).Unapproved
		switch {
		case namespace == "" && approved.verdict(one).Grace:
			c.warnf("objects in %s also wait for that Namespace's own change: `kubectl ttl approve -n %[1]s`", one.record.Namespace())
			continue
		case namespace != "" && changes.Unrecorded && c.facts.History != nil:
			return nil, latest, errors.New("the daemon has not recorded the latest change yet; see `kubectl ttl status`, and try again")
		}
		going = append(going, one)
		if changes.Latest().After(latest) {
			latest = changes.Latest()
		}
	}
	return going, latest, nil
}

// approveNamespace writes on the Namespace, or on one of its policies for a tenant, who may not annotate that.
func (c *approveCommand) approveNamespace(ctx context.Context, namespace, upTo string) error {
	err := c.write(ctx, target{servedKind: servedKind{api: informers.Namespaces()}, name: namespace}, upTo)
	api, served, _ := c.served.Find(policy.PolicyResource, policy.PolicyVersion)
	if !apierrors.IsForbidden(err) || !served {
		return err
	}
	policies := c.settings.in(namespace).Policies()
	if len(policies) == 0 {
		return fmt.Errorf("%w\nThe approval can also go on a RetentionPolicy, but this namespace has none; one with no rules will do", err)
	}
	return c.write(ctx, target{servedKind: servedKind{api: api}, namespace: namespace, name: policies[0].Name}, upTo)
}

func (c *approveCommand) confirmed(question string) bool {
	fmt.Fprint(c.errOut, question, " [y/N] ")
	answer, _ := bufio.NewReader(c.in).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

func (c *approveCommand) write(ctx context.Context, on target, value string) error {
	if err := c.patch(ctx, on, metadataPatch{Annotations: map[string]*string{policy.ApprovedAnnotation: &value}}); err != nil {
		return fmt.Errorf("approving takes the right to annotate %s: %w", on, err)
	}
	c.printf("%s annotated: %s=%s", on, policy.ApprovedAnnotation, value)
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
		return entry.Manager == policy.FieldManager && policy.Manages(entry, policy.ApprovedAnnotation)
	})
	if index >= 0 {
		body := fmt.Appendf(nil, `[{"op": "replace", "path": "/metadata/resourceVersion", "value": %q},
			{"op": "remove", "path": "/metadata/managedFields/%d/fieldsV1/f:metadata/f:annotations/f:ttlgc.dev~1approved"}]`,
			obj.GetResourceVersion(), index)
		_ = c.client.Send(ctx, c.client.Request(http.MethodPatch, on.api, on.namespace).Name(on.name).
			SetHeader("Content-Type", string(types.JSONPatchType)).Body(body))
	}
}
