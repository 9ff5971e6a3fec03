package archive

import (
	"context"

	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// Manifests reads the manifests of one record's descendants. It must be closed.
type Manifests struct{ opened *opened }

// OpenManifests reads a record's table of contents.
func (a *Archive) OpenManifests(ctx context.Context, scope record.Scope, id string) (*Manifests, error) {
	o, err := a.openID(ctx, scope, id)
	if err != nil {
		return nil, err
	}
	if err := o.AddUnlisted(); err != nil {
		_ = o.Close()
		return nil, err
	}
	return &Manifests{o}, nil
}

// Record lists every object, however many there are.
func (m *Manifests) Record() record.Record { return m.opened.Record }

// Close ends the reading.
func (m *Manifests) Close() error { return m.opened.Close() }

// Each gives the descendants of the visible resources to each, one at a time. An error from each ends it.
// They come in the order of the ZIP, so a bucket sends them all in one reply.
func (m *Manifests) Each(visible func(resource string) bool, each func(record.Manifest) error) error {
	for _, obj := range m.opened.Record.Objects[1:] {
		if !visible(obj.Resource) {
			continue
		}
		content, err := m.opened.ReadJSON(obj.File)
		if err != nil {
			return m.opened.Damaged(err)
		}
		if err := each(record.Manifest{Object: obj, Content: content}); err != nil {
			return err
		}
	}
	return nil
}
