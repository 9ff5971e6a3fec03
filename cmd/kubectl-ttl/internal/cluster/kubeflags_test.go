package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
)

func TestKubectlsFlagsShapeTheConnection(t *testing.T) {
	file := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(file, []byte(`
current-context: a
contexts: [{name: a, context: {cluster: a, user: a, namespace: team-a}}, {name: b, context: {cluster: b, user: b, namespace: team-b}}]
clusters: [{name: a, cluster: {server: "https://a.invalid"}}, {name: b, cluster: {server: "https://b.invalid"}}]
users: [{name: a, user: {token: of-a}}, {name: b, user: {token: of-b}}]`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		args, namespace string
		want            rest.Config
	}{
		{"--cache-dir /nowhere", "team-a", rest.Config{Host: "https://a.invalid", BearerToken: "of-a"}},
		{"--context b", "team-b", rest.Config{Host: "https://b.invalid", BearerToken: "of-b"}},
		{"--cluster b --user b -n ns/c", "ns/c", rest.Config{Host: "https://b.invalid", BearerToken: "of-b"}},
		{"-s https://c.invalid --token t --request-timeout 3s --disable-compression --insecure-skip-tls-verify --tls-server-name n",
			"team-a", rest.Config{Host: "https://c.invalid", BearerToken: "t", Timeout: 3 * time.Second, DisableCompression: true,
				TLSClientConfig: rest.TLSClientConfig{Insecure: true, ServerName: "n"}}},
		{"--as ann --as-uid 1 --as-group x,y --as-group z --as-user-extra k=1 --as-user-extra k=2=3 --as-user-extra odd", "team-a",
			rest.Config{Host: "https://a.invalid", BearerToken: "of-a", Impersonate: rest.ImpersonationConfig{
				UserName: "ann", UID: "1", Groups: []string{"x,y", "z"}, Extra: map[string][]string{"k": {"1", "2=3"}}}}},
	} {
		t.Run(test.args, func(t *testing.T) {
			kube, flags := newKubeFlags(), pflag.NewFlagSet("", pflag.ContinueOnError)
			kube.addTo(flags)
			if err := flags.Parse(append(strings.Fields(test.args), "--kubeconfig", file)); err != nil {
				t.Fatal(err)
			}
			got, err := kube.loader.ClientConfig()
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, *got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if namespace, _, err := kube.loader.Namespace(); namespace != test.namespace {
				t.Errorf("got the namespace %q and %v, want %q", namespace, err, test.namespace)
			}
		})
	}
}
