package informers

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// Jobs and Pods are taken apart here, not by apimachinery's serializer, for two reasons: most
// of their decoding time goes into specs that few configs read (see BenchmarkDecodeJob), and a
// list can be read one item at a time. The parts that are kept go to the generated decoders.

// The Kubernetes API never changes these field numbers.
const (
	envelopeContent protowire.Number = 2 // It is runtime.Unknown.raw.
	objectMetadata  protowire.Number = 1 // Lists have it too.
	objectSpec      protowire.Number = 2
	objectStatus    protowire.Number = 3
	listItems       protowire.Number = 2
	jobSpecTTL      protowire.Number = 8
	jobSpecSuspend  protowire.Number = 10
	jobSpecTemplate protowire.Number = 6
	podSpecVolumes  protowire.Number = 1
	podSpecRestart  protowire.Number = 3
	volumeSource    protowire.Number = 2
	sourceClaim     protowire.Number = 10
	claimName       protowire.Number = 1
	eventType       protowire.Number = 1
	eventObject     protowire.Number = 2
	extensionRaw    protowire.Number = 1
)

const (
	envelopePrefix = "k8s\x00"
	maxMessageSize = 64 << 20 // It is in bytes, and far above what etcd stores.
)

// newTyped returns an empty object for the resources that travel as protobuf, else nil.
func newTyped(resource Resource) object {
	switch resource.GroupVersionResource {
	case batchv1.SchemeGroupVersion.WithResource("jobs"):
		return &batchv1.Job{}
	case corev1.SchemeGroupVersion.WithResource("pods"):
		return &corev1.Pod{}
	}
	return nil
}

// eachField visits every occurrence of a message's field: the content if it has a length, else its encoded value.
func eachField(message []byte, want protowire.Number, visit func(value []byte) error) error {
	for len(message) > 0 {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if number == want {
			_, _, tagSize := protowire.ConsumeTag(message)
			value := message[tagSize:size]
			if wireType == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if err := visit(value); err != nil {
				return err
			}
		}
		message = message[size:]
	}
	return nil
}

// eachFieldAt visits every occurrence of a field in nested messages.
func eachFieldAt(message []byte, path []protowire.Number, visit func(value []byte)) error {
	if len(path) == 0 {
		visit(message)
		return nil
	}
	return eachField(message, path[0], func(value []byte) error { return eachFieldAt(value, path[1:], visit) })
}

// field returns the last occurrence, as protobuf prescribes, or nil if there is none.
func field(message []byte, want protowire.Number) (last []byte, err error) {
	err = eachField(message, want, func(value []byte) error {
		last = value
		return nil
	})
	return last, err
}

// decodeMessage leaves out the spec, but for its one field that every config reads, unless more of it is selected.
// A Job also says whether it is suspended, which its status does only once a controller has seen that.
func decodeMessage(resource Resource, message []byte, selected *Fields) (object, error) {
	switch obj := newTyped(resource).(type) {
	case *batchv1.Job:
		if selected.hasMoreOfSpecThan("ttlSecondsAfterFinished") {
			return obj, obj.Unmarshal(message)
		}
		readSpec := func(spec []byte) error {
			ttl, err := field(spec, jobSpecTTL)
			if ttl != nil {
				seconds, _ := protowire.ConsumeVarint(ttl)
				obj.Spec.TTLSecondsAfterFinished = new(int32(seconds))
			}
			suspend, suspendErr := field(spec, jobSpecSuspend)
			if value, _ := protowire.ConsumeVarint(suspend); value != 0 {
				obj.Spec.Suspend = new(true)
			}
			return errors.Join(err, suspendErr)
		}
		return obj, errors.Join(eachField(message, objectMetadata, obj.ObjectMeta.Unmarshal),
			eachField(message, objectSpec, readSpec), eachField(message, objectStatus, obj.Status.Unmarshal))
	case *corev1.Pod:
		if selected.hasMoreOfSpecThan("restartPolicy") {
			return obj, obj.Unmarshal(message)
		}
		readRestartPolicy := func(spec []byte) error {
			return eachField(spec, podSpecRestart, func(policy []byte) error {
				obj.Spec.RestartPolicy = corev1.RestartPolicy(policy)
				return nil
			})
		}
		return obj, errors.Join(eachField(message, objectMetadata, obj.ObjectMeta.Unmarshal),
			eachField(message, objectSpec, readRestartPolicy), eachField(message, objectStatus, obj.Status.Unmarshal))
	}
	return nil, errors.New("the reply is not JSON")
}

