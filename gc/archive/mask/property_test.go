package mask

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/gc/expect"
)

// planter puts a secret at a random place of a random manifest.
type planter struct {
	*rand.Rand
	t *testing.T
}

func pick[T any](p planter, choices ...T) T { return choices[p.IntN(len(choices))] }

// secret gives a value, and a part of it that no escaping changes.
func (p planter) secret() (value, core string) {
	core = fmt.Sprintf("Zq%dx%d", p.IntN(1e6), p.IntN(1e6))
	return pick(p, "", "a-", "9", "+") + core + pick(p, "", "==", "/b", "!", "%41", ".c"), core
}

func (p planter) name() string {
	words := append(pick(p, nil, []string{"db"}, []string{"my", "hub"}), pick(p,
		[]string{"password"}, []string{"token"}, []string{"client", "secret"}, []string{"access", "key"}, []string{"credentials"},
		[]string{"api", "key"}, []string{"passphrase"})...)
	if p.IntN(4) == 0 {
		for i, word := range words[1:] {
			words[i+1] = strings.ToUpper(word[:1]) + word[1:]
		}
		return strings.Join(words, "")
	}
	return pick(p, strings.ToUpper, strings.ToLower)(strings.Join(words, pick(p, "_", "-", ".")))
}

func (p planter) line(secret string) string {
	return strings.NewReplacer("NAME", p.name(), "VALUE", secret).Replace(pick(p,
		"NAME=VALUE run", `export NAME="VALUE"; run`, "run --NAME VALUE -v", "run --NAME='VALUE'", "java -Dx.NAME=VALUE", "NAME: VALUE",
		`curl -H "Authorization: Bearer VALUE" a`, "https://a/b?x=1&NAME=VALUE&y=2", "amqp://etl:VALUE@mq:5672/",
		"jdbc:x://a;NAME=VALUE;b=c", `{"NAME": "VALUE"}`, "--conf spark.executorEnv.A=VALUE"))
}

// tree gives a secret in a place that says so, beneath some layers of structure and of text.
func (p planter) tree(secret string, layers int) map[string]any {
	type object = map[string]any
	if layers == 0 {
		value := pick[any](p, secret, []any{secret}, object{"a": secret})
		return pick(p,
			object{p.name(): secret}, withEnv(pick(p, "A", p.name()), secret), object{"env_vars": object{"A": secret}},
			object{"params": []any{object{"name": p.name(), pick(p, "value", "default"): value}}},
			object{"args": []any{"run", "--" + p.name(), secret}}, object{"kind": "Secret", "stringData": object{"a": secret}},
			object{"script": "set -e\n" + p.line(secret) + "\necho done\n"}, object{"args": []any{p.line(secret)}})
	}
	inner := p.tree(secret, layers-1)
	asJSON, err := json.Marshal(inner)
	expect.NoError(p.t, err)
	asYAML, err := yaml.Marshal(inner)
	expect.NoError(p.t, err)
	indented, err := json.MarshalIndent(inner, "", "  ")
	expect.NoError(p.t, err)
	return object{"image": "a", pick(p, "spec", "patch", "z"): pick[any](p, inner, []any{"a", inner}, string(asJSON), string(indented),
		string(asYAML), "kubectl apply -f - <<END\n"+string(asYAML)+"END\n", object{"annotations": object{"a/b": string(asJSON)}})}
}

func plantAndSearch(t *testing.T, seed uint64) {
	p := planter{rand.New(rand.NewPCG(seed, 0)), t}
	secret, core := p.secret()
	echo := pick(p, "", "saw ", `"`, "x") + secret + pick(p, "", " again", `"`, "y")
	manifest := p.tree(secret, p.IntN(4))
	manifest["status"] = map[string]any{"message": echo, "byValue": map[string]any{"a": []any{echo}}}
	got, m := maskedCopy(Options{}, manifest)
	all := fmt.Sprint(got, m.Text(echo), maskedLog(t, m, echo), maskedLog(t, New(Options{}), p.line(secret)))
	if strings.Contains(all, core) {
		t.Fatalf("seed %d leaks %s of %q:\n%s", seed, secret, manifest, all)
	}
	again, _ := maskedCopy(Options{}, got)
	equal(t, got, again)
}

func TestAPlantedSecretIsFoundNowhere(t *testing.T) {
	for seed := range uint64(3000) {
		plantAndSearch(t, seed)
	}
}

