package informers

import (
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	kjson "sigs.k8s.io/json"
)

func decodeJSONObject(data []byte) (object, error) {
	obj := &unstructured.Unstructured{}
	return obj, kjson.UnmarshalCaseSensitivePreserveInts(data, &obj.Object)
}

// jsonStream reads watch events or list items, one object in memory at a time.
// It decodes each once, where the dynamic client parses a watch event six times.
type jsonStream struct {
	resource Resource
	decoder  kjson.Decoder
}

func newJSONStream(resource Resource, reader io.Reader) *jsonStream {
	return &jsonStream{resource, kjson.NewDecoderCaseSensitivePreserveInts(reader)}
}

func (s *jsonStream) nextEvent() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object map[string]any  `json:"object"`
	}
	err := s.decoder.Decode(&event)
	return event.Type, &unstructured.Unstructured{Object: event.Object}, err
}

func (s *jsonStream) readList(each func(metav1.Object)) (meta metav1.ListMeta, err error) {
	if _, err := s.decoder.Token(); err != nil { // {
		return meta, err
	}
	for s.decoder.More() {
		key, err := s.decoder.Token()
		switch {
		case err != nil:
		case key == "metadata":
			err = s.decoder.Decode(&meta)
		case key == "items":
			err = s.readItems(each)
		default:
			err = s.decoder.Decode(new(any))
		}
		if err != nil {
			return meta, err
		}
	}
	_, err = s.decoder.Token() // } proves that the reply was not cut short
	return meta, err
}

func (s *jsonStream) readItems(each func(metav1.Object)) error {
	if opening, err := s.decoder.Token(); err != nil || opening == nil { // [ or null
		return err
	}
	for s.decoder.More() {
		item := &unstructured.Unstructured{}
		if err := s.decoder.Decode(&item.Object); err != nil {
			return fmt.Errorf("decoding an item: %w", err)
		}
		// Lists of built-in resources leave these out of their items.
		item.SetGroupVersionKind(s.resource.GroupVersion().WithKind(s.resource.Kind))
		each(item)
	}
	_, err := s.decoder.Token() // ]
	return err
}
