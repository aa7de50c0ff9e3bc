package pin

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/live"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const releaseRecheck = 5 * time.Second

// partingTaints are those of a node that is being emptied: by a cordon, by the cluster autoscaler, and by Karpenter.
var partingTaints = []string{corev1.TaintNodeUnschedulable, "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"}

// releaseLoop lifts our gate from each pod that no replacement holds back, however that ended.
func releaseLoop(c client.Client, known *facts.Mirror) *service.Loop {
	held := func(pod *corev1.Pod) bool {
		return pod != nil && (kube.AwaitsClaims(pod) || returns(pod, known.Clusters(pod.Namespace)))
	}
	loop := &service.Loop{
		Name:      "held-pod",
		Wanted:    func(key bus.Key) bool { return held(known.Pods.Get(key)) },
		Reconcile: func(ctx context.Context, key bus.Key) (time.Duration, error) { return release(ctx, c, key) },
	}
	known.Pods.OnChange(func(key bus.Key, _ *corev1.Pod) { loop.Wake(key) })
	known.DataClusters.OnChange(func(key bus.Key, cluster *v1alpha1.DataCluster) {
		if op := cluster.Status.Operation; op != nil && op.Swap != nil {
			loop.Wake(bus.Key{Namespace: key.Namespace, Name: op.Target})
		}
	})
	return loop
}

// release reads the pod first, so that the DataCluster is no older than the one by which it was gated.
func release(ctx context.Context, c client.Client, key bus.Key) (time.Duration, error) {
	pod, err := kube.Find[corev1.Pod](ctx, c, key)
	if err != nil || pod == nil || pod.Spec.NodeName != "" {
		return 0, err
	}
	clusters, err := live.Clusters(ctx, c, key.Namespace)
	if swap := replacing(pod, clusters); err != nil || swap != nil && swap.Replacement.Stage.Gates() {
		return releaseRecheck, err
	}
	spec := pod.Spec.DeepCopy()
	spec.SchedulingGates = slices.DeleteFunc(spec.SchedulingGates, func(g corev1.PodSchedulingGate) bool { return g.Name == v1alpha1.ReplacingGate })
	for _, taint := range partingTaints {
		toleration := corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
		if returns(pod, clusters) && !slices.Contains(spec.Tolerations, toleration) {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
	if equality.Semantic.DeepEqual(*spec, pod.Spec) {
		return 0, nil
	}
	return 0, client.IgnoreNotFound(kube.Change(ctx, c, pod, func(pod *corev1.Pod) { pod.Spec = *spec }))
}

// returns reports whether a pod must start on its old volumes once more, which may be on the very node that it is to leave.
func returns(pod *corev1.Pod, clusters []*v1alpha1.DataCluster) bool {
	swap := replacementOf(pod, clusters)
	return swap != nil && swap.Replacement.Stage == v1alpha1.StageMovingOut && swap.Replacement.Pod != "" && pod.Spec.NodeName == ""
}
