// Package plugintest makes subjects for the unit tests of the commands, which cover what a command works out by itself.
// The e2e module runs every command against an API server.
package plugintest

import (
	"fmt"
	"io"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Now is the time as of which a Fixture judges.
func Now() time.Time { return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC) }

// Fixture is a run of the plugin that has no cluster, and has read one Namespace, ci.
type Fixture struct {
	Streams  *cli.Streams
	Conn     *cluster.Connection
	Snapshot *snapshot.Snapshot
	Eval     *snapshot.Evaluator
	t        *testing.T
}

// New takes the YAML of a config, without its apiVersion and kind.
func New(t *testing.T, body string) *Fixture {
	t.Helper()
	cfg, err := config.Load([]byte("apiVersion: ttlgc.dev/v1\nkind: Config\n" + body))
	if err != nil {
		t.Fatal(err)
	}
	streams := cli.NewStreams(nil, io.Discard, io.Discard)
	conn := cluster.NewConnection(streams, "test")
	conn.Now, conn.Served = Now(), &informers.Served{}
	snap := snapshot.New(streams, conn)
	snap.Namespaces["ci"] = &team.Namespace{}
	return &Fixture{Streams: streams, Conn: conn, Snapshot: snap, Eval: snap.NewEvaluator(verdict.NewJudge(cfg)), t: t}
}

// Job returns a Job in ci that ended an hour ago with that condition, or with "" is running. The metadata is YAML.
func (f *Fixture) Job(name, condition, metadata string) cluster.Fetched {
	f.t.Helper()
	obj := &unstructured.Unstructured{}
	text := fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {%s},
		status: {conditions: [{type: %q, status: "True", lastTransitionTime: "2030-01-01T11:00:00Z"}]}}`, metadata, condition)
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		f.t.Fatal(err)
	}
	obj.SetName(name)
	obj.SetUID(types.UID(name))
	obj.SetNamespace("ci")
	jobs := cluster.ServedKind{Definition: f.Eval.Judge.Kinds()[0], API: informers.NamespacedResource("jobs.batch", "v1", "Job")}
	return cluster.Target{ServedKind: jobs}.NarrowTo(obj)
}

// Subjects reduces objects, and ranks them among each other.
func (f *Fixture) Subjects(objects ...cluster.Fetched) (subjects []*snapshot.Subject) {
	for _, one := range objects {
		subjects = append(subjects, f.Eval.Reduce(one.ServedKind, one.Object, true))
	}
	f.Eval.Rank(subjects, f.Snapshot.Namespaces)
	return subjects
}

// TTL returns the metadata of an object with that TTL.
func TTL(value string) string { return fmt.Sprintf("annotations: {ttlgc.dev/ttl: %q}", value) }
