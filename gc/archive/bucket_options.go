package archive

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	awsEndpoint = "https://s3.amazonaws.com"
	// replyTimeout is how long a store may take to begin its reply.
	replyTimeout = 20 * time.Second
)

func openBucket(u *url.URL) (store, error) {
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the URL's options: %w", err)
	}
	for name, values := range options {
		if !slices.Contains([]string{"endpoint", "region", "ca"}, name) {
			return nil, fmt.Errorf("the URL has the unknown option %.40q: it takes endpoint, region and ca", name)
		}
		if values[0] == "" { // An unset variable must not send records to Amazon.
			return nil, fmt.Errorf("the URL's option %s is empty", name)
		}
	}
	if err := s3utils.CheckValidBucketNameStrict(u.Host); err != nil {
		return nil, fmt.Errorf("the bucket %.80q: %w; a server's address goes in ?endpoint=", u.Host, err)
	}
	b := &bucket{name: u.Host}
	for part := range strings.FieldsFuncSeq(u.Path, func(r rune) bool { return r == '/' }) {
		if part == "." || part == ".." {
			return nil, errors.New("the prefix cannot have . or .. in it")
		}
		b.prefix += part + "/"
	}
	endpoint, err := parseEndpoint(cmp.Or(options.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"),
		os.Getenv("AWS_ENDPOINT_URL"), awsEndpoint))
	if err != nil {
		return nil, err
	}
	transport, err := newTransport(cmp.Or(options.Get("ca"), os.Getenv("AWS_CA_BUNDLE")))
	if err != nil {
		return nil, err
	}
	region, atAmazon := cmp.Or(options.Get("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		s3utils.IsAmazonEndpoint(*endpoint)
	if region == "" && !atAmazon { // Amazon is asked for the region, and other stores take this one.
		region = "us-east-1"
	}
	b.client, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds: findCredentials(atAmazon), Secure: endpoint.Scheme == "https", Region: region, Transport: transport,
		MaxRetries: 1, // That is one attempt, since callers have back-offs of their own.
	})
	return b, err
}

func parseEndpoint(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Host == "" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" ||
		endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("the endpoint must be a server alone, such as https://s3.example.com:9000")
	}
	return endpoint, nil
}

// newTransport trusts the certificates in a file, if one is named, besides the system's.
func newTransport(caFile string) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout = replyTimeout
	if caFile == "" {
		return transport, nil
	}
	certificates, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("the store's CA: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("the store's CA: %s holds no certificate in PEM form", caFile)
	}
	transport.TLSClientConfig.RootCAs = pool
	return transport, nil
}

// findCredentials follows the order of Amazon's own tools. It asks the instance's metadata service only for a bucket at Amazon.
func findCredentials(atAmazon bool) *credentials.Credentials {
	anySet := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return os.Getenv(name) != "" })
	}
	// These stand alone, since a chain would hide why they failed.
	switch {
	case anySet("AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"):
		return credentials.NewEnvAWS()
	case anySet("AWS_WEB_IDENTITY_TOKEN_FILE"):
		return credentials.NewIAM(os.Getenv("AWS_ENDPOINT_URL_STS"))
	case anySet("AWS_SHARED_CREDENTIALS_FILE"):
		return credentials.NewFileAWSCredentials("", "")
	case anySet("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"):
		return credentials.NewIAM("")
	}
	chain := []credentials.Provider{&credentials.EnvMinio{}, &credentials.FileAWSCredentials{}}
	if atAmazon && !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") { // minio-go ignores the variable.
		chain = append(chain, &credentials.IAM{Client: &http.Client{Timeout: 3 * time.Second}})
	}
	return credentials.NewChainCredentials(chain)
}
