// Package tracing adds spans to the trace that a request began.
//
// The tracer travels in the context, so that services which share a process keep their own
// names. Without one, or outside a sampled trace, nothing here records anything: idle work has no spans.
package tracing

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

const (
	// An operation can poll for days, and a backend drops a trace that grows too large.
	// So after pollsInFull spans of one name and parent, there is one every pollInterval.
	pollsInFull  = 100
	pollInterval = time.Minute
	pollsTracked = 4096
)

type recorder struct {
	trace.Tracer
	polls *lru.Cache // of poll to *rate.Sometimes
}

type poll struct {
	parent trace.SpanID
	name   string
}

type recorderKey struct{}

// With returns a context whose spans go to the provider, which must take its ids from [IDs].
func With(ctx context.Context, provider trace.TracerProvider) context.Context {
	return context.WithValue(ctx, recorderKey{}, &recorder{
		Tracer: provider.Tracer("github.com/handover-dev/handover"), polls: lru.New(pollsTracked),
	})
}

func recorderOf(ctx context.Context) *recorder {
	r, _ := ctx.Value(recorderKey{}).(*recorder)
	return r
}

func recording(ctx context.Context) bool {
	return trace.SpanContextFromContext(ctx).IsSampled() && recorderOf(ctx) != nil
}

// Start begins a span under that of ctx. Call end with the work's error, or nil.
func Start(ctx context.Context, name string, kind trace.SpanKind, attributes ...attribute.KeyValue) (_ context.Context, end func(error)) {
	if !recording(ctx) {
		return ctx, func(error) {}
	}
	ctx, span := recorderOf(ctx).Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
	return ctx, func(err error) {
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}
}

// Poll is [Start] for work that is repeated for as long as something waits. A span that it leaves out has no children either.
func Poll(ctx context.Context, name string, kind trace.SpanKind, attributes ...attribute.KeyValue) (_ context.Context, end func(error)) {
	if parent := trace.SpanContextFromContext(ctx); recording(ctx) && !recorderOf(ctx).due(poll{parent.SpanID(), name}) {
		ctx = trace.ContextWithSpanContext(ctx, parent.WithTraceFlags(parent.TraceFlags().WithSampled(false)))
	}
	return Start(ctx, name, kind, attributes...)
}

func (r *recorder) due(p poll) (due bool) {
	pace, found := r.polls.Get(p)
	if !found {
		pace = &rate.Sometimes{First: pollsInFull, Interval: pollInterval}
		r.polls.Add(p, pace)
	}
	pace.(*rate.Sometimes).Do(func() { due = true })
	return due
}

// Span is something that is over.
type Span struct {
	Name     string
	Kind     trace.SpanKind
	From, To time.Time
	// Failure, unless it is "", marks it as an error.
	Failure    string
	Attributes []attribute.KeyValue
}

// Record adds s under the span of ctx.
func (s Span) Record(ctx context.Context) {
	if recording(ctx) {
		s.record(ctx)
	}
}

func (s Span) record(ctx context.Context, options ...trace.SpanStartOption) {
	options = append(options, trace.WithTimestamp(s.From), trace.WithSpanKind(s.Kind), trace.WithAttributes(s.Attributes...))
	_, span := recorderOf(ctx).Start(ctx, s.Name, options...)
	if s.Failure != "" {
		span.SetStatus(codes.Error, s.Failure)
	}
	// The two times may come from different machines.
	span.End(trace.WithTimestamp(s.From.Add(max(0, s.To.Sub(s.From)))))
}
