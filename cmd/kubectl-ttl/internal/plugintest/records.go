package plugintest

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/archivetest"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// Store is an archive in a temporary folder, for commands that run without a cluster.
type Store struct {
	URL      string
	Contents draft.Contents
	// Logs has what containers print, by their Pods' names. Any other prints "POD/CONTAINER#ATTEMPT".
	Logs   map[string]string
	Events []record.Event

	t     *testing.T
	saved int
}

// NewStore returns an empty one.
func NewStore(t *testing.T) *Store {
	t.Helper()
	return &Store{URL: "file://" + t.TempDir(), Contents: draft.Contents{Logs: true, LogBytes: 1 << 20}, t: t}
}

var moment = regexp.MustCompile(`\bT(\d+)\b`)

// Object reads a manifest in YAML, where T5 is five seconds into the day of Now. Its name is its UID, unless it has one.
// A field "owner" names its owner's UID.
func Object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	text = moment.ReplaceAllStringFunc(strings.ReplaceAll(text, "\t", " "), func(word string) string {
		seconds, _ := strconv.Atoi(word[1:])
		return `"` + Now().Truncate(24*time.Hour).Add(time.Duration(seconds)*time.Second).Format(time.RFC3339) + `"`
	})
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	if obj.GetUID() == "" {
		obj.SetUID(types.UID(obj.GetName()))
	}
	if owner, found := obj.Object["owner"].(string); found {
		obj.SetOwnerReferences([]metav1.OwnerReference{{UID: types.UID(owner), Controller: new(true)}})
		delete(obj.Object, "owner")
	}
	return obj
}

// Save writes the record of a run in ci, which finishes a minute after the last. It takes manifests as Object does, the run's first.
// A descendant without an owner is the run's.
func (s *Store) Save(outcome string, manifests ...string) {
	s.t.Helper()
	var d *draft.Draft
	var run *unstructured.Unstructured
	s.saved++
	for _, manifest := range manifests {
		obj := Object(s.t, manifest)
		plural, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
		resource := plural.GroupResource().String()
		if obj.SetNamespace("ci"); run == nil {
			run, d = obj, draft.New(record.Identity{
				Resource: resource, Namespace: "ci", NamespaceUID: "ci", Name: obj.GetName(), UID: string(obj.GetUID()), Outcome: outcome,
				FinishedAt: Now().Add(time.Duration(s.saved-60) * time.Minute),
			}, s.Contents, Now())
			defer d.Discard()
		} else if len(obj.GetOwnerReferences()) == 0 {
			obj.SetOwnerReferences([]metav1.OwnerReference{{UID: run.GetUID()}})
		}
		for _, c := range d.AddObject(resource, obj, true) {
			if text, given := s.Logs[c.Pod]; given && text != "" {
				archivetest.AddLog(d, c, []byte(text))
			} else if !given && !c.NeverRan() {
				archivetest.AddLog(d, c, fmt.Appendf(nil, "%s/%s#%d\n", c.Pod, c.Name, c.Attempt))
			}
		}
	}
	d.AddEvents(s.Events)
	store, err := archive.Open(s.URL)
	if err == nil {
		_, err = store.Save(s.t.Context(), d)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

// Run runs one of a family's commands on the store. Its kubeconfig does not exist, so it connects to nothing.
func (s *Store) Run(family func(*cli.Streams, *cluster.Connection) []*cobra.Command, line string) (string, error) {
	var out strings.Builder
	streams, root := cli.NewStreams(nil, &out, &out), &cobra.Command{SilenceErrors: true, SilenceUsage: true}
	conn := cluster.NewConnection(streams, "test")
	conn.Now = Now()
	conn.AddFlags(root)
	root.AddCommand(family(streams, conn)...)
	words := strings.Fields(line)
	flags := []string{"-n=ci", "--archive=" + s.URL, "--kubeconfig=" + filepath.Join(s.t.TempDir(), "none")}
	root.SetArgs(slices.Concat(words[:1], flags, words[1:]))
	err := root.ExecuteContext(s.t.Context())
	return out.String(), err
}

// Says checks that a text has each part in that order, and none of those that start with a !.
func Says(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if unwanted, isUnwanted := strings.CutPrefix(part, "!"); isUnwanted {
			if strings.Contains(text, unwanted) {
				t.Errorf("%q is in:\n%s", unwanted, text)
			}
		} else if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing, or out of order, in:\n%s", part, text)
		}
	}
}
