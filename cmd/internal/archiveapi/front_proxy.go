package archiveapi

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/informers"
)

func frontProxyQuery() informers.Query {
	return informers.Query{
		Resource: informers.ConfigMaps(), Namespace: metav1.NamespaceSystem,
		FieldSelector: "metadata.name=extension-apiserver-authentication",
	}
}

// trust is what the ConfigMap extension-apiserver-authentication says of the front proxy.
type trust struct {
	authorities *x509.CertPool
	names       []string // The certificate must have one of these. As in Kubernetes, none means any name.

	userHeaders, uidHeaders, groupHeaders, extraPrefixes []string
}

func readTrust(configMap metav1.Object) (*trust, error) {
	data, _, _ := unstructured.NestedStringMap(kinds.Content(configMap), "data")
	t := &trust{authorities: x509.NewCertPool()}
	if !t.authorities.AppendCertsFromPEM([]byte(data["requestheader-client-ca-file"])) {
		return nil, errors.New("it has no requestheader-client-ca-file, so the API server has no front proxy")
	}
	for key, list := range map[string]*[]string{
		"allowed-names": &t.names, "username-headers": &t.userHeaders, "uid-headers": &t.uidHeaders,
		"group-headers": &t.groupHeaders, "extra-headers-prefix": &t.extraPrefixes,
	} {
		if err := json.Unmarshal([]byte(cmp.Or(data["requestheader-"+key], "[]")), list); err != nil {
			return nil, fmt.Errorf("requestheader-%s: %w", key, err)
		}
	}
	return t, nil
}

// frontProxy authenticates requests. The API server says who the caller is in headers, which count only on a connection
// with its front proxy's certificate. This type follows the ConfigMap, and keeps what it knows while its watch is down.
type frontProxy struct {
	log     *zap.Logger
	trust   atomic.Pointer[trust] // It is nil while nobody is trusted.
	failing bool
}

func (p *frontProxy) Slim(obj metav1.Object) (metav1.Object, bool) { return obj, true }

func (p *frontProxy) Replace(all []metav1.Object) {
	if len(all) == 0 {
		p.Delete(nil)
	}
	for _, obj := range all {
		p.Update(obj)
	}
}

func (p *frontProxy) Update(obj metav1.Object) {
	t, err := readTrust(obj)
	if p.trust.Store(t); err != nil {
		p.log.Warn("the ConfigMap extension-apiserver-authentication cannot be used, so every request is refused", zap.Error(err))
	}
}

func (p *frontProxy) Delete(metav1.Object) {
	p.trust.Store(nil)
	p.log.Warn("the ConfigMap extension-apiserver-authentication is missing, so every request is refused")
}

func (p *frontProxy) Health(err error) {
	if err != nil && !p.failing {
		p.log.Warn("cannot watch the ConfigMap extension-apiserver-authentication", zap.Error(err))
	}
	p.failing = err != nil
}

// authenticate checks the certificate with each request, since a connection can outlast the trust in it.
func (p *frontProxy) authenticate(r *http.Request) (who authorizationv1.SubjectAccessReviewSpec, _ error) {
	t := p.trust.Load()
	switch {
	case t == nil:
		return who, errors.New("the front proxy's certificate authority is not known")
	case r.TLS == nil || len(r.TLS.PeerCertificates) == 0:
		return who, errors.New("it has no client certificate")
	}
	certificate := r.TLS.PeerCertificates[0]
	options := x509.VerifyOptions{Roots: t.authorities, Intermediates: x509.NewCertPool(),
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range r.TLS.PeerCertificates[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := certificate.Verify(options); err != nil {
		return who, err
	}
	if name := certificate.Subject.CommonName; len(t.names) > 0 && !slices.Contains(t.names, name) {
		return who, fmt.Errorf("the certificate is for %q, which is not the front proxy", name)
	}
	if who = t.identityIn(r.Header); who.User == "" {
		return who, errors.New("the request names no user")
	}
	return who, nil
}

func (t *trust) identityIn(headers http.Header) (who authorizationv1.SubjectAccessReviewSpec) {
	for _, name := range t.userHeaders {
		who.User = cmp.Or(who.User, headers.Get(name))
	}
	for _, name := range t.uidHeaders {
		who.UID = cmp.Or(who.UID, headers.Get(name))
	}
	for _, name := range t.groupHeaders {
		who.Groups = append(who.Groups, headers.Values(name)...)
	}
	who.Extra = map[string]authorizationv1.ExtraValue{} // Extras can narrow a user's rights, as OpenShift's scopes do.
	for _, prefix := range t.extraPrefixes {
		for name, values := range headers {
			if key, found := strings.CutPrefix(strings.ToLower(name), strings.ToLower(prefix)); found {
				unescaped, _ := url.PathUnescape(key)
				who.Extra[cmp.Or(unescaped, key)] = append(who.Extra[cmp.Or(unescaped, key)], values...)
			}
		}
	}
	return who
}
