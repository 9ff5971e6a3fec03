package store

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const awsEndpoint = "https://s3.amazonaws.com"

// network is the way to a bucket.
type network struct {
	transport http.RoundTripper
	patience  time.Duration
	ipv6Only  bool
}

func openBucket(u *url.URL) (Store, error) {
	transport, err := newTransport(cmp.Or(u.Query().Get("ca"), os.Getenv("AWS_CA_BUNDLE")))
	if err != nil {
		return nil, err
	}
	return newBucket(u, network{transport, storePatience, lacksIPv4()})
}

func newBucket(u *url.URL, via network) (*bucket, error) {
	options, err := parseOptions(u.RawQuery)
	if err != nil {
		return nil, err
	}
	b := &bucket{name: u.Host, transport: &storeTransport{next: via.transport, patience: via.patience}}
	var badPrefix, badEncryption error
	b.prefix, badPrefix = parsePrefix(u.Path)
	b.encryption, badEncryption = parseEncryption(options.Get("sse"), options.Get("kms-key"))
	endpoint, err := parseEndpoint(cmp.Or(options.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"),
		os.Getenv("AWS_ENDPOINT_URL"), awsEndpoint))
	if err := cmp.Or(checkBucketName(u.Host), badPrefix, badEncryption, err); err != nil {
		return nil, err
	}
	addressing, err := parseAddressing(options.Get("addressing"), endpoint)
	if err != nil {
		return nil, err
	}
	// It is only where to ask first, since the store says where the bucket is.
	region := cmp.Or(options.Get("region"), s3utils.GetRegionFromURL(*endpoint), os.Getenv("AWS_REGION"),
		os.Getenv("AWS_DEFAULT_REGION"), "us-east-1")
	b.credentials = newCredentialSource(&http.Client{Transport: via.transport, Timeout: via.patience},
		s3utils.IsAmazonEndpoint(*endpoint), region)
	b.connect = func(region string) (*regionalClient, error) {
		client, err := minio.NewCore(endpoint.Host, &minio.Options{
			Creds: b.credentials.cached, Secure: endpoint.Scheme == "https", Region: region, Transport: b.transport,
			BucketLookup: addressing,
			MaxRetries:   1, // That is one attempt, since callers have back-offs of their own.
		})
		if err != nil {
			return nil, err
		}
		// minio-go would always use Amazon's dual-stack names, which lead past an IPv4 interface endpoint.
		client.SetS3EnableDualstack(via.ipv6Only || strings.Contains(endpoint.Host, ".dualstack."))
		return &regionalClient{client, region}, nil
	}
	client, err := b.connect(region)
	b.client.Store(client)
	return b, err
}

func parseOptions(query string) (url.Values, error) {
	known := []string{"endpoint", "region", "ca", "addressing", "sse", "kms-key"}
	options, err := url.ParseQuery(query)
	if err != nil {
		return nil, fmt.Errorf("the URL's options: %w", err)
	}
	for name, values := range options {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("the URL has the unknown option %.40q: it takes %s", name, strings.Join(known, ", "))
		}
		if values[0] == "" { // An unset variable must not send records to Amazon.
			return nil, fmt.Errorf("the URL's option %s is empty", name)
		}
	}
	return options, nil
}

func checkBucketName(name string) error {
	if s3utils.IsS3ExpressBucket(name) {
		return errors.New("an S3 Express directory bucket cannot hold an archive, since it lists in no order: use a general purpose bucket")
	}
	if err := s3utils.CheckValidBucketNameStrict(name); err != nil {
		return fmt.Errorf("the bucket %.80q: %w; a server's address goes in ?endpoint=", name, err)
	}
	return nil
}

func parsePrefix(path string) (prefix string, _ error) {
	for part := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if part == "." || part == ".." {
			return "", errors.New("the prefix cannot have . or .. in it")
		}
		prefix += part + "/"
	}
	return prefix, nil
}

func parseEncryption(method, key string) (encrypt.ServerSide, error) {
	switch {
	case method == "" && key == "":
		return nil, nil
	case method == "AES256" && key == "":
		return encrypt.NewSSE(), nil
	case method == "aws:kms" || method == "":
		return encrypt.NewSSEKMS(key, nil)
	}
	return nil, errors.New("the URL's option sse is AES256 or aws:kms, and only the second goes with kms-key")
}

func parseAddressing(style string, endpoint *url.URL) (minio.BucketLookupType, error) {
	switch {
	case style == "virtual" || style == "" && strings.HasSuffix(endpoint.Hostname(), ".myqcloud.com"): // That is Tencent COS.
		return minio.BucketLookupDNS, nil
	case style == "path":
		return minio.BucketLookupPath, nil
	case style == "":
		return minio.BucketLookupAuto, nil
	}
	return 0, errors.New("the URL's option addressing is virtual or path")
}

// lacksIPv4 is true on a machine that can reach Amazon only by its dual-stack names.
func lacksIPv4() bool {
	addresses, err := net.InterfaceAddrs()
	return err == nil && !slices.ContainsFunc(addresses, func(address net.Addr) bool {
		own, isIP := address.(*net.IPNet)
		return isIP && own.IP.To4() != nil && own.IP.IsGlobalUnicast()
	})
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
	transport.ResponseHeaderTimeout = 0 // A storeTransport has the deadlines.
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
