package cluster

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// explainUnknown tells a resource of the cluster that ttlgc does not watch from a slip of the finger, for which it returns unknown.
func (c *Connection) explainUnknown(ctx context.Context, typed string, unknown error) error {
	aliases, _ := c.Client.Aliases(ctx) // Without them, the name stays unknown.
	name, qualifier, _ := strings.Cut(strings.ToLower(strings.TrimSpace(typed)), ".")
	_, afterVersion, _ := strings.Cut(qualifier, ".")
	for _, resource := range aliases[name] {
		group := schema.ParseGroupResource(resource).Group
		if name != "" && (qualifier == "" || qualifier == group || group != "" && afterVersion == group) {
			return fmt.Errorf("ttlgc does not watch %s: `kubectl ttl kinds` lists what it does", resource)
		}
	}
	return unknown
}
