package datacluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	// maxActions ends a pass that never comes to rest, which only a bug can cause.
	maxActions = 10_000
	// refreshDelay is how long conditions may trail a running operation. Its next step often
	// writes them anyway, and would have to start again if upkeep had written in between.
	refreshDelay = 500 * time.Millisecond
)

// Shell does the reading and writing for all procedures.
type Shell struct {
	env        service.Env
	procedures Procedures
	// swapsPerZone bounds the swaps that run at once in one zone of a namespace.
	swapsPerZone int
	records      *record.Store

	facts    *facts.Mirror
	commands *bus.Table[*wire.Command]
	results  *bus.Table[*wire.Result]
	scopes   *bus.Table[*facts.Scope]
	wishes   *bus.Table[*facts.Wishes]

	refreshes service.Patience
}

// NewShell returns the shell for the procedures.
func NewShell(env service.Env, records *record.Store, procedures Procedures, swapsPerZone int) *Shell {
	return &Shell{
		env: env, procedures: procedures, swapsPerZone: swapsPerZone, records: records,
		facts: facts.NewMirror(), commands: wire.Commands.Table(), results: wire.Results.Table(),
		scopes: facts.Scopes.Table(), wishes: facts.RecentWishes.Table(),
	}
}

// Feeds returns the mirrors that the shell needs.
func (sh *Shell) Feeds() []bus.Feed {
	return append(sh.facts.Feeds(), sh.commands, sh.results, sh.scopes, sh.wishes)
}

// Advance implements plan.Plan for the verbs of all its procedures.
func (sh *Shell) Advance(ctx context.Context, op *record.Record) (time.Duration, error) {
	p := sh.procedures.of(op.Verb)
	s, err := sh.observeOperation(ctx, p, op)
	if err != nil {
		return 0, err
	}
	return sh.run(ctx, s, func(s *Situation) Action {
		if !s.Op.Unfinished() {
			return Idle{}
		}
		return Decide(p, s)
	})
}

// keep looks after a cluster. It reads Kubernetes only if the mirrors show something to do.
func (sh *Shell) keep(ctx context.Context, key bus.Key) (time.Duration, error) {
	s := &Situation{View: sh.mirrored(key), Now: sh.env.Clock.Now()}
	if err := sh.readRecords(ctx, s); err != nil {
		return 0, err
	}
	switch action := sh.procedures.upkeep(s).(type) {
	case Idle:
		sh.refreshes.Reset(key)
		return action.Again, nil
	case SetStatus:
		if underWay := s.Cluster.Status.Operation.Active() || len(s.Others) > 0; underWay && action.onlyRefreshes(s) {
			if wait := sh.refreshes.Wait(key, s.Now, refreshDelay); wait > 0 {
				return wait, nil
			}
		}
	}
	s, err := sh.observeCluster(ctx, key)
	if err != nil {
		return 0, err
	}
	return sh.run(ctx, s, sh.procedures.upkeep)
}

func (sh *Shell) run(ctx context.Context, s *Situation, decide func(*Situation) Action) (time.Duration, error) {
	defer sh.postEvents(ctx, s)
	var action Action
	for range maxActions {
		s.Now = sh.env.Clock.Now()
		action = decide(s)
		if idle, ok := action.(Idle); ok {
			return idle.Again, nil
		}
		if err := action.apply(ctx, sh, s); err != nil {
			return 0, errors.Join(err, sh.tellRefusal(ctx, s, err))
		}
	}
	return 0, fmt.Errorf("the plan does not come to rest; its last action was %T", action)
}

// tellRefusal puts a write that Kubernetes refuses on the record, as trying again will not cure it.
func (sh *Shell) tellRefusal(ctx context.Context, s *Situation, err error) error {
	refusal := kube.Refusal(err)
	if refusal == nil || s.Op == nil || !s.Op.Unfinished() {
		return nil
	}
	return s.Wait(*refusal, Recheck).apply(ctx, sh, s)
}

// Loop returns the loop that keeps the clusters, and has their changes wake the operations that concern them.
func (sh *Shell) Loop(operations *service.Loop) *service.Loop {
	loop := &service.Loop{
		Name:      "cluster",
		Reconcile: sh.keep,
		Wanted:    func(key bus.Key) bool { return sh.facts.DataClusters.Has(key) || sh.commands.Has(key) },
		Dropped:   sh.refreshes.Reset,
	}
	changed := func(key bus.Key) {
		loop.Wake(key)
		if cluster := sh.facts.DataClusters.Get(key); cluster != nil {
			operations.WakeAll(sh.unfinishedOn(cluster))
		}
	}
	sh.facts.DataClusters.OnChange(func(key bus.Key, _ *v1alpha1.DataCluster) { sh.refreshes.Reset(key) })
	sh.facts.OnClusterChange(changed)
	sh.results.OnChange(func(key bus.Key, _ *wire.Result) { changed(key) })
	sh.commands.OnChange(func(key bus.Key, _ *wire.Command) { loop.Wake(key) })
	sh.wishes.OnChange(func(key bus.Key, _ *facts.Wishes) { loop.Wake(key) })
	sh.scopes.OnChange(func(bus.Key, *facts.Scope) {
		for _, row := range sh.facts.DataClusters.All() {
			loop.Wake(row.Key)
		}
	})
	sh.records.Unfinished.OnChange(func(key bus.Key, latest events.Progress) {
		if p := sh.procedures.of(latest.Verb); p != nil {
			loop.WakeAll(sh.facts.DataClusters.Where(key.Namespace, func(c *v1alpha1.DataCluster) bool { return p.Concerns(latest.Target, c) }))
		}
	})
	return loop
}
