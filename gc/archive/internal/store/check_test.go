package store

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/gc/expect"
)

func TestTheCheckNamesTheCause(t *testing.T) {
	withKeys(t, true)
	answer := func(status int, code, message string) func(http.ResponseWriter) bool {
		return func(w http.ResponseWriter) bool { return refuse(w, status, code, message) }
	}
	emptyList := func(w http.ResponseWriter) bool {
		_, _ = w.Write([]byte("<ListBucketResult></ListBucketResult>"))
		return true
	}
	const all = "PUT HEAD GET LIST DELETE"
	for _, tc := range []struct {
		ops    string
		answer func(http.ResponseWriter) bool
		want   cause
	}{
		{all, answer(404, "NoSuchBucket", mockBucket), errNoBucket},
		{all, answer(403, "SignatureDoesNotMatch", ""), errBadKeys},
		{all, answer(400, "ExpiredToken", ""), errBadKeys},
		{all, answer(403, "RequestTimeTooSkewed", ""), errClock},
		{all, answer(403, "PathStyleDomainForbidden", ""), errAddressing},
		{all, answer(302, "", ""), errNotAStore},
		{all, answer(503, "SlowDown", ""), errBusy},
		{"PUT", deny, errMayNotWrite},
		{"PUT", answer(403, "AccessDenied", "not authorized to perform: kms:GenerateDataKey"), errKMS},
		{"PUT", answer(400, "KMS.DisabledException", ""), errKMS},
		{"PUT", answer(507, "XMinioStorageFull", ""), ErrFull},
		{"PUT", answer(418, "Teapot", mockBucket), errUnknown},
		{"GET", answer(403, "AccessDenied", "not authorized to perform: kms:Decrypt"), errKMS},
		{"GET", answer(404, "kms:KeyNotFound", ""), errKMS},
		{"HEAD GET", deny, errMayNotRead},
		{"GET", answer(404, "NoSuchKey", ""), errLosesWrites},
		{"LIST", deny, errMayNotList},
		{"LIST", emptyList, errBadLists},
		{"DELETE", answer(503, "SlowDown", ""), errBusy},
	} {
		m := &mockS3{quirk: func(w http.ResponseWriter, r *http.Request) bool {
			return strings.Contains(tc.ops, operation(r)) && tc.answer(w)
		}}
		s, checker := m.bucket(t, onLoopback), &Checker{}
		for range 3 {
			if _, err := checker.Check(t.Context(), s, checkFolder, secondKey); err == nil || Cause(err) != string(tc.want) {
				t.Fatalf("%s: got %v, want %s", tc.ops, err, tc.want)
			}
		}
		if len(m.files) > 1 {
			t.Errorf("%s: three checks have left %d files", tc.want, len(m.files))
		}
	}
}

func TestTheCheckFindsRefusalsToErase(t *testing.T) {
	withKeys(t, true)
	denying := func(op, folder string) func(http.ResponseWriter, *http.Request) bool {
		return func(w http.ResponseWriter, r *http.Request) bool {
			return operation(r) == op && strings.Contains(keyOf(r), folder) && deny(w)
		}
	}
	lock := func(w http.ResponseWriter, r *http.Request) bool { // It shows only in the headers of a version.
		w.Header().Set("X-Amz-Object-Lock-Retain-Until-Date", "2999-01-01T00:00:00Z")
		return operation(r) == "ERASE" && deny(w)
	}
	for name, tc := range map[string]struct {
		mock         *mockS3
		want, second error
	}{
		"none":                  {&mockS3{versioned: true}, nil, nil},
		"no right to delete":    {&mockS3{quirk: denying("DELETE", "")}, errMayNotDelete, errMayNotDelete},
		"none in the one place": {&mockS3{quirk: denying("DELETE", checkFolder)}, errMayNotDelete, nil},
		"versions that stay":    {&mockS3{versioned: true, quirk: denying("ERASE", "")}, ErrNotErased, ErrNotErased},
		"a lock":                {&mockS3{versioned: true, quirk: lock}, ErrLocked, ErrLocked},
	} {
		t.Run(name, func(t *testing.T) {
			found, err := checkOnce(t, tc.mock.bucket(t, onLoopback))
			expect.NoError(t, err)
			expect.Is(t, found.Refusal, tc.want)
			expect.Is(t, found.SecondRefusal, tc.second)
			expect.Equal(t, tc.mock.quirk == nil, len(tc.mock.files) == 0)
		})
	}
}
