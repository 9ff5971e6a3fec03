package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ttlgc/ttlgc/gc/expect"
)

func TestWhereRequestsGo(t *testing.T) {
	const regional, private = "s3.eu-west-1.amazonaws.com", "bucket.vpce-1a.s3.eu-west-1.vpce.amazonaws.com"
	const dualStack = "s3.dualstack.eu-west-1.amazonaws.com"
	for name, tc := range map[string]struct {
		options, want string
		ipv6Only      bool
	}{
		"a region":                {options: "region=eu-west-1", want: mockBucket + "." + regional},
		"a regional endpoint":     {options: "endpoint=" + regional, want: mockBucket + "." + regional},
		"an interface endpoint":   {options: "endpoint=" + private, want: mockBucket + "." + private},
		"a dual-stack endpoint":   {options: "endpoint=" + dualStack, want: mockBucket + "." + dualStack},
		"a machine without IPv4":  {options: "region=eu-west-1", ipv6Only: true, want: mockBucket + "." + dualStack},
		"by path at Amazon":       {options: "region=eu-west-1&addressing=path", want: regional},
		"another store":           {options: "endpoint=s3.example.com", want: "s3.example.com"},
		"virtual-hosted, by wish": {options: "endpoint=s3.example.com&addressing=virtual", want: mockBucket + ".s3.example.com"},
		"Tencent COS":             {options: "endpoint=cos.ap-x.myqcloud.com", want: mockBucket + ".cos.ap-x.myqcloud.com"},
	} {
		t.Run(name, func(t *testing.T) {
			withKeys(t, true)
			t.Setenv("AWS_REGION", "us-west-2")
			m := &mockS3{}
			passesCheck(t, bucketVia(t, tc.options, network{m, storePatience, tc.ipv6Only}))
			for _, request := range m.requests {
				expect.Equal(t, tc.want, request.URL.Host)
			}
		})
	}
}

func TestABucketInAnotherRegionIsFollowed(t *testing.T) {
	withKeys(t, true)
	t.Setenv("AWS_REGION", "us-west-2")
	m, redirects := &mockS3{}, 0
	putText(t, m.bucket(t, ""), "a/b", "text")
	m.quirk = func(w http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Host, "eu-west-1") && strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") {
			return false
		}
		redirects++
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
		return refuse(w, http.StatusMovedPermanently, "PermanentRedirect", "")
	}
	for i, op := range []string{"HEAD", "GET", "LIST", "PUT", "DELETE"} {
		calls := storeCalls(t, m.bucket(t, ""))
		expect.NoError(t, errors.Join(calls[op](), calls[op]()))
		expect.Equal(t, i+1, redirects)
	}
	_, err := checkOnce(t, m.bucket(t, "endpoint=bucket.vpce-1a.s3.us-west-2.vpce.amazonaws.com"))
	expect.Is(t, err, errRegion)
}

func TestEncryptionIsAskedFor(t *testing.T) {
	withKeys(t, true)
	for options, want := range map[string]string{"sse=AES256": "AES256 ", "sse=aws:kms": "aws:kms ", "kms-key=alias/a": "aws:kms alias/a"} {
		m := &mockS3{quirk: func(w http.ResponseWriter, r *http.Request) bool {
			const header = "X-Amz-Server-Side-Encryption"
			return (r.Header.Get(header)+" "+r.Header.Get(header+"-Aws-Kms-Key-Id") == want) != (r.Method == http.MethodPut) && deny(w)
		}}
		passesCheck(t, m.bucket(t, onLoopback+"&"+options))
		_, err := checkOnce(t, m.bucket(t, onLoopback))
		expect.Is(t, err, errMayNotWrite)
	}
}

func TestBadOptionsOfABucket(t *testing.T) {
	withKeys(t, true)
	for location, want := range map[string]string{
		"s3://fast--usw2-az1--x-s3": "S3 Express", "s3://bucket?addressing=dns": "virtual or path", "s3://bucket?sse=true": "AES256 or",
		"s3://bucket?sse=AES256&kms-key=a": "only the second",
	} {
		if _, _, err := Open(location); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", location, err, want)
		}
	}
}

