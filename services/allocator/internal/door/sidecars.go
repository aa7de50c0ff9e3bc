package door

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/allocator/internal/desk"
	"github.com/handover-dev/handover/services/allocator/internal/sidecar"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/wire"
)

const (
	// callTimeout is how soon a call that a dying owner swallowed is sent again.
	callTimeout = 2 * time.Second
	// maxCall is above all that a sidecar sends.
	maxCall = 2 << 20
)

// Sidecars is the door at which each sidecar speaks for its own pod.
type Sidecars struct {
	desk    desk.Desk
	kube    client.Writer
	reviews *semaphore.Weighted
}

// NewSidecars returns the door. It needs Kubernetes only to have tokens reviewed.
func NewSidecars(desk desk.Desk, kube client.Writer) *Sidecars {
	return &Sidecars{desk: desk, kube: kube, reviews: semaphore.NewWeighted(maxReviews)}
}

// Handler is for [Serve]. Its streams end with ctx, or when connected
// fails: a replica that hears no news must send its sidecars to one that does.
func (s *Sidecars) Handler(ctx context.Context, connected func() error) http.Handler {
	pushes := &streams{desk: s.desk, open: map[*stream]struct{}{}}
	go pushes.lookAfter(ctx, connected)

	path := sidecar.Path(bus.Key{Namespace: "{namespace}", Name: "{name}"})
	mux := http.NewServeMux()
	mux.Handle("POST "+path, s.admit(connected, s.call))
	mux.Handle("GET "+path, s.admit(connected, func(w http.ResponseWriter, r *http.Request, pod wire.PodRef) {
		streaming, stop := context.WithCancel(r.Context())
		defer stop()
		defer context.AfterFunc(ctx, stop)()
		pushes.serve(streaming, stop, w, pod)
	}))
	return mux
}

func (s *Sidecars) admit(connected func() error, serve func(http.ResponseWriter, *http.Request, wire.PodRef)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := connected(); err != nil {
			http.Error(w, "this replica is cut off from the bus", http.StatusServiceUnavailable)
			return
		}
		pod, err := s.identify(r)
		switch {
		case errors.Is(err, errNoPod):
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case pod.Namespace != r.PathValue("namespace") || pod.Name != r.PathValue("name"):
			http.Error(w, fmt.Sprintf("the token is good for pod %s alone", pod.Key()), http.StatusForbidden)
		default:
			serve(w, r, pod)
		}
	}
}

func (s *Sidecars) call(w http.ResponseWriter, r *http.Request, pod wire.PodRef) {
	var call wire.ServerCall
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCall)).Decode(&call); err != nil {
		http.Error(w, "reading the call: "+err.Error(), http.StatusBadRequest)
		return
	}
	call.Pod = pod
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	answer, err := s.desk.Call(ctx, call)
	if err != nil {
		http.Error(w, err.Error(), http.StatusGatewayTimeout)
		return
	}
	_ = json.NewEncoder(w).Encode(answer) // A sidecar that gets no answer asks again.
}
