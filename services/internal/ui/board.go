// Package ui is the page that `handover ui` serves: the facts and the progress stream, as they are now.
//
// It only reads. It publishes nothing, not even a dead letter, and shows no more than its NATS user may see.
package ui

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/tail"
)

// Scope says whose operations and pods are shown.
type Scope struct {
	// Namespace is one, or [events.Any].
	Namespace string `json:"namespace"`
	// Narrowed says that all namespaces were asked for, and NATS refused.
	Narrowed bool `json:"narrowed,omitempty"`
}

func (s Scope) covers(namespace string) bool {
	return s.Namespace == events.Any || s.Namespace == namespace
}

// Board keeps up with the bus, for any number of pages.
type Board struct {
	scope  Scope
	js     jetstream.JetStream
	client *events.Client

	cluster *cluster
	records *records
	// facts and progress say how each of the two is being read.
	facts, progress atomic.Pointer[reading]
	// version counts the changes to all of the above.
	version atomic.Uint64

	mu      sync.Mutex
	latest  *snapshot
	restEnd time.Time
}

// reading is the state of one stream's reader.
type reading struct {
	State readingState `json:"state"`
	Cause string       `json:"cause,omitempty"`
}

type readingState string

const (
	loading     readingState = "loading"
	live        readingState = "live"
	interrupted readingState = "interrupted"
	denied      readingState = "denied"
	// stale facts are read well enough, but no watcher adds to them.
	stale readingState = "stale"
)

// NewBoard returns a board that is empty until it runs.
func NewBoard(conn *nats.Conn, scope Scope) (*Board, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	client, err := events.NewClient(conn)
	if err != nil {
		return nil, err
	}
	b := &Board{scope: scope, js: js, client: client, cluster: newCluster(scope), records: &records{}}
	b.facts.Store(&reading{State: loading})
	b.progress.Store(&reading{State: loading})
	return b, nil
}

// CheckAccess returns [events.ErrDenied] if the user may not follow the scope's operations. Other trouble may pass, and the page tells of it.
func CheckAccess(ctx context.Context, conn *nats.Conn, scope Scope) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	err = tail.Reader{
		Stream: events.ProgressStream, Filter: events.ProgressSubject(scope.Namespace, events.Any),
		Message:     func(*nats.Msg, *jetstream.MsgMetadata) bool { return false },
		CaughtUp:    func() bool { return false },
		Interrupted: func(error) bool { return false },
	}.Run(ctx, js)
	if errors.Is(err, events.ErrDenied) {
		return err
	}
	return nil
}

// Run reads until ctx ends, or nothing may be read.
func (b *Board) Run(ctx context.Context) {
	var readers sync.WaitGroup
	readers.Go(func() { b.read(ctx, b.cluster.reader(), b.cluster, &b.facts) })
	readers.Go(func() {
		b.read(ctx, tail.Reader{Stream: events.ProgressStream, Filter: events.ProgressSubject(b.scope.Namespace, events.Any)}, b.records, &b.progress)
	})
	readers.Wait()
}

// sink takes a stream's messages, in passes from its start.
type sink interface {
	start()
	apply(*nats.Msg)
	caughtUp()
}

func (b *Board) read(ctx context.Context, reader tail.Reader, into sink, status *atomic.Pointer[reading]) {
	report := func(r reading) bool {
		if *status.Swap(&r) != r {
			b.version.Add(1)
		}
		return true
	}
	reader.Start = into.start
	reader.Message = func(msg *nats.Msg, _ *jetstream.MsgMetadata) bool {
		into.apply(msg)
		b.version.Add(1)
		return true
	}
	reader.CaughtUp = func() bool {
		into.caughtUp()
		return report(reading{State: live})
	}
	reader.Interrupted = func(cause error) bool {
		switch {
		case !b.js.Conn().IsConnected():
			return report(reading{interrupted, "there is no connection to NATS"})
		case errors.Is(cause, jetstream.ErrStreamNotFound):
			return report(reading{interrupted, events.ErrUnavailable.Error()})
		}
		return report(reading{interrupted, cause.Error()})
	}
	if err := reader.Run(ctx, b.js); errors.Is(err, events.ErrDenied) {
		report(reading{denied, err.Error()})
	} else if ctx.Err() == nil {
		report(reading{interrupted, "NATS has closed the connection for good: start the command again"})
	}
}