func TestNoStoreReplacesAFile(t *testing.T) {
	withKeys(t, true)
	refusing := func(status int, code string) *mockS3 {
		return &mockS3{quirk: func(w http.ResponseWriter, r *http.Request) bool {
			return r.Header.Get("If-None-Match") != "" && refuse(w, status, code, "")
		}}
	}
	for name, m := range map[string]*mockS3{
		"honours the condition": {}, "disregards it": {ignoresConditions: true},
		"answers 501": refusing(http.StatusNotImplemented, "NotImplemented"),
		"answers 400": refusing(http.StatusBadRequest, "InvalidArgument"),
	} {
		t.Run(name, func(t *testing.T) {
			s := m.bucket(t, onLoopback)
			for _, key := range []string{"before-the-check", "after-it"} {
				putText(t, s, key, "first")
				putText(t, s, key, "second")
				text, err := contentOf(t, s, key)
				expect.NoError(t, err)
				expect.Equal(t, "first", text)
				passesCheck(t, s)
			}
		})
	}
}

func TestAWriteIsOneRequestOnceTheStoreIsKnown(t *testing.T) {
	withKeys(t, true)
	m := &mockS3{}
	s := m.bucket(t, onLoopback)
	passesCheck(t, s)
	m.requests = nil
	putText(t, s, "a/b", "text")
	expect.Equal(t, 1, len(m.requests))
}

func TestARefusalToReadIsLookedInto(t *testing.T) {
	withKeys(t, true)
	m := &mockS3{}
	m.quirk = func(w http.ResponseWriter, r *http.Request) bool {
		_, exists := m.current(keyOf(r))
		switch op := operation(r); {
		case op == "GET" && strings.HasSuffix(keyOf(r), "cold"):
			return refuse(w, http.StatusForbidden, "InvalidObjectState", "")
		case op == "GET" || op == "HEAD":
			return (!exists || strings.HasSuffix(keyOf(r), "private")) && deny(w)
		}
		return false
	}
	s := m.bucket(t, onLoopback)
	passesCheck(t, s)
	for _, key := range []string{"cold", "private", "missing-not"} {
		expect.NoError(t, s.upload(t.Context(), key, Bytes([]byte("text")), false))
	}
	for key, want := range map[string][2]error{
		"missing": {ErrNotFound, ErrNotFound}, "private": {errMayNotRead, errMayNotRead}, "cold": {nil, ErrFrozen},
	} {
		_, err := s.Stat(t.Context(), key)
		expect.Is(t, err, want[0])
		_, err = s.Open(t.Context(), key)
		expect.Is(t, err, want[1])
	}
}

func TestRemovingErasesEveryVersion(t *testing.T) {
	withKeys(t, true)
	locked := func(w http.ResponseWriter) bool {
		return refuse(w, http.StatusForbidden, "AccessDenied", "Access Denied because object protected by object lock.")
	}
	unknown := func(w http.ResponseWriter) bool { return refuse(w, http.StatusNotImplemented, "NotImplemented", "") }
	for name, tc := range map[string]struct {
		op      string
		answer  func(http.ResponseWriter) bool
		want    error
		visible bool
	}{
		"with every right":          {},
		"with none to list them":    {op: "VERSIONS", answer: deny, want: ErrNotErased},
		"with none to delete them":  {op: "ERASE", answer: deny, want: ErrNotErased},
		"under a lock":              {op: "ERASE", answer: locked, want: ErrLocked, visible: true},
		"where there is no such op": {op: "VERSIONS", answer: unknown},
	} {
		t.Run(name, func(t *testing.T) {
			m := &mockS3{versioned: true, quirk: func(w http.ResponseWriter, r *http.Request) bool {
				return operation(r) == tc.op && tc.answer(w)
			}}
			s := m.bucket(t, onLoopback)
			for _, key := range []string{"a", "a", "a_2"} {
				expect.NoError(t, s.upload(t.Context(), key, Bytes(nil), false))
			}
			if tc.op == "" {
				s = m.bucket(t, onLoopback) // It has yet to learn that there are versions.
			}
			expect.Is(t, s.Remove(t.Context(), "a"), tc.want)
			_, visible := m.current("prod/a")
			expect.Equal(t, tc.visible, visible)
			expect.Equal(t, tc.op == "", len(m.files["prod/a"]) == 0)
			expect.Equal(t, 1, len(m.files["prod/a_2"]))
		})
	}
}

