package report

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

// storage is the claims of a census, and the Pods that mount them.
type storage struct {
	claims []claim
	mounts map[types.NamespacedName][]*object
	// wanted has the claims that a template or an unfinished run names. A StatefulSet's have a star in the place of their number.
	wanted map[types.NamespacedName]bool
	// podsUnseen says that any claim may be in use by a Pod that was not listed.
	podsUnseen bool
}

type claim struct {
	types.NamespacedName
	bytes  int64
	owners []types.UID
}

func newStorage() storage {
	return storage{mounts: map[types.NamespacedName][]*object{}, wanted: map[types.NamespacedName]bool{}}
}

// addTemplate notes the claims that an object may mount later.
func (s *storage) addTemplate(obj metav1.Object, raw informers.Raw) {
	names, _ := raw.ClaimNames() // The same bytes have just been decoded.
	if raw.Resource.Kind == "StatefulSet" {
		templates, _, _ := unstructured.NestedSlice(kinds.Content(obj), "spec", "volumeClaimTemplates")
		for _, template := range templates {
			fields, _ := template.(map[string]any)
			name, _, _ := unstructured.NestedString(fields, "metadata", "name")
			names = append(names, name+"-"+obj.GetName()+"-*")
		}
	}
	for _, name := range names {
		s.wanted[types.NamespacedName{Namespace: obj.GetNamespace(), Name: name}] = true
	}
}

// seemsAbandoned is true of a claim that Pods have mounted, and that nothing seen so far owns, uses or is going to use.
func (s *storage) seemsAbandoned(one claim) bool {
	numbered := types.NamespacedName{Namespace: one.Namespace, Name: strings.TrimRight(one.Name, "0123456789") + "*"}
	pods := s.mounts[one.NamespacedName]
	return len(one.owners) == 0 && len(pods) > 0 && !s.podsUnseen && !s.wanted[one.NamespacedName] && !s.wanted[numbered] &&
		!slices.ContainsFunc(pods, func(pod *object) bool { return pod.Outcome() == "" })
}

func (s *storage) addMounts(pod *object, claims []string) {
	for _, name := range claims {
		key := types.NamespacedName{Namespace: pod.Namespace(), Name: name}
		s.mounts[key] = append(s.mounts[key], pod)
	}
}

// addClaim takes the size that a claim has, or else the one that it asks for.
func (s *storage) addClaim(obj metav1.Object) {
	one := claim{
		NamespacedName: types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}, owners: uidsOf(obj.GetOwnerReferences()),
	}
	for _, path := range slim.VolumeClaimPaths() {
		text, _, _ := unstructured.NestedString(kinds.Content(obj), path...)
		size, _ := resource.ParseQuantity(text) // A claim without a size adds nothing.
		one.bytes = cmp.Or(one.bytes, size.Value())
	}
	s.claims = append(s.claims, one)
}

// claimsLeft needs settled objects. It also adds to the forecast the claims that go with their owners.
func (c *census) claimsLeft(sums *sums) findings.Storage {
	left := findings.Storage{Owned: []findings.Claim{}, Mounted: []findings.Claim{}}
	for _, one := range c.claims {
		var owners []*object
		for _, uid := range one.owners {
			if owner := c.settledOwner(uid, one.Namespace); owner != nil {
				owners = append(owners, owner)
			}
		}
		if run := lastRunOf(owners); run != nil {
			left.Owned = append(left.Owned, one.leftBy(run))
			goes, _, _ := c.inherit(one.owners, one.Namespace)
			sums.days[goes].StorageBytes += one.bytes
		} else if run := lastRunOf(c.mounts[one.NamespacedName]); run != nil && c.seemsAbandoned(one) {
			left.Mounted = append(left.Mounted, one.leftBy(run))
		}
	}
	for _, claims := range [][]findings.Claim{left.Owned, left.Mounted} {
		slices.SortFunc(claims, func(a, b findings.Claim) int {
			return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
	}
	return left
}

// lastRunOf returns the run that finished last, or nil unless all the objects and their runs have finished.
func lastRunOf(objects []*object) (last *object) {
	for _, one := range objects {
		if one.Outcome() == "" || one.run.Outcome() == "" {
			return nil
		}
		if last == nil || one.run.FinishedMicros > last.FinishedMicros {
			last = one.run
		}
	}
	return last
}

func (c claim) leftBy(run *object) findings.Claim {
	return findings.Claim{
		Namespace: c.Namespace, Name: c.Name, Bytes: c.bytes, Run: run.FullName(), LastUsed: run.FinishedAt(),
	}
}
