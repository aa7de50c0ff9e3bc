package door

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/handover-dev/handover/services/allocator/internal/desk"
	"github.com/handover-dev/handover/services/allocator/internal/sidecar"
	"github.com/handover-dev/handover/services/internal/wire"
)

// lookInterval is how often the streams' pods and the bus are looked at. Allocations do not wait for it.
const lookInterval = time.Second

// streams pushes news to the sidecars. One goroutine looks for all of them, so that thousands of idle ones never wake.
type streams struct {
	desk desk.Desk

	mu   sync.Mutex
	open map[*stream]struct{}
}

type stream struct {
	pod wire.PodRef
	end context.CancelFunc
	// changed is rung when the pod's status is no longer the one that was seen at the last look.
	changed chan struct{}
	seen    sidecar.PodStatus
}

// lookAfter runs until ctx ends.
func (s *streams) lookAfter(ctx context.Context, connected func() error) {
	wait.UntilWithContext(ctx, func(context.Context) { s.look(connected() == nil) }, lookInterval)
}

func (s *streams) look(connected bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for one := range s.open {
		if !connected {
			one.end()
		} else if status := s.statusOf(one.pod); status != one.seen {
			one.seen = status
			select {
			case one.changed <- struct{}{}:
			default:
			}
		}
	}
}

func (s *streams) add(one *stream) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[one] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, one)
	}
}

// serve writes one pod's news until ctx ends, which it may bring about by calling end.
func (s *streams) serve(ctx context.Context, end context.CancelFunc, w http.ResponseWriter, pod wire.PodRef) {
	views, stop := s.desk.Watch(pod)
	defer stop()
	one := &stream{pod: pod, end: end, changed: make(chan struct{}, 1)}
	defer s.add(one)()

	flush := http.NewResponseController(w).Flush
	for sent := (sidecar.PodStatus{}); flush() == nil; {
		var push sidecar.Push
		for push.Pod = sent; push.View.Server == nil && push.Pod == sent; push.Pod = s.statusOf(pod) {
			select {
			case push.View = <-views:
			case <-one.changed:
			case <-ctx.Done():
				return
			}
		}
		line, err := json.Marshal(&push, jsontext.AllowInvalidUTF8(true))
		if err == nil {
			_, err = w.Write(append(line, '\n'))
		}
		if err != nil {
			return
		}
		sent = push.Pod
	}
}

func (s *streams) statusOf(ref wire.PodRef) (status sidecar.PodStatus) {
	pod := s.desk.Pod(ref.Key())
	if pod == nil || pod.UID != ref.UID {
		return status
	}
	if pod.DeletionTimestamp != nil {
		status.Deleted = pod.DeletionTimestamp.UTC()
	}
	status.Created, status.Running = pod.CreationTimestamp.UTC(), pod.Status.Phase == corev1.PodRunning
	return status
}
