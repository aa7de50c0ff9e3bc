package owner

import (
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/tracing"
)

// spanOf covers a request that has just been answered.
func (o *owner) spanOf(answer events.Allocation, arrived time.Time) tracing.Span {
	span := tracing.Span{Name: "allocate", Kind: trace.SpanKindServer, From: arrived, To: o.env.Clock.Now(), Attributes: []attribute.KeyValue{
		attribute.String("k8s.namespace.name", o.namespace), attribute.String("handover.outcome", string(answer.Outcome)),
	}}
	if answer.Outcome == events.OutcomeAllocated {
		span.Attributes = append(span.Attributes, attribute.String("handover.target", answer.Fleet), attribute.String("k8s.pod.name", answer.Name))
	} else if answer.Outcome != events.OutcomeEmpty {
		span.Failure = answer.Message
	}
	return span
}
