package status

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func configMapWith(t *testing.T, data Data) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	if err := unstructured.SetNestedStringMap(obj.Object, data, "data"); err != nil {
		t.Fatal(err)
	}
	return obj
}

// released has every key that released daemons write. Clusters hold such data, so it must never be changed.
func released() Data {
	return Data{
		"daemon.json": `{"version": "v1", "lease": "ttlgc-system/ttlgc", "heartbeat": "2030-01-01T12:00:00Z", "namespaces": ["ci"],
			"dryRunFlag": true, "dryRun": true, "pauses": ["why"], "configHash": "cefed5aff82f0e673", "configError": "line 3",
			"notReady": ["rayjobs.ray.io"], "forbidden": ["scaledjobs.keda.sh"], "archive": true, "archiveFailing": true,
			"inGrace": 7, "namespacesInGrace": 2, "graceEnds": "2030-01-02T12:00:00Z"}`,
		"history.json": `{"config": {"digest": "cefed5aff82f0e673", "at": 1893499200}, "labelKeys": ["team"],
			"namespaces": {"4e1928f56dedc2ca": {"digest": "6c153a791b71498f", "at": 1893499260, "premature": 1893599999}},
			"rest": {"digest": "0f0e0d0c0b0a0908", "at": 1893499320}}`,
		"config.yaml": "apiVersion: ttlgc.dev/v1\nkind: Config\n",
	}
}

func TestAReleasedStatusOpens(t *testing.T) {
	got, err := Parse(configMapWith(t, released()))
	if err != nil {
		t.Fatal(err)
	}
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	want := &Daemon{
		Version: "v1", Lease: "ttlgc-system/ttlgc", Heartbeat: noon, Namespaces: []string{"ci"}, DryRunFlag: true, DryRun: true,
		Pauses: []string{"why"}, ConfigHash: "cefed5aff82f0e673", ConfigError: "line 3", NotReady: []string{"rayjobs.ray.io"},
		Forbidden: []string{"scaledjobs.keda.sh"}, Archive: true, ArchiveFailing: true,
		InGrace: 7, NamespacesInGrace: 2, GraceEnds: noon.Add(24 * time.Hour),
	}
	if diff := cmp.Diff(want, got.Daemon); diff != "" {
		t.Error(diff)
	}
	if got.ChangeLog.Config.At != noon.Unix() || string(got.LastGoodConfig) != released()["config.yaml"] {
		t.Errorf("got %+v", got)
	}
}

// An older plugin, or a daemon after a rollback, reads what this one writes.
func TestTheStoredFormStaysAsItIs(t *testing.T) {
	parsed, _ := Parse(configMapWith(t, released()))
	got, err := parsed.Data()
	if err != nil {
		t.Fatal(err)
	}
	want := released()
	for _, key := range []string{"daemon.json", "history.json"} {
		var compact bytes.Buffer
		if err := json.Compact(&compact, []byte(want[key])); err != nil {
			t.Fatal(err)
		}
		want[key] = compact.String()
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheChartsEmptyConfigMapIsNoError(t *testing.T) {
	if got, err := Parse(&unstructured.Unstructured{}); err != nil || got.Daemon != nil || !got.ChangeLog.Empty() {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestNothingOfADamagedStatusIsUsed(t *testing.T) {
	for _, key := range []string{"daemon.json", "history.json"} {
		data := released()
		data[key] = data[key][:40]
		got, err := Parse(configMapWith(t, data))
		if err == nil || !strings.Contains(err.Error(), key) || got.Daemon != nil || !got.ChangeLog.Empty() || got.LastGoodConfig != nil {
			t.Errorf("%s: got %+v, %v", key, got, err)
		}
	}
}

func TestAConfigThatIsTooLargeClearsTheStoredOne(t *testing.T) {
	for size, want := range map[int]int{largestConfig: largestConfig, largestConfig + 1: 0} {
		data, err := Status{LastGoodConfig: bytes.Repeat([]byte("#"), size)}.Data()
		if text, patched := data["config.yaml"]; err != nil || !patched || len(text) != want {
			t.Errorf("of %d bytes, %d are stored (%t, %v)", size, len(text), patched, err)
		}
	}
}
