package retire

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// maxActions ends a pass that never comes to rest, which only a bug can cause.
const maxActions = 100_000

// Shell does the reading and writing for retirements.
type Shell struct {
	env      service.Env
	records  *record.Store
	clusters *datacluster.Shell
	// nodes mirrors those that need keeping.
	nodes *bus.Table[*corev1.Node]
}

// NewShell returns the shell.
func NewShell(env service.Env, records *record.Store, clusters *datacluster.Shell) *Shell {
	return &Shell{env: env, records: records, clusters: clusters, nodes: facts.Nodes.TableOf(needsKeeping)}
}

// Feed returns the mirror that the shell needs.
func (sh *Shell) Feed() bus.Feed { return sh.nodes }

// Advance implements plan.Plan.
func (sh *Shell) Advance(ctx context.Context, op *record.Record) (time.Duration, error) {
	selector, flaw := labels.Parse(op.Request.Data.Selector)
	if flaw != nil {
		return 0, sh.records.Append(ctx, op, record.Blocked(events.Rejected, events.Blocker{
			Reason: "InvalidRequest", Message: "the selector cannot be read: " + flaw.Error(), Remedy: "write it as for kubectl, as in pool=old",
		}))
	}
	again, err := sh.pass(ctx, op, selector)
	if refusal := kube.Refusal(err); refusal != nil && !op.HasSaid(*refusal, sh.env.Clock.Now()) {
		err = errors.Join(err, sh.records.Append(ctx, op, record.Blocked(events.Waiting, *refusal)))
	}
	return again, err
}

func (sh *Shell) pass(ctx context.Context, op *record.Record, selector labels.Selector) (time.Duration, error) {
	s, err := sh.observe(ctx, op, selector)
	for actions := 0; err == nil && !op.Ended(); actions++ {
		s.now = sh.env.Clock.Now()
		next := decide(s)
		if rest, ok := next.(idle); ok {
			return rest.again, nil
		}
		if actions == maxActions {
			return 0, fmt.Errorf("the plan does not come to rest; its last action was %T", next)
		}
		err = next.apply(ctx, sh, s)
	}
	return 0, err
}

// Loop returns the loop that keeps the nodes' marks, and has the retirements woken by what they wait for.
func (sh *Shell) Loop(operations *service.Loop) *service.Loop {
	loop := &service.Loop{Name: "retirement", Reconcile: sh.keep, Wanted: sh.nodes.Has}
	sh.nodes.OnChange(func(key bus.Key, _ *corev1.Node) { loop.Wake(key) })
	sh.records.Unfinished.OnChange(func(key bus.Key, latest events.Progress) {
		switch {
		case latest.Verb == events.VerbReplace && latest.Parent != "":
			operations.Wake(bus.Key{Namespace: events.ClusterScope, Name: latest.Parent})
		case latest.Verb == events.VerbRetire && !sh.records.Unfinished.Has(key):
			for _, row := range sh.nodes.All() {
				loop.Wake(row.Key)
			}
		}
	})
	return loop
}
