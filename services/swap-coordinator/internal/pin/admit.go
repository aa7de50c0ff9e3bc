package pin

import (
	"context"
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/live"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func (p *Pinner) admit(ctx context.Context, request admission.Request) admission.Response {
	pod := &corev1.Pod{}
	if err := json.Unmarshal(request.Object.Raw, pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if pod.Name == probePod {
		return admission.Denied(probeAnswer)
	}
	clusters, err := live.Clusters(ctx, p.env.Kube, request.Namespace)
	if err != nil {
		return admission.Errored(http.StatusServiceUnavailable, err) // Its StatefulSet tries again.
	}
	swap := replacing(pod, clusters)
	if swap == nil {
		return admission.Allowed("")
	}
	// Both sides of the patch come from our own type, so that it drops no field which that lacks.
	before, _ := json.Marshal(pod) // An API type always encodes.
	Place(&pod.ObjectMeta, &pod.Spec, swap)
	if swap.Replacement.Stage.Gates() && !kube.AwaitsClaims(pod) {
		pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.ReplacingGate})
	}
	after, _ := json.Marshal(pod)
	return admission.PatchResponseFromRaw(before, after)
}

// replacing returns the replacement that makes the pod again, or nil. Until the member is stopped, its pod is left alone.
func replacing(pod *corev1.Pod, clusters []*v1alpha1.DataCluster) *v1alpha1.SwapStatus {
	if swap := replacementOf(pod, clusters); swap != nil && swap.Replacement.Stage != v1alpha1.StageMovingOut {
		return swap
	}
	return nil
}

func replacementOf(pod *corev1.Pod, clusters []*v1alpha1.DataCluster) *v1alpha1.SwapStatus {
	for _, cluster := range clusters {
		swap := kube.ReplacementOf(cluster)
		if swap != nil && cluster.Status.Operation.Target == pod.Name && kube.StatefulSetOf(pod) == cluster.Spec.StatefulSet && swap.Undoing == "" {
			return swap
		}
	}
	return nil
}
