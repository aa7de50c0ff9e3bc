// Package plan hands each unfinished operation to the plan for its verb.
package plan

import (
	"context"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// Plan carries out one kind of operation.
type Plan interface {
	// Advance takes an unfinished operation as far as it can go now, and returns when to look
	// again at the latest. It keeps nothing in memory: the next call may be on another replica.
	Advance(ctx context.Context, op *record.Record) (time.Duration, error)
}

// Plans has the plan for each verb.
type Plans map[events.Verb]Plan

// Loop returns the loop that advances the operations.
func (p Plans) Loop(records *record.Store) *service.Loop {
	loop := &service.Loop{
		Name: "operation",
		// During a rolling upgrade, a verb that this replica does not know is left to one that does.
		Wanted: func(key bus.Key) bool { return p[records.Unfinished.Get(key).Verb] != nil },
		Reconcile: func(ctx context.Context, key bus.Key) (time.Duration, error) {
			op, err := records.Load(ctx, key)
			if err != nil || !op.Unfinished() || p[op.Verb] == nil {
				return 0, err
			}
			return p[op.Verb].Advance(op.InTrace(ctx), op)
		},
	}
	records.Unfinished.OnChange(func(key bus.Key, latest events.Progress) {
		loop.Wake(key)
		if latest.Parent != "" {
			loop.Wake(bus.Key{Namespace: key.Namespace, Name: latest.Parent})
		}
		// Others may be waiting for this one to end, or may have to make way for it.
		if latest.Number == 1 || !records.Unfinished.Has(key) {
			loop.WakeAll(records.Unfinished.Where(key.Namespace, func(other events.Progress) bool {
				return other.Kind == events.Waiting || other.Target == latest.Target
			}))
		}
	})
	return loop
}
