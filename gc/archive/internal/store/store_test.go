package store

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/gc/expect"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func filesAre(t *testing.T, root string, want []string) {
	t.Helper()
	var got []string
	expect.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got = append(got, path)
		}
		return err
	}))
	expect.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
}

const checkFolder, secondKey = "v1/_check", "v1/_parts/_check"

func checkOnce(t *testing.T, s Store) (Findings, error) {
	return new(Checker).Check(t.Context(), s, checkFolder, secondKey)
}

func passesCheck(t *testing.T, s Store) {
	t.Helper()
	found, err := checkOnce(t, s)
	expect.NoError(t, errors.Join(err, found.Refusal, found.SecondRefusal))
	expect.Equal(t, []string(nil), found.Warnings)
}

func TestBadURLs(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "static")
	for location, cause := range map[string]string{
		"/var/records": "file:///PATH", "gs://bucket": "s3://BUCKET", "file://var/records": "three slashes", "file:records": "absolute",
		"s3://key:hunter2@bucket": "holds credentials", "s3://key:hunter2%@bucket": "not a URL", "s3://": "empty",
		"s3://host:9000/bucket": "goes in ?endpoint=", "s3://bucket?endpiont=x": "unknown option", "s3://bucket?endpoint=": "is empty",
		"s3://bucket/a/../b": "..", "s3://bucket?endpoint=ftp://127.0.0.1": "a server alone",
		"s3://bucket?ca=store.go": "PEM",
	} {
		if _, _, err := Open(location); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", location, err, cause)
		}
	}
}
