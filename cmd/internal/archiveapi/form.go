package archiveapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	tableKind    = "Table"
	metadataKind = "PartialObjectMetadata"
)

// form is how a caller wants records. Its kind is empty for the records themselves.
type form struct {
	kind, version string
	// inRows says what a table's rows hold beside their cells.
	inRows metav1.IncludeObjectPolicy
}

// formOf takes the first form in Accept that is served. All of them are JSON.
func formOf(r *http.Request, isList bool) form {
	for accepted := range strings.SplitSeq(r.Header.Get("Accept"), ",") {
		mediaType, options, err := mime.ParseMediaType(accepted)
		kind, namesList := strings.CutSuffix(options["as"], "List")
		switch version := options["v"]; {
		case err != nil || mediaType != runtime.ContentTypeJSON && mediaType != "*/*":
		case options["as"] == "":
			return form{}
		case options["g"] != metav1.GroupName || version != "v1" && version != "v1beta1":
		case options["as"] == tableKind, kind == metadataKind && namesList == isList:
			return form{kind, version, metav1.IncludeObjectPolicy(r.URL.Query().Get("includeObject"))}
		}
	}
	return form{}
}

func (f form) typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metav1.GroupName + "/" + f.version, Kind: kind}
}

func (f form) metadataOf(record Record) metav1.PartialObjectMetadata {
	return metav1.PartialObjectMetadata{TypeMeta: f.typeOf(metadataKind), ObjectMeta: record.ObjectMeta}
}

// encode writes what encoding/json would, but as it goes, since a record can have tens of megabytes.
func (f form) encode(out io.Writer, record Record) error {
	var item any = record
	switch f.kind {
	case tableKind:
		item = f.rowOf(record)
	case metadataKind:
		item = f.metadataOf(record)
	}
	if err := jsonv2.MarshalWrite(out, item, jsonv1.DefaultOptionsV1()); err != nil {
		return err
	}
	_, err := io.WriteString(out, "\n")
	return err
}

func (f form) writeOne(w http.ResponseWriter, record Record) error {
	if f.kind == tableKind {
		table := f.startList(w, w, "")
		table.add(record)
		return table.end()
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	return f.encode(w, record)
}

// listWriter writes a list item by item. It is not valid JSON until its end, and keeps its first error.
type listWriter struct {
	form
	out       io.Writer
	separator string
	err       error
}

// listEnd ends each kind of list, since each has its items last.
const listEnd = "]}"

// startList takes the reply, and the way to its body.
func (f form) startList(w http.ResponseWriter, out io.Writer, next string) *listWriter {
	meta := metav1.ListMeta{Continue: next}
	var empty any = List{TypeMeta: typeOf(Resource().Kind + "List"), ListMeta: meta, Level: Level, Items: []Record{}}
	switch f.kind {
	case tableKind:
		empty = metav1.Table{TypeMeta: f.typeOf(tableKind), ListMeta: meta, ColumnDefinitions: columns(), Rows: []metav1.TableRow{}}
	case metadataKind:
		empty = metav1.PartialObjectMetadataList{
			TypeMeta: f.typeOf(metadataKind + "List"), ListMeta: meta, Items: []metav1.PartialObjectMetadata{},
		}
	}
	text, _ := json.Marshal(empty) // These types always encode.
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_, err := out.Write(bytes.TrimSuffix(text, []byte(listEnd)))
	return &listWriter{form: f, out: out, err: err}
}

func (l *listWriter) add(record Record) {
	if l.err == nil {
		_, err := io.WriteString(l.out, l.separator)
		l.separator, l.err = ",", cmp.Or(err, l.encode(l.out, record))
	}
}

func (l *listWriter) end() error {
	if l.err == nil {
		_, l.err = io.WriteString(l.out, listEnd+"\n")
	}
	return l.err
}
