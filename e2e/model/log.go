package model

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

func (s *APIServer) serveLog(w http.ResponseWriter, r Request, pod *corev1.Pod) {
	if pod.Spec.NodeName == "" {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	query := r.URL.Query()
	request := harness.LogRequest{
		Request: r.Request, Namespace: pod.Namespace, Pod: pod.Name,
		Container: query.Get("container"), Previous: query.Get("previous") == "true",
	}
	if request.Container == "" {
		request.Container = pod.Spec.Containers[0].Name
	}
	w.Header().Set("Content-Type", "text/plain")
	s.Kubelet(pod.Spec.NodeName, &kubeletAnswer{ResponseWriter: w, pod: pod.Name}, request)
}

// kubeletAnswer passes on a log, and turns a refusal, whose text must come in one Write, into a Status.
type kubeletAnswer struct {
	http.ResponseWriter
	pod  string
	code int
}

func (a *kubeletAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *kubeletAnswer) WriteHeader(code int) { a.code = code }

func (a *kubeletAnswer) Write(p []byte) (int, error) {
	switch a.code {
	case 0, http.StatusOK:
		return a.ResponseWriter.Write(p)
	case http.StatusBadRequest:
		Refuse(a.ResponseWriter, apierrors.NewBadRequest(string(p)))
	default:
		logs := schema.GroupResource{Resource: "pods/log"}
		Refuse(a.ResponseWriter, apierrors.NewGenericServerResponse(a.code, "", logs, a.pod, string(p), 0, false))
	}
	return len(p), nil
}
