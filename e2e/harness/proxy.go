package harness

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	"k8s.io/client-go/rest"
)

// Fault handles a request in the API server's place. It may pass it on to the server.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Proxy stands between a client and the API server, and records each request.
type Proxy struct {
	*httptest.Server
	// Kubeconfig is the admin's, through the proxy.
	Kubeconfig string

	mu       sync.Mutex
	requests []string
}

// StartProxy starts a Proxy. With a nil Fault, it passes everything on.
func (c *ControlPlane) StartProxy(fault Fault) (*Proxy, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	server := httputil.NewSingleHostReverseProxy(target)
	server.ErrorLog = log.New(io.Discard, "", 0)
	if server.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(c.Config)); err != nil {
		return nil, err
	}
	p := &Proxy{}
	p.Server = StartTLS(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, r.Method+" "+r.URL.RequestURI())
		p.mu.Unlock()
		if fault == nil {
			server.ServeHTTP(w, r)
		} else {
			fault(w, r, server)
		}
	})
	p.Kubeconfig, err = c.writeKubeconfig(p.URL, CertificateOf(p.Server), c.Config.BearerToken)
	return p, err
}

// Requests lists each request so far, as "METHOD /path?query".
func (p *Proxy) Requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// StartTLS serves HTTPS on loopback, and keeps quiet about dropped connections.
func StartTLS(handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	return server
}

// CertificateOf is what a client must trust to talk to the server.
func CertificateOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}
