package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
)

// Change is one write to etcd. Value is the object as the API server stores it, and nil for a removal.
type Change struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
	// Revision is the object's resourceVersion.
	Revision string `json:"mod_revision"`
}

// FollowChanges passes on every change in the order of etcd's revisions, from the very first, until ctx
// ends. It must start before the first compaction. Unlike a watch it outlasts a restart of the API server.
func (c *Cluster) FollowChanges(ctx context.Context, each func(Change)) error {
	type create struct {
		Key           []byte `json:"key"`
		RangeEnd      []byte `json:"range_end"`
		StartRevision int    `json:"start_revision"`
	}
	body, err := json.Marshal(map[string]create{"create_request": {[]byte("/registry/"), []byte("/registry0"), 1}})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.etcdURL+"/v3/watch", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for replies := json.NewDecoder(response.Body); ; {
		var reply struct {
			Result struct {
				Canceled bool
				Events   []struct{ KV Change }
			}
		}
		if err := replies.Decode(&reply); err != nil {
			return err
		}
		if reply.Result.Canceled {
			return errors.New("etcd has compacted its history")
		}
		for _, event := range reply.Result.Events {
			each(event.KV)
		}
	}
}
