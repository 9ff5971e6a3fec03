package mask

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/ttlgc/ttlgc/gc/archive/internal/argo"
	"github.com/ttlgc/ttlgc/gc/expect"
)

func equal[T any](t testing.TB, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	expect.NoError(t, err)
	return string(text)
}

func parse(t testing.TB, text string) (manifest map[string]any) {
	t.Helper()
	expect.NoError(t, utilyaml.Unmarshal([]byte(text), &manifest))
	return manifest
}

var (
	secretMark, envMark = regexp.MustCompile(`(?s)«.*?»`), regexp.MustCompile(`(?s)‹.*?›`)
	unmarked            = strings.NewReplacer("«", "", "»", "", "‹", "", "›", "").Replace
)

// wanted puts masks where a text has marks.
func wanted(text string, keepEnv bool) string {
	if !keepEnv {
		text = envMark.ReplaceAllString(text, Masked)
	}
	return unmarked(secretMark.ReplaceAllString(text, Masked))
}

func markedLines(t testing.TB) (lines []string) {
	for line := range strings.SplitSeq(read(t, "testdata/lines.txt"), "\n") {
		if line != "" && line[0] != '#' {
			lines = append(lines, strings.NewReplacer("⏎", "\n", "␛", "\x1b").Replace(line))
		}
	}
	return lines
}

func maskedCopy(options Options, manifest map[string]any) (map[string]any, *Masker) {
	m, masked := New(options), runtime.DeepCopyJSON(manifest)
	m.Learn(masked)
	m.Manifest(masked)
	return masked, m
}

func maskedLog(t testing.TB, m *Masker, log string) string {
	t.Helper()
	var out strings.Builder
	expect.NoError(t, m.Log(&out, strings.NewReader(log)))
	return out.String()
}

func withEnv(name, value string) map[string]any {
	return map[string]any{"env": []any{map[string]any{"name": name, "value": value}}}
}

func knowing(manifest map[string]any) *Masker {
	m := New(Options{})
	m.Learn(manifest)
	return m
}

func packed(t testing.TB, text string) string {
	var data bytes.Buffer
	out := gzip.NewWriter(&data)
	_, err := io.WriteString(out, text)
	expect.NoError(t, errors.Join(err, out.Close()))
	return base64.StdEncoding.EncodeToString(data.Bytes())
}

func TestTextThatSaysItIsSecret(t *testing.T) {
	for _, line := range markedLines(t) {
		m, want := New(Options{}), wanted(line, false)
		for _, got := range []string{maskedLog(t, m, unmarked(line)), m.Text(unmarked(line)), m.Text(want), maskedLog(t, m, want)} {
			if got != want {
				t.Errorf("\n got %s\nwant %s", got, want)
				break
			}
		}
	}
}

func TestManifests(t *testing.T) {
	for text := range strings.SplitSeq(read(t, "testdata/manifests.yaml"), "\n---\n") {
		for _, keepEnv := range []bool{false, true} {
			manifest, want := parse(t, unmarked(text)), parse(t, wanted(text, keepEnv))
			t.Run(fmt.Sprint(manifest["kind"], "/keepEnv=", keepEnv), func(t *testing.T) {
				New(Options{KeepEnv: keepEnv}).Learn(manifest)
				equal(t, parse(t, unmarked(text)), manifest)
				got, m := maskedCopy(Options{KeepEnv: keepEnv}, manifest)
				equal(t, want, got)
				m.Learn(got)
				m.Manifest(got)
				equal(t, want, got)
			})
		}
	}
}

func TestANumberCanBeAPassword(t *testing.T) {
	got, m := maskedCopy(Options{}, parse(t, `{password: 20261229, max_tokens: 5, replicas: 20261229}`))
	equal(t, parse(t, `{password: (masked), max_tokens: 5, replicas: 20261229}`), got)
	equal(t, "tried (masked)", m.Text("tried 20261229"))
}

func TestASecretInAKey(t *testing.T) {
	const manifest = `{token: token-123, password: kubernetes, labels: {app.kubernetes.io/name: a}, seen: {token-123: true}}`
	got, _ := maskedCopy(Options{}, parse(t, manifest))
	equal(t, parse(t, `{token: (masked), password: (masked), labels: {app.kubernetes.io/name: a}, seen: {(masked): true}}`), got)
}

