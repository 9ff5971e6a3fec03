// Package teamapi reads RetentionPolicies and schedulers from the API server, for both the daemon and the plugin.
// It is apart from package team so that a verdict depends on no API client.
package teamapi

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/informers"
)

// List reads the source's items in one namespace, or with "" in all, and returns them by namespace for Rules.WithItems.
// After an error it returns those that came before it. The rules that are known only spare work, and may be empty.
func List(ctx context.Context, client *informers.Client, source team.Source, api informers.Resource, namespace string,
	known team.Rules) (map[string][]team.Item, error) {
	items := map[string][]team.Item{}
	_, err := client.List(ctx, Query(source, api, namespace), func(obj metav1.Object) {
		items[obj.GetNamespace()] = append(items[obj.GetNamespace()], source.Slim(obj, known))
	})
	return items, err
}

// Query asks for the fields that Source.Slim reads.
func Query(source team.Source, api informers.Resource, namespace string) informers.Query {
	query := informers.Query{Resource: api, Namespace: namespace}
	if !source.IsPolicies() {
		query.Fields = informers.SelectFields(source.Scheduler.Paths())
	}
	return query
}

// Expected is where the source would be served. It is for checking a discovery that does not list it.
func Expected(source team.Source) informers.Resource {
	kind := config.PolicyKind
	if !source.IsPolicies() {
		kind = source.Scheduler.Kind
	}
	return informers.NamespacedResource(source.Resource(), source.Versions()[0], kind)
}
