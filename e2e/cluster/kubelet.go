package cluster

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LogRequest is what the API server asks of a kubelet.
type LogRequest struct {
	Namespace, Pod, Container string
	Previous                  bool
}

// StartKubelet creates a Node whose Pods' logs come from serve, on loopback. It does nothing else that a kubelet does.
func (c *Cluster) StartKubelet(ctx context.Context, node string, serve func(http.ResponseWriter, LogRequest)) error {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		serve(w, LogRequest{r.PathValue("namespace"), r.PathValue("pod"), r.PathValue("container"),
			r.URL.Query().Get("previous") == "true"})
	})
	server := httptest.NewUnstartedServer(routes)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	c.servers = append(c.servers, server)
	address := server.Listener.Addr().(*net.TCPAddr)
	_, err := c.Typed.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
		},
	}, metav1.CreateOptions{})
	return err
}
