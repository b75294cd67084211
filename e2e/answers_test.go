//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

func gatewayPage(code int, contentType, body string) harness.Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

var loginPage = gatewayPage(200, "text/html", "<html>log in</html>")

// gatewayAnswers are what something in front of the API server may say in its place.
var gatewayAnswers = map[string]harness.Fault{
	"plain 404":    gatewayPage(404, "text/plain", "404 page not found"),
	"login page":   loginPage,
	"empty object": gatewayPage(200, "application/json", "{}"),
	"empty body":   gatewayPage(200, "application/json", ""),
	"redirect": func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, "/version", http.StatusFound)
	},
}

// answering has a fault answer the requests with a method and a path that ends so.
func answering(t *testing.T, method, pathEnd string, fault harness.Fault) *harness.Proxy {
	return startProxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == method && strings.HasSuffix(r.URL.Path, pathEnd) {
			fault(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	})
}

func TestAGatewaysAnswerNeverCostsAJob(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "gateway")
	s.kubelet(plainLogs)
	s.loggedJob("old")
	for name, request := range map[string]struct {
		method, pathEnd, fate string
		code                  int
	}{
		"list Jobs":     {"GET", "/jobs", "", 1},
		"list pods":     {"GET", "/pods", "unread", 3},
		"get Namespace": {"GET", "/namespaces/" + s.name, "unread", 3},
		"get Job":       {"GET", "/jobs/old", "error", 3},
		"get pod":       {"GET", "/pods/old-a", "error", 3},
		"get log":       {"GET", "/log", "error", 3},
		"delete Job":    {"DELETE", "/jobs/old", "unknown", 3},
	} {
		for answerName, fault := range gatewayAnswers {
			t.Run(name+"/"+answerName, func(t *testing.T) {
				s, proxy := space{t, s.name}, answering(t, request.method, request.pathEnd, fault)
				run := s.sweep("--archive", t.TempDir()).through(proxy).exits(request.code)
				expect.Same(t, "fate", run.report().fates()["old"], request.fate)
				expect.Contains(t, run.err.String(), "not from Kubernetes")
				expect.Same(t, "redirects followed", count(proxy.Requests(), "GET /version"), 0)
				s.hasJobs("old")
			})
		}
	}
}

func TestAGatewaysAnswerDoesNotMakeAPodAnOrphan(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "gateway")
	s.oldJob("left")
	s.orphan("left")
	for name, fault := range gatewayAnswers {
		t.Run(name, func(t *testing.T) {
			s := space{t, s.name}
			r := s.sweep("--orphan-pods-after=1d").through(answering(t, "GET", "/jobs/left", fault)).exits(3).report()
			expect.Same(t, "fates", r.fates(), map[string]string{"left-a": "error"})
			expect.Same(t, "pods", s.pods(), []string{"left-a"})
		})
	}
}

func TestAGatewaysAnswerToAWatchIsReported(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "gateway")
	for name, fault := range gatewayAnswers {
		t.Run(name, func(t *testing.T) {
			proxy := startProxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if r.URL.Query().Has("watch") {
					fault(w, r, server)
				} else {
					server.ServeHTTP(w, r)
				}
			})
			run := jobsweep(t, "-n", s.name, "--watch", "--archive", t.TempDir()).through(proxy).start()
			eventually(t, func() error {
				if said := run.err.String(); !strings.Contains(said, "not from Kubernetes") {
					return fmt.Errorf("it says only: %s", said)
				}
				return nil
			})
			check(run.Process.Kill())
			run.exits(-1)
		})
	}
}

func TestADeleteWhoseAnswerIsLostIsUnknown(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]harness.Fault{"login page": loginPage, "502": answer(502, ""), "dropped": drop} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, "lost")
			s.oldJob("old")
			proxy := answering(t, "DELETE", "/jobs/old", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				server.ServeHTTP(httptest.NewRecorder(), r)
				fault(w, r, server)
			})
			expect.Same(t, "fates", s.sweep().through(proxy).exits(3).report().fates(), map[string]string{"old": "unknown"})
			s.hasJobs()
		})
	}
}

func TestAPlainClientsetGetsTheSameChecks(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "library")
	s.oldJob("old")
	config := must(clientcmd.BuildConfigFromFlags("", answering(t, "DELETE", "/jobs/old", loginPage).Kubeconfig))
	r := must(cleanup.Run(t.Context(), must(kubernetes.NewForConfig(config)), cleanup.Options{Delete: true, Namespaces: []string{s.name}}))
	expect.Same(t, "results", fmt.Sprint(r.Summary().Results), "map[unknown:1]")
	expect.Same(t, "pods", s.pods(), []string{"old-a"})
}

func TestAProxyThatSpeaksOnlyJSON(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "json")
	s.kubelet(plainLogs)
	s.loggedJob("old")
	proxy := startProxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.ContentLength != 0 && r.Header.Get("Content-Type") != "application/json" {
			http.Error(w, "JSON only", http.StatusUnsupportedMediaType)
			return
		}
		r.Header.Set("Accept", "application/json")
		server.ServeHTTP(w, r)
	})
	r := s.sweep("--archive", t.TempDir(), "--events").through(proxy).exits(0).report()
	expect.Same(t, "fates", r.fates(), map[string]string{"old": "deleted"})
	expect.Same(t, "warnings", r.warnings("events-not-written"), nil)
	s.hasJobs()
}

func TestAJobsNameDoesNotSteerThePass(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "denied")
	s.oldJob("denied-claims")
	s.oldJob("webhook-x", fixture.Labelled("denied", "webhook"))
	s.sweep(s.user("list delete", "list")).exits(0)
	s.hasJobs()
}

// withStalledPlugin gives a command a credential plugin that never answers, and tells whether that has started.
func withStalledPlugin(t *testing.T, run *command) (started func() error) {
	folder := t.TempDir()
	mark, config := filepath.Join(folder, "started"), must(clientcmd.LoadFromFile(plane.Kubeconfig))
	// It lets go of stderr, which the test waits for, and runs until its folder is removed.
	config.AuthInfos["local"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", `exec 2>&-; : > "$0"; while [ -e "$0" ]; do sleep 0.1; done`, mark},
	}}
	check(clientcmd.WriteToFile(*config, filepath.Join(folder, "kubeconfig")))
	run.with("KUBECONFIG=" + filepath.Join(folder, "kubeconfig"))
	return func() error { _, err := os.Stat(mark); return err }
}

func TestAStalledCredentialPlugin(t *testing.T) {
	t.Parallel()
	t.Run("does not outlast --timeout", func(t *testing.T) {
		run := jobsweep(t, "-A", "--dry-run", "--timeout=1s", "--request-timeout=1h")
		withStalledPlugin(t, run)
		expect.Contains(t, run.exits(1).err.String(), "--timeout")
	})
	t.Run("does not outlast SIGTERM", func(t *testing.T) {
		run := jobsweep(t, "-A", "--dry-run", "--request-timeout=1h")
		started := withStalledPlugin(t, run)
		run.start()
		eventually(t, started)
		check(run.Process.Signal(syscall.SIGTERM))
		run.exits(143)
	})
}

func TestOurOwnDeleteOfAHeldJobIsNotTakenForAChange(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "held")
	s.oldJob("held")
	s.patchJob("held", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	var deletes atomic.Int32
	proxy := answering(t, "DELETE", "/jobs/held", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if deletes.Add(1) == 1 {
			cutOff(w, r, server)
		}
		server.ServeHTTP(w, r)
	})
	expect.Same(t, "fates", s.sweep().through(proxy).exits(3).report().fates(), map[string]string{"held": "unknown"})
}