func TestAListStartsAfterTheName(t *testing.T) {
	withKeys(t, true)
	s := (&mockS3{}).bucket(t, onLoopback)
	for _, key := range []string{"a/1", "a/2", "a/3", "a/4/deeper"} {
		putText(t, s, key, "")
	}
	var names []string
	for one, err := range s.List(t.Context(), "a", ListOptions{After: "2"}) {
		expect.NoError(t, err)
		names = append(names, one.Name)
	}
	expect.Equal(t, []string{"3"}, names)
}

func TestAProxysPageIsAFailure(t *testing.T) {
	withKeys(t, true)
	for _, op := range []string{"PUT", "HEAD", "GET", "LIST", "DELETE"} {
		m := &mockS3{quirk: func(w http.ResponseWriter, r *http.Request) bool {
			if operation(r) == op { // A page that is served from a file has the headers of an object.
				w.Header().Set("ETag", `"page"`)
				r.Header.Del("If-None-Match")
				http.ServeContent(w, r, "login.html", noon, strings.NewReader("<html><body>Please log in</body></html>"))
			}
			return operation(r) == op
		}}
		t.Run(op, func(t *testing.T) { expect.Is(t, storeCalls(t, m.bucket(t, onLoopback))[op](), errNotAStore) })
	}
}

func TestAStoreThatDisregardsRangesIsNoDamage(t *testing.T) {
	withKeys(t, true)
	m := &mockS3{quirk: func(_ http.ResponseWriter, r *http.Request) bool {
		if !strings.HasPrefix(r.Header.Get("Range"), "bytes=-") {
			r.Header.Del("Range")
		}
		return false
	}}
	s := m.bucket(t, onLoopback)
	putText(t, s, "a/b", strings.Repeat("x", 2*endBytes))
	f, err := s.Open(t.Context(), "a/b")
	expect.NoError(t, err)
	defer f.Close()
	_, err = f.ReadAt(make([]byte, 1), 1)
	expect.Is(t, err, errNoRanges)
}

func TestNoRequestLastsForEver(t *testing.T) {
	withKeys(t, true)
	const firstPage = "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>2</NextContinuationToken></ListBucketResult>"
	stall := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	trickle := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Last-Modified", noon.Format(http.TimeFormat))
		w.Header().Set("Content-Type", "application/xml")
		for fmt.Fprint(w, "<ListBucketResult>", strings.Repeat(" ", 1000)); r.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			fmt.Fprint(w, " ")
			_ = http.NewResponseController(w).Flush()
		}
	}
	secondPage := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("continuation-token") {
			<-r.Context().Done()
		}
		fmt.Fprint(w, firstPage)
	}
	for name, handler := range map[string]http.HandlerFunc{
		"PUT": stall, "HEAD": stall, "GET": stall, "LIST": stall, "DELETE": stall,
		"GET trickles": trickle, "LIST trickles": trickle, "LIST stalls at its second page": secondPage,
	} {
		t.Run(name, func(t *testing.T) {
			op := strings.Fields(name)[0]
			server := httptest.NewServer(&mockS3{quirk: func(w http.ResponseWriter, r *http.Request) bool {
				if operation(r) == op {
					_, _ = r.Body.Read(make([]byte, 100)) // The server then notices when the client hangs up.
					handler(w, r)
				}
				return operation(r) == op
			}})
			defer server.Close()
			s := bucketVia(t, "endpoint="+server.URL, network{transport: server.Client().Transport, patience: 100 * time.Millisecond})
			err := storeCalls(t, s)[op]()
			expect.Equal(t, string(ErrSlow), Cause(err))
		})
	}
}

