package service

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/tracing"
)

const (
	workers = 32
	// passTimeout also bounds what a process that was paused can still do when it wakes.
	passTimeout = 45 * time.Second

	firstRetry = 5 * time.Millisecond
	lastRetry  = 2 * time.Second
)

// Loop is a work queue, and what to do for each key on it.
type Loop struct {
	Name string

	// Reconcile looks at a key and acts. It returns when to look again if nothing
	// wakes the key sooner, or 0. After an error it is called again, with back-off.
	Reconcile func(context.Context, bus.Key) (time.Duration, error)

	// Wanted, if set, gives each key to one replica at a time. It says from
	// the mirrors alone whether there is still anything to do for the key.
	Wanted func(bus.Key) bool
	// Dropped, if set, is told that this replica no longer works on a key.
	Dropped func(bus.Key)
	// TraceParent, if set, returns the trace of the command that a pass over the key would work on, or "".
	TraceParent func(bus.Key) string

	// Queue is set by whoever runs the loop, before any feed starts.
	Queue interface{ Add(bus.Key) }
}

// Wake asks for a key to be reconciled soon.
func (l *Loop) Wake(key bus.Key) { l.Queue.Add(key) }

// WakeAll is Wake for several.
func (l *Loop) WakeAll(keys []bus.Key) {
	for _, key := range keys {
		l.Wake(key)
	}
}

type loopMetrics struct {
	passes  *prometheus.CounterVec
	seconds *prometheus.HistogramVec
}

func newLoopMetrics(registerer prometheus.Registerer) loopMetrics {
	factory := promauto.With(registerer)
	return loopMetrics{
		passes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "handover_passes_total", Help: "Passes of a loop over one key, by result: ok, conflict or error.",
		}, []string{"loop", "result"}),
		seconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "handover_pass_seconds", Help: "How long a pass over one key takes.",
		}, []string{"loop"}),
	}
}

// loopRunner runs a Loop in real time.
type loopRunner struct {
	*Loop
	queue   workqueue.TypedRateLimitingInterface[bus.Key]
	claims  *bus.Standby
	held    sync.Map // the keys that this replica has claimed
	others  sync.Map // those that it wants, and has not
	log     zerolog.Logger
	metrics loopMetrics
}

func newLoopRunner(loop *Loop, claims *bus.Standby, log zerolog.Logger, metrics loopMetrics) *loopRunner {
	queue := newFairQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[bus.Key](firstRetry, lastRetry))
	loop.Queue = queue
	return &loopRunner{Loop: loop, queue: queue, claims: claims, log: log.With().Str("loop", loop.Name).Logger(), metrics: metrics}
}

func (r *loopRunner) run(ctx context.Context, lull *Lull) {
	defer context.AfterFunc(ctx, r.queue.ShutDown)()
	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			for key, closed := r.queue.Get(); !closed && ctx.Err() == nil; key, closed = r.queue.Get() {
				time.Sleep(lull.Left(time.Now()))
				r.work(ctx, key)
				r.queue.Done(key)
			}
		})
	}
	working.Wait()
}

func (r *loopRunner) work(ctx context.Context, key bus.Key) {
	log := r.log.With().Stringer("key", key).Logger()
	passing, cancel := context.WithTimeout(log.WithContext(ctx), passTimeout)
	defer cancel()

	started, result := time.Now(), "ok"
	again, err := r.pass(passing, key)
	switch {
	case err == nil:
		r.queue.Forget(key)
		if again > 0 {
			r.queue.AddAfter(key, again)
		}
	case ctx.Err() != nil:
		return
	case isConflict(err):
		result = "conflict"
		r.queue.AddRateLimited(key)
	default:
		result = "error"
		log.Warn().Err(err).Msg("will try again")
		r.queue.AddRateLimited(key)
	}
	r.metrics.passes.WithLabelValues(r.Name, result).Inc()
	r.metrics.seconds.WithLabelValues(r.Name).Observe(time.Since(started).Seconds())
}

func (r *loopRunner) pass(ctx context.Context, key bus.Key) (time.Duration, error) {
	if r.Wanted == nil {
		return r.reconcile(ctx, key)
	}
	claim := r.Name + "." + cmp.Or(key.Namespace, events.ClusterScope) + "." + key.Name
	if !r.Wanted(key) {
		if _, held := r.held.Load(key); held {
			if err := r.claims.Release(ctx, claim); err != nil {
				return 0, err
			}
		}
		r.others.Delete(key)
		r.drop(key)
		return 0, nil
	}
	r.others.Store(key, true) // First, or its holder could be missed between the answer and this.
	mine, err := r.claims.Hold(ctx, claim)
	if err != nil {
		return 0, err
	}
	if !mine {
		if _, held := r.held.Load(key); held {
			r.drop(key)
		}
		return wait.Jitter(bus.KnownFor, 0.5), nil
	}
	r.others.Delete(key)
	r.held.Store(key, true)
	return r.reconcile(ctx, key)
}

func (r *loopRunner) reconcile(ctx context.Context, key bus.Key) (time.Duration, error) {
	if r.TraceParent == nil {
		return r.Reconcile(ctx, key)
	}
	ctx, end := tracing.Poll(envelope.InTrace(ctx, r.TraceParent(key)), "reconcile "+r.Name, trace.SpanKindConsumer, attribute.String("handover.target", key.Name))
	again, err := r.Reconcile(ctx, key)
	if isConflict(err) {
		end(nil)
	} else {
		end(err)
	}
	return again, err
}

// isConflict recognises a lost race, which is normal.
func isConflict(err error) bool { return errors.Is(err, bus.ErrConflict) || apierrors.IsConflict(err) }

func (r *loopRunner) wakeOthersKeys() {
	for key := range r.others.Range {
		r.Wake(key.(bus.Key))
	}
}

func (r *loopRunner) drop(key bus.Key) {
	r.held.Delete(key)
	if r.Dropped != nil {
		r.Dropped(key)
	}
}
