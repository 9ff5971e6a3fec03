package archiveapi

import (
	"crypto/tls"
	"sync"
	"time"

	"go.uber.org/zap"
)

// certificate follows two files, which Kubernetes replaces when their Secret is renewed.
type certificate struct {
	certFile, keyFile string
	log               *zap.Logger

	mu      sync.Mutex
	current *tls.Certificate
	readAt  time.Time
	failing bool
}

// TLSConfig serves the certificate in those files as they are at each handshake, or else the last that could be read.
// It asks for a client's certificate but needs none, since a kubelet's probe has none.
func TLSConfig(certFile, keyFile string, log *zap.Logger) (*tls.Config, error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	c := &certificate{certFile: certFile, keyFile: keyFile, log: log, current: &first}
	return &tls.Config{GetCertificate: c.get, ClientAuth: tls.RequestClientCert, MinVersion: tls.VersionTLS12}, err
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) < time.Second {
		return c.current, nil
	}
	c.readAt = time.Now()
	renewed, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err == nil {
		c.current = &renewed
	} else if !c.failing {
		c.log.Warn("cannot read the certificate, so the last one stays in use", zap.Error(err))
	}
	c.failing = err != nil
	return c.current, nil
}
