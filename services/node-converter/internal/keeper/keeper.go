// Package keeper looks after the YurtCluster itself: its finalizer, the cluster objects, and its status.
package keeper

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/node-converter/internal/change"
	"github.com/handover-dev/handover/services/node-converter/internal/spec"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// statusInterval gathers the news of a large batch into few writes.
const statusInterval = 500 * time.Millisecond

// Keeper has one key, so its passes never overlap. What it remembers only saves it calls.
type Keeper struct {
	env      service.Env
	image    change.Image
	clusters *bus.Table[*v1alpha1.YurtCluster]
	nodes    *bus.Table[*corev1.Node]
	rollouts *bus.Table[events.Progress]
	gauge    *prometheus.GaugeVec
	stalled  prometheus.Gauge

	kept    upkeep
	written time.Time
	// checks spreads the drift checks over their interval, and turn goes round the nodes.
	checks service.Patience
	turn   int
}

// New returns the keeper. The caller feeds the mirrors that it gives.
func New(env service.Env, image change.Image, clusters *bus.Table[*v1alpha1.YurtCluster], nodes *bus.Table[*corev1.Node]) *Keeper {
	factory := promauto.With(env.Metrics)
	return &Keeper{
		env: env, image: image, clusters: clusters, nodes: nodes, turn: rand.N(1 << 20),
		rollouts: bus.NewTable(events.ProgressSubject(events.ClusterScope, events.Any), func(msg *nats.Msg) (bus.Key, events.Progress, bool, error) {
			p, err := events.ReadProgress(msg)
			return bus.Key{Name: p.Operation}, p, p.Verb == events.VerbRollout && !p.Kind.Ends(), err
		}),
		gauge: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "handover_yurt_nodes", Help: "Nodes by how they compare with the YurtCluster. One replica reports them.",
		}, []string{"state"}),
		stalled: factory.NewGauge(prometheus.GaugeOpts{Name: "handover_yurt_stalled", Help: "1 while the YurtCluster needs a person."}),
	}
}

// Feed returns the mirror that only the keeper needs.
func (k *Keeper) Feed() bus.Feed { return k.rollouts }

// Loop returns the keeper's loop.
func (k *Keeper) Loop() *service.Loop {
	loop := &service.Loop{Name: "yurtcluster", Reconcile: k.reconcile, Wanted: k.clusters.Has, Dropped: func(bus.Key) {
		k.kept = upkeep{}
		k.gauge.Reset()
		k.stalled.Set(0)
	}}
	k.clusters.OnChange(func(bus.Key, *v1alpha1.YurtCluster) { loop.Wake(yurt.Key) })
	k.nodes.OnChange(func(bus.Key, *corev1.Node) { loop.Wake(yurt.Key) })
	k.rollouts.OnChange(func(bus.Key, events.Progress) { loop.Wake(yurt.Key) })
	return loop
}

func (k *Keeper) reconcile(ctx context.Context, _ bus.Key) (time.Duration, error) {
	if early := statusInterval - k.env.Clock.Since(k.written); early > 0 {
		return early, nil
	}
	cluster, err := yurt.Find(ctx, k.env.Kube)
	if cluster == nil {
		return 0, err
	}
	if held, err := k.hold(ctx, cluster); !held {
		return upkeepInterval, err
	}

	o := &overview{cluster: cluster, now: k.env.Clock.Now(), rollout: yurt.Underway(k.rollouts.All())}
	if o.config, o.invalid = spec.Resolve(cluster); o.invalid != nil {
		return 0, k.report(ctx, o)
	}
	o.standings = o.config.Survey(k.nodes.All())
	if !o.concernsNodes() && (!k.kept.cleared || o.config.Deleting) {
		if done, err := k.clear(ctx, o); done || err != nil {
			return 0, err
		}
	}
	if o.concernsNodes() && !o.config.Deleting {
		if err := k.prepare(ctx, o); err != nil {
			return 0, err
		}
	}
	if k.image.Name == "" {
		o.obstacle = &events.Blocker{Reason: "NoImage", Message: "the node-converter has no image for its Jobs", Remedy: "start it with --job-image"}
	}
	if err := k.report(ctx, o); err != nil {
		return 0, err
	}
	if err := k.forgetTroubles(ctx, o); err != nil {
		return 0, err
	}
	again, err := k.checkNext(ctx, o)
	return min(again, k.kept.interval()), err
}

