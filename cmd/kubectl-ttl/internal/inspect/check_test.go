package inspect

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
)

func TestCheckMissesANamespaceOnlyAmongAll(t *testing.T) {
	const own = "default kube-system kube-public kube-node-lease "
	for names, missing := range map[string]bool{"": false, "ttlgc-system default": false, own + "prod": true, own + "prd-1": false} {
		text := `{apiVersion: v1, kind: ConfigMap, metadata: {name: ttlgc},
  data: {config.yaml: "{apiVersion: ttlgc.dev/v1, kind: Config, excludeNamespaces: [prd-*]}"}}`
		for name := range strings.FieldsSeq(names) {
			text += fmt.Sprintf("\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", name)
		}
		var warnings strings.Builder
		streams := cli.NewStreams(strings.NewReader(text), io.Discard, &warnings)
		o := checkOptions{streams: streams, conn: cluster.NewConnection(streams, "test"), strict: true}
		if err := o.run(t.Context(), "-"); (err != nil) != missing || strings.Contains(warnings.String(), "has prd-*") != missing {
			t.Errorf("with the Namespaces %q: %v, and the warnings %q", names, err, &warnings)
		}
	}
}
