package harness

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LogRequest is what the API server asks a kubelet for.
type LogRequest struct {
	*http.Request
	Namespace, Pod, Container string
	Previous                  bool
}

// StartKubelet serves a kubelet's log endpoint, and nothing else of one, and registers a Node that points to it.
// The handler may be a LogServer's Serve, which answers as a real kubelet does.
func (c *ControlPlane) StartKubelet(ctx context.Context, node string, logs func(http.ResponseWriter, LogRequest)) (*httptest.Server, error) {
	server := StartTLS(func(w http.ResponseWriter, r *http.Request) {
		parts := strings.Split(r.URL.Path, "/") // /containerLogs/NAMESPACE/POD/CONTAINER
		if len(parts) != 5 || parts[1] != "containerLogs" {
			http.NotFound(w, r)
			return
		}
		logs(w, LogRequest{Request: r, Namespace: parts[2], Pod: parts[3], Container: parts[4], Previous: r.URL.Query().Get("previous") == "true"})
	})
	port := netip.MustParseAddrPort(server.Listener.Addr().String()).Port()
	_, err := c.Admin.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(port)}},
		},
	}, metav1.CreateOptions{})
	return server, err
}