func TestProfiles(t *testing.T) {
	const keys = "aws_access_key_id = own\naws_secret_access_key = secret\n"
	const role = "[profile p]\nrole_arn = arn:role\n"
	for name, tc := range map[string]struct{ config, signedBy, failure string }{
		"with keys":         {config: "[profile p]\n" + keys, signedBy: "own"},
		"with a role":       {config: role + "source_profile = q\n[profile q]\n" + keys, signedBy: "role-of-own"},
		"as its own source": {config: role + "source_profile = p\n" + keys, signedBy: "role-of-own"},
		"with a chain of roles": {
			config:   role + "source_profile = q\n[profile q]\nrole_arn = arn:role\nsource_profile = r\n[profile r]\n" + keys,
			signedBy: "role-of-role-of-own",
		},
		"with web identity":   {config: role + "web_identity_token_file = config\n", signedBy: "role-of-token"},
		"in a circle":         {config: role + "source_profile = p\n", failure: "leads to keys"},
		"with MFA":            {config: role + "mfa_serial = 1\nsource_profile = p\n" + keys, failure: "export-credentials"},
		"with a refused role": {config: "[profile p]\nrole_arn = other\nsource_profile = p\n" + keys, failure: "not trusted"},
		"with half a pair":    {config: "[profile p]\naws_access_key_id = own\n", failure: "partial"},
		"that is missing":     {failure: `"p" is missing`},
	} {
		t.Run(name, func(t *testing.T) {
			withKeys(t, false)
			t.Chdir(t.TempDir())
			expect.NoError(t, os.WriteFile("config", []byte(tc.config), 0o600))
			t.Setenv("AWS_CONFIG_FILE", "config")
			t.Setenv("AWS_PROFILE", "p")
			t.Setenv("AWS_ENDPOINT_URL_STS", "http://127.0.0.1:1")
			m := &mockS3{quirk: tokenService}
			_, err := checkOnce(t, m.bucket(t, onLoopback))
			if tc.failure == "" {
				expect.NoError(t, err)
				expect.Equal(t, tc.signedBy, signerOf(m.requests[0]))
			} else if !errors.Is(err, errCredentials) || !strings.Contains(err.Error(), tc.failure) || len(m.requests) > 0 {
				t.Errorf("got %v after %d requests, want %s", err, len(m.requests), tc.failure)
			}
		})
	}
}

func signerOf(r *http.Request) string {
	_, scope, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	return strings.Split(scope, "/")[0]
}

func tokenService(w http.ResponseWriter, r *http.Request) bool {
	if r.Method != http.MethodPost {
		return false
	}
	caller := signerOf(r)
	if r.FormValue("WebIdentityToken") != "" {
		caller = "token"
	}
	if r.FormValue("RoleArn") != "arn:role" {
		return refuse(w, http.StatusForbidden, "AccessDenied", "not trusted")
	}
	fmt.Fprintf(w, `<%sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials>
		<AccessKeyId>role-of-%s</AccessKeyId><SecretAccessKey>secret</SecretAccessKey><Expiration>2100-01-01T00:00:00Z</Expiration>
		</Credentials></%[1]sResult></%[1]sResponse>`, r.FormValue("Action"), caller)
	return true
}

func TestGoingWithoutCredentialsIsSaid(t *testing.T) {
	withKeys(t, false)
	home := os.Getenv("HOME")
	expect.NoError(t, os.Mkdir(filepath.Join(home, ".aws"), 0o700))
	expect.NoError(t, os.WriteFile(filepath.Join(home, ".aws", "config"), []byte("[default]\nregion = eu-west-1\n"), 0o600))
	var closed atomic.Bool
	m := &mockS3{quirk: func(w http.ResponseWriter, _ *http.Request) bool { return closed.Load() && deny(w) }}
	s := m.bucket(t, onLoopback)
	found, err := checkOnce(t, s)
	expect.NoError(t, err)
	expect.Equal(t, true, slices.ContainsFunc(found.Warnings, func(w string) bool { return strings.Contains(w, "no credentials") }))
	closed.Store(true)
	_, err = checkOnce(t, s)
	expect.Is(t, err, errAnonymous)
}

func TestAMemberOfARemoteRecordIsOneRequest(t *testing.T) {
	content, requests := make([]byte, 20*endBytes), 0
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	f := &remoteFile{length: int64(len(content)), end: content[len(content)-endBytes:], get: func(from, to int64) (io.ReadCloser, error) {
		requests++
		return io.NopCloser(bytes.NewReader(content[from : to+1])), nil
	}}
	got, err := io.ReadAll(io.NewSectionReader(f, 1000, f.Size()))
	expect.NoError(t, err)
	expect.Equal(t, true, bytes.Equal(got, content[1000:]))
	expect.Equal(t, 1, requests)
	expect.NoError(t, iotest.TestReader(io.NewSectionReader(f, f.Size()-endBytes-500, 1000), content[len(content)-endBytes-500:][:1000]))
}
