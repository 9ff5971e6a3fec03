package report

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
)

// storage is the claims of a census, and the Pods that mount them.
type storage struct {
	claims []claim
	mounts map[types.NamespacedName][]*object
	// podsUnseen says that any claim may be in use by a Pod that was not listed.
	podsUnseen bool
}

type claim struct {
	types.NamespacedName
	bytes  int64
	owners []types.UID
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
		} else if run := lastRunOf(c.mounts[one.NamespacedName]); run != nil && len(owners) == 0 && !c.podsUnseen {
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
		Namespace: c.Namespace, Name: c.Name, Bytes: c.bytes, Run: run.Resource() + "/" + run.Name, LastUsed: run.FinishedAt(),
	}
}
