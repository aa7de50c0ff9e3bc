package permits

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// ReasonReplaced refuses an eviction that was meant for an earlier pod of the name.
const ReasonReplaced = "Replaced"

// replaceInstead answers for a member of a DataCluster with onEviction: Replace. It returns nil if the usual rules are to decide.
// The pod is nil while there is none of that name, as for a moment in each replacement.
func (o *Office) replaceInstead(ctx context.Context, e Eviction, pod *corev1.Pod) (*events.Blocker, error) {
	cluster, err := o.replacer(ctx, e.Pod, pod)
	switch {
	case cluster == nil:
		return nil, err
	case kube.ReplacementOf(cluster) != nil && cluster.Status.Operation.Target == e.Pod.Name:
		// The drain waits to the end: until the stand-in has handed back, the old volume may be needed.
		return new(wire.BeingReplaced(e.Pod, cluster.Status.Operation.ID)), nil
	case pod == nil || e.UID != "" && e.UID != pod.UID || pod.DeletionTimestamp != nil || cluster.Status.Intent.Member(pod.Name) != nil:
		return nil, nil // There is no such pod, or it has nothing to hand over.
	}

	switch closed, err := o.isClosed(ctx, pod.Spec.NodeName); {
	case err != nil:
		return nil, err
	case closed:
		ctx, cancel := context.WithTimeout(ctx, keeperTimeout)
		defer cancel()
		blocker, err := wire.Displace.Ask(ctx, o.env.Bus, wire.DisplaceQuestion{Pod: wire.RefPod(pod), DryRun: e.DryRun})
		if err != nil {
			return nil, fmt.Errorf("asking the planner to replace %s: %w", pod.Name, err)
		}
		return &blocker, nil
	case e.UID != "":
		return nil, nil
	}

	// A drain tries again by name alone, and that name now belongs to the new pod.
	left := pod.Annotations[v1alpha1.ReplacedFromAnnotation]
	if closed, err := o.isClosed(ctx, left); !closed {
		return nil, err
	}
	return &events.Blocker{
		Reason: ReasonReplaced, Message: fmt.Sprintf("%s has left %s, and this is a new pod of its name", pod.Name, left),
		Remedy: "to evict that while " + left + " is cordoned, name its UID as a precondition",
	}, nil
}

// replacer reads the DataCluster that has a StatefulSet's pod replaced rather than evicted, or returns nil.
func (o *Office) replacer(ctx context.Context, key bus.Key, pod *corev1.Pod) (*v1alpha1.DataCluster, error) {
	hasPlace := func(c *v1alpha1.DataCluster) bool {
		_, ordinal := kube.Ordinal(c.Spec.StatefulSet, key.Name)
		return ordinal && c.Spec.OnEviction == v1alpha1.DepartByReplacement
	}
	// The facts only save a read where there is no pod to protect.
	known := slices.ContainsFunc(o.clusters.In(key.Namespace), func(row bus.Row[*v1alpha1.DataCluster]) bool { return hasPlace(row.Value) })
	if pod == nil && !known || pod != nil && kube.StatefulSetOf(pod) == "" {
		return nil, nil
	}
	var list v1alpha1.DataClusterList
	if err := o.env.Kube.List(ctx, &list, client.InNamespace(key.Namespace)); err != nil {
		return nil, fmt.Errorf("listing DataClusters: %w", err)
	}
	clusters := kube.Pointers(list.Items)
	if i := slices.IndexFunc(clusters, hasPlace); i >= 0 {
		return clusters[i], nil
	}
	return nil, nil
}

func (o *Office) isClosed(ctx context.Context, name string) (bool, error) {
	if name == "" {
		return false, nil
	}
	node, err := kube.Find[corev1.Node](ctx, o.env.Kube, bus.Key{Name: name})
	return node != nil && kube.IsClosed(node), err
}
