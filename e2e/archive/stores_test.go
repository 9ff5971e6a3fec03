package archive

import (
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestBucketsWithVersions(t *testing.T) {
	e, _ := harness.Archiving(t)
	weed, err := e.Cluster.StartStore(e.Ctx)
	e.Must(err)
	e.Configure(harness.ArchiveAll)
	e.Must(weed.Client.EnableVersioning(e.Ctx, cluster.Bucket))

	e.Run("--archive-keep erases them", func() {
		s := harness.BucketStore(e, weed, "versions", "")
		d := s.Daemon("--archive-keep=1s")
		job := e.Create(workload.Job("erased"))
		record := s.Saved(job).Key
		s.Write(record, s.Read(record))
		e.Annotate(job, "ttl", "0")
		e.Eventually("no version is left", func() bool {
			options := minio.ListObjectsOptions{Prefix: "versions/", Recursive: true, WithVersions: true}
			for version := range weed.Client.ListObjectsIter(e.Ctx, cluster.Bucket, options) {
				if e.Must(version.Err); !strings.HasSuffix(version.Key, "/") && !strings.HasSuffix(version.Key, "/index/complete") {
					return false
				}
			}
			return true
		})
		if log := d.Log(); strings.Contains(log, "cannot save") || strings.Contains(log, "only in part") {
			e.T.Error("the check has found fault with the bucket")
		}
	})
	e.Run("a lock is reported, and stops no saving", func() {
		const locked = "locked"
		e.Must(weed.Client.MakeBucket(e.Ctx, locked, minio.MakeBucketOptions{ObjectLocking: true}))
		e.Must(weed.Client.SetObjectLockConfig(e.Ctx, locked, new(minio.Compliance), new(uint(1)), new(minio.Days)))
		s := harness.BucketStore(e, weed, "", "")
		s.URL = strings.Replace(s.URL, cluster.Bucket, locked, 1)
		d := s.Daemon("--archive-keep=1s")
		d.Logs("--archive-keep cannot erase records: the bucket's Object Lock")
		e.Gone(e.Create(workload.Job("locked").TTL("0")))
		d.Logs("cannot remove expired records")
		e.Equal([]string{"locked"}, harness.ArchivedNames(e, "", "--archive="+s.URL))
	})
}
