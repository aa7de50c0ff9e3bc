// Package condition keeps the pods' Available condition, which is also their readiness gate.
//
// The facts say when to look, and start the stopwatches. Each write is decided anew on the pod as it
// is, and is conditional on that version, so a stalled watch or a second writer makes nothing early.
package condition

import (
	"context"
	"time"

	"github.com/handover-dev/handover/services/availability-tracker/internal/shards"
	"github.com/handover-dev/handover/services/availability-tracker/internal/window"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
)

// AddTo adds the loops that keep the condition of this replica's share of the pods.
func AddTo(parts *service.Parts, env service.Env, known *facts.Workloads, stopwatches *window.Stopwatches, share *shards.Share) {
	k := newKeeper(env, known, stopwatches)
	pods := &service.Loop{Name: "condition", Reconcile: func(ctx context.Context, key bus.Key) (time.Duration, error) {
		if !share.Has(key) {
			return 0, nil
		}
		return k.keep(ctx, key)
	}}
	// A sweep skips the idle pods, thousands of which would otherwise queue ahead of one that is due.
	sweeps := &service.Loop{Name: "condition-sweep", Reconcile: func(_ context.Context, scope bus.Key) (time.Duration, error) {
		if share.IsEmpty() {
			return 0, nil
		}
		for _, key := range k.busy(scope.Namespace) {
			share.Wake(pods, key)
		}
		return 0, nil
	}}

	onPodChange(known, func(key bus.Key) { share.Wake(pods, key) })
	onSurroundingsChange(known, func(namespace string) { sweeps.Wake(bus.Key{Namespace: namespace}) })
	share.OnGain(func() { sweeps.Wake(bus.Key{}) })
	parts.Loops = append(parts.Loops, pods, sweeps)
}
