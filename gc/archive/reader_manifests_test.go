package archive

import (
	"context"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/expect"
)

// seekCounter counts the reads that go back in a file, each of which costs a bucket another request.
type seekCounter struct {
	store.Store
	store.File
	position int64
	seeks    int
}

func (s *seekCounter) Open(ctx context.Context, key string) (_ store.File, err error) {
	s.File, err = s.Store.Open(ctx, key)
	return s, err
}

func (s *seekCounter) ReadAt(data []byte, offset int64) (int, error) {
	if offset < s.position {
		s.seeks++
	}
	s.position = offset + int64(len(data))
	return s.File.ReadAt(data, offset)
}

func TestManifestsAreReadInOnePass(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("wide")
	save(t, a, id, func(d *draft.Draft) {
		for i := range 200 {
			obj := &unstructured.Unstructured{}
			obj.SetName(fmt.Sprint("child-", i))
			obj.SetUID(types.UID(obj.GetName()))
			d.AddObject([]string{podResource, jobResource}[i%2], obj, true)
		}
	})
	counter := &seekCounter{Store: a.store}
	a.store = counter
	manifests, err := a.OpenManifests(t.Context(), id.Scope(), IDOf(id))
	expect.NoError(t, err)
	defer manifests.Close()
	counter.seeks, counter.position = 0, 0
	pods := 0
	expect.NoError(t, manifests.Each(func(resource string) bool { return resource == podResource }, func(m record.Manifest) error {
		expect.Equal(t, fmt.Sprint("child-", 2*pods), m.Name)
		pods++
		return nil
	}))
	expect.Equal(t, []int{100, 0}, []int{pods, counter.seeks})
}
