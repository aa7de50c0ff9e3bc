package supervisor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/types"
)

// ErrNotRunning means that no supervisor answers in a folder.
var ErrNotRunning = errors.New("no sandbox is running")

// An Action is what an Order asks for.
type Action string

// The actions on a service, the bus, or one replica of either, and then the others.
const (
	Kill   Action = "kill"   // kill -9, and leave it down
	Stop   Action = "stop"   // SIGTERM, and leave it down
	Wipe   Action = "wipe"   // Kill, and remove its data
	Launch Action = "launch" // start it unless it is up
	Pause  Action = "pause"  // SIGSTOP
	Resume Action = "resume" // SIGCONT
	Await  Action = "await"  // wait until it is ready

	SignalPod Action = "signal-pod" // the target is <namespace>/<name>
	Describe  Action = "describe"   // nothing but the answer
	Strip     Action = "strip"      // stop the nodes, the scheduler and the controller manager for good
	shutDown  Action = "shut-down"
)

// An Order is a request to a supervisor. The answer is the sandbox's Info.
type Order struct {
	Action Action
	Target string
	Signal syscall.Signal
}

// Info describes a running sandbox.
type Info struct {
	Kubeconfig string // a path
	NATSURL    string // the bus's servers, separated by commas
	Components []Component
	Managed    bool // every service runs, so DataClusters become Ready
	RealNodes  bool

	// The files of the administrator's NATS user, where the bus asks for one.
	NATSCA, NATSCert, NATSKey string

	// The allocator's doors, if it runs, as HOST:PORT within the cluster.
	SidecarDoor, AllocationAPI string
}

// A Component is one replica of a service or of the bus.
type Component struct {
	Service string // such as planner, or nats
	Name    string // such as planner-1
	URL     string // of its probes and metrics
	Log     string // a path
}

// Send gives an order to the supervisor of a folder.
func Send(ctx context.Context, dir string, order Order) (Info, error) {
	var info Info
	body, err := json.Marshal(order)
	if err != nil {
		return info, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://supervisor/", bytes.NewReader(body))
	if err != nil {
		return info, err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		conn, err := viaSocket(dir, net.Dial)
		if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
			err = fmt.Errorf("%w in %s; start one with `handover-sandbox up --dir %[2]s`", ErrNotRunning, dir)
		}
		return conn, err
	}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return info, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(response.Body)
		return info, errors.New(strings.TrimSpace(string(message)))
	}
	return info, json.NewDecoder(response.Body).Decode(&info)
}

// viaSocket reaches the socket through a descriptor of its folder, since a socket's path is limited to 107 bytes.
func viaSocket[T any](dir string, open func(network, address string) (T, error)) (T, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return *new(T), err
	}
	defer folder.Close()
	return open("unix", fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketName))
}

func (s *Supervisor) serve() error {
	listener, err := viaSocket(s.options.Dir, net.Listen)
	if err != nil {
		return err
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(false) // by then its path may mean another folder
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, err := s.obey(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		_ = json.NewEncoder(w).Encode(info)
	})}
	go func() { _ = server.Serve(listener) }()
	s.onStop(func() { server.Close() })
	return nil
}

func (s *Supervisor) obey(r *http.Request) (Info, error) {
	var order Order
	if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
		return Info{}, err
	}
	switch {
	case order.Action == shutDown:
		s.stop()
		return Info{}, nil
	case !s.ready.Load():
		return Info{}, errors.New("the sandbox is still starting")
	case order.Action == Describe:
		return s.info, nil
	case order.Action == Strip && !s.options.RealNodes:
		s.plane.StopControllers()
		s.nodes.Stop()
		return s.info, nil
	case order.Action == SignalPod:
		namespace, name, _ := strings.Cut(order.Target, "/")
		return s.info, s.signalPod(r.Context(), types.NamespacedName{Namespace: namespace, Name: name}, order.Signal)
	default:
		return s.info, s.act(r.Context(), order)
	}
}
