package kinds

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// strip takes an object's YAML without its outer braces.
func strip(t *testing.T, resource, text string) (_ map[string]any, warnings []string, _ error) {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	warnings, err := slices.Concat(BuiltIn(), Optional()).Of(resource)[0].Strip(obj)
	return obj.Object, warnings, err
}

func TestEveryKindSaysHowToRerun(t *testing.T) {
	for _, kind := range slices.Concat(BuiltIn(), Optional()) {
		if kind.Rerun == nil {
			t.Errorf("%s has no key rerun", kind.Resource)
		}
		Compile(kind.Definition, func(key string, err error) { t.Errorf("%s: %s: %v", kind.Resource, key, err) })
	}
	for _, s := range Schedulers() {
		if s.Label == "" {
			continue
		}
		got, _, err := strip(t, s.Runs, "metadata: {labels: {"+s.Label+": a}}")
		if err != nil || strings.Contains(fmt.Sprint(got), s.Label) {
			t.Errorf("a %s would count a rerun as its own: %v, %v", s.Kind, got, err)
		}
	}
}

// In these objects, what must go stands between << and >>.
func TestStrip(t *testing.T) {
	for name, tc := range map[string]struct{ resource, object, warning string }{
		"all kinds": {"broadcastjobs.apps.kruise.io", `<<status: {a: 1},>> metadata: {name: a, <<uid: u, resourceVersion: "1",
			generation: 2,
			generateName: a-, creationTimestamp: x, deletionTimestamp: x, finalizers: [f], ownerReferences: [{name: o}],>>
			labels: {app: a, <<app.kubernetes.io/instance: a, app.kubernetes.io/managed-by: Helm, kustomize.toolkit.fluxcd.io/name: a>>},
			annotations: {ttlgc.dev/ttl: 1d, ttlgc.dev/archive: "true", <<ttlgc.dev/hold: x, ttlgc.dev/hold-until: x,
			ttlgc.dev/held-by: x,
				ttlgc.dev/owner: x, helm.sh/hook: x, meta.helm.sh/release-name: x, argocd.argoproj.io/tracking-id: x,
			kapp.k14s.io/identity: x>>}},
			spec: {<<paused: true,>> template: {metadata: {labels: {app.kubernetes.io/instance: a},
			annotations: {a: b, <<ttlgc.dev/hold: x>>}}}}`, ""},
		"a CronJob's Job": {JobResource, `metadata: {labels: {app.kubernetes.io/managed-by: me, <<job-name: a, controller-uid: u>>},
			annotations: {batch.kubernetes.io/cronjob-scheduled-timestamp: x}},
			spec: {<<selector: {matchLabels: {controller-uid: u}}, suspend: true,>> manualSelector: false, template: {metadata: {labels: {
				app: a, <<job-name: a, controller-uid: u,
				batch.kubernetes.io/job-name: a, batch.kubernetes.io/controller-uid: u>>}}}}`, ""},
		"an end by the calendar": {JobResource,
			`metadata: {labels: {<<cleanup.kyverno.io/ttl: "2030-01-01">>}, annotations: {<<janitor/expires: x,>> janitor/ttl: 1d}}`, ""},
		"an end by the age": {JobResource, `metadata: {labels: {cleanup.kyverno.io/ttl: 2000m}}`, ""},
		"a manual selector": {JobResource,
			`spec: {manualSelector: true, selector: {matchLabels: {controller-uid: u}},
			template: {metadata: {labels: {controller-uid: u}}}}`, ""},
		"Kueue": {JobResource, `metadata: {labels: {kueue.x-k8s.io/queue-name: q, <<kueue.x-k8s.io/prebuilt-workload-name: w>>}},
			spec: {<<suspend: false,>> template: {metadata: {labels: {<<kueue.x-k8s.io/podset: main, kueue.x-k8s.io/local-queue-name: q>>},
				annotations: {kueue.x-k8s.io/podset-required-topology: rack, <<kueue.x-k8s.io/workload: w>>}},
				spec: {nodeSelector: {a: b}, schedulingGates: [<<{name: kueue.x-k8s.io/topology},>> {name: mine}]}}}`, "same flavor"},
		"a Pod": {PodResource, `metadata: {<<uid: u,>> annotations: {k8s.v1.cni.cncf.io/networks: a,
				<<k8s.v1.cni.cncf.io/network-status: x, scheduling.k8s.io/group-name: podgroup-u>>}},
			spec: {<<nodeName: node, priority: 0, ephemeralContainers: [{name: debug}],>> priorityClassName: low,
				volumes: [<<{name: kube-api-access-abcde},>> {name: a, hostPath: {path: /a}}],
				initContainers: [{volumeMounts: [<<{name: kube-api-access-abcde}>>]}],
				containers: [{volumeMounts: [{name: a}, <<{name: kube-api-access-abcde}>>]}]}`, "another Node"},
		"Volcano's claims": {"jobs.batch.volcano.sh",
			`spec: {volumes: [{volumeClaim: {a: b}, <<volumeClaimName: made>>}, {volumeClaimName: mine}]}`, ""},
		"a default subdomain": {JobSetResource, `metadata: {name: a}, spec: {network: {<<subdomain: a>>}}`, ""},
		"a fixed subdomain":   {JobSetResource, `metadata: {name: a}, spec: {network: {subdomain: b}}`, "first run's Service"},
		"a stopped Workflow": {"workflows.argoproj.io", `metadata: {labels: {workflows.argoproj.io/controller-instanceid: a,
			<<workflows.argoproj.io/completed: "true", workflows.argoproj.io/cron-workflow: c, workflows.argoproj.io/creator-email: x>>},
			annotations: {workflows.argoproj.io/scheduled-time: x, <<workflows.argoproj.io/last-seen-version: "7">>}},
			spec: {<<shutdown: Stop, activeDeadlineSeconds: 0,>> templates: [{suspend: {},
			metadata: {annotations: {<<ttlgc.dev/hold: x>>}}}]}`, ""},
		"a Workflow's deadline": {"workflows.argoproj.io", `spec: {activeDeadlineSeconds: 60}`, ""},
		"Tekton": {"pipelineruns.tekton.dev", `metadata: {labels: {<<tekton.dev/pipeline: a>>}, annotations: {
			tekton.dev/artifact_bucket: a, <<pruner.tekton.dev/historyLimitCheckProcessed: x, tekton.dev/pipelinerunSpanContext: x,>>
			chains.tekton.dev/transparency-upload: "true", <<chains.tekton.dev/signed: "true", results.tekton.dev/record: r>>}},
			spec: {<<status: Cancelled>>}`, ""},
		"Spark": {"sparkapplications.sparkoperator.k8s.io",
			`spec: {driver: {<<podName: a>>}, sparkConf: {spark.a: b, <<spark.kubernetes.driver.pod.name: a>>}}`, ""},
		"Ray":        {RayJobResource, `spec: {entrypoint: a, <<jobId: a>>}`, ""},
		"Shipwright": {"buildruns.shipwright.io", `spec: {build: {name: a}, <<state: BuildRunCanceled>>}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			object := strings.ReplaceAll(tc.object, "\t", " ")
			var kept strings.Builder
			for piece := range strings.SplitSeq(object, ">>") {
				before, _, _ := strings.Cut(piece, "<<")
				kept.WriteString(before)
			}
			var want map[string]any
			if err := yaml.Unmarshal([]byte("{"+kept.String()+"}"), &want); err != nil {
				t.Fatal(err)
			}
			got, warnings, err := strip(t, tc.resource, strings.NewReplacer("<<", "", ">>", "").Replace(object))
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("the error %v, and -want +got:\n%s", err, diff)
			}
			if said := strings.Join(warnings, "\n"); !strings.Contains(said, tc.warning) || tc.warning == "" && said != "" {
				t.Errorf("warned %q, want %q", said, tc.warning)
			}
		})
	}
}

func TestStripRefuses(t *testing.T) {
	for _, tc := range []struct{ resource, object, want string }{
		{JobResource, `metadata: {labels: {jobset.sigs.k8s.io/jobset-name: a}}`, "part of a JobSet"},
		{PodResource, `metadata: {ownerReferences: [{name: a}, {name: b, controller: true}]}`, "a controller made it"},
		{PodResource, `metadata: {labels: {spark-role: driver}}`, "part of a larger run"},
		{"taskruns.tekton.dev", `metadata: {labels: {tekton.dev/pipelineRun: a}}`, "part of a PipelineRun"},
		{"pipelineruns.tekton.dev", `metadata: {labels: {pipelinesascode.tekton.dev/state: completed}}`, "/retest"},
		{"workflows.argoproj.io", `metadata: {labels: {pipeline/runid: a}}`, "Kubeflow Pipelines"},
		{RayJobResource, `spec: {submissionMode: InteractiveMode}`, "from outside"},
		{RayJobResource, `metadata: {annotations: {ray.io/external-storage-namespace: a}}`, "Redis"},
		{RayJobResource, `spec: {rayClusterSpec: {gcsFaultToleranceOptions: {externalStorageNamespace: a}}}`, "Redis"},
		{"buildruns.shipwright.io", `spec: {source: {type: Local}}`, "uploaded"},
		{"builds.build.openshift.io", ``, "oc start-build"},
		{"daskjobs.kubernetes.dask.org", ``, "by the job's name"},
		{"appwrappers.workload.codeflare.dev", ``, "collide"},
		{JobResource, `spec: {manualSelector: 3}`, "of its definition fails"},
	} {
		if _, _, err := strip(t, tc.resource, tc.object); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s {%s}: got %v, want %q", tc.resource, tc.object, err, tc.want)
		}
	}
}
