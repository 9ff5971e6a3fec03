package snapshot

import (
	"context"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

const (
	pruneAnnotationPrefix = "operator.tekton.dev/prune."
	tektonConfigResource  = "tektonconfigs.operator.tekton.dev"
	tektonConfigName      = "config" // Tekton's operator accepts no other.
)

// tektonOperator is how much is known of Tekton's operator.
type tektonOperator int

const (
	operatorNotAsked   tektonOperator = iota // as with files
	operatorAbsent                           // or it has no TektonConfig
	operatorUnreadable                       // It may be installed, but its TektonConfig could not be read.
	operatorRead
)

// tektonConfig is the part of a TektonConfig that turns the two pruners on.
type tektonConfig struct {
	Spec struct {
		Scheduled struct {
			Disabled  bool     `json:"disabled"`
			Schedule  string   `json:"schedule"`
			Resources []string `json:"resources"`
		} `json:"pruner"`
		OnEvents struct {
			Disabled *bool `json:"disabled"` // It is off unless this is false.
		} `json:"tektonpruner"`
	} `json:"spec"`
}

// pruners is what the cluster shows of Tekton's pruners, beside their marks on runs.
type pruners struct {
	operator    tektonOperator
	config      tektonConfig
	byNamespace map[string]map[string]string // It has the scheduled pruner's annotations.
}

func (p *pruners) addNamespace(obj metav1.Object) {
	annotations := maps.Clone(obj.GetAnnotations())
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !strings.HasPrefix(key, pruneAnnotationPrefix) })
	if len(annotations) > 0 {
		p.byNamespace[obj.GetName()] = annotations
	}
}

// readPruners asks for the TektonConfig once, and only for the sake of Tekton's runs.
func (s *Snapshot) readPruners(ctx context.Context, subjects []*Subject) {
	p := s.pruners
	if p.operator != operatorNotAsked ||
		!slices.ContainsFunc(subjects, func(one *Subject) bool { return slim.IsTektonRun(one.Object.Resource()) }) {
		return
	}
	p.operator = operatorUnreadable
	api, served, err := s.conn.FindResource(ctx, tektonConfigResource)
	if !served {
		if err == nil {
			p.operator = operatorAbsent
		}
		return
	}
	obj, err := s.conn.Client.GetWhole(ctx, api, "", tektonConfigName)
	switch {
	case apierrors.IsNotFound(err):
		p.operator = operatorAbsent
	case err == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &p.config) == nil:
		p.operator = operatorRead
	}
}

// IsPruned reports whether the scheduled pruner of Tekton's operator is known to cover an object.
func (s *Snapshot) IsPruned(object *slim.Object) bool {
	covering := s.pruners.covering(object)
	return covering.Scheduled && !covering.Unsure
}

func (p *pruners) covering(object *slim.Object) verdict.Pruners {
	if !slim.IsTektonRun(object.Resource()) {
		return verdict.Pruners{}
	}
	off := p.config.Spec.OnEvents.Disabled
	return verdict.Pruners{
		Scheduled: p.schedules(object.Resource(), object.Namespace()), OnEvents: off != nil && !*off, Unsure: p.operator != operatorRead,
	}
}

// schedules follows the operator, in which a Namespace's annotations come before the TektonConfig.
func (p *pruners) schedules(resource, namespace string) bool {
	annotations, config := p.byNamespace[namespace], p.config.Spec.Scheduled
	plain := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	switch {
	case p.operator == operatorAbsent, p.operator == operatorNotAsked && len(annotations) == 0, config.Disabled,
		p.operator == operatorRead && config.Schedule == "" && plain(annotations[pruneAnnotationPrefix+"schedule"]) == "",
		plain(annotations[verdict.SkipPruningAnnotation]) == "true",
		strings.HasPrefix(namespace, "kube-"), strings.HasPrefix(namespace, "openshift-"):
		return false
	}
	pruned := config.Resources
	if listed := plain(annotations[pruneAnnotationPrefix+"resources"]); listed != "" {
		pruned = strings.Split(listed, ",")
	}
	if len(pruned) == 0 {
		return resource == kinds.PipelineRunResource
	}
	names := []string{"pipelinerun", "pipelineruns", "pr"}
	if resource == kinds.TaskRunResource {
		names = []string{"taskrun", "taskruns", "tr"}
	}
	return slices.ContainsFunc(pruned, func(name string) bool { return slices.Contains(names, plain(name)) })
}
