package facts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Fleets are reported by name and generation alone, since a pod template can hold secrets.
var Fleets = Kind[v1alpha1.Fleet, *v1alpha1.Fleet]{
	Name:    "fleet",
	NewList: func() client.ObjectList { return &v1alpha1.FleetList{} },
	Trim: func(f *v1alpha1.Fleet) *v1alpha1.Fleet {
		trimmed := &v1alpha1.Fleet{ObjectMeta: identity(f.ObjectMeta)}
		trimmed.Generation = f.Generation
		return trimmed.DeepCopy()
	},
}

// IsGameServer reports whether a pod is one of a Fleet's.
func IsGameServer(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.FleetLabel] != "" }

// GameServers returns an empty mirror of their pods.
func GameServers() *bus.Table[*corev1.Pod] { return Pods.TableOf(IsGameServer, v1alpha1.FleetLabel) }

// addGameServer adds to a pod's fact what only the allocator needs: why it has no node, and how its containers ended or why they cannot start.
func addGameServer(trimmed, pod *corev1.Pod) {
	if c := kube.PodCondition(pod, corev1.PodScheduled); c != nil && c.Status == corev1.ConditionFalse {
		kube.SetPodCondition(trimmed, corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason, Message: c.Message})
	}
	for i, c := range pod.Status.ContainerStatuses {
		if exit := c.State.Terminated; exit != nil {
			trimmed.Status.ContainerStatuses[i].State.Terminated = &corev1.ContainerStateTerminated{ExitCode: exit.ExitCode}
		}
	}
	addObstacles(trimmed.Status.InitContainerStatuses, pod.Status.InitContainerStatuses)
	addObstacles(trimmed.Status.ContainerStatuses, pod.Status.ContainerStatuses)
}

// addObstacles leaves out the waits of every start, which would only make more facts.
func addObstacles(trimmed, statuses []corev1.ContainerStatus) {
	for _, c := range statuses {
		waiting := c.State.Waiting
		if waiting == nil || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing" {
			continue
		}
		if i := slices.IndexFunc(trimmed, func(kept corev1.ContainerStatus) bool { return kept.Name == c.Name }); i >= 0 {
			trimmed[i].State.Waiting = &corev1.ContainerStateWaiting{Reason: waiting.Reason}
		}
	}
}
