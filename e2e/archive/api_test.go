package archive

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	certutil "k8s.io/client-go/util/cert"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const (
	recordsAPI = "/apis/archive.ttlgc.dev/v1"
	apiHost    = "ttlgc-archive.ttlgc-system.svc"
)

// askDirectly bypasses the API server, and claims to be its administrator. The client's certificate may be nil.
func askDirectly(e *harness.Env, api *cluster.ArchiveAPI, authority, certificate []byte, path string) (status int, body string) {
	e.T.Helper()
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: apiHost}
	config.RootCAs.AppendCertsFromPEM(authority)
	if certificate != nil {
		pair, err := tls.X509KeyPair(certificate, certificate)
		e.Must(err)
		config.Certificates = []tls.Certificate{pair}
	}
	request, err := http.NewRequestWithContext(e.Ctx, http.MethodGet, "https://"+api.Address+path, nil)
	e.Must(err)
	request.Header = http.Header{"X-Remote-User": {"admin"}, "X-Remote-Group": {"system:masters"}}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	e.Must(err)
	return response.StatusCode, string(text)
}

func sign(e *harness.Env, name string) []byte {
	e.T.Helper()
	signed, err := e.Cluster.Sign(name)
	e.Must(err)
	return signed
}

// The server runs from the installed chart, under its own ServiceAccount.
func TestArchiveAPI(t *testing.T) {
	e := harness.Bare(t)
	e.Controllers = []string{"clusterrole-aggregation", "namespace"}
	e.InstallCRDs(workload.KindOf("Workflow").SmallCRD())
	e.StartKubeGC()
	kubelet := harness.StartKubelet(e)
	s := harness.DirectoryStore(e)
	values := func(api string) string { return harness.ArchiveValues(s.URL, api) }
	e.HelmInstall(values("")).Succeeds()
	e.RunInstalled()
	team := e.Namespace("team", "")
	e.Namespace("team-other", "")
	tenant := e.Tenant("team").Try
	e.Gone(harness.EventfulJob(e, "team", "nightly"), harness.EventfulJob(e, "team-other", "private"),
		e.Create(workload.New("Workflow", "etl").In("team").TTL("0")))
	e.Gone(e.CreateMany(3, workload.Job("small").In("team").TTL("0"))...)
	tenant("ttl history").Fails(1, "does not serve records", "archive.api.enabled")

	e.HelmInstall(values("enabled: true")).Succeeds()
	certificate := func() string {
		return e.Kubectl("-n ttlgc-system get secret ttlgc-archive-tls -o=jsonpath={.data}").Out
	}
	first := certificate()
	e.HelmInstall(values("enabled: true") + "\nlogLevel: debug").Succeeds()
	e.Equal(first, certificate())
	e.Contains(e.Kubectl("-n ttlgc-system get deployment/ttlgc-archive pdb/ttlgc-archive").Out, "0/2")
	e.Eventually("the status says that the API is down", func() bool {
		r := tenant("ttl status")
		return r.Status == 2 && strings.Contains(r.ErrOut, "the archive's API is down")
	})
	api, err := e.Cluster.RunArchiveAPI(e.Ctx)
	e.Must(err)
	e.Eventually("the tenant may read records", func() bool { return tenant("get records").Status == 0 })
	e.Contains(tenant("ttl status").Succeeds().Out, "installed and up")
	id := regexp.MustCompile(`jobs.batch_nightly_\S+`).FindString(tenant("get records").Out)
	record, authority := recordsAPI+"/namespaces/team/records/"+id, e.Read(filepath.Join(api.TLSDir, "ca.crt"))

	e.Run("the plugin prints the same as from the store", func() {
		for _, line := range []string{
			"history jobs -o json", "history jobs --limit 2 --outcome succeeded --since 2h -o yaml", "show job/nightly -o record",
			"show job/nightly -o yaml", "logs job/nightly", "logs job/nightly -p --tail 1", "explain job/nightly -o json",
		} {
			direct, served := e.Kubectl("ttl "+line, "-n=team", "--archive="+s.URL), tenant("ttl "+line).Succeeds()
			e.Equal(direct.Out+direct.ErrOut, served.Out+served.ErrOut)
		}
		e.Equal(harness.ArchivedNames(e, "-A --archive", s.URL), harness.ArchivedNames(e, "-A"))
	})
	e.Run("kubectl get reads well, in pages", func() {
		table := tenant("get records --chunk-size=2").Succeeds().Out
		e.Contains(table, "OUTCOME", "exit 137, OOMKilled", "small-0", "small-2")
		e.Equal(5, strings.Count(table, "\n"))
		e.Contains(e.Kubectl("get records -A --field-selector=spec.outcome=failed --sort-by=.spec.name").Out, "team-other", "private")
		e.Contains(tenant("get record "+id+" -o yaml").Succeeds().Out, "kind: Record", "the image is there")
		e.Try("delete -n team record "+id).Fails(1, "not supported")
	})
	e.Run("another namespace, and a kind that the caller may not read", func() {
		tenant("ttl logs -n team-other job/private").Fails(1, "forbidden")
		tenant("ttl history -A").Fails(1, "forbidden")
		partial := tenant("ttl history")
		e.Equal(false, strings.Contains(partial.Out, "etl"))
		e.Contains(partial.ErrOut, "some records are left out", "may not get or list workflows.argoproj.io in team")
		e.Contains(tenant("get records").ErrOut, "Warning: some records are left out")
		mixed := tenant("ttl grep output")
		mixed.Fails(2, "may not get or list workflows.argoproj.io", "give a kind")
		for _, runs := range []string{"jobs", "pod/nightly-pod"} {
			e.Equal(mixed.Out, tenant("ttl grep output "+runs).Succeeds().Out)
		}
		e.Equal("", tenant("ttl history jobs").ErrOut+e.Kubectl("get records -A").ErrOut)
		tenant("get records --field-selector=spec.objects.resource=workflows.argoproj.io").Fails(1, "may not get or list workflows")
		tenant("ttl show workflow/etl").Fails(1, "may not get or list workflows.argoproj.io")
		workflow := regexp.MustCompile(`workflows\S+`).FindString(e.Kubectl("get records -n team").Out)
		for _, name := range []string{workflow, strings.Replace(workflow, "etl", "never-was", 1)} {
			tenant("get record "+name).Fails(1, "may not get or list workflows.argoproj.io")
		}
	})
	e.Run("each part needs its own right", func() {
		allow := func(rule string) { e.Grant("{kind: User, name: reader}", rule) }
		seen := func() (parts []string) {
			text := e.Kubectl("get --as=reader --raw "+record).Out + e.Kubectl("get --as=reader --raw "+filepath.Dir(record)).Out
			for _, part := range []string{"job-image", "OOMKilled", "it gave up", "the image is there"} {
				if strings.Contains(text, part) {
					parts = append(parts, part)
				}
			}
			return parts
		}
		log := "get --as=reader --raw " + record + "/log?container=main"
		allow("{apiGroups: [archive.ttlgc.dev], resources: [records, records/log], verbs: [get, list]}")
		e.Try("get --as=reader --raw "+record).Fails(1, "may not get or list jobs.batch")
		allow("{apiGroups: [batch], resources: [jobs], verbs: [get]}")
		e.Equal([]string{"job-image"}, seen())
		e.Contains(e.Kubectl("ttl history --as=reader -n team jobs").ErrOut, "exit codes and logs are left out", "get or list pods in team")
		everywhere := e.Kubectl("get records -A --as=reader --field-selector=spec.objects.resource=pods")
		e.Equal("", everywhere.Out)
		e.Contains(everywhere.ErrOut, "may not get or list pods, workflows.argoproj.io in the whole cluster")
		allow("{apiGroups: [''], resources: [events], verbs: [list]}")
		e.Equal([]string{"job-image", "it gave up"}, seen())
		allow("{apiGroups: [''], resources: [pods], verbs: [list]}")
		e.Equal(4, len(seen()))
		e.Try(log).Fails(1, "may not get pods/log")
		e.Try("ttl logs --as=reader -n team job/nightly -c main").Fails(1, "may not get pods/log")
		allow("{apiGroups: [''], resources: [pods/log], verbs: [get]}")
		e.Contains(e.Kubectl(log).Out, "output of nightly-pod/main")
	})
	e.Run("it follows the conventions that tools count on", func() { testConventions(e, s) })
	e.Run("only the front proxy is believed", func() {
		stranger, key, err := certutil.GenerateSelfSignedCertKey(cluster.FrontProxyName, nil, nil)
		e.Must(err)
		for name, client := range map[string][]byte{"none": nil, "the wrong name": sign(e, "someone"),
			"another signer": append(stranger, key...)} {
			if status, body := askDirectly(e, api, authority, client, record); status != http.StatusUnauthorized {
				e.T.Errorf("%s: %d %s", name, status, body)
			}
		}
		status, _ := askDirectly(e, api, authority, sign(e, cluster.FrontProxyName), record)
		e.Equal(http.StatusOK, status)
	})
	e.Run("no name leads into another namespace", func() {
		private := regexp.MustCompile(`jobs.batch_private_\S+`).FindString(e.Kubectl("get records -n team-other").Out)
		for _, path := range []string{
			"team/records/" + private, "team/records/..", "team/records/../../team-other/records/" + private,
			"team/records/..%2F..%2Fteam-other%2Frecords%2F" + private, "team%2F..%2Fteam-other/records", "team/records/%2e%2e/log",
		} {
			path = recordsAPI + "/namespaces/" + path
			if r := tenant("get --raw " + path); strings.Contains(r.Out, "private") {
				e.T.Errorf("%s through the API server: %s", path, r.Out)
			}
			if status, body := askDirectly(e, api, authority, sign(e, cluster.FrontProxyName), path); status != http.StatusNotFound {
				e.T.Errorf("%s: %d %s", path, status, body)
			}
		}
	})
	e.Run("a question without an answer is a refusal", func() {
		const binding = "clusterrolebinding ttlgc.archive.server --field-manager=helm --type=json"
		subject := `--patch=[{"op": "replace", "path": "/subjects/0/name", "value": %q}]`
		e.Kubectl("patch "+binding, fmt.Sprintf(subject, "nobody"))
		e.Eventually("it is refused", func() bool {
			return strings.Contains(tenant("get record "+id).ErrOut, "cannot be read just now")
		})
		e.Kubectl("patch "+binding, fmt.Sprintf(subject, "ttlgc-archive"))
		e.Eventually("it is served", func() bool { return tenant("get record "+id).Status == 0 })
	})
	e.Run("without its store and ttlgc's config it stays available, and a Namespace can go", func() {
		root := strings.TrimPrefix(s.URL, "file://")
		e.Must(os.Rename(root, root+".away"))
		e.Remove(harness.ConfigMap())
		refusal := tenant("ttl history")
		refusal.Fails(1, "cannot be read just now")
		e.Equal(false, strings.Contains(refusal.ErrOut, root))
		e.Equal("", e.Kubectl("get records -A -l kapp.k14s.io/app=1 -o name").Out)
		status, _ := askDirectly(e, api, authority, nil, "/readyz")
		e.Equal(http.StatusOK, status)
		e.Remove(team)
		e.Gone(team)
		e.Must(os.Rename(root+".away", root))
	})
	e.Run("a Namespace that is created again has no records", func() {
		e.Namespace("team", "")
		e.Equal(0, len(harness.ArchivedNames(e, "-n team")))
		e.Equal([]string{"private"}, harness.ArchivedNames(e, "-A -l !tier"))
		e.Try("get --raw "+record).Fails(1, "not found")
	})
	e.Run("any attempt can be read", func() { testReadingAttempts(e, kubelet, s) })
	e.Run("it follows a renewed certificate, and a change of the front proxy's name", func() {
		renewed := sign(e, apiHost)
		for _, name := range []string{"tls.crt", "tls.key"} {
			e.Must(os.WriteFile(filepath.Join(api.TLSDir, name), renewed, 0o600))
		}
		answers := func(client string, want int) {
			e.Eventually(fmt.Sprint(client, " gets ", want), func() bool {
				status, _ := askDirectly(e, api, e.Cluster.Admin.CAData, sign(e, client), recordsAPI+"/records")
				return status == want
			})
		}
		answers(cluster.FrontProxyName, http.StatusOK)
		e.Kubectl("patch -n kube-system configmap extension-apiserver-authentication --type=merge",
			`--patch={"data": {"requestheader-allowed-names": "[\"front-proxy\",\"second\"]"}}`)
		answers("second", http.StatusOK)
	})
	e.Run("a Secret of one's own, and cert-manager", func() {
		render := func(tls string) harness.Result {
			return e.Helm("template", "ttlgc", harness.Chart(), "--values", e.File("values.yaml", values("enabled: true, tls: {"+tls+"}")))
		}
		render("secretName: mine").Fails(1, "caBundle is needed")
		e.Contains(render("secretName: mine, caBundle: PEM").Succeeds().Out, `secretName: "mine"`, "caBundle: UEVN")
		e.Contains(render("issuerRef: {name: ca}").Succeeds().Out, "kind: Certificate", "inject-ca-from: ttlgc-system/ttlgc-archive")
	})
	e.Helm("uninstall", "ttlgc").Succeeds()
	e.Try("get apiservice v1.archive.ttlgc.dev").Fails(1, "not found")
}
