package conversion

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// maxActions ends a pass that never comes to rest, which only a bug can cause.
const maxActions = 100

// Verbs are those that the shell advances.
var Verbs = []events.Verb{events.VerbConvert, events.VerbRevert, events.VerbRollout}

// Shell does the reading and writing for the plans.
type Shell struct {
	env     service.Env
	records *record.Store

	clusters *bus.Table[*v1alpha1.YurtCluster]
	nodes    *bus.Table[*corev1.Node]
	commands *bus.Table[*wire.NodeCommand]

	// started is the rollout that this replica began last, which the mirror may not show yet.
	started string
}

// NewShell returns the shell.
func NewShell(env service.Env, records *record.Store) *Shell {
	return &Shell{env: env, records: records, clusters: facts.YurtClusters.Table(), nodes: facts.Nodes.Table(), commands: wire.NodeCommands.Table()}
}

// Feeds returns the mirrors that the shell needs.
func (sh *Shell) Feeds() []bus.Feed { return []bus.Feed{sh.clusters, sh.nodes, sh.commands} }

// Advance implements plan.Plan.
func (sh *Shell) Advance(ctx context.Context, op *record.Record) (time.Duration, error) {
	observe, decide := sh.observeNode, decideRequest
	if op.Verb == events.VerbRollout {
		observe, decide = sh.observeAll, decideRollout
	} else if op.Parent != "" {
		decide = decideChild
	}
	s := &situation{op: op}
	if err := errors.Join(sh.readCluster(ctx, s), sh.findAhead(ctx, s)); err != nil {
		return 0, err
	}
	if err := observe(ctx, s); err != nil {
		return 0, err
	}
	for range maxActions {
		if op.Ended() {
			return 0, nil
		}
		s.now = sh.env.Clock.Now()
		next := decide(s)
		if rest, ok := next.(idle); ok {
			return rest.again, nil
		}
		if err := next.apply(ctx, sh, s); err != nil {
			if refusal := kube.Refusal(err); refusal != nil {
				err = errors.Join(err, s.wait(*refusal, recheck).apply(ctx, sh, s))
			}
			return 0, err
		}
	}
	return 0, fmt.Errorf("the plan of %s does not come to rest", op.ID)
}

// Loop returns the loop that starts rollouts, and has changes wake the operations that concern them.
func (sh *Shell) Loop(operations *service.Loop) *service.Loop {
	loop := &service.Loop{Name: "yurtcluster", Reconcile: sh.keep, Wanted: sh.clusters.Has}
	wake := func(concerned func(events.Progress) bool) {
		if sh.clusters.Has(yurt.Key) {
			loop.Wake(yurt.Key)
		}
		for _, row := range sh.unfinished() {
			if slices.Contains(Verbs, row.Value.Verb) && concerned(row.Value) {
				operations.Wake(row.Key)
			}
		}
	}
	sh.clusters.OnChange(func(key bus.Key, _ *v1alpha1.YurtCluster) {
		loop.Wake(key)
		wake(func(events.Progress) bool { return true })
	})
	sh.nodes.OnChange(func(key bus.Key, _ *corev1.Node) {
		wake(func(p events.Progress) bool { return p.Verb == events.VerbRollout || p.Target == key.Name })
	})
	sh.records.Unfinished.OnChange(func(_ bus.Key, latest events.Progress) {
		if latest.Verb == events.VerbRollout {
			wake(func(p events.Progress) bool { return p.Parent == "" && p.Verb != events.VerbRollout })
		}
	})
	return loop
}

func (sh *Shell) unfinished() []bus.Row[events.Progress] {
	return sh.records.Unfinished.In(events.ClusterScope)
}

func (sh *Shell) load(ctx context.Context, id string) (*record.Record, error) {
	return sh.records.Load(ctx, bus.Key{Namespace: events.ClusterScope, Name: id})
}

// keep starts a rollout if a node differs from the spec and none is under way.
func (sh *Shell) keep(ctx context.Context, key bus.Key) (time.Duration, error) {
	if seen := sh.clusters.Get(key); key != yurt.Key || seen == nil || yurt.Unprepared(seen) != nil || yurt.Underway(sh.unfinished()).Operation != "" {
		return 0, nil
	}
	if sh.started != "" {
		if last, err := sh.load(ctx, sh.started); err != nil || last.Unfinished() {
			return recheck, err
		}
		sh.started = ""
	}
	s := &situation{}
	if err := sh.readCluster(ctx, s); err != nil || s.config == nil || !slices.ContainsFunc(s.config.Survey(sh.nodes.All()), due) {
		return 0, err
	}
	sh.started = yurt.Edition(s.cluster) + "-" + strings.ToLower(rand.Text()[:5])
	return 0, sh.records.Accept(ctx, events.Request{
		ID: sh.started, Namespace: events.ClusterScope, Verb: events.VerbRollout, Target: "yurtcluster/" + v1alpha1.Name, Source: record.SourceYurtCluster,
	}, "", "")
}
