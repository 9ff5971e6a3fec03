package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/team"
)

// readProposals returns the policies and schedulers in the files of -f, each with the namespace that kubectl apply would give it.
func (o *planOptions) readProposals() ([]*unstructured.Unstructured, error) {
	if len(o.files) == 0 {
		return nil, nil
	}
	if o.conn.ConfigFile == "-" && slices.Contains(o.files, "-") {
		return nil, errors.New("only one of --config and -f can read standard input")
	}
	objects, err := o.streams.ReadObjects(o.files)
	if err != nil {
		return nil, err
	}
	namespace, explicit, err := o.conn.DefaultNamespace()
	if err != nil {
		return nil, err
	}
	var skipped []*unstructured.Unstructured
	objects = slices.DeleteFunc(objects, func(obj *unstructured.Unstructured) bool {
		_, isSource := team.SourceOf(obj.GroupVersionKind().GroupKind())
		if !isSource {
			skipped = append(skipped, obj)
		}
		return !isSource
	})
	for _, obj := range objects {
		if obj.GetNamespace() == "" {
			obj.SetNamespace(namespace)
		}
		if explicit && obj.GetNamespace() != namespace {
			return nil, fmt.Errorf("%s %s is for the namespace %s, but -n says %s",
				obj.GetKind(), obj.GetName(), obj.GetNamespace(), namespace)
		}
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("%s has no RetentionPolicy, CronJob or the like; a config goes with --config", strings.Join(o.files, ", "))
	}
	if len(skipped) > 0 {
		o.streams.Warnf("skipped %s, the first being %s %s: plan -f tries only RetentionPolicies and schedulers",
			cli.Count(len(skipped), "object"), skipped[0].GetKind(), skipped[0].GetName())
	}
	return objects, nil
}

// scopes are the namespaces to look in, where "" stands for all.
func (o *planOptions) scopes(proposals []*unstructured.Unstructured) (namespaces []string) {
	switch {
	case o.allNamespaces:
		return []string{""}
	case o.conn.ConfigFile != "":
		return []string{o.conn.NamespaceFlag()}
	}
	for _, obj := range proposals {
		namespaces = append(namespaces, obj.GetNamespace())
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// propose gives an evaluator its own rules, with the proposals among them. It fails for a policy that would be invalid.
func (o *planOptions) propose(eval *snapshot.Evaluator, proposals []*unstructured.Unstructured) error {
	eval.Rules = eval.Rules.Clone()
	for _, obj := range proposals {
		if source, _ := team.SourceOf(obj.GroupVersionKind().GroupKind()); !source.IsPolicies() {
			ref := team.SchedulerRef{Kind: source.Scheduler, Name: obj.GetName()}
			if live := eval.Rules.In(obj.GetNamespace()).Scheduler(ref); live != nil {
				obj.SetUID(live.UID) // Its runs know it by that.
			}
		} else {
			problem, _ := feedback.PolicyProblem(eval.Judge.Config, config.SlimPolicy(obj))
			if problem.Reason == feedback.InvalidPolicy {
				return fmt.Errorf("%s %s: %s", config.PolicyKind, obj.GetName(), problem.Message)
			}
		}
		o.snap.AddRules(eval, obj, "")
	}
	for _, obj := range proposals {
		if why := eval.Rules.In(obj.GetNamespace()).Excess(); why != "" {
			return errors.New(why)
		}
	}
	return nil
}

// proposedRules lists the rules that are being tried.
func (o *planOptions) proposedRules(cfg *config.Config, proposals []*unstructured.Unstructured) (rules []triedRule) {
	if o.conn.ConfigFile != "" {
		for _, r := range cfg.Rules() {
			rules = append(rules, triedRule{Rule: r})
		}
	}
	for _, obj := range proposals {
		if source, _ := team.SourceOf(obj.GroupVersionKind().GroupKind()); source.IsPolicies() {
			for _, r := range config.SlimPolicy(obj).Rules {
				rules = append(rules, triedRule{r, obj.GetNamespace()})
			}
		}
	}
	return rules
}
