package records

import (
	"context"

	"github.com/ttlgc/ttlgc/gc/archive"
)

// EagerPages is Pages for a caller that works on each page as it comes, and so gets small ones first.
// It also reports whether any page came with a warning that records were left out.
func (s *Search) EagerPages(ctx context.Context, limit int, each func([]archive.Run) error) (more, warned bool, err error) {
	const firstPage = 10
	eager := &eagerSource{Source: s.Source, size: firstPage}
	s.Source = eager
	more, err = s.Pages(ctx, limit, each)
	s.Source = eager.Source
	return more, eager.warned, err
}

type eagerSource struct {
	Source
	size   int
	warned bool
}

func (e *eagerSource) find(ctx context.Context, namespace string, query archive.Query) (archive.Page, error) {
	query.Limit = min(query.Limit, e.size)
	page, err := e.Source.find(ctx, namespace, query)
	e.size, e.warned = e.size+3*len(page.Runs), e.warned || len(page.Warnings) > 0
	return page, err
}
