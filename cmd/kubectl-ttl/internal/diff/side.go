package diff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/archive/tasks"
	"github.com/ttlgc/ttlgc/gc/marks"
)

// side is what is compared of one run. Its Pods are merged by their role, so its size follows what is distinct in them.
type side struct {
	run   *record.Run
	names *names
	tree  tasks.Tree
	parts map[part]*facts
	roles map[string]*role
	// configs has the ConfigMaps and Secrets that its Pods read.
	configs map[string]bool
}

// part names some objects of a run, or a piece of its own manifest.
type part struct {
	layer      layer
	role, kind string
}

// layer is how far a part is from what the user wrote.
type layer int

const (
	written  layer = iota
	resolved       // These are the templates that the spec refers to, as the operator found them.
	inputs         // These are the parameters of a Workflow's steps.
	children
	pods
)

// role is how the Pods of one role fared.
type role struct {
	pods       map[string]*span // It is by UID and name.
	nodes      map[string]bool
	containers map[string]*container
}

type span struct{ from, to time.Time }

type container struct {
	digests map[string]bool
	images  map[string]bool
	ends    map[string]int
}

func readSide(ctx context.Context, source records.Source, run *record.Run, names *names) (*side, error) {
	s := &side{run: run, names: names, parts: map[part]*facts{}, roles: map[string]*role{}, configs: map[string]bool{}}
	if err := records.EachObject(ctx, source, run, s.addObject); err != nil {
		return nil, fmt.Errorf("reading the manifests of %s: %w", records.Name(run), err)
	}
	byName := map[string]*tasks.Member{}
	for _, m := range s.tree.Members {
		if m.Pod != nil {
			byName[m.Name] = m
		}
		if len(m.Parameters) > 0 {
			into := s.begin(part{layer: inputs, role: m.Role})
			for name, value := range m.Parameters {
				into.addText("parameter "+name, "parameters["+name+"].value", "", value)
			}
		}
	}
	for _, c := range run.Containers {
		// Without its manifest a Pod has no known role. The record has a gap that says so.
		if pod := cmp.Or(s.tree.ByUID(c.PodUID), byName[c.Pod]); pod != nil {
			s.role(pod.Role).addAttempt(c)
		}
	}
	return s, nil
}

// begin starts another object of a part.
func (s *side) begin(p part) flattener {
	if s.parts[p] == nil {
		s.parts[p] = &facts{byPath: map[string]*fact{}}
	}
	s.parts[p].objects++
	return flattener{s.parts[p], s.names, p.layer != written}
}

func (s *side) addObject(resource string, manifest map[string]any) {
	isRun, m := len(s.tree.Members) == 0, s.tree.Add(resource, manifest)
	spec, _ := manifest["spec"].(map[string]any)
	status, _ := manifest["status"].(map[string]any)
	obj := unstructured.Unstructured{Object: manifest}
	if m.Pod != nil {
		s.role(m.Role).addImages(spec, status)
		s.addConfigs("", spec)
		delete(spec, "nodeName")
		delete(spec, "ephemeralContainers")
	}
	switch {
	case isRun:
		s.addRun(manifest, spec, status)
	case m.Pod != nil:
		labels := obj.GetLabels()
		tidyPod(spec, labels["workflows.argoproj.io/workflow"] != "", labels["tekton.dev/taskRun"] != "")
		s.begin(part{pods, m.Role, m.Kind}).walk("", "", "", spec)
	default:
		into := s.begin(part{children, m.Role, m.Kind})
		templates := templatesIn(spec, status)
		into.walk("", "", "", spec)
		into.walk("", "", "", templates)
	}
}

