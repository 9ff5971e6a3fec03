package snapshot

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/informers"
)

// mostNamespacesAskedByName bounds the requests for single namespaces. Beyond it, one list of all is cheaper.
const mostNamespacesAskedByName = 5

// ReadNamespaces makes sure that each subject's Namespace has been looked for.
func (s *Snapshot) ReadNamespaces(ctx context.Context, subjects []*Subject) {
	s.warnOfUnreadSchedulers(subjects)
	s.readPruners(ctx, subjects)
	missing := map[string]bool{}
	for _, one := range subjects {
		if _, tried := s.Namespaces[one.Object.Namespace()]; !tried && one.Object.Namespace() != "" {
			missing[one.Object.Namespace()] = true
		}
	}
	if len(missing) > mostNamespacesAskedByName {
		// Whatever this misses, for want of the right or otherwise, is asked for by name below.
		_, _ = s.conn.Client.List(ctx, informers.Query{Resource: informers.Namespaces()}, func(obj metav1.Object) {
			s.KeepNamespace(obj)
			delete(missing, obj.GetName())
		})
	}
	var unread []string
	var cause error
	for name := range missing {
		if obj, _, err := s.conn.Client.Get(ctx, informers.Namespaces(), "", name); err == nil {
			s.KeepNamespace(obj)
		} else {
			s.Namespaces[name], unread, cause = nil, append(unread, name), err
		}
	}
	if len(unread) > 0 {
		s.streams.Warnf("cannot read %s, so objects there show as kept (error), though the daemon may delete them: %v",
			cli.Count(len(unread), "Namespace"), cause)
	}
}

// KeepNamespace adds a Namespace from the cluster or from a file.
func (s *Snapshot) KeepNamespace(obj metav1.Object) {
	s.pruners.addNamespace(obj)
	s.Namespaces[obj.GetName()] = team.SlimNamespace(obj)
	if s.OnNamespace != nil {
		s.OnNamespace(obj)
	}
}

// NamespaceWithRules returns a Namespace with its policies and schedulers, or nil if it has not been read.
func (s *Snapshot) NamespaceWithRules(name string) *team.Namespace {
	return s.Namespaces[name].With(s.Rules.In(name))
}
