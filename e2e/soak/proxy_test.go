package soak

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/ttlgc/ttlgc/e2e/cluster"
)

// intercept sees all of ttlgc's requests. It tells the auditor of each DELETE, and slips a hold in ahead of one in ten.
func (s *soak) intercept(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if !cluster.IsDelete(r) {
		cluster.SilenceWatches(s.silent.Load)(w, r, next)
		return
	}
	sentAt := time.Now()
	body, _ := io.ReadAll(r.Body) // A replica that was killed meanwhile has sent nothing that decodes.
	r.Body = io.NopCloser(bytes.NewReader(body))
	var options metav1.DeleteOptions
	if json.Unmarshal(body, &options) != nil || options.Preconditions == nil || options.Preconditions.UID == nil {
		http.Error(w, "the soak cannot tell which object this is for", http.StatusBadRequest)
		return
	}
	if hung := s.hung.Load(); hung != nil && strings.Contains(r.URL.Path, "/namespaces/"+*hung+"/") {
		<-r.Context().Done()
		return
	}
	uid := *options.Preconditions.UID
	if s.requests.Add(1)%10 == 0 {
		hold := `{"metadata": {"uid": "` + string(uid) + `", "annotations": {"ttlgc.dev/hold": "at the last moment"}}}`
		if s.count(s.Cluster.REST.Patch(types.MergePatchType).AbsPath(r.URL.Path).Body([]byte(hold)).Do(s.Ctx).Error()) {
			s.overtaken.Add(1)
		}
	}
	answered := s.auditor.Deleting(uid, ptr.Deref(options.Preconditions.ResourceVersion, ""), sentAt)
	reply := &statusRecorder{w, http.StatusBadGateway}
	defer func() { answered(reply.status) }() // The reverse proxy panics if a reply breaks off.
	if next.ServeHTTP(reply, r); reply.status/100 == 2 {
		s.deletions.Add(1)
	}
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (w *statusRecorder) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}
