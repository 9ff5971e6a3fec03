package migrate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
)

// runKind is one of the two kinds that Tekton's pruners delete.
type runKind struct {
	resource  string
	nameLabel string // It names the Pipeline or the Task.
	// namesParent is true of a run that refers to a Pipeline or a Task in its namespace. Other runs have nameLabel too.
	namesParent string
}

func runKinds() [2]runKind {
	return [2]runKind{
		{"pipelineruns", "tekton.dev/pipeline", `self.spec.?pipelineRef.?name.hasValue()`},
		{"taskruns", "tekton.dev/task", `self.spec.?taskRef.?name.hasValue() && self.spec.taskRef.?kind.orValue("Task") == "Task"`},
	}
}

// allRuns returns a rule for both kinds that has no TTL yet.
func allRuns(name string, namespaces ...string) rule {
	both := runKinds()
	return rule{Name: name, Resources: []string{both[0].resource, both[1].resource}, Namespaces: namespaces}
}

func keepRuns(name, comment string, namespaces ...string) rule {
	r := allRuns(name, namespaces...)
	r.TTL, r.comments = never, []string{comment}
	return r
}

func checkNamespaceName(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%.64q is no name of a namespace", name)
	}
	return nil
}
