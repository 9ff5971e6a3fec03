package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/team"
)

// readProposals returns the policies and schedulers in the files of -f, each with the namespace that kubectl apply would give it.
func (c *planCommand) readProposals() ([]*unstructured.Unstructured, error) {
	if len(c.files) == 0 {
		return nil, nil
	}
	if c.configFile == "-" && slices.Contains(c.files, "-") {
		return nil, errors.New("only one of --config and -f can read standard input")
	}
	objects, err := c.readObjects(c.files)
	if err != nil {
		return nil, err
	}
	namespace, explicit, err := c.kube.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(obj *unstructured.Unstructured) bool {
		kind := obj.GroupVersionKind().GroupKind()
		return !isPolicy(kind) && kinds.SchedulerOf(kind) == nil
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
		return nil, fmt.Errorf("%s has no RetentionPolicy, CronJob or the like; a config goes with --config", strings.Join(c.files, ", "))
	}
	return objects, nil
}

// scopes are the namespaces to look in, where "" stands for all.
func (c *planCommand) scopes(proposals []*unstructured.Unstructured) (namespaces []string) {
	switch {
	case c.allNamespaces:
		return []string{""}
	case c.configFile != "":
		return []string{*c.kube.Namespace}
	}
	for _, obj := range proposals {
		namespaces = append(namespaces, obj.GetNamespace())
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// propose gives a judge its own settings, with the proposals among them. It fails for a policy that would be invalid.
func (c *planCommand) propose(j *judge, proposals []*unstructured.Unstructured) error {
	j.settings = j.settings.clone()
	for _, obj := range proposals {
		kind := obj.GroupVersionKind().GroupKind()
		if !isPolicy(kind) {
			if live := j.settings.in(obj.GetNamespace()).Scheduler(team.SchedulerRef{Kind: kinds.SchedulerOf(kind),
				Name: obj.GetName()}); live != nil {
				obj.SetUID(live.UID) // by which its runs know it
			}
		} else if problem, _ := feedback.PolicyProblem(j.config.Config, config.SlimPolicy(obj)); problem.Reason == feedback.InvalidPolicy {
			return fmt.Errorf("%s %s: %s", config.PolicyKind, obj.GetName(), problem.Message)
		}
		c.putSetting(j, obj, "")
	}
	for _, obj := range proposals {
		if why := j.settings.in(obj.GetNamespace()).Excess(); why != "" {
			return errors.New(why)
		}
	}
	return nil
}

// proposedRules names the rules that are being tried, as verdicts do.
func (c *planCommand) proposedRules(j *judge, proposals []*unstructured.Unstructured) []string {
	names := []string{}
	if c.configFile != "" {
		names = append(names, j.config.RuleNames()...)
	}
	for _, obj := range proposals {
		if isPolicy(obj.GroupVersionKind().GroupKind()) {
			names = append(names, config.SlimPolicy(obj).RuleNames()...)
		}
	}
	return names
}
