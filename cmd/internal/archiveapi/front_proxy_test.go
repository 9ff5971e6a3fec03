package archiveapi

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const proxyName = "front-proxy-client"

type keyPair struct {
	*x509.Certificate
	key ed25519.PrivateKey
}

// issue returns a client certificate, which signs itself if there is no issuer.
func issue(t *testing.T, name string, issuer *keyPair, edits ...func(*x509.Certificate)) *keyPair {
	t.Helper()
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(time.Hour),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	for _, edit := range edits {
		edit(template)
	}
	if issuer == nil {
		issuer = &keyPair{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Certificate, public, issuer.key)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return &keyPair{certificate, key}
}

func asAuthority(c *x509.Certificate) { c.IsCA, c.BasicConstraintsValid = true, true }

func trusting(authority *keyPair, overrides map[string]any) metav1.Object {
	data := map[string]any{
		"requestheader-client-ca-file":       string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Raw})),
		"requestheader-allowed-names":        `["` + proxyName + `"]`,
		"requestheader-username-headers":     `["X-Remote-User"]`,
		"requestheader-uid-headers":          `["X-Remote-Uid"]`,
		"requestheader-group-headers":        `["X-Remote-Group"]`,
		"requestheader-extra-headers-prefix": `["X-Remote-Extra-"]`,
	}
	maps.Copy(data, overrides)
	return &unstructured.Unstructured{Object: map[string]any{"data": data}}
}

func requestWith(chain ...*keyPair) *http.Request {
	r := httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/apis/archive.ttlgc.dev/v1/namespaces/ci/records", nil)
	r.Header.Set("X-Remote-User", "ann")
	r.TLS = &tls.ConnectionState{}
	for _, link := range chain {
		r.TLS.PeerCertificates = append(r.TLS.PeerCertificates, link.Certificate)
	}
	return r
}

func TestOnlyTheFrontProxyMayNameAUser(t *testing.T) {
	authority, other := issue(t, "ca", nil, asAuthority), issue(t, "ca", nil, asAuthority)
	intermediate, proxy := issue(t, "intermediate", authority, asAuthority), issue(t, proxyName, authority)
	expired := issue(t, proxyName, authority, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) })
	ofAServer := issue(t, proxyName, authority, func(c *x509.Certificate) { c.ExtKeyUsage[0] = x509.ExtKeyUsageServerAuth })
	plain, nameless := requestWith(), requestWith(proxy)
	plain.TLS, nameless.Header = nil, http.Header{"X-Remote-Group": {"admins"}}
	p := &frontProxy{log: zap.NewNop()}
	p.Update(trusting(authority, nil))
	for name, c := range map[string]struct {
		request  *http.Request
		accepted bool
	}{
		"the proxy":                {requestWith(proxy), true},
		"through an intermediate":  {requestWith(issue(t, proxyName, intermediate), intermediate), true},
		"no TLS":                   {plain, false},
		"no certificate":           {requestWith(), false},
		"no user":                  {nameless, false},
		"another authority":        {requestWith(issue(t, proxyName, other), other), false},
		"another name":             {requestWith(issue(t, "kubelet", authority)), false},
		"the proxy's comes second": {requestWith(issue(t, proxyName, nil), proxy), false},
		"expired":                  {requestWith(expired), false},
		"a server's certificate":   {requestWith(ofAServer), false},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := p.authenticate(c.request); (err == nil) != c.accepted {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTrustFollowsTheConfigMap(t *testing.T) {
	authority := issue(t, "ca", nil, asAuthority)
	p, request := &frontProxy{log: zap.NewNop()}, requestWith(issue(t, proxyName, authority))
	if _, err := p.authenticate(request); err == nil {
		t.Error("a request is accepted before the ConfigMap is read")
	}
	with := func(key, value string) func() {
		return func() { p.Update(trusting(authority, map[string]any{"requestheader-" + key: value})) }
	}
	for name, c := range map[string]struct {
		change   func()
		accepted bool
	}{
		"the watch is down":     {func() { p.Health(errors.New("refused")) }, true},
		"any name is allowed":   {with("allowed-names", "[]"), true},
		"the name is withdrawn": {with("allowed-names", `["other"]`), false},
		"the names are damaged": {with("allowed-names", "front"), false},
		"no authority":          {with("client-ca-file", ""), false},
		"a new authority":       {func() { p.Update(trusting(issue(t, "ca", nil, asAuthority), nil)) }, false},
		"deleted":               {func() { p.Delete(nil) }, false},
		"missing from a list":   {func() { p.Replace(nil) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			p.Replace([]metav1.Object{trusting(authority, nil)})
			c.change()
			if _, err := p.authenticate(request); (err == nil) != c.accepted {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTheWholeIdentityIsPassedOn(t *testing.T) {
	authority := issue(t, "ca", nil, asAuthority)
	p, request := &frontProxy{log: zap.NewNop()}, requestWith(issue(t, proxyName, authority))
	p.Update(trusting(authority, nil))
	for _, header := range [][2]string{
		{"X-Remote-Uid", "7"}, {"X-Remote-Group", "a"}, {"X-Remote-Group", "b"},
		{"X-Remote-Extra-Example.com%2fScopes", "read"}, {"Impersonate-Group", "admins"},
	} {
		request.Header.Add(header[0], header[1])
	}
	got, err := p.authenticate(request)
	want := authorizationv1.SubjectAccessReviewSpec{
		User: "ann", UID: "7", Groups: []string{"a", "b"}, Extra: map[string]authorizationv1.ExtraValue{"example.com/scopes": {"read"}},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}
