package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Everything here reads a live pod and its fact alike.

// IsAvailable reports whether a pod is Ready now, and has earned its Available condition in this very run.
// Nobody clears a True while the tracker is down, so the condition alone proves nothing.
func IsAvailable(pod *corev1.Pod) bool { return IsAvailableFor(pod, 0) }

// IsAvailableFor also refuses a condition that was earned under a shorter window.
func IsAvailableFor(pod *corev1.Pod, window time.Duration) bool {
	earned, ok := Earned(pod)
	return ok && earned >= window && IsReady(pod)
}

// Earned returns the window under which the pod's Available condition was made True, if that was in its present run.
func Earned(pod *corev1.Pod) (window time.Duration, ok bool) {
	condition := PodCondition(pod, v1alpha1.AvailableCondition)
	if condition == nil || condition.Status != corev1.ConditionTrue {
		return 0, false
	}
	proof := condition.Message[max(0, strings.LastIndex(condition.Message, beforeWindow)):]
	proof, begun := strings.CutPrefix(proof, beforeWindow)
	length, run, _ := strings.Cut(proof, beforeRun)
	seconds, err := strconv.ParseInt(length, 10, 64)
	if !begun || err != nil || !strings.HasPrefix(run, Fingerprint(pod)+")") {
		return 0, false
	}
	return time.Duration(seconds) * time.Second, true
}

// The message of a True condition ends in its proof: "(window 30s, run 5f0c6e1a9b3d7c42)".
const beforeWindow, beforeRun = "(window ", "s, run "

// Available returns the True condition for the pod's present run. The message is for people, and gets the proof added.
func Available(pod *corev1.Pod, window time.Duration, message string) corev1.PodCondition {
	return corev1.PodCondition{
		Type: v1alpha1.AvailableCondition, Status: corev1.ConditionTrue, Reason: v1alpha1.ReasonWindowPassed,
		Message: fmt.Sprintf("%s %s%d%s%s)", message, beforeWindow, int64(window/time.Second), beforeRun, Fingerprint(pod)),
	}
}

// Fingerprint names one unbroken run of a pod: it changes with any restart and any flap of readiness,
// even one that nobody saw. Timestamps in it are only tokens (rule NoForeignClocks), and so is the
// restart count, which a node's reboot can reset.
func Fingerprint(pod *corev1.Pod) string {
	parts := []string{string(pod.UID)}
	for _, kind := range ReadinessBasis(pod) {
		if c := PodCondition(pod, kind); c != nil {
			parts = append(parts, string(kind)+" "+strconv.FormatInt(c.LastTransitionTime.Unix(), 10)+"\n")
		}
	}
	for _, c := range append(slices.Clip(pod.Status.ContainerStatuses), SidecarStatuses(pod)...) {
		var started int64
		if c.State.Running != nil {
			started = c.State.Running.StartedAt.Unix()
		}
		parts = append(parts, c.Name+" "+strconv.Itoa(int(c.RestartCount))+" "+c.ContainerID+" "+strconv.FormatInt(started, 10)+"\n")
	}
	slices.Sort(parts[1:])
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:8])
}

// IsGated reports whether the pod's Ready waits for its Available condition.
func IsGated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: v1alpha1.AvailableGate})
}

// ReadinessBasis returns the conditions that must hold throughout a pod's window. That is Ready,
// unless Ready itself waits for the window: then it is all else that Ready consists of.
func ReadinessBasis(pod *corev1.Pod) []corev1.PodConditionType {
	if !IsGated(pod) {
		return []corev1.PodConditionType{corev1.PodReady}
	}
	basis := []corev1.PodConditionType{corev1.ContainersReady}
	for _, gate := range pod.Spec.ReadinessGates {
		if gate.ConditionType != v1alpha1.AvailableGate {
			basis = append(basis, gate.ConditionType)
		}
	}
	return basis
}

// SidecarStatuses returns the statuses of the init containers that keep running.
func SidecarStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	var statuses []corev1.ContainerStatus
	for _, status := range pod.Status.InitContainerStatuses {
		if slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
			return c.Name == status.Name && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
		}) {
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// PodCondition returns one of a pod's conditions, or nil.
func PodCondition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// SetPodCondition adds a condition to the pod, or replaces the one of its type.
func SetPodCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	if present := PodCondition(pod, condition.Type); present != nil {
		*present = condition
		return
	}
	pod.Status.Conditions = append(pod.Status.Conditions, condition)
}

// IsNodeReady reports whether a node is Ready. It is false for nil.
func IsNodeReady(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
