package condition

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func TestANodeWakesOnlyItsOwnGatedPods(t *testing.T) {
	known := facts.NewWorkloads()
	var woken []string
	onPodChange(known, func(pod bus.Key) { woken = append(woken, pod.Name) })
	onSurroundingsChange(known, func(string) { woken = append(woken, "a sweep") })

	seePod := func(name string, pod *corev1.Pod) {
		msg, err := facts.Pods.Message(t.Context(), bus.Key{Namespace: "demo", Name: name}, pod)
		require.NoError(t, err)
		require.NoError(t, known.Pods.Apply(bus.Stored{Msg: msg}))
	}
	gatedOn := func(node string) *corev1.Pod {
		return &corev1.Pod{Spec: corev1.PodSpec{NodeName: node, ReadinessGates: []corev1.PodReadinessGate{{ConditionType: v1alpha1.AvailableGate}}}}
	}
	wokenByNode := func(ready corev1.ConditionStatus) []string {
		woken = nil
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}}}
		msg, err := facts.Nodes.Message(t.Context(), bus.Key{Name: "node-1"}, node)
		require.NoError(t, err)
		require.NoError(t, known.Nodes.Apply(bus.Stored{Msg: msg}))
		return woken
	}

	for _, name := range []string{"stays", "moves", "goes"} {
		seePod(name, gatedOn("node-1"))
	}
	seePod("plain", &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node-1"}})
	require.Equal(t, []string{"stays", "moves", "goes", "plain"}, woken)
	require.Equal(t, []string{"goes", "moves", "stays"}, wokenByNode(corev1.ConditionTrue))
	require.Empty(t, wokenByNode(corev1.ConditionTrue))

	seePod("moves", gatedOn("node-2"))
	seePod("goes", nil)
	require.Equal(t, []string{"stays"}, wokenByNode(corev1.ConditionUnknown))
}
