package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/ttlgc/ttlgc/gc/documents"
)

// largestFile bounds what is read into memory from one file, in bytes.
const largestFile = 128 << 20

// ReadObjects reads manifests: YAML or JSON, several documents or a List. "-" is standard input.
func (s *Streams) ReadObjects(paths []string) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, path := range paths {
		objects, err := s.readFile(path)
		if err == nil && len(objects) == 0 {
			err = errors.New("it holds no objects")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// ReadText reads one file whole, up to a limit. Its errors do not repeat the path.
func (s *Streams) ReadText(path string) ([]byte, error) {
	source, err := s.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer source.Close()
	text, err := io.ReadAll(io.LimitReader(source, largestFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > largestFile {
		return nil, fmt.Errorf("it is larger than %d MiB: split it, for example by namespace", largestFile>>20)
	}
	return text, nil
}

func (s *Streams) readFile(path string) ([]*unstructured.Unstructured, error) {
	text, err := s.ReadText(path)
	if err != nil {
		return nil, err
	}
	return DecodeObjects(text)
}

// DecodeObjects takes the text of one file, as ReadObjects does.
func DecodeObjects(text []byte) ([]*unstructured.Unstructured, error) {
	text, err := documents.Text(text)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for i, document := range documents.Split(text) {
		converted, err := document.JSON()
		if err == nil {
			objects, err = appendObjects(objects, converted, schema.GroupVersionKind{})
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		}
	}
	return objects, nil
}

// appendObjects takes the type from implied for the items of a typed list, which have none.
func appendObjects(objects []*unstructured.Unstructured, document json.RawMessage,
	implied schema.GroupVersionKind) ([]*unstructured.Unstructured, error) {
	if len(document) == 0 || string(document) == "null" {
		return objects, nil
	}
	// Decoding the metadata by type catches `ttlgc.dev/ttl: 3600`. The API server would refuse it,
	// and an unstructured object would lose all its annotations without a word.
	var head struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Items           []json.RawMessage `json:"items"`
	}
	var err error
	if document[0] == '[' {
		head.Kind, err = "List", json.Unmarshal(document, &head.Items)
	} else {
		err = kjson.UnmarshalCaseSensitivePreserveInts(document, &head)
	}
	if err != nil {
		return nil, fmt.Errorf("not a Kubernetes object (labels and annotations need quotes around numbers): %w", err)
	}
	if head.Kind == "" {
		head.SetGroupVersionKind(implied)
	}
	if itemKind, isList := strings.CutSuffix(head.Kind, "List"); isList && head.Items != nil { // A kind such as AllowList has no items.
		for i, item := range head.Items {
			if objects, err = appendObjects(objects, item, schema.FromAPIVersionAndKind(head.APIVersion, itemKind)); err != nil {
				return nil, fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return objects, nil
	}
	if head.Kind == "" || head.APIVersion == "" {
		return nil, errors.New("it has no apiVersion and kind")
	}
	obj := &unstructured.Unstructured{}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(document, &obj.Object); err != nil {
		return nil, err
	}
	obj.SetGroupVersionKind(head.GroupVersionKind())
	obj.SetAnnotations(head.Metadata.Annotations) // A key with no value becomes an empty string.
	obj.SetLabels(head.Metadata.Labels)
	return append(objects, obj), nil
}
