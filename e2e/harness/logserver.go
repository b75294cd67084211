package harness

import (
	"fmt"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// LogServer holds containers' logs in memory, and answers for them as a kubelet does. Give its Serve to StartKubelet.
// The zero value knows no pod. TestTheStandInKubeletAnswersAsTheRealOne, in e2e/node, compares it with a real kubelet.
type LogServer struct {
	mu          sync.Mutex
	pods        map[types.NamespacedName]containerRuns
	starting    bool
	runtimeDown bool
	noInotify   bool
}

// containerRuns has the runs of each container of a pod, oldest first.
type containerRuns map[string][]*ContainerLog

// Start begins a run of a container. An earlier run ends, and becomes the previous one.
// Call it before you write the pod's status, as a real kubelet has the log before it reports the container.
func (s *LogServer) Start(namespace, pod, container string) *ContainerLog {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pods == nil {
		s.pods = map[types.NamespacedName]containerRuns{}
	}
	key := types.NamespacedName{Namespace: namespace, Name: pod}
	if s.pods[key] == nil {
		s.pods[key] = containerRuns{}
	}
	for _, earlier := range s.pods[key][container] {
		earlier.End()
	}
	run := &ContainerLog{logState: logState{changed: make(chan struct{})}}
	s.pods[key][container] = append(s.pods[key][container], run)
	return run
}

// RemovePod forgets a pod. Streams that are open get what was printed, and then end.
func (s *LogServer) RemovePod(namespace, pod string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := types.NamespacedName{Namespace: namespace, Name: pod}
	for _, runs := range s.pods[key] {
		runs[len(runs)-1].End()
	}
	delete(s.pods, key)
}

// SetStarting makes it answer 404 for every pod, as a kubelet does for some seconds after it starts.
// To cut the open streams as well, call CloseClientConnections on the server that StartKubelet returned.
func (s *LogServer) SetStarting(starting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starting = starting
}

// SetRuntimeDown makes it answer with status 200 and the notice that a kubelet gives while it cannot reach containerd.
func (s *LogServer) SetRuntimeDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runtimeDown = down
}

// SetOutOfInotify makes each new stream end with an error once it has sent what was printed so far,
// as on a node whose inotify instances are used up.
func (s *LogServer) SetOutOfInotify(out bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noInotify = out
}

// Find returns the run that a request would be served from now, or nil if it would get no log.
func (s *LogServer) Find(r LogRequest) *ContainerLog {
	run, _, _ := s.find(r)
	return run
}

// Serve answers one request.
func (s *LogServer) Serve(w http.ResponseWriter, r LogRequest) {
	query, err := parseLogQuery(r.URL.Query())
	if err != nil {
		answer(w, http.StatusBadRequest, `{"message": "Unable to decode query."}`)
		return
	}
	s.mu.Lock()
	query.noInotify = s.noInotify
	s.mu.Unlock()
	if run, status, text := s.find(r); run == nil {
		answer(w, status, text)
	} else {
		run.serve(r.Context(), w, query)
	}
}

// find returns the run that is asked for, or else the answer to give.
func (s *LogServer) find(r LogRequest) (run *ContainerLog, status int, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pod, known := s.pods[types.NamespacedName{Namespace: r.Namespace, Name: r.Pod}]
	runs := pod[r.Container]
	wanted := len(runs) - 1
	if r.Previous && (wanted < 0 || !runs[wanted].state().awaitsRestart) {
		wanted--
	}
	switch {
	case !known || s.starting:
		return nil, http.StatusNotFound, fmt.Sprintf("pod %q does not exist", r.Pod)
	case r.Previous && wanted < 0:
		return nil, http.StatusBadRequest, fmt.Sprintf("previous terminated container %q in pod %q not found", r.Container, r.Pod)
	case len(runs) == 0:
		return nil, http.StatusBadRequest, fmt.Sprintf("container %q in pod %q is waiting to start: ContainerCreating", r.Container, r.Pod)
	case s.runtimeDown || runs[wanted].state().removed:
		return nil, http.StatusOK, fmt.Sprintf("unable to retrieve container logs for containerd://%064x", len(runs))
	}
	return runs[wanted], http.StatusOK, ""
}

// answer differs from http.Error in that, like the kubelet, it adds no newline.
func answer(w http.ResponseWriter, status int, text string) {
	w.WriteHeader(status)
	fmt.Fprint(w, text)
}
