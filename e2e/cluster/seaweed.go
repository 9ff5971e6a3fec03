package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// A private store has one bucket, and static keys.
const (
	Bucket    = "records"
	AccessKey = "test"
	secretKey = "not-a-secret"
)

// S3Environment gives a program the store's keys, so that it looks for no others.
func S3Environment() []string {
	return []string{"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_EC2_METADATA_DISABLED=true"}
}

// Store is a real SeaweedFS on loopback.
type Store struct {
	*Process
	Address string
	Client  *minio.Client
}

// StartStore returns once the bucket takes writes. Stop ends it with the cluster.
func (c *Cluster) StartStore(ctx context.Context) (*Store, error) {
	dir, err := os.MkdirTemp(c.Dir, "weed-")
	if err != nil {
		return nil, err
	}
	identities := fmt.Sprintf(
		`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]}]}`,
		AccessKey, secretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		return nil, err
	}
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-s3", "-s3.port.iceberg=0", "-s3.config=" + filepath.Join(dir, "s3.json"),
		"-master.volumeSizeLimitMB=256", "-volume.max=30", "-volume.preStopSeconds=0",
		"-filer.localSocket=" + filepath.Join(dir, "f.sock"), "-s3.localSocket=" + filepath.Join(dir, "s.sock"),
	}
	s := &Store{}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		s.Address = FreeAddress()
		args = append(args, "-"+part+".port="+portOf(s.Address), "-"+part+".port.grpc="+portOf(FreeAddress()))
	}
	if s.Process, err = c.Spawn(nil, Tool("E2E_WEED"), args...); err != nil {
		return nil, err
	}
	s.Client, err = minio.New(s.Address,
		&minio.Options{Creds: credentials.NewStaticV4(AccessKey, secretKey, ""), Region: "us-east-1", MaxRetries: 1})
	if err != nil {
		return nil, err
	}
	return s, s.Await(ctx, func() bool {
		_ = s.Client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) // The write below shows whether it is there.
		_, err := s.Client.PutObject(ctx, Bucket, "ready", strings.NewReader(strings.Repeat("x", 4096)), 4096, minio.PutObjectOptions{})
		return err == nil
	})
}

// URL is the archive under a prefix, at the store itself or at an endpoint in front of it.
func (s *Store) URL(prefix, endpoint string) string {
	if endpoint == "" {
		endpoint = "http://" + s.Address
	}
	return "s3://" + Bucket + "/" + prefix + "?endpoint=" + endpoint
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
