package change

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/yurt"
)

// restartPods evicts, which takes each pod's permit (rule OneBudget) and asks its keeper, as a drain does.
func (v *view) restartPods() decision {
	change := v.record.Change
	// A silent node never confirms that a pod has gone, and must not keep its slot for ever.
	if !kube.IsNodeReady(v.node) {
		silent := events.Blocker{Reason: "NodeSilent", Message: "it stopped being Ready while its pods were restarted", Remedy: "the change goes on if it is back in time"}
		if v.overdue {
			return v.fail(yurt.Failed, silent)
		}
		return v.wait(&silent)
	}
	var staying, leaving []*corev1.Pod
	for _, pod := range v.pods {
		switch {
		case !v.restartsPods() || !isStale(pod, change.Stale) || !comesBack(pod):
		case pod.DeletionTimestamp == nil:
			staying = append(staying, pod)
		default:
			leaving = append(leaving, pod)
		}
	}
	switch {
	case len(staying) > 0 && !v.evicted:
		return decision{evict: staying}
	case v.refusal != nil:
		return v.wait(v.refusal)
	case len(staying)+len(leaving) > 0:
		return v.wait(nil)
	case change.Hub:
		return v.finish(v.stalePods())
	}
	change.Stage, change.Waiting = yurt.Reverting, nil
	return v.note(nil, nil)
}

// isStale goes by its containers' starts, not by the pod's age: one that restarted has read the address again.
func isStale(pod *corev1.Pod, period yurt.Period) bool {
	return !isJobPod(pod) && slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
		running := c.State.Running // Its time is in whole seconds.
		return running != nil && !running.StartedAt.Time.Before(period.From.Truncate(time.Second)) && running.StartedAt.Time.Before(period.Until)
	})
}

// comesBack is false for a pod that an eviction would end for good, or whose work it would lose, and for a static pod.
func comesBack(pod *corev1.Pod) bool {
	return metav1.GetControllerOf(pod) != nil && !isStatic(pod) && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
}

func isStatic(pod *corev1.Pod) bool { return pod.Annotations[corev1.MirrorPodAnnotationKey] != "" }

// stalePods words those that are left, for the end of an Event.
func (v *view) stalePods() string {
	var names []string
	for _, pod := range v.pods {
		if isStale(pod, v.record.Change.Stale) && !isStatic(pod) {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	switch {
	case len(names) == 0:
		return ""
	case v.record.Change.Hub:
		return "; until they restart, these pods reach the API server without the hub: " + yurt.Some(names)
	}
	return "; these pods still have the hub's address for the API server, and must be restarted if they call it: " + yurt.Some(names)
}

func evictionRefused(pod *corev1.Pod, cause string) *events.Blocker {
	return &events.Blocker{
		Reason: "EvictionRefused", Rule: events.OneBudget, Message: "pod " + pod.Namespace + "/" + pod.Name + " may not be restarted yet: " + cause,
		Remedy: "to go on without restarts, set autoRestartNodePod to false",
	}
}
