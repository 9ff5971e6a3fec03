package record

import "testing"

func TestTheCauseTellsNothingOfHiddenKinds(t *testing.T) {
	for hidden, want := range map[string]string{"none": "TaskRunTimeout", "taskruns.tekton.dev": "exit 3, Error", "pods": "Failed"} {
		run := Run{Record: Record{
			Identity: Identity{Outcome: "failed"}, Reason: "Failed", FirstFailure: "TaskRunTimeout",
			Objects:    []Object{{Resource: "pipelineruns.tekton.dev"}, {Resource: "taskruns.tekton.dev"}, {Resource: "pods"}},
			Containers: []Container{{Pod: "p", Name: "main", ExitCode: new(int32(3)), Reason: "Error"}},
		}}
		run.Restrict(func(resource string) bool { return resource != hidden })
		if run.Cause != want || hidden != "none" && run.FirstFailure != "" {
			t.Errorf("without %s, the cause is %q and the first failure %q; want the cause %q", hidden, run.Cause, run.FirstFailure, want)
		}
	}
}
