package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// storedValue is an object as etcd has it.
type storedValue struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

// loadCopies is load for runs that are all alike. Only the first goes through the API, which is many times slower than etcd.
// The others are copies of its stored bytes, with names and UIDs of the same length, so they cost the API server as much to read.
func (a *arena) loadCopies(ctx context.Context, namespace string, runs int, shape tree) error {
	if err := a.load(ctx, namespace, 1, each(shape)); err != nil {
		return err
	}
	objects, err := a.objectsIn(ctx, namespace, shape)
	if err != nil {
		return err
	}
	originals, err := a.storedValues(ctx, namespace, shape)
	if err != nil {
		return err
	}
	if len(originals) != len(objects) {
		return fmt.Errorf("etcd has %d of a run's %d objects under the expected keys", len(originals), len(objects))
	}
	renamers := make([]*strings.Replacer, runs)
	for i := range renamers {
		changes := []string{runName(0), runName(i)}
		for _, obj := range objects {
			changes = append(changes, string(obj.GetUID()), string(uuid.NewUUID()))
		}
		renamers[i] = strings.NewReplacer(changes...)
	}
	// Owners go first, or the garbage collector would take their dependents. One transaction for many objects would give them
	// the same resourceVersion, and a watch that resumes there would miss some.
	for _, original := range originals {
		for _, to := range renamers[1:] {
			err := post(ctx, a.EtcdURL()+"/v3/kv/put",
				storedValue{[]byte(to.Replace(string(original.Key))), []byte(to.Replace(string(original.Value)))})
			if err != nil {
				return err
			}
		}
	}
	// The API server answers a list only once its cache has caught up.
	if objects, err = a.objectsIn(ctx, namespace, shape); err == nil && len(objects) != runs*shape.size() {
		err = fmt.Errorf("the API server has %d of %d objects", len(objects), runs*shape.size())
	}
	return err
}

// objectsIn lists the objects of a namespace's runs, with no more than their metadata.
func (a *arena) objectsIn(ctx context.Context, namespace string, shape tree) (objects []metav1.Object, _ error) {
	for _, resource := range shape.resources() {
		list, err := a.metadata.Resource(resource.GroupVersionResource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
	return objects, nil
}

func (a *arena) storedValues(ctx context.Context, namespace string, shape tree) (values []storedValue, _ error) {
	for _, resource := range shape.resources() {
		folder := resource.Resource + "/" + namespace
		if strings.Contains(resource.Group, ".") { // Only the key of a custom resource has its group.
			folder = resource.Group + "/" + folder
		}
		folder = "/registry/" + folder
		// The range ends at a 0, since that follows the slash.
		query, err := json.Marshal(map[string][]byte{"key": []byte(folder + "/"), "range_end": []byte(folder + "0")})
		if err != nil {
			return nil, err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.EtcdURL()+"/v3/kv/range", bytes.NewReader(query))
		if err != nil {
			return nil, err
		}
		var found struct{ Kvs []storedValue }
		reply, err := cluster.Send(request)
		if err == nil {
			err = json.Unmarshal(reply, &found)
		}
		if err != nil {
			return nil, err
		}
		values = append(values, found.Kvs...)
	}
	return values, nil
}

// awaitCollector returns once the garbage collector knows all objects of the shape's kinds. It shows that by deleting
// a later one of each kind, whose owner does not exist.
func (a *arena) awaitCollector(ctx context.Context, shape tree) error {
	absent := workload.ConfigMap("absent").Object()
	absent.SetUID(uuid.NewUUID())
	obj := shape.object.OwnedBy(absent).Object()
	obj.SetName("dangling")
	obj.SetFinalizers(nil)
	if _, err := a.For(obj).Create(ctx, obj, metav1.CreateOptions{}); err != nil {
		return err
	}
	err := cluster.Poll(ctx, patience, func() bool { return !a.Exists(ctx, obj) })
	for i, child := range shape.children {
		if err == nil && (i == 0 || child.resources()[0] != shape.children[i-1].resources()[0]) {
			err = a.awaitCollector(ctx, child)
		}
	}
	return err
}
