package allocatortest

import (
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/allocator/internal/pods"
	"github.com/handover-dev/handover/services/allocator/internal/pool"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const factPatience = 10 * time.Second

func (r *replica) readFleet(ctx context.Context, key bus.Key) (time.Duration, error) {
	if r.pool == nil {
		return 0, nil
	}
	fleet, err := kube.Find[v1alpha1.Fleet](ctx, r.env.Kube, key)
	if err != nil {
		return 0, err
	}
	var blueprint *pods.Blueprint
	if fleet != nil {
		blueprint = pods.NewBlueprint(fleet)
	}
	return 0, r.ask(ctx, true, func(p *pool.Pool) { p.ObserveFleet(key.Name, blueprint) })
}

// keepPod acts on the book, and so only on what is durable.
func (r *replica) keepPod(ctx context.Context, key bus.Key) (again time.Duration, err error) {
	server, pod := r.book.Server(key.Name), r.pods.Get(key)
	switch {
	case r.pool == nil || server == nil:
		return 0, nil
	case pod == nil && server.State == events.ServerStarting && server.UID == "":
		return r.createPod(ctx, server)
	case pod == nil:
		if pod, err = kube.Find[corev1.Pod](ctx, r.env.Kube, key); err != nil {
			return 0, err
		} else if pod == nil {
			return 0, r.ask(ctx, false, func(p *pool.Pool) { p.Forget(key.Name, server.UID) })
		}
		again = factPatience
	}
	switch marks := pods.MarksOf(server); {
	case pod.DeletionTimestamp != nil || server.UID != "" && server.UID != string(pod.UID):
	case server.State.Ended():
		err = r.env.Kube.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})
	case !marks.AreOn(pod) && (!server.Presumed || server.Allocations > pods.Allocations(pod)):
		marked := pod.DeepCopy()
		maps.Copy(marked.Labels, marks.Labels)
		maps.Copy(marked.Annotations, marks.Annotations)
		err = r.env.Kube.Patch(ctx, marked, client.MergeFrom(pod))
	}
	return again, client.IgnoreNotFound(err)
}

func (r *replica) createPod(ctx context.Context, server *events.GameServer) (time.Duration, error) {
	var blueprint *pods.Blueprint
	if err := r.ask(ctx, false, func(p *pool.Pool) { blueprint, _ = p.Order(server.Name) }); err != nil || blueprint == nil {
		return time.Second, err
	}
	refusal := client.IgnoreAlreadyExists(r.env.Kube.Create(ctx, blueprint.Pod(server, pods.Placement{})))
	return factPatience, errors.Join(refusal, r.ask(ctx, false, func(p *pool.Pool) { p.ObserveCreation(server.Name, refusal) }))
}
