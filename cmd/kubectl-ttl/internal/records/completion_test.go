package records_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
)

func TestAShellIsOfferedOnlyNames(t *testing.T) {
	s := plugintest.NewStore(t)
	for i, name := range []string{"nightly", "$(date)", "a\nb"} {
		s.Save("failed", fmt.Sprintf(`{apiVersion: batch/v1, kind: Job,
			metadata: {name: j%d, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: %q}]}}`, i, name))
	}
	var offers []string
	_, err := s.Run(func(streams *cli.Streams, conn *cluster.Connection) []*cobra.Command {
		cmd := &cobra.Command{Use: "complete", Run: func(cmd *cobra.Command, _ []string) {
			offers, _ = cmd.ValidArgsFunction(cmd, nil, "cronjob/")
		}}
		records.NewReader(streams, conn).AddFlags(cmd)
		return []*cobra.Command{cmd}
	}, "complete")
	if err != nil || !slices.Equal(offers, []string{"cronjob/nightly"}) {
		t.Errorf("got %q, %v", offers, err)
	}
}
