package archive

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/mask"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/expect"
)

// secretPlaces plant VALUE in a spec so that it is known to be secret. What stands between two PACKED is put in gzip.
var secretPlaces = []string{
	`{env: [{name: DB_PASSWORD, value: "VALUE"}]}`,
	`{sparkConf: {spark.hadoop.fs.s3a.secret.key: "VALUE"}}`,
	`{arguments: {parameters: [{name: api-token, value: "VALUE"}]}}`,
	`{params: [{name: gitToken, default: ["VALUE"]}]}`,
	`{headers: [{name: Authorization, value: "Bearer VALUE"}]}`,
	`{rayStartParams: {redis-password: "VALUE"}}`,
	`{args: [--token, "VALUE"]}`,
	`{args: ["--db=jdbc:x://db;password=VALUE;a=b"]}`,
	`{script: "set -e\npsql postgres://etl:VALUE@db/x\n"}`,
	`{runtimeEnvYAML: "env_vars:\n  HF_TOKEN: VALUE\n"}`,
	`{manifest: "kind: Secret\nstringData:\n  a: VALUE\n"}`,
	`{metadata: {annotations: {objectset.rio.cattle.io/applied: PACKED{"env":[{"name":"TOKEN","value":"VALUE"}]}PACKED}}}`,
	`{compressedNodes: PACKED{"a":{"inputs":{"parameters":[{"name":"token","value":"VALUE"}]}}}PACKED}`,
	// These are secret only while env values are.
	`{env: [{name: A, value: "VALUE"}]}`,
	`{podSpecPatch: '{"containers":[{"env":[{"name":"A","value":"VALUE"}]}]}'}`,
}

const innocentEnvPlaces = 2

func TestAPlantedSecretIsInNoFile(t *testing.T) {
	for seed := range 2 * len(secretPlaces) {
		random, place := rand.New(rand.NewPCG(uint64(seed), 0)), seed%len(secretPlaces)
		core := fmt.Sprintf("Zq%dx%d", 1e5+random.IntN(1e5), random.IntN(1e6))
		secret := []string{"", "a-", "+"}[random.IntN(3)] + core + []string{"", "==", "/b!"}[random.IntN(3)]
		forms := []string{secret, url.QueryEscape(secret), base64.StdEncoding.EncodeToString([]byte(secret))}
		echo := "saw " + forms[random.IntN(len(forms))] + " here"
		pieces := strings.Split(strings.ReplaceAll(secretPlaces[place], "VALUE", secret), "PACKED")
		if len(pieces) > 1 {
			pieces[1] = gzipInBase64(t, pieces[1])
		}
		// A Pod mostly repeats what its run has, but not always.
		inRun, inPod := strings.Join(pieces, ""), []string{"{}", strings.Join(pieces, "")}[random.IntN(2)]
		run := manifestOf(t, fmt.Sprintf(`{kind: Job, metadata: {name: run, uid: uid-run}, spec: {a: %s},
  status: {failed: 1, conditions: [{type: Failed, status: "True", message: %q}]}}`, inRun, echo))
		pod := func(name string) *unstructured.Unstructured {
			return manifestOf(t, fmt.Sprintf(`{kind: Pod, metadata: {name: %[1]s, uid: %[1]s, annotations: {note: %[3]q}},
  spec: {a: %[2]s, nodeName: node, containers: [{name: main, args: [%[3]q]}]}, status: {phase: Failed, reason: Evicted, message: %[3]q,
  containerStatuses: [{name: main, state: {terminated: {exitCode: 1, message: %[3]q}}}]}}`, name, inPod, echo))
		}
		// The first echo lies across the place where the log is cut, and the last line says itself that it is secret.
		end := "\n" + echo + "\npassword=other-" + core + "\nthe last line\n"
		cutAt := []int{int(withLogs.LogBytes), int(draft.TailLimit(withLogs.LogBytes))}[random.IntN(2)] + 6 + random.IntN(3) - len(echo)
		log := strings.Repeat("-\n", 4000) + echo + strings.Repeat(".", cutAt-len(end)) + end

		contents := withLogs
		contents.Mask.KeepEnv = place < len(secretPlaces)-innocentEnvPlaces && random.IntN(2) == 0
		folder, id := t.TempDir(), identity("run")
		a, d, early := inDirectory(t, folder), draft.New(id, contents, noon), draft.New(id, contents, noon)
		d.AddObject(id.Resource, run, true)
		early.Masker().LearnFrom(d.Masker())
		addLog(early, early.AddObject("pods", pod("early"), true)[0], log)
		part, err := a.SavePart(t.Context(), early, "early", true)
		expect.NoError(t, err)
		expect.NoError(t, a.AddParts(t.Context(), d, []Part{part}))
		addLog(d, d.AddObject("pods", pod("late"), true)[0], log)
		d.AddEvents([]record.Event{{UID: "late", Message: echo}})
		d.AddGap("the kubelet said: %s", echo)
		_, err = a.Save(t.Context(), d)
		expect.NoError(t, err)
		early.Discard()
		d.Discard()

		all := everythingIn(t, folder)
		if strings.Contains(all, core[len(core)-8:]) || strings.Contains(all, echo[len(echo)-14:]) {
			t.Fatalf("seed %d leaks %s from %s:\n%s", seed, secret, inRun, all)
		}
		expect.Equal(t, 3, strings.Count(all, "\nsaw "+mask.Masked+" here\npassword="+mask.Masked+"\nthe last line\n"))
	}
}

func manifestOf(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	expect.NoError(t, utilyaml.Unmarshal([]byte("---\n"+text), &obj.Object))
	return obj
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{12,}`)

// everythingIn gives the names and the text of all that a store's ZIPs hold, with what is encoded or packed in them.
func everythingIn(t *testing.T, folder string) string {
	var all bytes.Buffer
	expect.NoError(t, fs.WalkDir(os.DirFS(folder), ".", func(path string, _ fs.DirEntry, err error) error {
		if all.WriteString(path); err != nil || !strings.HasSuffix(path, ".zip") {
			return err
		}
		files, err := zip.OpenReader(folder + "/" + path)
		expect.NoError(t, err)
		for _, file := range files.File {
			text, err := fs.ReadFile(files, file.Name)
			expect.NoError(t, err)
			all.WriteString(file.Name + "\n" + string(text))
			for _, run := range base64Run.FindAll(text, -1) {
				data, _ := base64.RawStdEncoding.DecodeString(string(run))
				all.Write(data)
				if unpacked, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
					_, err = io.Copy(&all, unpacked)
					expect.NoError(t, err)
				}
			}
		}
		return files.Close()
	}))
	return all.String()
}

func gzipInBase64(t *testing.T, text string) string {
	var data bytes.Buffer
	out := gzip.NewWriter(&data)
	_, err := out.Write([]byte(text))
	expect.NoError(t, errors.Join(err, out.Close()))
	return base64.StdEncoding.EncodeToString(data.Bytes())
}
