package cluster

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

// CompleteObjects returns the completion of a command that takes objects. It reads the selection once the flags are parsed.
func (c *Connection) CompleteObjects(selection *Selection) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return c.offerObjects(cmd, *selection, args, typed)
	}
}

// offerObjects offers kinds, and then names in either of kubectl's forms. A failure offers nothing.
func (c *Connection) offerObjects(cmd *cobra.Command, selection Selection, args []string,
	typed string) ([]string, cobra.ShellCompDirective) {
	c.streams.ErrOut = io.Discard
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	judge, _, err := c.ConfigOrDefault(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	kind, _, slashed := strings.Cut(typed, "/")
	prefix := kind + "/"
	if !slashed && len(args) > 0 && !strings.Contains(args[0], "/") {
		kind, prefix = args[0], ""
	} else if !slashed {
		var offers []string
		targets, _ := c.Targets(ctx, judge, selection, nil)
		for _, t := range targets {
			offers = append(offers, t.Definition.Resource)
		}
		return withPrefix(offers, typed), cobra.ShellCompDirectiveNoFileComp
	}
	targets, err := c.Targets(ctx, judge, selection, []string{kind})
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return c.completeNames(ctx, informers.Query{Resource: targets[0].API, Namespace: targets[0].Namespace}, prefix, typed)
}

func (c *Connection) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	if c.connect() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return c.completeNames(ctx, informers.Query{Resource: informers.Namespaces()}, "", typed)
}

func (c *Connection) completeNames(ctx context.Context, query informers.Query, prefix, typed string) ([]string, cobra.ShellCompDirective) {
	var offers []string
	_, _ = c.Client.List(ctx, query, func(obj metav1.Object) { offers = append(offers, prefix+obj.GetName()) })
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
