package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/words"
	"github.com/ttlgc/ttlgc/informers"
)

// traces are the namespaces that have signs of a daemon.
type traces struct {
	statuses []string
	daemons  []string // These have a Deployment, or a Lease that was renewed of late.
	unseen   error
}

// DoubtAbsence is for a config whose ConfigMap is not found, since the daemon may be in another namespace or have its config in a file.
// It says what it found and how to repeat the command, or returns "" if ttlgc is surely not installed.
func (c *Connection) DoubtAbsence(ctx context.Context, command string) string {
	var found traces
	look := func(query informers.Query, into *[]string, counts func(metav1.Object) bool) {
		_, err := c.Client.List(ctx, query, func(obj metav1.Object) {
			if counts == nil || counts(obj) {
				*into = append(*into, obj.GetNamespace())
			}
		})
		found.unseen = errors.Join(found.unseen, err)
	}
	look(informers.Query{Resource: informers.ConfigMaps(), FieldSelector: "metadata.name=" + status.ConfigMapName}, &found.statuses, nil)
	deployments := informers.NamespacedResource("deployments.apps", "v1", "Deployment")
	look(informers.Query{Resource: deployments, LabelSelector: "app.kubernetes.io/name=ttlgc"}, &found.daemons, nil)
	leases := informers.Query{Resource: informers.Leases(), FieldSelector: "metadata.name=ttlgc"}
	look(leases, &found.daemons, func(lease metav1.Object) bool {
		text, _, _ := unstructured.NestedString(kinds.Content(lease), "spec", "renewTime")
		renewed, _ := time.Parse(time.RFC3339, text)
		return c.Now.Sub(renewed) < 5*time.Minute // A Lease outlives an uninstall.
	})
	return found.explain(c.ConfigMap, command)
}

// explain takes the value of --config-map.
func (t traces) explain(named, command string) string {
	configMap := cmp.Or(named, defaultConfigMap)
	tried, _, _ := strings.Cut(configMap, "/")
	var commands []string
	for _, namespace := range t.statuses {
		if usual := namespace + "/ttlgc"; usual != configMap {
			commands = append(commands, "  kubectl ttl "+command+" --config-map "+words.ShellWord(usual))
		}
	}
	switch {
	case len(commands) > 0:
		return fmt.Sprintf("ttlgc seems to be installed elsewhere. Try:\n%s", strings.Join(commands, "\n"))
	case len(t.daemons) > 0:
		return fmt.Sprintf("ttlgc is installed in %s. If its config is in another ConfigMap, name that with --config-map; "+
			"with its config in a file, it reports no status",
			strings.Join(slices.Compact(slices.Sorted(slices.Values(t.daemons))), ", "))
	case len(t.statuses) > 0:
		return fmt.Sprintf("ConfigMap %s is there, so ttlgc is or was installed. Name its config with --config-map, "+
			"or restore that with `helm upgrade --install`", status.ConfigMapName)
	case t.unseen != nil:
		return fmt.Sprintf("ttlgc has no config in %s, and the other namespaces could not be searched. "+
			"If it is in one of them, add --config-map NAMESPACE/ttlgc", tried)
	}
	return ""
}