// hold puts the finalizer on a YurtCluster, and reports whether it is ours to look after.
func (k *Keeper) hold(ctx context.Context, cluster *v1alpha1.YurtCluster) (bool, error) {
	if k.kept.cluster != cluster.UID {
		if ours, err := yurt.OwnsCRD(ctx, k.env.Kube); err != nil {
			return false, err
		} else if !ours {
			k.env.Log.Warn().Msg(yurt.ForeignCRD.String())
			return false, nil
		}
		k.kept = upkeep{cluster: cluster.UID}
	}
	if held := controllerutil.ContainsFinalizer(cluster, v1alpha1.Finalizer); held || cluster.DeletionTimestamp != nil {
		return held, nil
	}
	err := kube.Change(ctx, k.env.Kube, cluster, func(c *v1alpha1.YurtCluster) { controllerutil.AddFinalizer(c, v1alpha1.Finalizer) })
	return err == nil, err
}

func (k *Keeper) report(ctx context.Context, o *overview) error {
	before, status := o.cluster.Status, o.status()
	for _, state := range listed {
		k.gauge.WithLabelValues(string(state)).Set(float64(len(o.named(state))))
	}
	if k.stalled.Set(0); status.FailureReason != "" {
		k.stalled.Set(1)
	}
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	o.cluster.Status = status
	if err := k.env.Kube.Status().Update(ctx, o.cluster); err != nil {
		return fmt.Errorf("writing the YurtCluster's status: %w", err)
	}
	k.written = k.env.Clock.Now()
	if status.FailureReason != "" && status.FailureReason != before.FailureReason {
		kube.Event{Warning: true, Reason: status.FailureReason, Message: status.FailureMessage}.Post(ctx, k.env.Kube, wire.Converter, o.cluster)
	} else if status.Phase != before.Phase && o.invalid == nil {
		_, summary := o.progress(status.Nodes)
		kube.Event{Reason: string(status.Phase), Message: summary.String()}.Post(ctx, k.env.Kube, wire.Converter, o.cluster)
	}
	return nil
}

// forgetTroubles removes those with goals that the nodes no longer have, so that a plain node keeps no mark of ours.
func (k *Keeper) forgetTroubles(ctx context.Context, o *overview) error {
	for _, s := range o.standings {
		if _, marked := s.Node.Annotations[v1alpha1.TroubleAnnotation]; !marked || !s.Settled() {
			continue
		}
		err := change.Edit(ctx, k.env.Kube, s.Node.Name, func(node *corev1.Node) {
			if o.config.Assess(node).Settled() {
				delete(node.Annotations, v1alpha1.TroubleAnnotation)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// checkNext has one node checked if its share of the interval has passed, and returns when the next is due.
func (k *Keeper) checkNext(ctx context.Context, o *overview) (time.Duration, error) {
	converted := slices.DeleteFunc(slices.Clone(o.standings), func(s yurt.Standing) bool { return s.State != yurt.Converted || !s.Record.Touched })
	if o.config.DriftCheckInterval == 0 || len(converted) == 0 {
		k.checks.Reset(yurt.Key)
		return upkeepInterval, nil
	}
	share := max(time.Second, o.config.DriftCheckInterval/time.Duration(len(converted)))
	if left := k.checks.Wait(yurt.Key, o.now, share); left > 0 {
		return left, nil
	}
	k.turn++
	return k.checks.Wait(yurt.Key, o.now, share), change.Edit(ctx, k.env.Kube, converted[k.turn%len(converted)].Node.Name, func(node *corev1.Node) {
		if o.config.Assess(node).State == yurt.Converted {
			change.Recheck(node)
		}
	})
}
