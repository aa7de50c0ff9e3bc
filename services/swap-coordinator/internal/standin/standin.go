// Package standin makes the one-replica StatefulSets that hold a member's data while it is replaced, and removes them once they are empty.
package standin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/live"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Keeper makes and removes stand-ins.
type Keeper struct {
	env     service.Env
	changes *prometheus.CounterVec
}

// AddTo has a service answer [wire.MakeStandIn] and [wire.DropStandIn].
func AddTo(parts *service.Parts, env service.Env) *Keeper {
	k := &Keeper{env: env, changes: promauto.With(env.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "handover_stand_ins_total", Help: "Stand-ins that this replica changed, by what became of them: made or dropped.",
	}, []string{"change"})}
	parts.Responders = append(parts.Responders, wire.MakeStandIn.Responder(k.make), wire.DropStandIn.Responder(k.drop))
	return k
}

// Check is the precondition of a replacement that names a storage class.
func (k *Keeper) Check(ctx context.Context, q wire.MatchQuestion, answer *wire.MatchAnswer) error {
	if q.StorageClass == "" {
		return nil
	}
	class, err := kube.Find[storagev1.StorageClass](ctx, k.env.Kube, client.ObjectKey{Name: q.StorageClass})
	if err == nil && class == nil {
		answer.Refusal = &events.Blocker{
			Reason: "StorageClassNotFound", Message: "there is no StorageClass " + q.StorageClass, Remedy: "list them with: kubectl get storageclasses",
		}
	}
	return err
}

// make also brings back a stand-in that someone deleted, which then finds its claims again.
func (k *Keeper) make(ctx context.Context, ref wire.OperationRef) (wire.Consent, error) {
	cluster, swap, err := live.Replacing(ctx, k.env.Kube, ref)
	if err != nil {
		return wire.Consent{}, err
	}
	name := swap.Replacement.StandIn
	if swap.Undoing != "" || swap.Replacement.Stage == v1alpha1.StageDropping {
		return wire.Consent{}, fmt.Errorf("stand-in %s is no longer wanted", name)
	}
	if existing, err := live.StatefulSet(ctx, k.env.Kube, cluster, name); err != nil || existing != nil {
		return wire.Consent{Granted: existing != nil}, err
	}
	original, err := live.StatefulSet(ctx, k.env.Kube, cluster, cluster.Spec.StatefulSet)
	if err != nil || original == nil {
		return wire.Consent{}, cmp.Or(err, fmt.Errorf("StatefulSet %s is gone", cluster.Spec.StatefulSet))
	}
	set, err := build(cluster, original)
	if err == nil {
		err = k.env.Kube.Create(ctx, set)
	}
	return k.conclude(ctx, cluster, client.IgnoreAlreadyExists(err), "made", kube.Event{Reason: "StandInMade", Message: ref.ID + ": made StatefulSet " + name})
}

// drop is rule ProvenEmpty for stand-ins. It is the only code that deletes one.
func (k *Keeper) drop(ctx context.Context, ref wire.OperationRef) (wire.Consent, error) {
	cluster, swap, err := live.Replacing(ctx, k.env.Kube, ref)
	if err != nil {
		return wire.Consent{}, err
	}
	name := swap.Replacement.StandIn
	set, err := live.StatefulSet(ctx, k.env.Kube, cluster, name)
	if err != nil || set == nil || set.DeletionTimestamp != nil {
		return wire.Consent{Granted: err == nil}, err
	}
	pod := kube.PodName(name, kube.FirstOrdinal(set))
	intent := cluster.Status.Intent.Member(pod)
	switch {
	case set.Labels[v1alpha1.StandInLabel] != name || set.Annotations[v1alpha1.OperationAnnotation] != ref.ID || kube.Size(set) > 1:
		return wire.Consent{Wait: &events.Blocker{
			Reason: "StandInChanged", Rule: events.OnlyOurs, Message: "StatefulSet " + name + " is not as this operation made it",
			Remedy: "delete it yourself, once you are sure that it holds nothing",
		}}, nil
	case swap.Replacement.Stage != v1alpha1.StageDropping || intent == nil || !intent.Goal.Excludes() || roster.Holder(cluster, swap.Identity.LogicalID) == pod:
		return wire.Consent{}, fmt.Errorf("stand-in %s is still needed", name)
	}
	if empty, err := k.isEmpty(ctx, cluster, *intent); err != nil || !empty.Granted {
		return empty, err
	}
	err = k.env.Kube.Delete(ctx, set, client.Preconditions{UID: &set.UID})
	return k.conclude(ctx, cluster, client.IgnoreNotFound(err), "dropped", kube.Event{Reason: "StandInDropped", Message: ref.ID + ": deleted StatefulSet " + name})
}

// isEmpty asks the data system, unless a replacement is undone whose stand-in has no node. The planner has then seen that it has no volume either.
func (k *Keeper) isEmpty(ctx context.Context, cluster *v1alpha1.DataCluster, standIn v1alpha1.MemberIntent) (wire.Consent, error) {
	m, err := live.ReadMember(ctx, k.env.Kube, cluster, standIn.Name)
	if err != nil {
		return wire.Consent{}, err
	}
	swap := cluster.Status.Operation.Swap
	if standIn.Goal != v1alpha1.GoalForgotten {
		if swap.Undoing == "" || m.Pod != nil && m.Pod.Spec.NodeName != "" {
			return wire.Consent{}, fmt.Errorf("the data system has not let %s go", standIn.Name)
		}
		return wire.Consent{Granted: true}, nil
	}
	proof, err := wire.Prove.Ask(ctx, k.env.Bus, wire.ProofQuestion{Cluster: wire.Ref(cluster), Member: standIn})
	// No proof can be had once the stand-in is gone, so the doubt must be on the DataCluster before that.
	if proof.KeepVolumes != "" && !standIn.KeepVolumes && !roster.NeverRan(swap, m.Pod) {
		return wire.Consent{Wait: &events.Blocker{Reason: wire.ReasonVolumesInDoubt, Rule: events.ProvenEmpty, Message: proof.KeepVolumes}}, err
	}
	return wire.Consent{Granted: proof.Empty, Wait: proof.Doubt}, err
}

func (k *Keeper) conclude(ctx context.Context, cluster *v1alpha1.DataCluster, err error, change string, event kube.Event) (wire.Consent, error) {
	if refusal := kube.Refusal(err); refusal != nil {
		return wire.Consent{Wait: refusal}, nil
	}
	if err == nil {
		k.changes.WithLabelValues(change).Inc()
		event.Post(ctx, k.env.Kube, wire.Coordinator, cluster)
	}
	return wire.Consent{Granted: err == nil}, err
}
