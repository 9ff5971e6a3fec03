package cluster

import (
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LogRequest is what the API server asks of a kubelet.
type LogRequest struct {
	Namespace, Pod, Container string
	Previous, Timestamps      bool
	// Follow asks for a stream that stays open until the container has ended.
	Follow bool
	// TailLines and LimitBytes are nil if there is no such limit.
	TailLines, LimitBytes *int
	// Abandoned is closed once the client has hung up.
	Abandoned <-chan struct{}
}

func parseLogRequest(r *http.Request) LogRequest {
	query := r.URL.Query()
	number := func(name string) *int {
		if value, err := strconv.Atoi(query.Get(name)); err == nil {
			return &value
		}
		return nil
	}
	return LogRequest{
		Namespace: r.PathValue("namespace"), Pod: r.PathValue("pod"), Container: r.PathValue("container"),
		Previous: query.Get("previous") == "true", Timestamps: query.Get("timestamps") == "true", Follow: query.Get("follow") == "true",
		TailLines: number("tailLines"), LimitBytes: number("limitBytes"), Abandoned: r.Context().Done(),
	}
}

// Answer sends at once the part of a log that the request asks for. A kubelet's own error texts are never shaped like this,
// so write those to w directly.
func (r LogRequest) Answer(w http.ResponseWriter, log []byte) {
	if r.TailLines != nil {
		start := len(log)
		for lines := 0; lines < *r.TailLines && start > 0; lines++ {
			start = bytes.LastIndexByte(log[:start-1], '\n') + 1
		}
		log = log[start:]
	}
	if r.Timestamps {
		var stamped []byte
		for line := range bytes.Lines(log) {
			stamped = append(append(stamped, "2020-01-01T00:00:00.000000000Z "...), line...)
			if r.LimitBytes != nil && len(stamped) >= *r.LimitBytes {
				break
			}
		}
		log = stamped
	}
	if r.LimitBytes != nil {
		log = log[:min(len(log), *r.LimitBytes)]
	}
	_, _ = w.Write(log) // A client that has hung up needs no answer.
	_ = http.NewResponseController(w).Flush()
}

// StartKubelet creates a Node whose Pods' logs come from serve, on loopback. It does nothing else that a kubelet does.
func (c *Cluster) StartKubelet(ctx context.Context, node string, serve func(http.ResponseWriter, LogRequest)) error {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		serve(w, parseLogRequest(r))
	})
	server := httptest.NewUnstartedServer(routes)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	c.servers = append(c.servers, server)
	address := server.Listener.Addr().(*net.TCPAddr)
	return c.REST.Post().Resource("nodes").Body(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
		},
	}).Do(ctx).Error()
}
