package verdict

import (
	"slices"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

func TestOptionalKindsAreWatchedOnlyOnceNamed(t *testing.T) {
	const own = "kinds: [{resource: builds.example.com, kind: Build, succeeded: 'true', finishedAt: lastWrite()}]\n"
	// Each config gives the watched kinds that are not built in, or an error.
	for cfg, want := range map[string]string{
		``:                                     "",
		`resources: ["*"]`:                     "",
		`rules: [{resources: ["*"], ttl: 1h}]`: "",
		`rules: [{resources: [sparkapplications, SparkApplication], ttl: 1h}]`: "",
		`rules: [{resources: [" Build", br], ttl: 1h}]`:                        "buildruns.shipwright.io builds.build.openshift.io",
		`resources: ["*", sparkapplications.spark.apache.org]`:                 "sparkapplications.spark.apache.org",
		`resources: [daskjobs]`:                                                "daskjobs.kubernetes.dask.org",
		own + `rules: [{resources: [builds], ttl: 1h}]`:                        "builds.example.com",
		strings.Replace(own, "example.com", "build.openshift.io", 1):           "builds.build.openshift.io",
		"resources: [jobs]\nrules: [{resources: [appwrappers], ttl: 1h}]":      "is not watched: add it to the top-level resources",
		`policyResources: [appwrappers]`:                                       "is not watched: add it to the top-level resources",
	} {
		loaded, err := config.Load([]byte("apiVersion: ttlgc.dev/v1\nkind: Config\n" + cfg))
		if err != nil {
			if want == "" || !strings.HasSuffix(err.Error(), want) {
				t.Errorf("%s: %v", cfg, err)
			}
			continue
		}
		more := slices.DeleteFunc(loaded.Kinds().Resources(), func(resource string) bool { return len(kinds.BuiltIn().Of(resource)) > 0 })
		if got := strings.Join(more, " "); got != want {
			t.Errorf("%s: also watches %q, want %q", cfg, got, want)
		}
	}
}
