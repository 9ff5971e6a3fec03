package harness

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// Store is a test's view of an archive, which reads through none of the product's code.
type Store struct {
	e      *Env
	URL    string
	Keys   func() []string
	Read   func(key string) []byte
	Write  func(key string, content []byte)
	Remove func(key string)
}

// DirectoryStore is an archive in the Env's own folder.
func DirectoryStore(e *Env) Store { return directoryStore(e, filepath.Join(e.Cluster.Dir, "archive")) }

func directoryStore(e *Env, root string) Store {
	return Store{
		e:   e,
		URL: "file://" + root,
		Keys: func() (keys []string) {
			_ = fs.WalkDir(os.DirFS(root), "v1", func(key string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					keys = append(keys, key)
				}
				return nil
			})
			return keys
		},
		Read: func(key string) []byte { return e.Read(filepath.Join(root, key)) },
		Write: func(key string, content []byte) {
			e.Must(os.MkdirAll(filepath.Join(root, filepath.Dir(key)), 0o750))
			e.Must(os.WriteFile(filepath.Join(root, key), content, 0o600))
		},
		Remove: func(key string) { e.Must(os.Remove(filepath.Join(root, key))) },
	}
}

// BucketStore is an archive under a prefix in SeaweedFS. Its URL names the endpoint, if one is given.
func BucketStore(e *Env, weed *cluster.Store, prefix, endpoint string) Store {
	return StoreInBucket(e, weed, cluster.Bucket, prefix, endpoint)
}

// StoreInBucket is BucketStore for a bucket that the test has made.
func StoreInBucket(e *Env, weed *cluster.Store, bucket, prefix, endpoint string) Store {
	return Store{
		e:   e,
		URL: strings.Replace(weed.URL(prefix, endpoint), cluster.Bucket, bucket, 1),
		Keys: func() (keys []string) {
			for object := range weed.Client.ListObjectsIter(e.Ctx, bucket,
				minio.ListObjectsOptions{Prefix: prefix + "/", Recursive: true}) {
				e.Must(object.Err)
				keys = append(keys, strings.TrimPrefix(object.Key, prefix+"/"))
			}
			return keys
		},
		Read: func(key string) []byte {
			object, err := weed.Client.GetObject(e.Ctx, bucket, prefix+"/"+key, minio.GetObjectOptions{})
			e.Must(err)
			defer object.Close()
			content, err := io.ReadAll(object)
			e.Must(err)
			return content
		},
		Write: func(key string, content []byte) {
			_, err := weed.Client.PutObject(e.Ctx, bucket, prefix+"/"+key, bytes.NewReader(content),
				int64(len(content)), minio.PutObjectOptions{SendContentMd5: true}) // Object Lock needs the checksum.
			e.Must(err)
		},
		Remove: func(key string) {
			e.Must(weed.Client.RemoveObject(e.Ctx, bucket, prefix+"/"+key, minio.RemoveObjectOptions{}))
		},
	}
}

// KeysOf lists the files of an object in one folder of the format.
func (s Store) KeysOf(obj *cluster.Object, folder string) []string {
	return slices.DeleteFunc(s.Keys(), func(key string) bool {
		return !strings.Contains(key, "/"+folder+"/") || !strings.Contains(key, "_"+string(obj.GetUID()))
	})
}

// SavedRecord is a ZIP's members, and its record.json.
type SavedRecord struct {
	record.Record
	Key     string
	Members map[string]string
}

// Saved waits until an object has a record that counts as written, and returns its newest.
func (s Store) Saved(obj *cluster.Object) SavedRecord {
	e := s.e
	e.T.Helper()
	e.Eventually(obj.GetName()+" has a record", func() bool { return len(s.KeysOf(obj, "by-time")) > 0 })
	e.Eventually(obj.GetName()+" has a ZIP", func() bool { return len(s.KeysOf(obj, "runs")) > 0 })
	r := SavedRecord{Key: slices.Max(s.KeysOf(obj, "runs"))}
	r.Members = s.Unzip(r.Key)
	e.Must(json.Unmarshal([]byte(r.Members["record.json"]), &r.Record))
	return r
}

// Unzip gives the content of each member of a record or a part.
func (s Store) Unzip(key string) map[string]string {
	s.e.T.Helper()
	content, texts := s.Read(key), map[string]string{}
	members, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	s.e.Must(err)
	for _, member := range members.File {
		text, err := fs.ReadFile(members, member.Name)
		s.e.Must(err)
		texts[member.Name] = string(text)
	}
	return texts
}

// Parts lists the files with what was captured of a run.
func (s Store) Parts(run *cluster.Object) []string {
	return slices.DeleteFunc(s.Keys(), func(key string) bool {
		return !strings.HasPrefix(key, "v1/_parts/") || !strings.Contains(key, "/"+string(run.GetUID())+"_")
	})
}

// Daemon starts one that saves records and logs here, and waits for readiness.
func (s Store) Daemon(args ...string) *Daemon {
	s.e.T.Helper()
	args = append([]string{cluster.ConfigMapFlag, "--archive=" + s.URL, "--archive-logs"}, args...)
	return s.e.Spawn(cluster.S3Environment(), args...).ready()
}

// ArchivedNames returns the names of the runs that `kubectl ttl history` lists.
func ArchivedNames(e *Env, line string, more ...string) (names []string) {
	e.T.Helper()
	var list struct{ Items []record.Run }
	e.Must(json.Unmarshal([]byte(e.Kubectl("ttl history -o json "+line, more...).Out), &list))
	for _, run := range list.Items {
		names = append(names, run.Name)
	}
	return names
}