func openEnvelope(data []byte) ([]byte, error) {
	envelope, found := bytes.CutPrefix(data, []byte(envelopePrefix))
	if !found {
		return nil, errors.New("the reply is neither JSON nor Kubernetes protobuf")
	}
	return field(envelope, envelopeContent)
}

func decodeProtobufObject(resource Resource, data []byte) (object, error) {
	message, err := openEnvelope(data)
	if err != nil {
		return nil, err
	}
	return decodeMessage(resource, message, nil)
}

// protobufStream reads watch events or list items. Its buffer is reused, which is safe
// because the generated decoders copy what they keep.
type protobufStream struct {
	query  Query
	reader *bufio.Reader
	buffer []byte
}

func (s *protobufStream) read(size uint64) ([]byte, error) {
	if size > maxMessageSize {
		return nil, fmt.Errorf("a message of %d bytes is too large", size)
	}
	s.buffer = slices.Grow(s.buffer[:0], int(size))[:size]
	_, err := io.ReadFull(s.reader, s.buffer)
	return s.buffer, err
}

func (s *protobufStream) nextEvent() (watch.EventType, runtime.Object, error) {
	header, err := s.read(4)
	if err != nil {
		return "", nil, err
	}
	event, err := s.read(uint64(binary.BigEndian.Uint32(header)))
	if err != nil {
		return "", nil, err
	}
	name, nameErr := field(event, eventType)
	extension, extensionErr := field(event, eventObject)
	raw, rawErr := field(extension, extensionRaw)
	message, messageErr := openEnvelope(raw)
	if err := errors.Join(nameErr, extensionErr, rawErr, messageErr); err != nil {
		return "", nil, err
	}
	if watch.EventType(name) == watch.Error {
		status := &metav1.Status{}
		return watch.Error, status, status.Unmarshal(message)
	}
	obj, err := s.decode(message, watch.EventType(name) == watch.Deleted)
	return watch.EventType(name), obj, err
}

func (s *protobufStream) decode(message []byte, deleted bool) (object, error) {
	obj, err := decodeMessage(s.query.Resource, message, s.query.Fields)
	if err == nil && s.query.keepsRaw(deleted) {
		obj = &withRaw{obj, Raw{s.query.Resource, message}}
	}
	return obj, err
}

// nextField reads the head of a field that has a length, as all those of envelopes and lists do.
func (s *protobufStream) nextField() (number protowire.Number, size uint64, err error) {
	tag, err := binary.ReadUvarint(s.reader)
	if err != nil {
		return 0, 0, err
	}
	number, wireType := protowire.DecodeTag(tag)
	if wireType != protowire.BytesType {
		return 0, 0, fmt.Errorf("unexpected wire type in field %d", number)
	}
	size, err = binary.ReadUvarint(s.reader)
	return number, size, err
}

func (s *protobufStream) readList(each func(metav1.Object)) (metav1.ListMeta, error) {
	if prefix, err := s.read(uint64(len(envelopePrefix))); err != nil || string(prefix) != envelopePrefix {
		return metav1.ListMeta{}, errors.Join(err, errors.New("the reply is neither JSON nor Kubernetes protobuf"))
	}
	for {
		number, size, err := s.nextField()
		if err == nil && number == envelopeContent {
			return s.readItems(int64(size), each)
		}
		if err == nil {
			_, err = s.read(size)
		}
		if err != nil {
			return metav1.ListMeta{}, err
		}
	}
}

func (s *protobufStream) readItems(remaining int64, each func(metav1.Object)) (meta metav1.ListMeta, err error) {
	for remaining > 0 {
		number, size, err := s.nextField()
		if err != nil {
			return meta, err
		}
		message, err := s.read(size)
		if err != nil {
			return meta, err
		}
		remaining -= int64(protowire.SizeTag(number) + protowire.SizeBytes(len(message)))
		switch number {
		case objectMetadata:
			err = meta.Unmarshal(message)
		case listItems:
			var obj object
			if obj, err = s.decode(message, false); err == nil {
				each(obj)
			}
		}
		if err != nil {
			return meta, err
		}
	}
	return meta, nil
}
