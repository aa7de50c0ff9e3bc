package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	yurtv1alpha1 "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// watcher stands in for the service of that name. It publishes the real facts, late and in any order across objects.
type watcher struct {
	world     *world
	changed   []change
	heldUntil time.Time
	// replaced means that the real watcher runs. Its informers are then what is held.
	replaced bool
}

// reported are the kinds that have facts, of those that a run can have.
var reported = []string{"DataCluster", "StatefulSet", "Pod", "AvailabilityBudget", "Node", "YurtCluster", "Fleet"}

type change struct {
	object    objectKey
	namespace string
	due       time.Time
}

func (wt *watcher) notice(object client.Object) {
	if key := keyOf(object); !wt.replaced && slices.Contains(reported, key.kind) && !slices.ContainsFunc(wt.changed, func(c change) bool { return c.object == key }) {
		wt.changed = append(wt.changed, change{key, object.GetNamespace(), time.Now().Add(time.Duration(wt.world.pick(50)) * time.Millisecond)})
	}
}

func (wt *watcher) offer(a *agenda) {
	if !a.due(wt.heldUntil) {
		return
	}
	for i, c := range wt.changed {
		if a.due(c.due) {
			a.add(func() {
				wt.changed = slices.Delete(wt.changed, i, i+1)
				wt.report(c)
			})
		}
	}
}

func (wt *watcher) report(c change) {
	switch c.object.kind {
	case kindOf(&v1alpha1.DataCluster{}):
		publish(wt.world, facts.DataClusters, c)
	case kindOf(&appsv1.StatefulSet{}):
		publish(wt.world, facts.StatefulSets, c)
	case kindOf(&v1alpha1.AvailabilityBudget{}):
		publish(wt.world, facts.Budgets, c)
	case kindOf(&corev1.Pod{}):
		publish(wt.world, facts.Pods, c)
	case kindOf(&corev1.Node{}):
		publish(wt.world, facts.Nodes, c)
	case kindOf(&yurtv1alpha1.YurtCluster{}):
		publish(wt.world, facts.YurtClusters, c)
	case kindOf(&v1alpha1.Fleet{}):
		publish(wt.world, facts.Fleets, c)
	}
}

func publish[T any, P kube.Object[T]](w *world, kind facts.Kind[T, P], c change) {
	msg, err := kind.Message(context.Background(), bus.Key{Namespace: c.namespace, Name: c.object.name}, kind.Of(get[T, P](w, c.object.name)))
	if err != nil {
		w.fail(err)
		return
	}
	w.bus.store(msg)
}

func (wt *watcher) beat() {
	if !wt.replaced && !time.Now().Before(wt.heldUntil) {
		_ = facts.Beat(context.Background(), directBus{memoryBus: wt.world.bus}) // That bus takes everything.
	}
}

// directBus stores at once, for a publisher that is no task.
type directBus struct {
	bus.Store
	memoryBus *memoryBus
}

func (b directBus) Publish(_ context.Context, msg *nats.Msg) error {
	b.memoryBus.store(msg)
	return nil
}
