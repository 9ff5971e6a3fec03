package cluster

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/informers"
)

// askServer makes one request as the kubeconfig's user, and returns the reply's body.
func askServer(t *testing.T, serve http.HandlerFunc, user string, args ...string) (string, error) {
	t.Helper()
	server := httptest.NewTLSServer(serve)
	defer server.Close()
	file := filepath.Join(t.TempDir(), "kubeconfig")
	expect.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: a, user: %s}]`, server.URL, strings.ReplaceAll(user, "$SERVER", server.URL)), 0o600))
	c, root := NewConnection(nil, "test"), &cobra.Command{}
	c.AddFlags(root)
	expect.NoError(t, root.ParseFlags(append(args, "--kubeconfig", file)))
	expect.NoError(t, c.connect())
	body, err := c.Client.Request(http.MethodGet, informers.Pods(), "").DoRaw(t.Context())
	return string(body), err
}

func TestAKubeconfigMayHaveAnOIDCProvider(t *testing.T) {
	token := "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(time.Hour).Unix())) + ".x"
	echo := func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Authorization")) }
	got, err := askServer(t, echo, `{auth-provider: {name: oidc, config: {client-id: c, idp-issuer-url: "$SERVER", id-token: `+token+`}}}`)
	expect.NoError(t, err)
	expect.Equal(t, "Bearer "+token, got)
}

func TestRequestTimeoutEndsTheWaitForAReply(t *testing.T) {
	silent := func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-time.After(10 * time.Second):
		}
	}
	if _, err := askServer(t, silent, "{token: t}", "--request-timeout=50ms"); err == nil || !strings.Contains(err.Error(), "50ms") {
		t.Errorf("got the error %v", err)
	}
}
