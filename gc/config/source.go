package config

import (
	"fmt"
	"io"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/config/internal/yamlfile"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

const configMapKey = "config.yaml"

// Read returns a config's text for Load. It stops just past the size that Load refuses.
func Read(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, yamlfile.MostBytes+1)) }

// ReadFile is Read for a path.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file)
}

// ConfigMapText returns the config's text from an unstructured ConfigMap.
func ConfigMapText(obj metav1.Object) ([]byte, error) {
	if text, found, _ := unstructured.NestedString(kinds.Content(obj), "data", configMapKey); found {
		return []byte(text), nil
	}
	return nil, fmt.Errorf("ConfigMap %s/%s has no key %s", obj.GetNamespace(), obj.GetName(), configMapKey)
}
