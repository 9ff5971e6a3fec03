package forget

import (
	"fmt"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
)

func job(name, labels string) string {
	return fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: %s, labels: {%s}}}", name, labels)
}

func pod(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}}", name)
}

// A Job with a second owner is in its JobSet's record too, and its orphaned Pod has a record of its own.
func TestEachWayOfNamingARunTakesTheOtherRecordsWithItsLogs(t *testing.T) {
	for _, named := range []string{"job/step", "job/st*", "-l leak=yes", "job --uid step"} {
		s := plugintest.NewStore(t)
		s.Save("failed", pod("step-a"))
		s.Save("failed", pod("step-stranger"))
		s.Save("failed", job("step", "leak: 'yes'"), pod("step-a"), pod("step-b"))
		s.Save("failed", "{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: set}}", job("step", ""), pod("step-a"))
		out, err := s.Run(Commands, "forget --yes --force "+named)
		if err != nil {
			t.Fatalf("%s: %v\n%s", named, err, out)
		}
		plugintest.Says(t, out, "(UID step-a) forgotten", "(UID set) forgotten", "(UID step) forgotten", "!stranger")
	}
}

func TestItSaysWhatItHasNotLookedFor(t *testing.T) {
	s := plugintest.NewStore(t)
	s.Save("failed", job("etl", ""))
	out, _ := s.Run(Commands, "forget --yes --force job/etl --outcome failed")
	plugintest.Says(t, out, "forgotten", "no record yet was not looked for")
	_, err := s.Run(Commands, "forget --yes --force pod/gone")
	plugintest.Says(t, fmt.Sprint(err), "no record of it", "has not finished")
}
