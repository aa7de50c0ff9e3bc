package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/handover-dev/handover/internal/denial"
)

const (
	reconnectWait = 250 * time.Millisecond
	pingInterval  = 3 * time.Second
	callTimeout   = 4 * time.Second
	retryDelay    = 250 * time.Millisecond
	busyPatience  = 64 * time.Millisecond
)

// Conn is one service's connection to the bus.
type Conn struct {
	service string
	conn    *nats.Conn
	js      jetstream.JetStream
	log     zerolog.Logger
	metrics metrics

	mu      sync.Mutex
	handles map[string]jetstream.Stream

	askedForAtomicWrites atomic.Bool
}

// Connect returns at once, and keeps trying to reach NATS in the background.
func Connect(options Options, service string, log zerolog.Logger, metrics prometheus.Registerer) (*Conn, error) {
	conn, err := options.Dial("handover-"+service,
		nats.RetryOnFailedConnect(true),
		// A buffered write could land long after its caller gave up.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Error().Err(err).Msg("NATS reported an error")
		}),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn().Err(err).Msg("lost the connection to NATS") }),
		nats.ReconnectHandler(func(c *nats.Conn) { log.Info().Str("server", c.ConnectedUrlRedacted()).Msg("connected to NATS") }),
	)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Conn{service: service, conn: conn, js: js, log: log, metrics: newMetrics(metrics, conn), handles: map[string]jetstream.Stream{}}, nil
}

// Close ends the connection.
func (c *Conn) Close() { c.conn.Close() }

// Connected reports why there is no connection, if there is none.
func (c *Conn) Connected() error {
	if c.conn.IsConnected() {
		return nil
	}
	return errors.Join(errors.New("not connected to NATS: check NATS_URL and the credentials"), c.conn.LastError())
}

// Publish implements [Store].
func (c *Conn) Publish(ctx context.Context, msg *nats.Msg) error {
	_, err := c.publish(ctx, msg)
	return err
}

// Append implements [Store].
func (c *Conn) Append(ctx context.Context, msg *nats.Msg, after uint64) (uint64, error) {
	expectation := jetstream.WithExpectLastSequencePerSubject(after)
	sequence, err := c.publish(ctx, msg, expectation)
	// A cluster refuses while a write to the subject is under way, and acknowledges one just before it stops
	// counting as that. So this may be no rival, but the caller's own last write. Asking again tells which.
	for wait := time.Millisecond; hasCode(err, jetstream.JSErrCodeStreamWrongLastSequenceConstant) && wait <= busyPatience && pause(ctx, wait); wait *= 2 {
		sequence, err = c.publish(ctx, msg, expectation)
	}
	if isWrongSequence(err) {
		return 0, fmt.Errorf("appending to %s: %w", msg.Subject, ErrConflict)
	}
	return sequence, err
}

// BeginAll implements [Store].
func (c *Conn) BeginAll(ctx context.Context, msgs []*nats.Msg) (uint64, error) {
	for _, msg := range msgs {
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, "0")
	}
	ack, err := call(ctx, c, msgs[0].Subject, func(ctx context.Context) (*jetstreamext.BatchAck, error) {
		if err := c.takesAtomicWrites(ctx, streamOf(msgs[0].Subject)); err != nil {
			return nil, err
		}
		return jetstreamext.PublishMsgBatch(ctx, c.js, msgs, jetstreamext.BatchFlowControl{AckTimeout: callTimeout})
	})
	if isWrongSequence(err) {
		err = ErrConflict
	}
	if err != nil {
		return 0, fmt.Errorf("beginning %s and %d more: %w", msgs[0].Subject, len(msgs)-1, err)
	}
	return ack.Sequence + 1 - uint64(len(msgs)), nil
}

// takesAtomicWrites must be asked first: a server that knows none would store each message by itself, and might drop any.
func (c *Conn) takesAtomicWrites(ctx context.Context, name string) error {
	stream, err := c.handle(ctx, name)
	if err == nil && !stream.CachedInfo().Config.AllowAtomicPublish {
		stream, err = c.newHandle(ctx, name)
	}
	if err == nil && !stream.CachedInfo().Config.AllowAtomicPublish {
		err = fmt.Errorf("stream %s takes no atomic writes", name)
	}
	return err
}

// One server answers with the first code; three may answer with either.
func isWrongSequence(err error) bool {
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) || hasCode(err, jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

func (c *Conn) publish(ctx context.Context, msg *nats.Msg, options ...jetstream.PublishOpt) (uint64, error) {
	ack, err := call(ctx, c, msg.Subject, func(ctx context.Context) (*jetstream.PubAck, error) {
		return c.js.PublishMsg(ctx, msg, options...)
	})
	if err != nil {
		return 0, fmt.Errorf("publishing to %s: %w", msg.Subject, err)
	}
	return ack.Sequence, nil
}

// Last implements [Store].
func (c *Conn) Last(ctx context.Context, subject string) (Stored, error) {
	return c.read(ctx, subject, func(ctx context.Context, s jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return s.GetLastMsgForSubject(ctx, subject)
	})
}

// Next implements [Store].
func (c *Conn) Next(ctx context.Context, subject string, after uint64) (Stored, error) {
	return c.read(ctx, subject, func(ctx context.Context, s jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return s.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject))
	})
}

func (c *Conn) read(ctx context.Context, subject string, get func(context.Context, jetstream.Stream) (*jetstream.RawStreamMsg, error)) (Stored, error) {
	name := streamOf(subject)
	raw, err := call(ctx, c, name, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		stream, err := c.handle(ctx, name)
		if err != nil {
			return nil, err
		}
		return get(ctx, stream)
	})
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return Stored{}, nil
	case err != nil:
		return Stored{}, fmt.Errorf("reading %s: %w", subject, err)
	}
	return Stored{Msg: plain(raw), Sequence: raw.Sequence}, nil
}

func plain(raw *jetstream.RawStreamMsg) *nats.Msg {
	return &nats.Msg{Subject: raw.Subject, Header: raw.Header, Data: raw.Data}
}

// handle saves a round trip for each read. A handle is only a name, so it outlives its stream.
func (c *Conn) handle(ctx context.Context, name string) (jetstream.Stream, error) {
	c.mu.Lock()
	stream := c.handles[name]
	c.mu.Unlock()
	if stream != nil {
		return stream, nil
	}
	return c.newHandle(ctx, name)
}

func (c *Conn) newHandle(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := c.js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.handles[name] = stream
	return stream, nil
}

// call bounds a JetStream call, and reports a missing permission for the subject as such.
func call[T any](ctx context.Context, c *Conn, subject string, do func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return denial.Watch(ctx, c.conn, subject, do)
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	var apiError *jetstream.APIError
	return errors.As(err, &apiError) && apiError.ErrorCode == code
}

// pause waits before a retry, and reports whether there should be one.
func pause(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}
