package archive

import (
	"context"

	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
)

// removeFromIndex removes what the index has of the runs that are to go. After the last batch, when every record has been seen,
// it also removes the old entries that have none.
func (s *scopeExpiry) removeFromIndex(ctx context.Context, doomed map[Key]bool, last bool) error {
	goes := map[indexKey]bool{}
	for key, isDoomed := range doomed {
		goes[key.indexKey()] = isDoomed
	}
	folders, err := s.archive.schedulerFolders(ctx, s.scope, Named{})
	if err != nil {
		return err
	}
	for _, folder := range append(folders, indexFolder) {
		for file, err := range s.archive.store.List(ctx, pathIn(s.scope, folder), store.ListOptions{WithTimes: last}) {
			if err != nil {
				return err
			}
			entry, ours := parseIndexEntry(file.Name)
			if folder != indexFolder {
				marker, isMarker := parseMarker(s.scope, file.Name)
				entry.indexKey, ours = marker.indexKey(), isMarker
			}
			isOrphan := last && (s.namespaceGone || s.isOld(file.Written)) && !s.seen.mayHave(s.scope, entry.indexKey)
			if ours && (goes[indexKey{entry.finish, entry.uid, 1}] || isOrphan) || file.Name == indexedNote && s.namespaceGone {
				if _, err := s.removeFile(ctx, pathIn(s.scope, folder)+"/"+file.Name); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
