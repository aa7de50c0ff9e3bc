package intake

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/services/planner/internal/record"
)

// admitTogether accepts all of the requests with one write, or none. Whatever needs another answer is left to [admit].
func admitTogether(ctx context.Context, records *record.Store, msgs []*nats.Msg) error {
	targets := map[string][]string{}
	var arrivals []record.Arrival
	for _, msg := range msgs {
		request, flaw := readRequest(msg)
		if flaw != nil {
			return flaw
		}
		namespace := request.Namespace
		if targets[namespace] == nil {
			targets[namespace] = records.Targets(namespace)
		}
		if refusal := refusalOf(request, records, targets[namespace]); refusal != nil {
			return errors.New(refusal.Message)
		}
		targets[namespace] = append(targets[namespace], request.Target)
		arrivals = append(arrivals, record.Arrival{Request: request, TraceParent: traceParentOf(msg)})
	}
	return records.AcceptAll(ctx, arrivals)
}
