// Package tap stands between the services and what they write to, so that a test decides the fate of each write.
// It passes on what it is given, unchanged, and listens only on loopback.
package tap

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A System keeps what is written to it.
type System string

// The systems that have taps.
const (
	NATS       System = "NATS"
	Kubernetes System = "Kubernetes"
	DataSystem System = "the data system"
)

// A Write has left its process, and has not arrived.
type Write struct {
	// From names a replica, or a service if the tap cannot tell which.
	From string
	To   System
	// Target is a subject, or a method and a path.
	Target string
	// Body is text: a Kubernetes object in protobuf is given as JSON.
	Body string
	// Connected is when the connection that carries it was made.
	Connected time.Time
}

// A Judge says whether a write arrives, even if its process has died meanwhile. If not, its connection breaks.
// All that follows on the connection waits for the answer.
type Judge func(Write) (arrives bool)

// Taps are those of one sandbox. They implement its Detour, and last as long as the test.
type Taps struct {
	// Throttled counts the requests that were answered 429, and Unanswered those that did not reach the API server.
	Throttled, Unanswered atomic.Int64

	life       context.Context
	dir        string
	judge      atomic.Pointer[Judge]
	throttling atomic.Bool

	mu     sync.Mutex
	routes []*route
}

// New returns taps that let everything through.
func New(t testing.TB) *Taps {
	life, end := context.WithCancel(context.Background())
	t.Cleanup(end)
	return &Taps{life: life, dir: t.TempDir()}
}

// JudgeBy has all further writes judged, or none if it is given nil.
func (t *Taps) JudgeBy(judge Judge) { t.judge.Store(&judge) }

func (t *Taps) arrives(w Write) bool {
	judge := t.judge.Load()
	return judge == nil || *judge == nil || (*judge)(w)
}

func (t *Taps) listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err == nil {
		context.AfterFunc(t.life, func() { listener.Close() })
	}
	return listener, err
}

// accept serves a free port, and returns its address.
func (t *Taps) accept(serve func(net.Conn)) (string, error) {
	listener, err := t.listen(anyPort)
	if err != nil {
		return "", err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String(), nil
}

const anyPort = "127.0.0.1:0"
