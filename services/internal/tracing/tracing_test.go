package tracing_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/tracing"
)

const asker = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

// replica stands for one process.
func replica(t *testing.T, options ...sdktrace.TracerProviderOption) (context.Context, *tracetest.SpanRecorder) {
	spans := tracetest.NewSpanRecorder()
	options = append(options, sdktrace.WithSpanProcessor(spans), sdktrace.WithIDGenerator(tracing.IDs{}))
	return tracing.With(t.Context(), sdktrace.NewTracerProvider(options...)), spans
}

func TestAnyReplicaEndsTheSpanThatAnotherWorkedUnder(t *testing.T) {
	for name, isRoot := range map[string]bool{"in its asker's trace": false, "in a new trace": true} {
		t.Run(name, func(t *testing.T) {
			first, steps := replica(t)
			second, wholes := replica(t)
			op := tracing.Operation{Key: "demo/shrink-1", TraceParent: asker}
			if isRoot {
				op.TraceParent = tracing.NewTrace(first, op.Key)
			}
			now := time.Now()
			tracing.Span{Name: "step", From: now, To: now}.Record(op.Within(first))
			op.Record(second, tracing.Span{Name: "scale", From: now, To: now.Add(-time.Minute), Failure: "no room"})

			require.Len(t, steps.Ended(), 1)
			step, whole := steps.Ended()[0], wholes.Ended()[0]
			require.Equal(t, whole.SpanContext().SpanID(), step.Parent().SpanID())
			require.Contains(t, op.TraceParent, whole.SpanContext().TraceID().String())
			require.Contains(t, op.TraceParent, step.SpanContext().TraceID().String())
			if isRoot {
				require.False(t, whole.Parent().IsValid())
			} else {
				require.Equal(t, "00f067aa0ba902b7", whole.Parent().SpanID().String())
			}
			require.Equal(t, codes.Error, whole.Status().Code)
			require.False(t, whole.EndTime().Before(whole.StartTime()), "the second replica's clock is behind")
		})
	}
}

func TestOnlySampledTracesHaveSpans(t *testing.T) {
	ctx, spans := replica(t, sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.NeverSample())))
	declined := tracing.NewTrace(ctx, "demo/shrink-1")
	require.True(t, strings.HasSuffix(declined, "-00"), declined)

	for _, parent := range []string{"", "nonsense", declined} {
		_, end := tracing.Start(envelope.InTrace(ctx, parent), "work", trace.SpanKindServer)
		end(nil)
		tracing.Operation{Key: "demo/shrink-1", TraceParent: parent}.Record(ctx, tracing.Span{Name: "scale"})
	}
	require.Empty(t, spans.Ended())

	_, end := tracing.Start(envelope.InTrace(ctx, asker), "work", trace.SpanKindServer)
	end(errors.New("no answer"))
	require.Equal(t, "no answer", spans.Ended()[0].Status().Description)
}

func TestWithoutATracerTheTraceIsPassedOn(t *testing.T) {
	ctx, end := tracing.Poll(envelope.InTrace(t.Context(), asker), "ask", trace.SpanKindClient)
	end(nil)
	require.Equal(t, asker, envelope.TraceParent(ctx))
	require.True(t, strings.HasSuffix(tracing.NewTrace(t.Context(), "demo/shrink-1"), "-01"))
}

func TestALongWaitDoesNotSwellItsTrace(t *testing.T) {
	ctx, spans := replica(t)
	ask := func(name string) {
		asking, end := tracing.Poll(envelope.InTrace(ctx, asker), name, trace.SpanKindClient)
		_, answered := tracing.Start(envelope.InTrace(ctx, envelope.TraceParent(asking)), "answer", trace.SpanKindServer)
		answered(nil)
		end(nil)
	}
	for range 1000 {
		ask("ask permit")
	}
	require.Len(t, spans.Ended(), 2*100)
	ask("ask prove")
	require.Len(t, spans.Ended(), 2*101)
}
