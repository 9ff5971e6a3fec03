package cluster

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/informers"
)

// DisplayName is an object's name as kubectl prints it.
func DisplayName(api informers.Resource, name string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(api.Kind)+"."+api.Group, ".")+"/"+name, "/")
}

// OwnerName is DisplayName for the object that a reference names.
func OwnerName(owner *metav1.OwnerReference) string {
	api := informers.Resource{Kind: owner.Kind}
	if group, _, found := strings.Cut(owner.APIVersion, "/"); found {
		api.Group = group
	}
	return DisplayName(api, owner.Name)
}
