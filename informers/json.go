package informers

import (
	"bytes"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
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
	query  Query
	tokens *jsontext.Decoder
}

func newJSONStream(query Query, reader io.Reader) *jsonStream {
	return &jsonStream{query, jsontext.NewDecoder(reader, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
}

func (s *jsonStream) nextEvent() (change watch.EventType, _ runtime.Object, err error) {
	var obj object = &unstructured.Unstructured{}
	err = s.readObject(func(name string) (err error) {
		switch name {
		case "type":
			return s.decode(&change)
		case "object":
			obj, err = s.readItem(change == watch.Deleted) // The server sends the type first.
			return err
		}
		return s.tokens.SkipValue()
	})
	return change, obj, err
}

func (s *jsonStream) readList(each func(metav1.Object)) (meta metav1.ListMeta, err error) {
	err = s.readObject(func(name string) error {
		switch {
		case name == "metadata":
			return s.decode(&meta)
		case name == "items" && s.tokens.PeekKind() != 'n': // The kind n is null.
			return s.readItems(each)
		}
		return s.tokens.SkipValue()
	})
	return meta, err
}

func (s *jsonStream) readItems(each func(metav1.Object)) error {
	if err := s.expect('['); err != nil {
		return err
	}
	for s.tokens.PeekKind() == '{' {
		item, err := s.readItem(false)
		if err != nil {
			return fmt.Errorf("decoding an item: %w", err)
		}
		// Lists of built-in resources leave these out of their items.
		item.GetObjectKind().SetGroupVersionKind(s.query.Resource.GroupVersion().WithKind(s.query.Resource.Kind))
		each(item)
	}
	return s.expect(']')
}

func (s *jsonStream) readItem(deleted bool) (_ object, err error) {
	item := &unstructured.Unstructured{}
	if !s.query.keepsRaw(deleted) {
		item.Object, err = s.readSelected(s.query.Fields)
		return item, err
	}
	text, err := s.tokens.ReadValue()
	if err != nil {
		return item, err
	}
	raw := Raw{s.query.Resource, bytes.Clone(text)}
	if s.query.Fields == nil {
		err = kjson.UnmarshalCaseSensitivePreserveInts(raw.Data, &item.Object)
	} else {
		item.Object, err = newJSONStream(s.query, bytes.NewReader(raw.Data)).readSelected(s.query.Fields)
	}
	return &withRaw{item, raw}, err
}

// readSelected reads an object. Where a path leads through something that is no object, it keeps all of that.
func (s *jsonStream) readSelected(selected *Fields) (fields map[string]any, err error) {
	if selected == nil {
		err = s.decode(&fields)
		return fields, err
	}
	fields = map[string]any{}
	return fields, s.readObject(func(name string) (err error) {
		var value any
		switch beneath, wanted := selected.byName[name]; {
		case !wanted:
			return s.tokens.SkipValue()
		case s.tokens.PeekKind() == '{':
			value, err = s.readSelected(beneath)
		default:
			err = s.decode(&value)
		}
		fields[name] = value
		return err
	})
}

// readObject calls readValue for each member. The closing brace proves that the reply was not cut short.
func (s *jsonStream) readObject(readValue func(name string) error) error {
	if err := s.expect('{'); err != nil {
		return err
	}
	for s.tokens.PeekKind() == '"' {
		name, err := s.tokens.ReadToken()
		if err == nil {
			err = readValue(name.String())
		}
		if err != nil {
			return err
		}
	}
	return s.expect('}')
}

func (s *jsonStream) expect(want jsontext.Kind) error {
	token, err := s.tokens.ReadToken()
	if err == nil && token.Kind() != want {
		return fmt.Errorf("the JSON has %s where %s belongs", token.Kind(), want)
	}
	return err
}

// decode reads the next value as Kubernetes would.
func (s *jsonStream) decode(into any) error {
	value, err := s.tokens.ReadValue()
	if err != nil {
		return err
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(value, into)
}
