package main

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/informers"
)

const completionTimeout = 3 * time.Second

// completeObjects offers kinds, and then names in either of kubectl's forms. A failure offers nothing.
func (s *invocation) completeObjects(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	s.errOut = io.Discard
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	config, _, err := s.configOrDefault(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	kind, _, slashed := strings.Cut(typed, "/")
	prefix := kind + "/"
	if !slashed && len(args) > 0 && !strings.Contains(args[0], "/") {
		kind, prefix = args[0], ""
	} else if !slashed {
		var offers []string
		targets, _ := s.targets(ctx, config, nil)
		for _, t := range targets {
			offers = append(offers, t.definition.Resource)
		}
		return withPrefix(offers, typed), cobra.ShellCompDirectiveNoFileComp
	}
	targets, err := s.targets(ctx, config, []string{kind})
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return s.completeNames(ctx, informers.Query{Resource: targets[0].api, Namespace: targets[0].namespace}, prefix, typed)
}

func (s *invocation) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	if s.connect() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return s.completeNames(ctx, informers.Query{Resource: informers.Namespaces()}, "", typed)
}

func (s *invocation) completeNames(ctx context.Context, query informers.Query, prefix, typed string) ([]string, cobra.ShellCompDirective) {
	var offers []string
	_, _ = s.client.List(ctx, query, func(obj metav1.Object) { offers = append(offers, prefix+obj.GetName()) })
	return withPrefix(offers, typed), cobra.ShellCompDirectiveNoFileComp
}

func withPrefix(offers []string, prefix string) []string {
	var matching []string
	for _, offer := range offers {
		if strings.HasPrefix(offer, prefix) {
			matching = append(matching, offer)
		}
	}
	return matching
}
