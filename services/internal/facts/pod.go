package facts

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Pods are all reported, since a budget or an owner can make any of them matter. A pod's fact has the same [kube.Fingerprint] as the pod.
var Pods = Kind[corev1.Pod, *corev1.Pod]{
	Name:    "pod",
	NewList: func() client.ObjectList { return &corev1.PodList{} },
	Trim:    trimPod,
}

func trimPod(p *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{
		ObjectMeta: trimMeta(p.ObjectMeta),
		Spec:       corev1.PodSpec{NodeName: p.Spec.NodeName, Hostname: p.Spec.Hostname, Subdomain: p.Spec.Subdomain},
		Status:     corev1.PodStatus{Phase: p.Status.Phase, PodIP: p.Status.PodIP},
	}
	if kube.AwaitsClaims(p) {
		trimmed.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.ReplacingGate}}
	}
	if kube.IsGated(p) {
		trimmed.Spec.ReadinessGates = p.Spec.ReadinessGates
	}
	for _, kind := range append(kube.ReadinessBasis(p), corev1.PodReady) {
		if c := kube.PodCondition(p, kind); c != nil {
			kube.SetPodCondition(trimmed, corev1.PodCondition{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime})
		}
	}
	if c := kube.PodCondition(p, v1alpha1.AvailableCondition); c != nil {
		kube.SetPodCondition(trimmed, corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason, Message: c.Message})
	}
	for _, c := range p.Status.ContainerStatuses {
		trimmed.Status.ContainerStatuses = append(trimmed.Status.ContainerStatuses, trimContainer(c))
	}
	for _, c := range kube.SidecarStatuses(p) {
		sidecar := corev1.Container{Name: c.Name, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}
		trimmed.Spec.InitContainers = append(trimmed.Spec.InitContainers, sidecar)
		trimmed.Status.InitContainerStatuses = append(trimmed.Status.InitContainerStatuses, trimContainer(c))
	}
	if IsGameServer(p) {
		addGameServer(trimmed, p)
	}
	return trimmed.DeepCopy()
}

// trimContainer leaves out the states but Running, whose messages can quote a container's output.
func trimContainer(c corev1.ContainerStatus) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		Name: c.Name, RestartCount: c.RestartCount, ContainerID: c.ContainerID, State: corev1.ContainerState{Running: c.State.Running},
	}
}