func (s *side) addRun(manifest, spec, status map[string]any) {
	s.begin(part{layer: resolved}).walk("", "", "", templatesIn(spec, status))
	metadata, _ := manifest["metadata"].(map[string]any)
	own := maps.Clone(manifest)
	own["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}
	delete(own, "status")
	// While ttlgc has parked a kind's own TTL, the annotation has the value.
	if parked, found, _ := unstructured.NestedString(metadata, "annotations", marks.ParkedTTLAnnotation); found && spec != nil {
		spec["ttlSecondsAfterFinished"] = parked
	}
	s.begin(part{layer: written}).walk("", "", "", own)
}

// addConfigs looks through a Pod's spec. It takes the name of the field that has the value.
func (s *side) addConfigs(field string, value any) {
	elements, _ := value.([]any)
	for _, element := range elements {
		s.addConfigs(field, element)
	}
	fields, _ := value.(map[string]any)
	name, _ := fields["name"].(string)
	if secret, found := fields["secretName"].(string); found {
		name = secret
	}
	switch {
	case tokenVolume.MatchString(name), plumbing.MatchString(name), generatedName.MatchString(name):
		return
	case name == "":
	case strings.HasPrefix(field, "configMap"):
		s.configs["ConfigMap "+name] = true
	case strings.HasPrefix(field, "secret"):
		s.configs["Secret "+name] = true
	}
	for key, inner := range fields {
		s.addConfigs(key, inner)
	}
}

// templatesIn gives what Tekton and Argo have copied into a status from the objects that the spec refers to.
func templatesIn(spec, status map[string]any) map[string]any {
	found := map[string]any{}
	for _, field := range []string{"pipelineSpec", "taskSpec", "storedTemplates", "storedWorkflowTemplateSpec"} {
		if spec[field] == nil {
			found[field] = status[field]
		}
	}
	return found
}

func (s *side) role(name string) *role {
	if s.roles[name] == nil {
		s.roles[name] = &role{pods: map[string]*span{}, nodes: map[string]bool{}, containers: map[string]*container{}}
	}
	return s.roles[name]
}

func (r *role) container(name string) *container {
	if r.containers[name] == nil {
		r.containers[name] = &container{digests: map[string]bool{}, images: map[string]bool{}, ends: map[string]int{}}
	}
	return r.containers[name]
}

func (r *role) addImages(spec, status map[string]any) {
	for _, c := range containersOf(spec, "initContainers", "containers") {
		r.container(textOf(c["name"])).images[textOf(c["image"])] = true
	}
	for _, c := range containersOf(status, "initContainerStatuses", "containerStatuses") {
		// What comes before the digest is the registry, which can be a mirror on one Node.
		if id := textOf(c["imageID"]); strings.Contains(id, "sha256:") {
			r.container(textOf(c["name"])).digests[id[strings.LastIndex(id, "sha256:"):]] = true
		}
	}
}

const endedWell = "exit 0"

func (r *role) addAttempt(c record.Container) {
	pod := r.pods[c.PodUID+c.Pod]
	if pod == nil {
		pod = &span{}
		r.pods[c.PodUID+c.Pod] = pod
	}
	if pod.from.IsZero() || !c.StartedAt.IsZero() && c.StartedAt.Before(pod.from) {
		pod.from = c.StartedAt
	}
	if c.FinishedAt.After(pod.to) {
		pod.to = c.FinishedAt
	}
	if c.Node != "" {
		r.nodes[c.Node] = true
	}
	end, why := "no exit code", cmp.Or(c.PodReason, c.Reason)
	if c.ExitCode != nil {
		end = fmt.Sprint("exit ", *c.ExitCode)
	} else if c.NeverRan() {
		end = "never started"
	}
	if why != "" && why != "Completed" && why != "Error" {
		end += " (" + why + ")"
	}
	r.container(c.Name).ends[end]++
}

// longest is how long the slowest Pod ran. It is negative if no Pod has both a start and an end.
func (r *role) longest() time.Duration {
	longest := time.Duration(-1)
	for _, pod := range r.pods {
		if !pod.from.IsZero() && !pod.to.IsZero() {
			longest = max(longest, pod.to.Sub(pod.from))
		}
	}
	return longest
}
