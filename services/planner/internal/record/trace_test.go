package record

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/tracing"
)

// willing takes every append.
type willing struct{ bus.Store }

func (willing) Append(_ context.Context, _ *nats.Msg, after uint64) (uint64, error) {
	return after + 1, nil
}

func TestATraceShowsWhereTheTimeWent(t *testing.T) {
	began, spans := time.Now(), tracetest.NewSpanRecorder()
	ctx := tracing.With(t.Context(), sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans), sdktrace.WithIDGenerator(tracing.IDs{})))
	clock := clocktesting.NewFakeClock(began)
	store := NewStore(willing{}, clock, prometheus.NewRegistry())
	write := func(ctx context.Context, r *Record, entries ...events.Progress) {
		for _, p := range entries {
			require.NoError(t, store.Append(ctx, r, p))
			clock.Step(time.Minute)
		}
	}
	accepted := events.Progress{Kind: events.Accepted, Request: &events.Request{}}
	parent := &Record{Operation: events.Operation{Namespace: "demo", ID: "all", Verb: events.VerbReplace}}
	child := &Record{Operation: events.Operation{Namespace: "demo", ID: "one", Verb: events.VerbSwap, Parent: "all"}}

	write(ctx, parent, accepted)
	write(parent.InTrace(ctx), child, accepted)
	write(ctx, child,
		Step(events.Step{Name: events.StepCopied}, "copied"),
		Blocked(events.Waiting, events.Blocker{Reason: "NoPermit"}),
		Blocked(events.Failed, events.Blocker{Message: "too late"}))
	write(ctx, parent, events.Progress{Kind: events.Succeeded})

	names := map[trace.SpanID]string{{}: "root"}
	for _, span := range spans.Ended() {
		names[span.SpanContext().SpanID()] = span.Name()
		require.Contains(t, parent.Events[0].TraceParent, span.SpanContext().TraceID().String())
	}
	var got []string
	for _, span := range spans.Ended() {
		got = append(got, fmt.Sprintf("%s > %s %.0f-%.0f %s",
			names[span.Parent().SpanID()], span.Name(), span.StartTime().Sub(began).Minutes(), span.EndTime().Sub(began).Minutes(), span.Status().Description))
	}
	require.Equal(t, []string{
		"replace > accepted 0-0 ",
		"swap > accepted 1-1 ",
		"swap > Copied 1-2 ",
		"swap > waiting 3-4 ",
		"swap > failed 4-4 too late",
		"replace > swap 1-4 too late",
		"replace > succeeded 0-5 ",
		"root > replace 0-5 ",
	}, got)
}
