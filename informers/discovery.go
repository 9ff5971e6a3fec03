package informers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

const discoveryTimeout = 4 * time.Second

// Served is what a cluster serves of the API groups that were asked about.
type Served struct {
	resources map[string][]Resource // The key is plural.group, and the preferred version comes first.
	failed    map[string]error      // The key is a group.
	short     map[string]string     // It maps a short name to plural.group.
}

// Versions lists the served versions of a resource, the preferred one first.
func (s *Served) Versions(resource string) []string {
	var versions []string
	for _, served := range s.resources[resource] {
		versions = append(versions, served.Version)
	}
	return versions
}

// Find returns a resource at one of the known versions, or else at the preferred one.
// It fails if the resource is not listed, but its group could not be read in full.
func (s *Served) Find(resource string, knownVersions ...string) (_ Resource, served bool, _ error) {
	all := s.resources[resource]
	if len(all) == 0 {
		return Resource{}, false, s.Failure(schema.ParseGroupResource(resource).Group)
	}
	return all[max(0, slices.IndexFunc(all, func(r Resource) bool { return slices.Contains(knownVersions, r.Version) }))], true, nil
}

// ErrNoDefinitionFits says that a resource is served, but at no version that the catalog can read.
var ErrNoDefinitionFits = errors.New("no definition fits the served versions")

// Choose returns the definition of one of the catalog's resources, and the version to read it at.
// It returns no definition and no error for a resource that the cluster is known not to serve.
// If the cluster serves it under another kind, it returns the definition with the error.
func (s *Served) Choose(catalog kinds.Catalog, resource string) (*kinds.Kind, Resource, error) {
	versions := s.Versions(resource)
	if len(versions) == 0 {
		return nil, Resource{}, s.Failure(schema.ParseGroupResource(resource).Group)
	}
	definition, version := catalog.Choose(resource, versions)
	if definition == nil {
		return nil, Resource{}, fmt.Errorf("%w %v", ErrNoDefinitionFits, versions)
	}
	api := s.resources[resource][slices.Index(versions, version)]
	return definition, api, definition.CheckKind(api.Kind)
}

// Expand returns the plural.group that a short name stands for, or "".
func (s *Served) Expand(shortName string) string { return s.short[shortName] }

// Failure is non-nil if the group exists but could not be read in full,
// so that the absence of one of its resources proves nothing.
func (s *Served) Failure(group string) error { return s.failed[group] }

// Discover reads the named API groups alone, so that its cost does not grow with the
// cluster's other CRDs, and a broken group affects no other.
func (c *Client) Discover(ctx context.Context, groups []string) (*Served, error) {
	var all metav1.APIGroupList
	if err := c.readDiscovery(ctx, "/apis", &all); err != nil {
		return nil, fmt.Errorf("listing API groups: %w", err)
	}
	core := metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1"}}}
	var versions []schema.GroupVersion // Within a group, the server lists them by preference.
	for _, group := range append(all.Groups, core) {
		if slices.Contains(groups, group.Name) {
			for _, version := range group.Versions {
				versions = append(versions, schema.GroupVersion{Group: group.Name, Version: version.Version})
			}
		}
	}
	lists, errs := make([]metav1.APIResourceList, len(versions)), make([]error, len(versions))
	var reading sync.WaitGroup
	for i, version := range versions {
		reading.Go(func() { errs[i] = c.readDiscovery(ctx, versionPath(version), &lists[i]) })
	}
	reading.Wait()

	served := &Served{resources: map[string][]Resource{}, failed: map[string]error{}, short: map[string]string{}}
	for i, version := range versions {
		if errs[i] != nil && !apierrors.IsNotFound(errs[i]) { // A version is not found if its last CRD has just gone.
			served.failed[version.Group] = fmt.Errorf("discovering %s: %w", version, errs[i])
		}
		for _, listed := range lists[i].APIResources {
			if !strings.Contains(listed.Name, "/") {
				resource := Resource{version.WithResource(listed.Name), listed.Kind, listed.Namespaced}
				name := resource.GroupResource().String()
				served.resources[name] = append(served.resources[name], resource)
				for _, short := range listed.ShortNames {
					served.short[short] = name
				}
			}
		}
	}
	return served, nil
}

// ConfirmAbsent asks a resource itself whether it is gone, if served does not list it. One replica of the API server, or
// a proxy's cache, can leave out a group that is there. Unless the answer is yes, served gets the resource or the failure.
func (c *Client) ConfirmAbsent(ctx context.Context, served *Served, resource Resource, namespace string) (absent bool) {
	name := resource.GroupResource().String()
	if _, listed, err := served.Find(name); listed || err != nil {
		return false
	}
	if !resource.Namespaced {
		namespace = ""
	}
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	err := c.Probe(ctx, Query{Resource: resource, Namespace: namespace})
	if apierrors.IsForbidden(err) { // Rights are checked first, so that list never says 404. Its version's page is the next best source.
		var page metav1.APIResourceList
		err = c.readDiscovery(ctx, versionPath(resource.GroupVersion()), &page)
		if err == nil && !slices.ContainsFunc(page.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }) {
			return true
		}
	}
	switch {
	case apierrors.IsNotFound(err):
		return true
	case err != nil:
		served.failed[resource.Group] = fmt.Errorf("finding out whether %s is served: %w", name, err)
	default:
		served.resources[name] = []Resource{resource}
	}
	return false
}

// NamespacedResource builds a Resource without discovery. It takes the resource as plural.group.
func NamespacedResource(resource, version, kind string) Resource {
	return Resource{schema.ParseGroupResource(resource).WithVersion(version), kind, true}
}

func (c *Client) readDiscovery(ctx context.Context, path string, into runtime.Object) error {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	body, err := c.rest.Get().AbsPath(path).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(into); err != nil {
		return err
	}
	if !strings.HasSuffix(into.GetObjectKind().GroupVersionKind().Kind, "List") { // Otherwise every kind would look removed.
		return errNotFromTheAPI
	}
	return nil
}
