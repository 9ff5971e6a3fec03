package informers

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Aliases maps each plural, singular and short name to all the resources that answer to it, as plural.group. It takes two requests
// however many CRDs there are, and fails on a server that has no aggregated discovery.
func (c *Client) Aliases(ctx context.Context) (map[string][]string, error) {
	const listKind = "APIGroupDiscoveryList"
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	aliases := map[string][]string{}
	for _, path := range []string{"/api", "/apis"} {
		body, err := c.rest.Get().AbsPath(path).SetHeader("Accept", "application/json;g=apidiscovery.k8s.io;v=v2;as="+listKind).DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		var list discoveryv2.APIGroupDiscoveryList
		if err := json.Unmarshal(body, &list); err != nil || list.Kind != listKind {
			return nil, errors.Join(errNotFromTheAPI, err)
		}
		for _, group := range list.Items {
			addAliases(aliases, group)
		}
	}
	return aliases, nil
}

func addAliases(aliases map[string][]string, group discoveryv2.APIGroupDiscovery) {
	for _, version := range group.Versions {
		for _, listed := range version.Resources {
			resource := schema.GroupResource{Group: group.Name, Resource: listed.Resource}.String()
			names := append([]string{listed.Resource, listed.SingularResource}, listed.ShortNames...)
			if listed.ResponseKind != nil {
				names = append(names, strings.ToLower(listed.ResponseKind.Kind))
			}
			for _, name := range names {
				if !slices.Contains(aliases[name], resource) {
					aliases[name] = append(aliases[name], resource)
				}
			}
		}
	}
}
