package archive

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// testConventions needs the archive's API, and a daemon that saves every Job.
func testConventions(e *harness.Env, s harness.Store) {
	e.Namespace("team-tools", "")
	applied := e.Create(workload.Job("applied").In("team-tools").TTL("0").Label("tier", "1").Label("kapp.k14s.io/app", "7"))
	e.Gone(applied, e.Create(workload.Job("plain").In("team-tools").TTL("0").Label("tier", "2")))
	selects := func(flags string, want ...string) {
		e.T.Helper()
		names := strings.Fields(e.Kubectl("get records -o=jsonpath={.items[*].spec.name} " + flags).Out)
		e.Equal(strings.Join(want, " "), strings.Join(slices.Sorted(slices.Values(names)), " "))
	}
	selects("-A -l tier", "applied", "plain")
	selects("-A -l tier>1 --chunk-size=0", "plain")
	selects("-A -l kapp.k14s.io/app=7")
	selects("-n team-tools -l !kapp.k14s.io/app", "applied", "plain")
	selects("-A --field-selector=metadata.namespace=team-tools", "applied", "plain")
	selects("-A -l tier --field-selector=metadata.namespace!=team-tools")
	selects("-n never-was")
	e.Try("ttl history -n never-was").Fails(1, "there is no Namespace never-was")
	e.Contains(e.Kubectl("get records -A -l kapp.k14s.io/app=7").ErrOut, "kubectl ttl history -l")
	table := e.Kubectl("get records -n team-tools --show-labels --chunk-size=0").Out
	e.Contains(table, "tier=1", "tier=2")
	e.Equal(false, strings.Contains(table, "kapp"))
	for selector, want := range map[string]string{"kapp.k14s.io/app=7": "applied", "!kapp.k14s.io/app": "plain"} {
		e.Equal([]string{want}, harness.ArchivedNames(e, "-n team-tools -l "+selector))
		e.Equal([]string{want}, harness.ArchivedNames(e, "-n team-tools -l "+selector, "--archive="+s.URL))
	}

	client, err := metadata.NewForConfig(e.Cluster.Admin)
	e.Must(err)
	records := client.Resource(schema.GroupVersionResource{Group: "archive.ttlgc.dev", Version: "v1", Resource: "records"})
	listed, err := records.Namespace("team-tools").List(e.Ctx, metav1.ListOptions{LabelSelector: "tier=1"})
	e.Must(err)
	e.Equal(1, len(listed.Items))
	one, err := records.Namespace("team-tools").Get(e.Ctx, listed.Items[0].Name, metav1.GetOptions{})
	e.Must(err)
	e.Equal(listed.Items[0].ObjectMeta, one.ObjectMeta)
	e.Equal(true, one.UID != "" && one.UID != applied.GetUID())
	selects("-A --field-selector=metadata.name="+one.Name, "applied")
	selects("-n team-tools --field-selector=metadata.name!="+one.Name, "plain")
	e.Equal("", e.Kubectl("api-resources --api-group=archive.ttlgc.dev --verbs=delete -o name").Out)

	for _, output := range []string{"plaintext", "plaintext-openapiv2"} {
		e.Eventually("records are explained in "+output, func() bool {
			return strings.Contains(e.Try("explain records.spec.scheduler --output="+output).Out, "The CronJob or other scheduler")
		})
		e.Contains(e.Kubectl("explain records --recursive --output="+output).Out, "servedBytes", "manifest")
	}
	var merged struct{ Definitions map[string]any }
	e.Must(json.Unmarshal([]byte(e.Kubectl("get --raw /openapi/v2").Out), &merged))
	maps.DeleteFunc(merged.Definitions, func(name string, _ any) bool {
		return !strings.HasSuffix(name, "_v2") && !strings.Contains(name, "ttlgc.archive")
	})
	e.Equal([]string{"dev.ttlgc.archive.v1.Record", "dev.ttlgc.archive.v1.RecordList"}, slices.Sorted(maps.Keys(merged.Definitions)))
}
