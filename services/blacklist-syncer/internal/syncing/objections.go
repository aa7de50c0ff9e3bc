package syncing

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// These are the objections to a member's leaving. None does any I/O.

// part is one DataCluster of a data system. Its StatefulSet may be nil.
type part struct {
	cluster *v1alpha1.DataCluster
	set     *appsv1.StatefulSet
	pods    []*corev1.Pod
}

// unrest objects to what Kubernetes knows before the data system does.
func unrest(pod *corev1.Pod, parts []part) *events.Blocker {
	for _, p := range parts {
		// An operation may be waiting for this very pod to come back elsewhere.
		if kube.IsReady(pod) && p.cluster.Status.Operation.Active() {
			return operationRuns(p.cluster)
		}
		if away := p.away(); away != "" {
			return othersInDoubt(pod.Name, *memberAway(away))
		}
	}
	return nil
}

// away describes a member that is going or gone. One that is going still answers as if all were well.
func (p part) away() string {
	for _, pod := range p.pods {
		if pod.DeletionTimestamp != nil {
			return terminating(pod)
		}
	}
	if p.set == nil {
		return ""
	}
	for i := range kube.Size(p.set) {
		name := kube.PodName(p.set.Name, kube.FirstOrdinal(p.set)+i)
		if !slices.ContainsFunc(p.pods, func(pod *corev1.Pod) bool { return pod.Name == name }) {
			return fmt.Sprintf("pod %s/%s is missing", p.set.Namespace, name)
		}
	}
	return ""
}

// stayerStops objects to a removal while a member that is meant to stay is being stopped, as by an eviction.
func stayerStops(parts []part) *events.Blocker {
	for _, p := range parts {
		for _, pod := range p.pods {
			if intent := p.cluster.Status.Intent.Member(pod.Name); pod.DeletionTimestamp != nil && (intent == nil || !intent.Leaving) && !roster.IsIdle(p.cluster, pod) {
				return memberAway(terminating(pod))
			}
		}
	}
	return nil
}

func terminating(pod *corev1.Pod) string {
	return fmt.Sprintf("pod %s/%s is terminating", pod.Namespace, pod.Name)
}

func memberAway(how string) *events.Blocker {
	return &events.Blocker{Reason: "MemberAway", Message: how, Remedy: "wait until it is back and has caught up; if it is stuck, check its node and its finalizers"}
}

// stranded objects if something that only this member has, or may have, would not come along to another node.
// tie is what holds its volumes to its node, or "".
func stranded(pod string, absence driver.Absence, tie string) *events.Blocker {
	if absence.InMemory {
		tie = "it keeps that in memory"
	}
	switch {
	case tie == "":
	case absence.SoleCopy != "":
		return &events.Blocker{
			Reason: wire.ReasonSoleCopy, Rule: events.ProvenEmpty,
			Message: fmt.Sprintf("%s holds the only copy of %s, and %s", pod, absence.SoleCopy, tie),
			Remedy:  "move its data to the others with `handover evacuate " + pod + "`",
		}
	case absence.Unknown != "":
		return &events.Blocker{
			Reason: wire.ReasonSoleCopyUnknown, Rule: events.ProvenEmpty,
			Message: fmt.Sprintf("%s may hold the only copy of something (%s), and %s", pod, absence.Unknown, tie),
			Remedy:  "bring it back to health; if you can do without its data, delete the pod instead of evicting it",
		}
	}
	return nil
}

// othersInDoubt passes on why the rest is not known to be whole. A driver words that for a removal, under that rule.
func othersInDoubt(pod string, cause events.Blocker) *events.Blocker {
	if cause.Rule != events.StayInNamespace {
		cause.Rule = events.KeepReplication
	}
	cause.Message = fmt.Sprintf("%s stays until the other members are known to be fully replicated: %s", pod, cause.Message)
	cause.Remedy = cmp.Or(cause.Remedy, "try again shortly")
	return &cause
}

func operationRuns(cluster *v1alpha1.DataCluster) *events.Blocker {
	operation := cluster.Status.Operation
	remedy := "wait for it to end"
	if operation.Phase == v1alpha1.PhaseRunning {
		remedy += fmt.Sprintf(", or run `handover -n %s cancel %s`", cluster.Namespace, operation.ID)
	}
	return &events.Blocker{
		Reason: "OperationRunning", Rule: events.OneAtATime,
		Message: fmt.Sprintf("operation %s (%s) is changing DataCluster %s/%s", operation.ID, operation.Verb, cluster.Namespace, cluster.Name),
		Remedy:  remedy,
	}
}

func podChanged(pod string) *events.Blocker {
	return &events.Blocker{
		Reason: "PodChanged", Rule: events.LookBeforeDestroying,
		Message: "pod " + pod + " has gone or been replaced since the eviction began", Remedy: "try again",
	}
}

func notSurveyed(cluster *v1alpha1.DataCluster) *events.Blocker {
	return &events.Blocker{
		Reason: "NotSurveyed", Rule: events.OneAtATime,
		Message: "it is not yet known whether DataCluster " + cluster.Name + " shares its data system with others",
		Remedy:  "try again shortly; if this lasts, see its Ready condition",
	}
}

func tooSlow(pod string) *events.Blocker {
	return othersInDoubt(pod, events.Blocker{
		Reason: "Unreachable", Message: fmt.Sprintf("the data system or the API server gave no answer within %s", driver.SpareTimeout),
		Remedy: "try again; if this lasts, look for a member that hangs",
	})
}

func unreadable(err error) *events.Blocker {
	return &events.Blocker{
		Reason: "KubernetesUnreachable", Rule: events.LookBeforeDestroying,
		Message: "the blacklist-syncer cannot read from the API server: " + kube.Shorten(err.Error(), maxErrorMessage), Remedy: "try again",
	}
}