// FuzzText holds for any text that masking ends and is idempotent, that no learnt value is left in a message, a log or a manifest,
// and that nothing before or after a line that names a secret hides it.
func FuzzText(f *testing.F) {
	for _, line := range markedLines(f) {
		f.Add(unmarked(line), uint16(7))
	}
	for text := range strings.SplitSeq(read(f, "testdata/manifests.yaml"), "\n---\n") {
		f.Add(unmarked(text), uint16(200))
	}
	f.Fuzz(func(t *testing.T, text string, offset uint16) {
		const secret = "Zq81x-hunter2"
		m, i := knowing(withEnv("TOKEN", secret)), int(offset)%(len(text)+1)
		planted := text[:i] + secret + text[i:]
		for _, mask := range []func(string) string{m.Text, func(log string) string { return maskedLog(t, m, log) }} {
			if got := mask(planted); strings.Contains(got, secret) || mask(got) != got {
				t.Errorf("%q gave %q, and then %q", planted, got, mask(got))
			}
		}
		manifest := withEnv("TOKEN", secret)
		manifest["script"], manifest["args"], manifest["status"] = planted, []any{text, planted}, map[string]any{"message": planted}
		if got, _ := maskedCopy(Options{}, manifest); strings.Contains(fmt.Sprint(got), secret) {
			t.Errorf("%q gave %q", manifest, got)
		}
		named, unknowing := text[:i]+"\npassword="+secret+"\n"+text[i:], New(Options{})
		if got := unknowing.Text(named) + maskedLog(t, unknowing, named); strings.Contains(got, secret) {
			t.Errorf("%q gave %q", named, got)
		}
	})
}

func benchmarkPod(b *testing.B, i int) map[string]any {
	pod := parse(b, unmarked(strings.Split(read(b, "testdata/manifests.yaml"), "\n---\n")[0]))
	pod["own"] = withEnv("TOKEN", fmt.Sprintf("token-of-pod-%d", i))
	return pod
}

const ordinaryLines = `2026-12-29T10:00:00.123Z INFO loader: read 4096 rows from s3://bucket/orders/part-00017.parquet in 35ms
{"level":"info","ts":1798538400.1,"msg":"batch done","key":"orders/17","tokens":512,"loss":0.0312,"user":"etl"}
`

// BenchmarkOnePodJob has a Pod with far more secrets than most, and a log of 10 KB.
func BenchmarkOnePodJob(b *testing.B) {
	job, pod := parse(b, read(b, "../../kinds/testdata/samples/job-fail-w-0.json")), benchmarkPod(b, 0)
	job["spec"].(map[string]any)["template"] = benchmarkPod(b, 0)
	log := strings.Repeat(ordinaryLines, 10_000/len(ordinaryLines))
	for b.Loop() {
		b.StopTimer()
		manifests := []map[string]any{runtime.DeepCopyJSON(job), runtime.DeepCopyJSON(pod)}
		b.StartTimer()
		maskRecord(b, manifests, log)
	}
}

func BenchmarkManyPods(b *testing.B) {
	pod := benchmarkPod(b, 0)
	log := strings.Repeat(ordinaryLines, 64<<20/len(ordinaryLines))
	for b.Loop() {
		b.StopTimer()
		pods := make([]map[string]any, 5000)
		for i := range pods {
			pods[i] = runtime.DeepCopyJSON(pod)
			pods[i]["own"] = withEnv("TOKEN", fmt.Sprintf("token-of-pod-%d", i))
		}
		b.StartTimer()
		maskRecord(b, pods, log)
	}
}

func maskRecord(b *testing.B, manifests []map[string]any, log string) {
	m := New(Options{})
	for _, manifest := range manifests {
		m.Learn(manifest)
	}
	for _, manifest := range manifests {
		m.Manifest(manifest)
	}
	expect.NoError(b, m.Log(io.Discard, strings.NewReader(log)))
}

// BenchmarkRepetition shows that the texts which make a scanner look far ahead cost the same for each byte at any length.
func BenchmarkRepetition(b *testing.B) {
	for _, unit := range []string{
		"a", "key=", "token=$(", "tokens=/a,", "://a:", "@tcp(", "curl ", `"\`, `{"a":`, "[{", "- ", "a:\n ", `a: "`,
		" PRIVATE KEY-----BEGIN", "token ", "{{", "password=/", `token="`, `"\"a\":`, "a: [b[",
	} {
		for _, size := range []int{64 << 10, 512 << 10} {
			b.Run(fmt.Sprintf("%q/%d", unit, size), func(b *testing.B) {
				m, text := knowing(withEnv("TOKEN", strings.Repeat("a", LongestSecret-1)+"-")), "a:\n"+strings.Repeat(unit, size/len(unit))
				b.SetBytes(int64(size))
				for b.Loop() {
					m.Text(text)
				}
			})
		}
	}
}
