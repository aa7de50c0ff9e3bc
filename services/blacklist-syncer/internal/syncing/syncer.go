// Package syncing is the syncer's loop, and its answers to the planner's questions.
package syncing

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/handover-dev/handover/services/blacklist-syncer/internal/reach"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Syncer is one replica of the service.
type Syncer struct {
	env        service.Env
	stallAfter time.Duration

	facts    *facts.Mirror
	commands *bus.Table[*wire.Command]
	results  *bus.Table[*wire.Result]
	sessions *sessions
	paces    sync.Map // of bus.Key to *pace
}

// New returns a syncer whose drivers come from open.
func New(env service.Env, open driver.Open, bounds reach.Bounds, stallAfter time.Duration) *Syncer {
	return &Syncer{
		env: env, stallAfter: stallAfter,
		facts: facts.NewMirror(), commands: wire.Commands.Table(), results: wire.Results.Table(),
		sessions: newSessions(open, bounds, env.Metrics),
	}
}

// Parts returns what there is to run.
func (s *Syncer) Parts() service.Parts {
	loop := &service.Loop{
		Name:      "cluster",
		Reconcile: s.reconcile,
		Wanted:    func(key bus.Key) bool { return s.facts.DataClusters.Has(key) || s.results.Has(key) },
		Dropped: func(key bus.Key) {
			s.sessions.drop(key)
			s.paces.Delete(key)
		},
		TraceParent: func(key bus.Key) string { return s.commands.Get(key).TraceUntil(s.results.Get(key)) },
	}
	s.facts.OnClusterChange(loop.Wake)
	s.commands.OnChange(func(key bus.Key, _ *wire.Command) { loop.Wake(key) })
	s.results.OnChange(func(key bus.Key, _ *wire.Result) {
		if !s.results.Has(key) || !s.facts.DataClusters.Has(key) {
			loop.Wake(key) // It was lost, or is left over.
		}
	})
	return service.Parts{
		Feeds: append(s.facts.Feeds(), s.commands, s.results, facts.Freshness(s.env.Clock, s.env.Metrics)),
		Responders: []bus.Responder{
			wire.Check.Responder(s.check), wire.Prove.Responder(s.prove), wire.Compare.Responder(s.compare), wire.MayLeave(wire.Syncer).Responder(s.mayLeave),
		},
		Loops: []*service.Loop{loop},
	}
}

func (s *Syncer) reconcile(ctx context.Context, key bus.Key) (time.Duration, error) {
	cluster := s.facts.DataClusters.Get(key)
	if cluster == nil || s.facts.StatefulSet(cluster) == nil || kube.Adopter(s.facts.Clusters(key.Namespace), cluster.Spec.StatefulSet).UID != cluster.UID {
		return 0, s.report(ctx, key, nil)
	}
	pods, command := s.facts.Members(cluster), s.commands.Get(key)

	// A command may be late, or come from a planner that was paused. It is carried
	// out only if the object, read just now, still asks for it (rule LookBeforeDestroying).
	if command != nil && len(command.Intent.Members) > 0 || hasWork(cluster, pods) {
		live, err := kube.Find[v1alpha1.DataCluster](ctx, s.env.Kube, key)
		if err != nil || live == nil || live.UID != cluster.UID {
			return slowestPoll, err
		}
		cluster = live
	}
	intent := cluster.Status.Intent
	if len(intent.Members) > 0 && !command.For(cluster) {
		return slowestPoll, nil // The planner is about to send it.
	}

	pace := s.paceOf(cluster)
	result, err := s.sync(ctx, cluster, pods, pace)
	if err = errors.Join(err, s.takeBack(ctx, cluster)); err != nil {
		return 0, err
	}
	return pace.poll(result, cluster.Status.Operation.Active(), s.env.Clock.Now()), s.report(ctx, key, result)
}

func hasWork(cluster *v1alpha1.DataCluster, pods []*corev1.Pod) bool {
	return len(cluster.Status.Intent.Members) > 0 ||
		slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return needsMarking(cluster, pod, false) })
}

// sync does one round of work toward the cluster's intent.
func (s *Syncer) sync(ctx context.Context, cluster *v1alpha1.DataCluster, pods []*corev1.Pod, pace *pace) (*wire.Result, error) {
	intent := cluster.Status.Intent
	var (
		standings map[string]standing
		failure   error
	)
	if len(intent.Members) > 0 {
		failure = s.sessions.use(ctx, cluster, pods, func(ctx context.Context, d driver.Driver) (err error) {
			standings, err = pursue(ctx, d, intent, pods)
			return err
		})
		pace.abort = cmp.Or(pace.abort, abortIn(failure))
	}
	synced := map[string]bool{}
	for name, standing := range standings {
		synced[name] = standing.Synced
	}
	err := s.mark(ctx, cluster, pods, synced)
	if refusal := kube.Refusal(err); refusal != nil && len(intent.Members) > 0 {
		standings, failure = nil, (*driver.Fault)(refusal)
	} else if err != nil {
		return nil, err
	}
	survey := s.survey(ctx, cluster, pods)
	return &wire.Result{
		Cluster: wire.Ref(cluster), Driver: cluster.Spec.Driver, Survey: survey, Revision: intent.Revision, Abort: pace.abort,
		Goals: pace.judge(intent, standings, failure, survey, s.env.Clock.Now(), s.stallAfter),
	}, nil
}

func (s *Syncer) paceOf(cluster *v1alpha1.DataCluster) *pace {
	ref, revision := wire.Ref(cluster), cluster.Status.Intent.Revision
	stored, _ := s.paces.Load(ref.Key())
	p, _ := stored.(*pace)
	if p == nil || p.cluster != ref || p.revision != revision {
		p = &pace{cluster: ref, revision: revision, began: s.env.Clock.Now(), members: map[string]advance{}}
		s.paces.Store(ref.Key(), p)
	}
	// The replica that had the cluster before may report late, and its abort must not be written over.
	if last := s.results.Get(ref.Key()); last != nil && last.Cluster == ref && last.Revision == revision {
		p.abort = cmp.Or(p.abort, last.Abort)
	}
	return p
}

// report publishes a result, or for nil withdraws it, unless the bus says so already.
func (s *Syncer) report(ctx context.Context, key bus.Key, result *wire.Result) error {
	if equality.Semantic.DeepEqual(s.results.Get(key), result) {
		return nil
	}
	return wire.Results.Put(ctx, s.env.Bus, key, result)
}
