// Package informers is ttlgc's client of the API server. It discovers resources, reads single objects and paged lists,
// follows lasting watches, and makes the writes. It keeps no objects: callers get each one once and keep what they need.
package informers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // A kubeconfig may name an auth-provider that kubectl knows, such as oidc.
	"k8s.io/client-go/rest"
)

const getTimeout = 10 * time.Second

// Resource is one version of a resource that the API server serves.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
}

// Namespaces is the resource of Namespaces.
func Namespaces() Resource {
	return Resource{corev1.SchemeGroupVersion.WithResource("namespaces"), "Namespace", false}
}

// ConfigMaps is the resource of ConfigMaps.
func ConfigMaps() Resource {
	return Resource{corev1.SchemeGroupVersion.WithResource("configmaps"), "ConfigMap", true}
}

// Pods is the resource of Pods.
func Pods() Resource { return Resource{corev1.SchemeGroupVersion.WithResource("pods"), "Pod", true} }

// VolumeClaims is the resource of PersistentVolumeClaims.
func VolumeClaims() Resource {
	return Resource{corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), "PersistentVolumeClaim", true}
}

// Events is the resource of the core API's Events.
func Events() Resource {
	return Resource{corev1.SchemeGroupVersion.WithResource("events"), "Event", true}
}

// Leases is the resource of Leases.
func Leases() Resource {
	return Resource{coordinationv1.SchemeGroupVersion.WithResource("leases"), "Lease", true}
}

// Client talks to one API server. Objects come back as *batchv1.Job or *corev1.Pod, or else as *unstructured.Unstructured.
type Client struct {
	rest *rest.RESTClient
	// These are for logs.
	reading, following *rest.RESTClient
}

// NewClient returns a client with no rate limit of its own: callers pace themselves.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion) // An error reply carries a Status.
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS = -1
	config.Timeout = 0 // A timeout here would cut watches.
	reading, readingErr := newLogClient(config, readWindow)
	following, followingErr := newLogClient(config, followWindow)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return headerRecorder{next} })
	client, err := rest.UnversionedRESTClientFor(config)
	if err := cmp.Or(err, readingErr, followingErr); err != nil {
		return nil, fmt.Errorf("building the API client: %w", err)
	}
	return &Client{client, reading, following}, nil
}

// Request starts a request on a resource. An empty namespace means all, or none.
func (c *Client) Request(verb string, resource Resource, namespace string) *rest.Request {
	request := c.rest.Verb(verb).
		AbsPath(versionPath(resource.GroupVersion())).
		NamespaceIfScoped(namespace, resource.Namespaced && namespace != "").
		Resource(resource.Resource)
	if newTyped(resource) != nil {
		return request.SetHeader("Accept", runtime.ContentTypeProtobuf+", "+runtime.ContentTypeJSON)
	}
	return request.SetHeader("Accept", runtime.ContentTypeJSON)
}

func versionPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api/" + version.Version
	}
	return "/apis/" + version.String()
}

// Get reads an object from storage rather than from the server's cache, with no retry.
// It also returns the server's clock, from the Date header, or zero if the reply had none.
func (c *Client) Get(ctx context.Context, resource Resource, namespace, name string) (metav1.Object, time.Time, error) {
	return get(ctx, c.Request(http.MethodGet, resource, namespace), resource, name)
}

// GetWhole is Get for an object with its spec, whatever its kind.
func (c *Client) GetWhole(ctx context.Context, resource Resource, namespace, name string) (*unstructured.Unstructured, error) {
	obj, _, err := get(ctx, c.Request(http.MethodGet, resource, namespace).SetHeader("Accept", runtime.ContentTypeJSON), resource, name)
	whole, isJSON := obj.(*unstructured.Unstructured)
	if err == nil && !isJSON {
		err = errNotFromTheAPI
	}
	return whole, err
}

func get(ctx context.Context, request *rest.Request, resource Resource, name string) (metav1.Object, time.Time, error) {
	ctx, reply := recordHeaders(ctx)
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	body, err := request.Name(name).MaxRetries(0).Stream(ctx)
	date := reply.date()
	if err != nil {
		return nil, date, reply.addRetryAfter(err)
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, date, err
	}
	obj, err := decodeObject(resource, data)
	if err == nil && (obj.GetName() != name || obj.GetUID() == "") {
		err = errNotFromTheAPI
	}
	if err != nil {
		return nil, date, fmt.Errorf("decoding %s %s: %w", resource.Kind, name, err)
	}
	return obj, date, nil
}

func decodeObject(resource Resource, data []byte) (object, error) {
	if len(data) > 0 && data[0] == '{' {
		return decodeJSONObject(data)
	}
	return decodeProtobufObject(resource, data)
}

// errNotFromTheAPI reports a success that a proxy made up, such as a login page.
var errNotFromTheAPI = errors.New("the reply is not what the API server would send; is a proxy in the way?")

type object interface {
	metav1.Object
	runtime.Object
}
