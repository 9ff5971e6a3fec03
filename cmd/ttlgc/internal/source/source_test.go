package source

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

const (
	firstConfig   = "apiVersion: ttlgc.dev/v1\nkind: Config\n"
	secondConfig  = firstConfig + "grace: 1h\n"
	invalidConfig = firstConfig + "graze: 1h\n"
)

var (
	errMissing     = apierrors.NewNotFound(schema.GroupResource{Resource: "configmaps"}, "ttlgc")
	errForbidden   = apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "ttlgc", errors.New("no right"))
	errUnreachable = errors.New("connection refused")
)

// memoryMap is a configMap whose watch is silent: a test calls the handler itself.
type memoryMap struct {
	mu             sync.Mutex
	obj            *unstructured.Unstructured
	failure        error
	reads, patches int
}

func holding(data map[string]string) *memoryMap {
	m := &memoryMap{}
	m.set(data, nil)
	return m
}

func withConfig(text string) map[string]string { return map[string]string{"config.yaml": text} }

func (m *memoryMap) set(data, annotations map[string]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.obj, m.failure = &unstructured.Unstructured{}, nil
	m.obj.SetAnnotations(annotations)
	m.obj.SetName("ttlgc")
	_ = unstructured.SetNestedStringMap(m.obj.Object, data, "data")
}

func (m *memoryMap) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = err
}

func (m *memoryMap) read(context.Context) (metav1.Object, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reads++; m.failure != nil {
		return nil, m.failure
	}
	return m.obj, nil
}

func (m *memoryMap) mergePatch(_ context.Context, patch []byte) error {
	if m.failure != nil {
		return m.failure
	}
	var body struct{ Data map[string]string }
	err := json.Unmarshal(patch, &body)
	m.set(body.Data, nil)
	m.patches++
	return err
}

func (m *memoryMap) follow(context.Context, informers.Handler[metav1.Object]) {}

// steered is a Collector that notes each pause, resumption and new config in their order.
type steered struct {
	mu       sync.Mutex
	causes   map[string]string
	approval string
	steps    []string
}

func (s *steered) SetConfig(*config.Config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steps = append(s.steps, "config")
}

func (s *steered) SetApproved(approval string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.approval = approval
}

func (s *steered) SetPauseCause(name, why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.causes)
	if s.causes[name] = why; why == "" {
		delete(s.causes, name)
	}
	switch after := len(s.causes); {
	case before == 0 && after > 0:
		s.steps = append(s.steps, "pause")
	case before > 0 && after == 0:
		s.steps = append(s.steps, "resume")
	}
}

// took checks the steps since its last call.
func (s *steered) took(t *testing.T, want string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	expect.Equal(t, want, strings.Join(s.steps, ", "))
	s.steps = nil
}

func newConfig(file string) *Config {
	return New(Options{File: file, Logger: zap.NewNop(), Metrics: metrics.New("test", false)})
}

func inConfigMaps(own, status *memoryMap) *Config {
	c := newConfig("")
	c.configMap, c.statusMap = own, status
	return c
}

func attach(c *Config) *steered {
	collector := &steered{causes: map[string]string{}}
	c.Attach(collector)
	return collector
}

func TestStartingOnAFaultyConfigMap(t *testing.T) {
	invalid, lastGood := holding(withConfig(invalidConfig)), holding(withConfig(secondConfig))
	for name, c := range map[string]struct {
		own, status *memoryMap
		starts      bool
		text, steps string
	}{
		"invalid":                          {invalid, lastGood, true, secondConfig, ""},
		"invalid, and none earlier":        {invalid, holding(nil), true, "", "pause"},
		"invalid, and the status refused":  {invalid, &memoryMap{failure: errForbidden}, true, "", "pause"},
		"invalid, and no status comes":     {invalid, &memoryMap{failure: errUnreachable}, false, "", ""},
		"missing":                          {&memoryMap{failure: errMissing}, lastGood, true, secondConfig, ""},
		"missing, and none earlier":        {&memoryMap{failure: errMissing}, holding(nil), false, "", ""},
		"unreachable, with an earlier one": {&memoryMap{failure: errUnreachable}, lastGood, false, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			source := inConfigMaps(c.own, c.status)
			if _, err := source.Load(t.Context()); (err == nil) != c.starts {
				t.Fatalf("got %v", err)
			}
			if c.starts {
				text, _ := source.state()
				expect.Equal(t, c.text, string(text))
				attach(source).took(t, c.steps)
			}
		})
	}
}

func TestHalfAFileIsNotPutInForce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "config.yaml")
		write := func(text string) {
			expect.NoError(t, os.WriteFile(file, []byte(text), 0o600))
			time.Sleep(filePollInterval)
			synctest.Wait()
		}
		write(firstConfig)
		source := newConfig(file)
		_, err := source.Load(t.Context())
		expect.NoError(t, err)
		collector := attach(source)
		go source.Run(t.Context())
		synctest.Wait()

		write(secondConfig)
		write(secondConfig + "dryRun: true\n")
		collector.took(t, "")
		write(secondConfig + "dryRun: true\n")
		collector.took(t, "config")
	})
}
