package tracing

import (
	"context"
	"crypto/rand"
	"crypto/sha256"

	"go.opentelemetry.io/otel/trace"

	"github.com/handover-dev/handover/internal/envelope"
)

// Operation is the span of a whole operation, which outlives any process. Its id is worked out
// from the record, so that every replica can put spans under it, and any one can end it.
type Operation struct {
	// Key tells it from the other operations of its trace.
	Key string
	// TraceParent is the request's or, if that had none, from [NewTrace].
	TraceParent string
}

// NewTrace returns the traceparent of a trace that has the operation as its root. The sampler, if there is one, has its say.
func NewTrace(ctx context.Context, key string) string {
	var id trace.TraceID
	rand.Read(id[:])
	root := trace.NewSpanContext(trace.SpanContextConfig{TraceID: id, SpanID: spanID(id, key), TraceFlags: trace.FlagsSampled})
	if r := recorderOf(ctx); r != nil {
		_, trial := r.Start(withIDs(ctx, root), key, trace.WithNewRoot()) // It is never ended, and so never exported.
		root = trial.SpanContext()
	}
	return envelope.TraceParent(trace.ContextWithSpanContext(ctx, root))
}

// Within returns a context whose spans and events are the operation's children.
func (o Operation) Within(ctx context.Context) context.Context {
	_, own := o.ids()
	return trace.ContextWithSpanContext(ctx, own)
}

// Record records s as the operation's own span.
func (o Operation) Record(ctx context.Context, s Span) {
	parent, own := o.ids()
	switch ctx = withIDs(trace.ContextWithSpanContext(ctx, parent), own); {
	case !recording(ctx):
	case parent.SpanID() == own.SpanID():
		s.record(ctx, trace.WithNewRoot())
	default:
		s.record(ctx)
	}
}

func (o Operation) ids() (parent, own trace.SpanContext) {
	parent = trace.SpanContextFromContext(envelope.InTrace(context.Background(), o.TraceParent))
	return parent, parent.WithSpanID(spanID(parent.TraceID(), o.Key))
}

func spanID(id trace.TraceID, key string) trace.SpanID {
	sum := sha256.Sum256(append(id[:], key...))
	return trace.SpanID(sum[:8])
}

type idsKey struct{}

func withIDs(ctx context.Context, ids trace.SpanContext) context.Context {
	return context.WithValue(ctx, idsKey{}, ids)
}

// IDs is the SDK's IDGenerator. It gives an [Operation] its own ids, and all else random ones.
type IDs struct{}

// NewIDs is for a root span.
func (i IDs) NewIDs(ctx context.Context) (id trace.TraceID, _ trace.SpanID) {
	if chosen, ok := ctx.Value(idsKey{}).(trace.SpanContext); ok {
		return chosen.TraceID(), chosen.SpanID()
	}
	rand.Read(id[:])
	return id, i.NewSpanID(ctx, id)
}

// NewSpanID is for any other.
func (IDs) NewSpanID(ctx context.Context, _ trace.TraceID) (id trace.SpanID) {
	if chosen, ok := ctx.Value(idsKey{}).(trace.SpanContext); ok {
		return chosen.SpanID()
	}
	rand.Read(id[:])
	return id
}
