package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/singleflight"
)

const (
	errCredentials cause = "the store's credentials cannot be obtained: see to the keys, the profile or the role's trust policy"
	// anonymityLasts is how long none are looked for again after none were found.
	anonymityLasts = time.Minute
	// metadataTimeout is short, since outside Amazon nothing answers.
	metadataTimeout = 3 * time.Second
)

// credentialSource finds credentials in the order of Amazon's own tools. It stands in for minio-go's chain,
// which turns anonymous in silence, whatever has failed.
type credentialSource struct {
	client   *http.Client
	atAmazon bool   // Only then is the instance's metadata service asked.
	region   string // that of the token service
	cached   *credentials.Credentials

	fetching  singleflight.Group
	anonymous atomic.Bool
	expired   func() bool // The lock of cached guards it.
}

func newCredentialSource(client *http.Client, atAmazon bool, region string) *credentialSource {
	s := &credentialSource{client: client, atAmazon: atAmazon, region: region}
	s.cached = credentials.New(s)
	return s
}

// await returns once there are credentials for a request. Left to minio-go, it would wait at a lock, whatever the context.
func (s *credentialSource) await(ctx context.Context) error {
	select {
	case fetched := <-s.fetching.DoChan("", func() (any, error) { return s.cached.GetWithContext(nil) }):
		return fetched.Err
	case <-time.After(s.client.Timeout): // A profile's credential_process has no other deadline.
		return errCredentials.with(context.DeadlineExceeded)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *credentialSource) IsExpired() bool { return s.expired() }

func (s *credentialSource) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return s.Retrieve()
}

func (s *credentialSource) Retrieve() (credentials.Value, error) {
	provider, optional, err := s.choose()
	var value credentials.Value
	if err == nil && provider != nil {
		value, err = s.retrieveFrom(provider)
	}
	// A role that has worked before has only failed for now.
	hadRole := s.expired != nil && !s.anonymous.Load()
	switch {
	case optional && (provider == nil || err != nil && !hadRole):
		until := time.Now().Add(anonymityLasts)
		value, s.expired = credentials.Value{SignerType: credentials.SignatureAnonymous}, func() bool { return time.Now().After(until) }
	case err != nil:
		return credentials.Value{}, errCredentials.with(err)
	default:
		s.expired = provider.IsExpired
	}
	s.anonymous.Store(value.SignerType.IsAnonymous())
	return value, nil
}

func (s *credentialSource) retrieveFrom(provider credentials.Provider) (credentials.Value, error) {
	value, err := provider.RetrieveWithCredContext(&credentials.CredContext{Client: s.client})
	if err == nil && (value.AccessKeyID == "" || value.SecretAccessKey == "") {
		err = errors.New("the access key or its secret is missing")
	}
	return value, err
}

// choose returns the first source that is set. If none is, what it returns is optional, and may be nil.
func (s *credentialSource) choose() (_ credentials.Provider, optional bool, _ error) {
	anySet := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return os.Getenv(name) != "" })
	}
	switch {
	case anySet("AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"):
		return &credentials.EnvAWS{}, false, nil
	case anySet("AWS_WEB_IDENTITY_TOKEN_FILE"):
		return &credentials.IAM{Endpoint: os.Getenv("AWS_ENDPOINT_URL_STS")}, false, nil
	case anySet("AWS_SHARED_CREDENTIALS_FILE"):
	case anySet("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"):
		return &credentials.IAM{}, false, nil
	case anySet("MINIO_ROOT_USER", "MINIO_ACCESS_KEY"):
		return &credentials.EnvMinio{}, false, nil
	}
	all, err := loadProfiles()
	name := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	switch {
	case err != nil:
		return nil, false, err
	case all[name].givesCredentials():
		provider, err := s.ofProfile(all, name, 0)
		return provider, false, err
	case anySet("AWS_SHARED_CREDENTIALS_FILE") || name != "default" && all[name] == nil:
		return nil, false, fmt.Errorf("the profile %q is missing, or gives no credentials", name)
	case s.atAmazon && !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true"): // minio-go ignores the variable.
		return &credentials.IAM{Client: &http.Client{Transport: s.client.Transport, Timeout: metadataTimeout}}, true, nil
	}
	return nil, true, nil
}