func TestCopiesAreDropped(t *testing.T) {
	const applied = `{"apiVersion":"batch/v1","kind":"Job","metadata":{},"spec":{"token":"only-in-the-copy"}}`
	var zipped bytes.Buffer
	out := zip.NewWriter(&zipped)
	_, err := out.Create("original")
	expect.NoError(t, errors.Join(err, out.Close()))
	annotations := map[string]any{
		"kubectl.kubernetes.io/last-applied-configuration": `{"spec":{}}`, "kapp.k14s.io/original": "{}",
		"example.com/unknown-tool":        applied,
		"objectset.rio.cattle.io/applied": packed(t, applied), "example.com/state": base64.StdEncoding.EncodeToString(zipped.Bytes()),
		"banzaicloud.com/last-applied": base64.StdEncoding.EncodeToString([]byte(applied)),
		"example.com/applied-by":       "ann@example.com", "example.com/applied-at": "2026-12-29T10:00:00Z",
	}
	metadata := map[string]any{"annotations": annotations, "managedFields": []any{map[string]any{"manager": "kubectl"}}}
	got, m := maskedCopy(Options{KeepEnv: true}, map[string]any{"template": map[string]any{"metadata": metadata}})
	equal(t, parse(t, `template: {metadata: {annotations:
  {example.com/applied-by: ann@example.com, example.com/applied-at: "2026-12-29T10:00:00Z",
  example.com/unknown-tool: (masked), example.com/state: (masked)}}}`), got)
	equal(t, Masked, m.Text("only-in-the-copy"))
}

func TestPackedText(t *testing.T) {
	m, harmless := New(Options{}), packed(t, "echo hello")
	equal(t, "echo (masked) "+harmless, m.Text("echo "+packed(t, "password=hunter2")+" "+harmless))
	equal(t, Masked, m.Text(packed(t, strings.Repeat("a", 1<<20)+" password=hunter2")))
	equal(t, Masked, m.Text(packed(t, harmless)))
	wrapped := regexp.MustCompile(`.{76}`).ReplaceAllString(base64.StdEncoding.EncodeToString(
		[]byte(strings.Repeat("echo hello\n", 20)+"password=hunter2\n")), "$0\n")
	equal(t, "cat <<END\n(masked)\nEND\n", m.Text("cat <<END\n"+wrapped+"\nEND\n"))
}

func TestArgosPackedNodes(t *testing.T) {
	const nodes = `{"a":{"id":"a","inputs":{"parameters":[{"name":"token","value":"«token-123»"}]}},"b":{"message":"bad «token-123»"}}`
	got, _ := maskedCopy(Options{}, map[string]any{"compressedNodes": packed(t, unmarked(nodes)), "message": "token-123"})
	unpacked := map[string]any{}
	expect.NoError(t, argo.Unpack(got["compressedNodes"].(string), func(id string, node map[string]any) { unpacked[id] = node }))
	equal(t, parse(t, wanted(nodes, false)), unpacked)
	equal(t, Masked, got["message"])
	again, _ := maskedCopy(Options{}, got)
	equal(t, got, again)
	for _, unreadable := range []string{"KLUv/QAAAA", packed(t, "[]"), packed(t, `{"a":{"message":"`+strings.Repeat("a", 5<<20)+`"}}`)} {
		got, _ := maskedCopy(Options{}, map[string]any{"compressedNodes": unreadable})
		equal(t, Masked, got["compressedNodes"])
	}
}

func TestALearntValueIsMaskedInEachForm(t *testing.T) {
	const secret = `p<a>"s s\/é&?'~~~`
	m := New(Options{})
	m.LearnFrom(knowing(withEnv("PASSWORD", secret)))
	asJSON, err := json.Marshal(secret)
	expect.NoError(t, err)
	for _, form := range []string{
		secret, strings.Trim(string(asJSON), `"`), strings.Trim(fmt.Sprintf("%+q", secret), `"`), url.QueryEscape(secret),
		url.PathEscape(secret), base64.StdEncoding.EncodeToString([]byte(secret)),
	} {
		equal(t, "a (masked) b", maskedLog(t, m, "a "+form+" b"))
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		got := maskedLog(t, m, base64.URLEncoding.EncodeToString([]byte(user+secret+"\n")))
		if !regexp.MustCompile(`^.{3,6}\(masked\).{0,5}$`).MatchString(got) {
			t.Errorf("base64 after %s gave %s", user, got)
		}
	}
	m = knowing(withEnv("CREDENTIALS", "kind: Config\nuser: first-line-1\nsecond line 2\n"))
	equal(t, "1 (masked)\n2 (masked)\nkind: Config", maskedLog(t, m, "1 first-line-1\n2 second line 2\nkind: Config"))
	m = knowing(parse(t, `{args: ["postgres://etl:p%40ssword@db", "Authorization: Basic ZXRsOmh1bnRlcjI="]}`))
	equal(t, "(masked) (masked)", m.Text("p@ssword hunter2"))
}

