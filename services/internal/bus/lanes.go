package bus

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/handover-dev/handover/events"
)

const (
	sideBySide = 16
	// glance is how often the other namespaces are looked at while the first in line is held to its pace.
	glance = 20 * time.Millisecond
	// blindSpell is how long messages are served only in the stream's order, after a failure to look past the first.
	blindSpell = 10 * time.Second
)

// Pace lets Burst messages through at once, and then PerSecond. The zero value is no limit.
type Pace struct{ Burst, PerSecond int }

// lanes serves an inbox as if each namespace had a queue of its own.
//
// The one consumer hands out the stream's oldest message, to one replica at a time. That replica also takes
// the oldest of every other namespace straight from the stream, and deletes each once it is handled. As only
// a namespace's oldest is ever handled, its order holds whatever other replicas do, paused or older ones too.
type lanes struct {
	Inbox
	conn       *Conn
	prefix     string
	allowances map[string]*rate.Limiter
	blindUntil time.Time
	// No burst is tried until the time, nor up to the sequence.
	singlyUntil   time.Time
	singlyThrough uint64
	// stream is not the connection's shared handle, because Info writes to it.
	stream jetstream.Stream
}

func newLanes(conn *Conn, inbox Inbox) *lanes {
	return &lanes{Inbox: inbox, conn: conn, prefix: strings.TrimSuffix(inbox.Filter, ">"), allowances: map[string]*rate.Limiter{}}
}

// serve handles the stream's first message, and gives the other namespaces their turn. It calls hold while the first must wait.
func (l *lanes) serve(ctx context.Context, first *nats.Msg, meta *jetstream.MsgMetadata, hold func()) error {
	// A full allowance is as good as none, so only busy namespaces take up memory.
	maps.DeleteFunc(l.allowances, func(_ string, left *rate.Limiter) bool { return left.Tokens() >= float64(left.Burst()) })

	own := l.namespaceOf(first.Subject)
	for !l.allow(own) {
		if hold(); !l.serveOthers(ctx, own, meta) && !pause(ctx, glance) {
			return ctx.Err()
		}
	}
	if served, err := l.serveBurst(ctx, meta, hold); served {
		return err
	}
	handled := make(chan error, 1)
	go func() { handled <- l.handle(ctx, first, meta) }()
	if meta.NumPending > 0 {
		l.serveOthers(ctx, own, meta)
	}
	return <-handled
}

// serveOthers handles one message of each namespace but the first's own, and reports whether that got any out of the way.
func (l *lanes) serveOthers(ctx context.Context, own string, first *jetstream.MsgMetadata) bool {
	if time.Now().Before(l.blindUntil) {
		return false
	}
	waiting, err := l.waiting(ctx, first.Stream)
	var served atomic.Bool
	var serving errgroup.Group
	serving.SetLimit(sideBySide)
	for namespace := range waiting {
		if namespace != own && l.allow(namespace) {
			serving.Go(func() error {
				found, err := l.serveOldest(ctx, namespace, first)
				served.CompareAndSwap(false, found)
				return err
			})
		}
	}
	if err = errors.Join(err, serving.Wait()); err != nil && ctx.Err() == nil {
		l.conn.log.Warn().Err(err).Msg("cannot let namespaces take turns, and will serve them in the order of arrival for a while")
		l.blindUntil = time.Now().Add(blindSpell)
	}
	return served.Load() && err == nil
}

// waiting returns the namespaces that have messages.
func (l *lanes) waiting(ctx context.Context, name string) (namespaces map[string]bool, err error) {
	if l.stream == nil {
		if l.stream, err = call(ctx, l.conn, name, func(ctx context.Context) (jetstream.Stream, error) { return l.conn.js.Stream(ctx, name) }); err != nil {
			return nil, err
		}
	}
	info, err := call(ctx, l.conn, name, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return l.stream.Info(ctx, jetstream.WithSubjectFilter(l.Filter))
	})
	if err != nil {
		return nil, err
	}
	namespaces = map[string]bool{}
	for subject := range info.State.Subjects {
		// Any other could be no filter, and is left for the consumer.
		if namespace := l.namespaceOf(subject); events.CheckNamespace(namespace) == nil {
			namespaces[namespace] = true
		}
	}
	return namespaces, nil
}

func (l *lanes) serveOldest(ctx context.Context, namespace string, first *jetstream.MsgMetadata) (found bool, _ error) {
	// Whatever comes before the first has been acknowledged, even if the stream still shows it.
	oldest, err := call(ctx, l.conn, first.Stream, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return l.stream.GetMsg(ctx, first.Sequence.Stream+1, jetstream.WithGetMsgSubject(l.prefix+namespace+".>"))
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	meta := &jetstream.MsgMetadata{Stream: first.Stream, Sequence: jetstream.SequencePair{Stream: oldest.Sequence}, Timestamp: oldest.Time}
	if err := l.handle(ctx, plain(oldest), meta); err != nil {
		return false, err
	}
	_, err = call(ctx, l.conn, first.Stream, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, l.stream.DeleteMsg(ctx, oldest.Sequence)
	})
	if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
		return false, nil // Another replica was quicker. Or else it comes again, which is safe.
	}
	return err == nil, err
}

func (l *lanes) handle(ctx context.Context, msg *nats.Msg, meta *jetstream.MsgMetadata) error {
	err := l.Handle(ctx, msg)
	if errors.As(err, &Unusable{}) {
		return l.conn.bury(ctx, msg, meta, err)
	}
	return err
}

func (l *lanes) allow(namespace string) bool {
	if l.Pace == (Pace{}) {
		return true
	}
	if l.allowances[namespace] == nil {
		l.allowances[namespace] = rate.NewLimiter(rate.Limit(l.Pace.PerSecond), l.Pace.Burst)
	}
	return l.allowances[namespace].Allow()
}

func (l *lanes) namespaceOf(subject string) string { return namespaceIn(l.Filter, subject) }

// namespaceIn returns the first of the subject's tokens that the filter's ">" stands for.
func namespaceIn(filter, subject string) string {
	namespace, _, _ := strings.Cut(strings.TrimPrefix(subject, strings.TrimSuffix(filter, ">")), ".")
	return namespace
}
