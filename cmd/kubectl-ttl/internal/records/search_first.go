package records

import (
	"context"
	"errors"
	"fmt"

	"github.com/ttlgc/ttlgc/gc/archive"
)

// First gives the summary of the newest record, or ErrNoRecord. A caller who knows that the name is no descendant's can spare that search.
func (s *Search) First(ctx context.Context, amongDescendants bool) (first *archive.Run, err error) {
	asked, keep := s.String(), func(runs []archive.Run) error {
		first = &runs[0]
		return nil
	}
	if amongDescendants {
		_, err = s.Pages(ctx, 1, keep)
	} else {
		_, _, err = s.pages(ctx, 1, keep)
	}
	if first == nil && err == nil {
		err = fmt.Errorf("%s: %w", asked, ErrNoRecord)
	}
	return first, err
}

// IsAbsence reports whether an error of a search means no more than that there is no record, or no archive.
func (s *Search) IsAbsence(err error) bool {
	return errors.Is(err, ErrNoRecord) || errors.Is(err, s.reader.unavailable) && errors.Unwrap(err) == nil
}
