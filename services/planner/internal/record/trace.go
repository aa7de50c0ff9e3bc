package record

import (
	"context"

	"go.opentelemetry.io/otel/attribute"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/tracing"
)

// InTrace returns a context under the operation's span, in the trace of its request.
func (r *Record) InTrace(ctx context.Context) context.Context {
	if !r.Exists() {
		return ctx
	}
	return r.span().Within(ctx)
}

func (r *Record) span() tracing.Operation {
	return tracing.Operation{Key: r.Key().String(), TraceParent: r.Events[0].TraceParent}
}

// traceParent is the same in all events of a record.
func (r *Record) traceParent(ctx context.Context) string {
	if r.Exists() {
		return r.Events[0].TraceParent
	}
	if asker := envelope.TraceParent(ctx); asker != "" {
		return asker
	}
	return tracing.NewTrace(ctx, r.Key().String())
}

// traceLatest gives the time since the previous event to the latest one or, if the operation was waiting, to that wait.
func (r *Record) traceLatest(ctx context.Context) {
	latest, previous := r.Events[len(r.Events)-1], r.Events[max(0, len(r.Events)-2)]
	within, from := r.InTrace(ctx), previous.Time
	if previous.Kind == events.Waiting {
		wait := spanOf(previous)
		wait.To, from = latest.Time, latest.Time
		wait.Record(within)
	}
	if latest.Kind != events.Waiting {
		step := spanOf(latest)
		step.From = from
		step.Record(within)
	}
	if r.Ended() {
		whole := spanOf(latest)
		whole.Name, whole.From = r.knownVerb(), r.Started
		whole.Attributes = append(whole.Attributes, attribute.String("handover.outcome", string(r.State)), attribute.Bool("handover.dry_run", r.DryRun()))
		r.span().Record(ctx, whole)
	}
}

func spanOf(p events.Progress) tracing.Span {
	s := tracing.Span{Name: string(p.Kind), From: p.Time, To: p.Time, Attributes: []attribute.KeyValue{
		attribute.String("k8s.namespace.name", p.Namespace), attribute.String("handover.operation", p.Operation),
		attribute.String("handover.target", p.Target), attribute.String("handover.message", p.Message),
	}}
	if p.Step != nil {
		s.Name = string(p.Step.Name)
		if p.Step.Member != "" {
			s.Attributes = append(s.Attributes, attribute.String("handover.member", p.Step.Member))
		}
	}
	if p.Blocker != nil {
		s.Attributes = append(s.Attributes, attribute.String("handover.reason", p.Blocker.Reason))
	}
	if p.Kind == events.Failed || p.Kind == events.Rejected {
		s.Failure = p.Message
	}
	return s
}
