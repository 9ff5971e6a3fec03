package verdict

import (
	"cmp"
	"strings"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
)

// Unfollowed names the resources that a Cascade rests on, and that are not being followed. The zero value names none.
type Unfollowed struct {
	beneathPods, beneathJobs, beneathOthers, claims string
}

// WithLoading adds a resource that is being listed for the first time, which every owner waits for.
func (u Unfollowed) WithLoading(resource string) Unfollowed {
	return u.with(resource, resource+" have not been listed yet", true, true)
}

// WithFailing adds a resource that cannot be watched. Only the owners that are likely to have such descendants
// wait for it, so that one broken CRD does not stop all clean-up.
func (u Unfollowed) WithFailing(resource string) Unfollowed {
	return u.with(
		resource,
		resource+" cannot be read",
		resource == kinds.PodResource,
		resource == kinds.PodResource || resource == kinds.JobResource,
	)
}

func (u Unfollowed) with(resource, why string, beneathPods, beneathJobs bool) Unfollowed {
	if resource == slim.VolumeClaimResource {
		u.claims = why + ", and it may own one"
		return u
	}
	why += ", and one of them may be a descendant that is held or unfinished"
	u.beneathOthers = cmp.Or(u.beneathOthers, why)
	if beneathJobs {
		u.beneathJobs = cmp.Or(u.beneathJobs, why)
	}
	if beneathPods {
		u.beneathPods = cmp.Or(u.beneathPods, why)
	}
	return u
}

// beneath takes any kind that it does not know for one that may own anything, as pipelines do.
func (u Unfollowed) beneath(resource string) string {
	if resource == kinds.PodResource {
		return u.beneathPods
	}
	switch _, group, _ := strings.Cut(resource, "."); group {
	case "batch", "batch.volcano.sh", "jobset.x-k8s.io", "kubeflow.org", "sparkoperator.k8s.io", "ray.io", "apps.kruise.io":
		return u.beneathJobs // of the watched kinds, their controllers make only Jobs and Pods
	}
	return u.beneathOthers
}

// KeepsAlike reports whether both keep the same objects, whichever resources they name.
func (u Unfollowed) KeepsAlike(other Unfollowed) bool {
	doubts := func(u Unfollowed) [4]bool {
		return [4]bool{u.beneathPods != "", u.beneathJobs != "", u.beneathOthers != "", u.claims != ""}
	}
	return doubts(u) == doubts(other)
}
