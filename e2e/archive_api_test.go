package e2e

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
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const (
	recordsAPI = "/apis/archive.ttlgc.dev/v1"
	apiHost    = "ttlgc-archive.ttlgc-system.svc"
)

// askDirectly bypasses the API server, and claims to be its administrator. The client's certificate may be nil.
func (e *env) askDirectly(api *cluster.ArchiveAPI, authority, certificate []byte, path string) (status int, body string) {
	e.t.Helper()
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: apiHost}
	config.RootCAs.AppendCertsFromPEM(authority)
	if certificate != nil {
		pair, err := tls.X509KeyPair(certificate, certificate)
		e.must(err)
		config.Certificates = []tls.Certificate{pair}
	}
	request, err := http.NewRequestWithContext(e.ctx, http.MethodGet, "https://"+api.Address+path, nil)
	e.must(err)
	request.Header = http.Header{"X-Remote-User": {"admin"}, "X-Remote-Group": {"system:masters"}}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	e.must(err)
	return response.StatusCode, string(text)
}

func (e *env) sign(name string) []byte {
	e.t.Helper()
	signed, err := e.Sign(name)
	e.must(err)
	return signed
}

// The server runs from the installed chart, under its own ServiceAccount.
func TestArchiveAPI(t *testing.T) {
	e := bareEnv(t)
	e.controllers = []string{"clusterrole-aggregation", "namespace"}
	e.must(e.InstallCRDs(e.ctx, workload.KindOf("Workflow").SmallCRD()))
	e.startCollector()
	e.startKubelet()
	s := e.directoryStore()
	values := func(api string) string {
		return fmt.Sprintf("config: {%s}\narchive: {url: %q, volume: {emptyDir: {}}, logs: true, api: {%s}}", archiveAll, s.url, api)
	}
	e.succeeded(e.helmInstall(values("")))
	e.runInstalled()
	team := e.namespace("team", "")
	e.namespace("team-other", "")
	kubeconfig, err := e.AddTenant(e.ctx, "team")
	e.must(err)
	tenant := func(e *env, line string) result { return e.try(line, "--kubeconfig="+kubeconfig) }
	e.gone(e.eventfulJob("team", "nightly"), e.eventfulJob("team-other", "private"),
		e.create(workload.New("Workflow", "etl").In("team").TTL("0")))
	e.gone(e.createMany(3, workload.Job("small").In("team").TTL("0"))...)
	e.failed(tenant(e, "ttl history"), 1, "does not serve records", "archive.api.enabled")

	e.succeeded(e.helmInstall(values("enabled: true")))
	certificate := func() string {
		return e.kubectl("-n ttlgc-system get secret ttlgc-archive-tls -o=jsonpath={.data}").out
	}
	first := certificate()
	e.succeeded(e.helmInstall(values("enabled: true") + "\nlogLevel: debug"))
	e.equal(first, certificate())
	e.contains(e.kubectl("-n ttlgc-system get deployment/ttlgc-archive pdb/ttlgc-archive").out, "0/2")
	api, err := e.RunArchiveAPI(e.ctx)
	e.must(err)
	e.eventually("the tenant may read records", func() bool { return tenant(e, "get records").status == 0 })
	id := regexp.MustCompile(`jobs.batch_nightly_\S+`).FindString(tenant(e, "get records").out)
	record, authority := recordsAPI+"/namespaces/team/records/"+id, e.read(filepath.Join(api.TLSDir, "ca.crt"))

	e.run("the plugin prints the same as from the store", func(e *env) {
		for _, line := range []string{
			"history jobs -o json", "history jobs --limit 2 --outcome succeeded --since 2h -o yaml", "show job/nightly -o record",
			"show job/nightly -o yaml", "logs job/nightly", "logs job/nightly -p --tail 1", "explain job/nightly -o json",
		} {
			direct, served := e.kubectl("ttl "+line, "-n=team", "--archive="+s.url), e.succeeded(tenant(e, "ttl "+line))
			e.equal(direct.out+direct.errOut, served.out+served.errOut)
		}
		e.equal(e.history("-A --archive", s.url), e.history("-A"))
	})
	e.run("kubectl get reads well, in pages", func(e *env) {
		table := e.succeeded(tenant(e, "get records --chunk-size=2")).out
		e.contains(table, "OUTCOME", "exit 137, OOMKilled", "small-0", "small-2")
		e.equal(5, strings.Count(table, "\n"))
		e.contains(e.kubectl("get records -A --field-selector=spec.outcome=failed --sort-by=.spec.name").out, "team-other", "private")
		e.contains(e.succeeded(tenant(e, "get record "+id+" -o yaml")).out, "kind: Record", "the image is there")
		e.failed(tenant(e, "get records -l a=b"), 1, "have no labels")
		e.failed(e.try("delete -n team record "+id), 1, "not supported")
	})
	e.run("another namespace, and a kind that the caller may not read", func(e *env) {
		e.failed(tenant(e, "ttl logs -n team-other job/private"), 1, "forbidden")
		e.failed(tenant(e, "ttl history -A"), 1, "forbidden")
		e.equal(false, strings.Contains(tenant(e, "ttl history").out, "etl"))
		e.failed(tenant(e, "ttl show workflow/etl"), 1, "may not get or list workflows.argoproj.io")
		workflow := regexp.MustCompile(`workflows\S+`).FindString(e.kubectl("get records -n team").out)
		for _, name := range []string{workflow, strings.Replace(workflow, "etl", "never-was", 1)} {
			e.failed(tenant(e, "get record "+name), 1, "may not get or list workflows.argoproj.io")
		}
	})
	e.run("each part needs its own right", func(e *env) {
		allow := func(rule, verb, resource string) {
			e.grant("{kind: User, name: reader}", rule)
			e.eventually("the right is there", func() bool { return e.try("auth can-i --as=reader "+verb+" "+resource).status == 0 })
		}
		seen := func() (parts []string) {
			text := e.kubectl("get --as=reader --raw "+record).out + e.kubectl("get --as=reader --raw "+filepath.Dir(record)).out
			for _, part := range []string{"job-image", "OOMKilled", "it gave up", "the image is there"} {
				if strings.Contains(text, part) {
					parts = append(parts, part)
				}
			}
			return parts
		}
		log := "get --as=reader --raw " + record + "/log?container=main"
		allow("{apiGroups: [archive.ttlgc.dev], resources: [records, records/log], verbs: [get, list]}", "get", "records")
		e.failed(e.try("get --as=reader --raw "+record), 1, "may not get or list jobs.batch")
		allow("{apiGroups: [batch], resources: [jobs], verbs: [get]}", "get", "jobs")
		e.equal([]string{"job-image"}, seen())
		allow("{apiGroups: [''], resources: [events], verbs: [list]}", "list", "events")
		e.equal([]string{"job-image", "it gave up"}, seen())
		allow("{apiGroups: [''], resources: [pods], verbs: [list]}", "list", "pods")
		e.equal(4, len(seen()))
		e.failed(e.try(log), 1, "may not get pods/log")
		e.failed(e.try("ttl logs --as=reader -n team job/nightly -c main"), 1, "may not get pods/log")
		allow("{apiGroups: [''], resources: [pods/log], verbs: [get]}", "get", "pods --subresource=log")
		e.contains(e.kubectl(log).out, "output of nightly-pod/main")
	})
	e.run("only the front proxy is believed", func(e *env) {
		stranger, key, err := certutil.GenerateSelfSignedCertKey(cluster.FrontProxyName, nil, nil)
		e.must(err)
		for name, client := range map[string][]byte{"none": nil, "the wrong name": e.sign("someone"),
			"another signer": append(stranger, key...)} {
			if status, body := e.askDirectly(api, authority, client, record); status != http.StatusUnauthorized {
				e.t.Errorf("%s: %d %s", name, status, body)
			}
		}
		status, _ := e.askDirectly(api, authority, e.sign(cluster.FrontProxyName), record)
		e.equal(http.StatusOK, status)
	})
	e.run("no name leads into another namespace", func(e *env) {
		private := regexp.MustCompile(`jobs.batch_private_\S+`).FindString(e.kubectl("get records -n team-other").out)
		for _, path := range []string{
			"team/records/" + private, "team/records/..", "team/records/../../team-other/records/" + private,
			"team/records/..%2F..%2Fteam-other%2Frecords%2F" + private, "team%2F..%2Fteam-other/records", "team/records/%2e%2e/log",
		} {
			path = recordsAPI + "/namespaces/" + path
			if r := tenant(e, "get --raw "+path); strings.Contains(r.out, "private") {
				e.t.Errorf("%s through the API server: %s", path, r.out)
			}
			if status, body := e.askDirectly(api, authority, e.sign(cluster.FrontProxyName), path); status != http.StatusNotFound {
				e.t.Errorf("%s: %d %s", path, status, body)
			}
		}
	})
	e.run("a question without an answer is a refusal", func(e *env) {
		const binding = "clusterrolebinding ttlgc.archive.server --field-manager=helm --type=json"
		subject := `--patch=[{"op": "replace", "path": "/subjects/0/name", "value": %q}]`
		e.kubectl("patch "+binding, fmt.Sprintf(subject, "nobody"))
		e.eventually("it is refused", func() bool {
			return strings.Contains(tenant(e, "get record "+id).errOut, "cannot be read just now")
		})
		e.kubectl("patch "+binding, fmt.Sprintf(subject, "ttlgc-archive"))
		e.eventually("it is served", func() bool { return tenant(e, "get record "+id).status == 0 })
	})
	e.run("without its store and ttlgc's config it stays available, and a Namespace can go", func(e *env) {
		root := strings.TrimPrefix(s.url, "file://")
		e.must(os.Rename(root, root+".away"))
		e.remove(e.configMap())
		refusal := tenant(e, "ttl history")
		e.failed(refusal, 1, "cannot be read just now")
		e.equal(false, strings.Contains(refusal.errOut, root))
		status, _ := e.askDirectly(api, authority, nil, "/readyz")
		e.equal(http.StatusOK, status)
		e.remove(team)
		e.gone(team)
		e.must(os.Rename(root+".away", root))
	})
	e.run("a Namespace that is created again has no records", func(e *env) {
		e.namespace("team", "")
		e.equal(0, len(e.history("-n team")))
		e.equal([]string{"private"}, e.history("-A"))
		e.failed(e.try("get --raw "+record), 1, "not found")
	})
	e.run("it follows a renewed certificate, and a change of the front proxy's name", func(e *env) {
		renewed := e.sign(apiHost)
		for _, name := range []string{"tls.crt", "tls.key"} {
			e.must(os.WriteFile(filepath.Join(api.TLSDir, name), renewed, 0o600))
		}
		answers := func(client string, want int) {
			e.eventually(fmt.Sprint(client, " gets ", want), func() bool {
				status, _ := e.askDirectly(api, e.Admin.CAData, e.sign(client), recordsAPI+"/records")
				return status == want
			})
		}
		answers(cluster.FrontProxyName, http.StatusOK)
		e.kubectl("patch -n kube-system configmap extension-apiserver-authentication --type=merge",
			`--patch={"data": {"requestheader-allowed-names": "[\"front-proxy\",\"second\"]"}}`)
		answers("second", http.StatusOK)
	})
	e.run("a Secret of one's own, and cert-manager", func(e *env) {
		render := func(tls string) result {
			return e.helm("template", "ttlgc", chart(), "--values", e.file("values.yaml", values("enabled: true, tls: {"+tls+"}")))
		}
		e.failed(render("secretName: mine"), 1, "caBundle is needed")
		e.contains(e.succeeded(render("secretName: mine, caBundle: PEM")).out, `secretName: "mine"`, "caBundle: UEVN")
		e.contains(e.succeeded(render("issuerRef: {name: ca}")).out, "kind: Certificate", "inject-ca-from: ttlgc-system/ttlgc-archive")
	})
	e.succeeded(e.helm("uninstall", "ttlgc"))
	e.failed(e.try("get apiservice v1.archive.ttlgc.dev"), 1, "not found")
}
