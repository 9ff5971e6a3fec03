package cluster

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// explainUnknown tells a resource of the cluster that ttlgc does not watch from a slip of the finger, for which it returns unknown.
// It asks about every API group, which is why it is left until a name has failed.
func (c *Connection) explainUnknown(typed string, unknown error) error {
	config := rest.CopyConfig(c.rest)
	config.Timeout = 4 * time.Second
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return unknown
	}
	_, lists, _ := client.ServerGroupsAndResources() // It returns the groups that work, even if others are broken.
	name, qualifier, _ := strings.Cut(strings.ToLower(strings.TrimSpace(typed)), ".")
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		if !slices.Contains([]string{"", version.Group, version.Version + "." + version.Group}, qualifier) {
			continue
		}
		for _, r := range list.APIResources {
			names := append([]string{r.Name, r.SingularName, strings.ToLower(r.Kind)}, r.ShortNames...)
			if name != "" && !strings.Contains(r.Name, "/") && slices.Contains(names, name) {
				return fmt.Errorf("ttlgc does not watch %s: `kubectl ttl kinds` lists what it does",
					version.WithResource(r.Name).GroupResource())
			}
		}
	}
	return unknown
}