func TestWhichEnvValuesAreHunted(t *testing.T) {
	for hunted, values := range map[bool][]string{
		true: {
			"orders-2026-x", "hunter2hunter2", "two words", "/K7MdEnG4bPxRfi2CY/a", "https://example.com/hook/T0a1B2c3D4e5F6g7",
			"xKqPzRwLmNvB", "1234567890123456789",
		},
		false: {
			"a-1", "12345678", "0.000001", "disabled", "production", "/var/lib/data-1", "Europe/Berlin", "https://example.com:8443/v1",
			"s3://bucket-1/a?b=1", "nightly-load-29", "nightly-load", "nightly-load-29.workers:23456", "2026-12-29T10:00:00Z",
			"10.0.0.1:8080", "spark://Scheduler@driver-1:7078",
			"eu-west-1", "en_US.UTF-8", "db.etl.svc.cluster.local", "1h30m15s", Masked,
		},
	} {
		for _, value := range values {
			m := knowing(withEnv("A", value))
			m.Learn(parse(t, `metadata: {name: nightly-load-29}`))
			if got := m.Text("saw " + value); (got != "saw "+value) != hunted {
				t.Errorf("%s gave %q", value, got)
			}
		}
	}
	equal(t, "short", knowing(withEnv("PASSWORD", "short")).Text("short"))
}

func TestValuesThatOverlap(t *testing.T) {
	long := "long-" + strings.Repeat("0123456789abcdef-", 600)
	m := New(Options{})
	for _, secret := range []string{"abcdef", "abcdefgh-1", "abcdefgh-2-x", "h-1-tail", long} {
		m.Learn(withEnv("TOKEN", secret))
	}
	equal(t, "(masked)gh-2 (masked) (masked). (masked)... (masked)!",
		m.Text("abcdefgh-2 abcdefgh-1-tail abcdefgh-2-x. "+long[:99]+"... "+long+"!"))
}

func TestPatterns(t *testing.T) {
	options := Options{Patterns: []*regexp.Regexp{regexp.MustCompile(`card-\d+`), regexp.MustCompile(`^pin .*$|mask|z*`)}}
	got, m := maskedCopy(options, parse(t, `{metadata: {name: card-1}, args: [pay card-22 now]}`))
	equal(t, parse(t, `{metadata: {name: card-1}, args: [pay (masked) now]}`), got)
	equal(t, "a (masked)\r\n(masked)\r\nno pin 2 (masked)\n", maskedLog(t, m, "a card-3\r\npin 1\r\nno pin 2 (masked)\n"))
}

func TestEnvValuesDoNotCrowdOutSecrets(t *testing.T) {
	m := New(Options{})
	for i := range 3000 {
		m.Learn(withEnv("A", fmt.Sprint(i, strings.Repeat("-a", 500))))
	}
	m.Learn(withEnv("TOKEN", "token-123"))
	equal(t, Masked, m.Text("token-123"))
	equal(t, true, m.learnt.doubtful.bytes <= roomForDoubtful)
}

func TestALogsWindowsHideNothing(t *testing.T) {
	long := strings.Repeat("0123456789abcdef-", LongestSecret/17)
	m := knowing(withEnv("TOKEN", long))
	marked := " «" + long + "» password=«hunter2» --token $(TOKEN) token=«" + strings.Repeat("a1-", margin) + "» "
	for _, filler := range []string{"\x00\xff\x80 ", "abc\n"} {
		for _, edge := range []int{window - margin, window} {
			for _, before := range []int{0, 4, len(long), len(long) + 8, len(long) + 16, len(long) + 32, len(long) + 2*margin} {
				log := strings.Repeat(filler, (edge-before)/4) + marked + strings.Repeat(filler, margin)
				want := strings.Replace(log, marked, wanted(marked, false), 1)
				if got := maskedLog(t, m, strings.Replace(log, marked, unmarked(marked), 1)); got != want {
					t.Errorf("with %q up to %d before %d: got %d bytes, want %d", filler, before, edge, len(got), len(want))
				}
			}
		}
	}
}

func TestALogThatBreaksOff(t *testing.T) {
	var out strings.Builder
	err := New(Options{}).Log(&out, io.MultiReader(strings.NewReader("a password=hun"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	equal(t, true, errors.Is(err, io.ErrUnexpectedEOF))
	equal(t, "a password=(masked)", out.String())
}

func TestRealObjectsLoseNothing(t *testing.T) {
	paths, err := filepath.Glob("../../kinds/testdata/samples/*.json")
	expect.NoError(t, err)
	equal(t, true, len(paths) > 50)
	for _, path := range paths {
		manifest := parse(t, read(t, path))
		got, _ := maskedCopy(Options{}, manifest)
		delete(manifest["metadata"].(map[string]any), "managedFields")
		equal(t, manifest, got)
	}
}
