package owner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/allocator/internal/pods"
	"github.com/handover-dev/handover/services/allocator/internal/pool"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// The workers in this file act on the book and never on the pool, so only on what is durable.
// Marks have a queue of their own, so that a burst of allocations delays no new server.

const (
	lifeWorkers = 16
	markWorkers = 8
	// factPatience is how long a pod that exists may go without a fact before it is looked for again.
	factPatience = 10 * time.Second
)

func (o *owner) wakePod(name string) {
	switch server := o.book.Server(name); {
	case server == nil:
	case server.State.Ended() || !o.pods.Has(o.key(name)):
		o.podLives.Add(name)
	default:
		o.podMarks.Add(name)
	}
}

// keepPod creates a new server's pod, deletes an ended one's, and finds out whether one with no fact is gone.
func (o *owner) keepPod(ctx context.Context, name string) (again time.Duration, err error) {
	server, pod := o.book.Server(name), o.pods.Get(o.key(name))
	switch {
	case server == nil:
		return 0, nil
	case pod == nil && server.State == events.ServerStarting && server.UID == "":
		return o.createPod(ctx, server)
	case pod == nil:
		if pod, err = kube.Find[corev1.Pod](ctx, o.env.Kube, o.key(name)); err != nil {
			return 0, err
		}
		// Taking the label off a pod takes it out of Handover's hands.
		if pod == nil || !facts.IsGameServer(pod) {
			return 0, o.inform(ctx, func(p *pool.Pool) { p.Forget(name, server.UID) })
		}
		again = factPatience
	}
	if !server.State.Ended() || pod.DeletionTimestamp != nil || server.UID != "" && server.UID != string(pod.UID) {
		return again, nil
	}
	if err := o.env.Kube.Delete(ctx, podNamed(o.key(name)), client.Preconditions{UID: &pod.UID}); client.IgnoreNotFound(err) != nil {
		return 0, fmt.Errorf("deleting the pod: %w", err)
	}
	return again, nil
}

func (o *owner) createPod(ctx context.Context, server *events.GameServer) (time.Duration, error) {
	var (
		blueprint *pods.Blueprint
		onto      []string
	)
	if err := o.inform(ctx, func(p *pool.Pool) { blueprint, onto = p.Order(server.Name) }); err != nil || blueprint == nil {
		return time.Second, err // A new owner may not have read the Fleet yet.
	}
	pod := blueprint.Pod(server, pods.Placement{PackingScheduler: o.options.PackingScheduler, Onto: onto})
	refusal := o.completePod(ctx, pod, blueprint.Fleet)
	if refusal == nil {
		// The name is in the ledger, so a repeat, even by another owner, makes no second pod.
		refusal = client.IgnoreAlreadyExists(o.env.Kube.Create(ctx, pod))
	}
	return factPatience, errors.Join(refusal, o.inform(ctx, func(p *pool.Pool) { p.ObserveCreation(server.Name, refusal) }))
}

func (o *owner) completePod(ctx context.Context, pod *corev1.Pod, fleet *v1alpha1.Fleet) error {
	switch {
	case fleet.Spec.Readiness != v1alpha1.ReadinessSDK:
		return nil
	case o.addSidecar == nil:
		return errors.New("this allocator is set up with no door for sidecars: see docs/agones.md, or set the Fleet's spec.readiness to Pod")
	}
	return o.addSidecar(ctx, pod, fleet)
}

// markPod copies a server's record onto its pod. If a deposed owner's patch lands late, its fact brings this back.
func (o *owner) markPod(ctx context.Context, name string) (time.Duration, error) {
	o.metrics.behind(o.namespace, o.podMarks.Len())
	if _, due := o.marksDue(name); !due {
		return 0, nil
	}
	if err := errors.Join(o.waitOut(ctx, o.markRounds.take), o.waitOut(ctx, o.queuing.remaining)); err != nil {
		return 0, err
	}
	patch, due := o.marksDue(name)
	if !due {
		return 0, nil
	}
	body, err := json.Marshal(map[string]markPatch{"metadata": patch})
	if err != nil {
		return 0, err
	}
	// Unlike a plain merge, a strategic one does not have the API server turn the whole pod into JSON and back.
	err = o.env.Kube.Patch(ctx, podNamed(o.key(name)), client.RawPatch(types.StrategicMergePatchType, body))
	if err != nil && !apierrors.IsNotFound(err) {
		return 0, fmt.Errorf("updating the pod: %w", err)
	}
	return 0, nil
}

// markPatch has a UID, which cannot be changed, and so is a precondition.
type markPatch struct {
	UID string `json:"uid"`
	pods.Marks
}

func (o *owner) marksDue(name string) (markPatch, bool) {
	server, pod := o.book.Server(name), o.pods.Get(o.key(name))
	if server == nil || pod == nil || server.UID != string(pod.UID) || server.State.Ended() {
		return markPatch{}, false
	}
	// The marks of a presumed server are evidence. They are only written over with more of it.
	if server.Presumed && server.Allocations <= pods.Allocations(pod) {
		return markPatch{}, false
	}
	marks := pods.MarksOf(server)
	return markPatch{UID: server.UID, Marks: marks}, !marks.AreOn(pod)
}

// podNamed spares the API server sending the whole pod back.
func podNamed(key client.ObjectKey) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
	}
}
