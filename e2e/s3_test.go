//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/expect"
)

func TestS3BehindAGateway(t *testing.T) {
	t.Parallel()
	s3 := must(harness.StartS3(t.Context(), t.TempDir()))
	defer s3.Stop()
	server := httputil.NewSingleHostReverseProxy(must(url.Parse(s3.Endpoint)))
	sweep := func(s space, gateway http.HandlerFunc) *command {
		proxy := httptest.NewServer(gateway)
		s.t.Cleanup(proxy.Close)
		s.kubelet(plainLogs)
		s.loggedJob("old")
		return s.sweep("--archive", "s3://"+harness.Bucket+"/"+s.name, "--archive-endpoint", proxy.URL).with(s3.Writer...)
	}
	t.Run("that rewrites Accept-Encoding", func(t *testing.T) {
		s := newSpace(t, "s3")
		sweep(s, func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Accept-Encoding", r.Header.Get("Accept-Encoding")+",gzip(gfe)")
			server.ServeHTTP(w, r)
		}).exits(0)
		s.hasJobs()
	})
	for name, fault := range gatewayAnswers {
		t.Run("that answers the upload of a log with a "+name, func(t *testing.T) {
			s := newSpace(t, "s3")
			sweep(s, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".log.gz") {
					fault(w, r, server)
				} else {
					server.ServeHTTP(w, r)
				}
			}).exits(3)
			s.hasJobs("old")
		})
	}
}

// The store is reached as an HTTP proxy, so that no host name is ever looked up.
func TestS3Addressing(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{"--output=table": "s3.test/bucket", "--archive-addressing=path": "s3.test/bucket", "--archive-addressing=virtual": "bucket.s3.test/"} {
		t.Run(flag, func(t *testing.T) {
			store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				http.Error(w, "<Error><Code>AccessDenied</Code><Message>asked for "+r.Host+r.URL.Path+"</Message></Error>", http.StatusForbidden)
			}))
			defer store.Close()
			run := jobsweep(t, "-f", "s3://bucket/prefix", "--archive-endpoint=http://s3.test", flag).
				with(harness.AWSEnvironment("key", "secret")...).with("HTTP_PROXY=" + store.URL)
			expect.Contains(t, run.exits(1).err.String(), "asked for "+want)
		})
	}
}
