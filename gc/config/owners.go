package config

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ttlgc/ttlgc/gc/config/internal/yamlfile"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

// builtInSafeOwners are known not to run a finished child again when it is deleted.
func builtInSafeOwners() []string {
	owners := []string{"ReplicaSet.apps"}
	for _, scheduler := range kinds.Schedulers() {
		owners = append(owners, scheduler.Kind+"."+scheduler.Group())
	}
	return owners
}

// buildOwners gives, by resource, the owner that starts builds and does not bring a deleted one back.
// It is trusted only with the optional definition: a config's own never had that.
func buildOwners() map[string]string {
	return map[string]string{"builds.build.openshift.io": "BuildConfig.build.openshift.io",
		"buildruns.shipwright.io": "Build.shipwright.io"}
}

func (c compiler) compileOwners() {
	c.WatchedByKind, c.SafeOwners = map[string]string{}, map[string]bool{}
	for _, kind := range c.kinds {
		c.WatchedByKind[schema.GroupKind{Group: kind.Group(), Kind: kind.Kind}.String()] = kind.Resource
		if owner := buildOwners()[kind.Resource]; owner != "" && kind.IsOptional() {
			c.SafeOwners[owner] = true
		}
	}
	for i, owner := range c.file.SafeOwners {
		if !ownerPattern.MatchString(owner) {
			c.Addf(yamlfile.Element("safeOwners", i), "%.64q must be Kind.group, for example Runner.ci.example.com", owner)
		}
	}
	for _, owner := range append(builtInSafeOwners(), c.file.SafeOwners...) {
		c.SafeOwners[owner] = true
	}
}

// OwnerKind names the kind of an owner as Kind.group, the form that safeOwners has.
func OwnerKind(ref metav1.OwnerReference) string {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind().String()
}

// GoverningOwner returns the owner whose TTL governs obj, or nil if obj is not a child.
// A rule can lift that for a Pod's Pod: see GoesWithOwner.
func (c *Config) GoverningOwner(obj metav1.Object) *metav1.OwnerReference {
	for _, ref := range obj.GetOwnerReferences() {
		if c.WatchedByKind[OwnerKind(ref)] != "" {
			return &ref
		}
	}
	return nil
}

// ResourceOf returns the watched resource that a reference names, or "".
func (c *Config) ResourceOf(owner metav1.OwnerReference) string {
	return c.WatchedByKind[OwnerKind(owner)]
}
