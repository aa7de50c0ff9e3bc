package kube_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/services/internal/kube"
)

// Pods keep their proofs through an upgrade. Another hash or wording would make them all unavailable at once.
func TestAProofIsReadAsEarlierVersionsWroteIt(t *testing.T) {
	const stored = "ready (window 30s, run 3e84ec12dd810416)"
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "u1"}, Status: corev1.PodStatus{
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Unix(100, 0)}},
		ContainerStatuses: []corev1.ContainerStatus{{
			Name: "app", RestartCount: 2, ContainerID: "containerd://a",
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Unix(90, 0)}},
		}},
	}}
	condition := kube.Available(pod, 30*time.Second, "ready")
	require.Equal(t, stored, condition.Message)

	for message, want := range map[string]time.Duration{
		stored: 30 * time.Second, "": 0, "(window 30s, run )": 0, "(window s, run 3e84ec12dd810416)": 0, "30s, run 3e84ec12dd810416)": 0, "(window 30s, run 0123456789abcdef)": 0,
	} {
		condition.Message = message
		kube.SetPodCondition(pod, condition)
		window, earned := kube.Earned(pod)
		require.Equal(t, want, window, message)
		require.Equal(t, want > 0, earned, message)
	}
}
