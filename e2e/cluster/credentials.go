package cluster

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

const (
	certFile  = "server.crt"
	keyFile   = "server.key" // It also signs ServiceAccount tokens.
	tokenFile = "tokens.csv"
	proxyFile = "front-proxy.pem"

	// FrontProxyName is on the certificate with which the API server calls an aggregated API.
	FrontProxyName = "front-proxy"
)

// writeCredentials returns the server's self-signed certificate.
func (c *Cluster) writeCredentials() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "private"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(nodeIP)}, DNSNames: []string{"localhost"},
		IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	write := func(name string, content []byte) error {
		return os.WriteFile(filepath.Join(c.Dir, name), content, 0o600)
	}
	return cert, errors.Join(err, write(certFile, cert), write(keyFile, keyPEM),
		write(tokenFile, []byte(c.Admin.BearerToken+",admin,admin,system:masters\n")))
}

// Certificate lets a proxy stand in for the API server.
func (c *Cluster) Certificate() (tls.Certificate, error) {
	return tls.LoadX509KeyPair(filepath.Join(c.Dir, certFile), filepath.Join(c.Dir, keyFile))
}

// Sign returns a certificate for a client or a server of that name, and then its key, in PEM form.
// The signer is the cluster's own certificate, which is also the front proxy's authority.
func (c *Cluster) Sign(name string) ([]byte, error) {
	signer, err := c.Certificate()
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotBefore: signer.Leaf.NotBefore, NotAfter: signer.Leaf.NotAfter,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, signer.Leaf, key.Public(), signer.PrivateKey)
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), keyPEM...), errors.Join(err, keyErr)
}

func (c *Cluster) writeFrontProxyCertificate() error {
	signed, err := c.Sign(FrontProxyName)
	return errors.Join(err, os.WriteFile(filepath.Join(c.Dir, proxyFile), signed, 0o600))
}

// AsServiceAccount returns a connection with the token of an existing ServiceAccount.
func (c *Cluster) AsServiceAccount(ctx context.Context, namespace, name string) (*rest.Config, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))}}
	var granted authenticationv1.TokenRequest
	err := c.REST.Post().Namespace(namespace).Resource("serviceaccounts").Name(name).SubResource("token").
		Body(request).Do(ctx).Into(&granted)
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(c.Admin)
	config.BearerToken = granted.Status.Token
	return config, nil
}

// WriteKubeconfig saves a connection as a file of its own, and returns the path.
func (c *Cluster) WriteKubeconfig(config *rest.Config) (string, error) {
	file, err := os.CreateTemp(c.Dir, "kubeconfig-")
	if err != nil {
		return "", err
	}
	const name = "private"
	return file.Name(), errors.Join(file.Close(), clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken, Impersonate: config.Impersonate.UserName}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, file.Name()))
}
