package sandbox

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Prefer is the Edit that has the pods of a kind start on a node, for as long as that takes pods.
func Prefer(kind, node string) Edit {
	term := map[string]any{"weight": int64(100), "preference": map[string]any{"matchFields": []any{
		map[string]any{"key": "metadata.name", "operator": "In", "values": []any{node}},
	}}}
	return Set(kind, []any{term}, "spec", "template", "spec", "affinity", "nodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution")
}

// NodeOf names a pod's node, or returns "" if it has none yet.
func (s *Sandbox) NodeOf(ctx context.Context, namespace, name string) (string, error) {
	var pod corev1.Pod
	err := s.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &pod)
	return pod.Spec.NodeName, err
}

// Node reads a node.
func (s *Sandbox) Node(t testing.TB, name string) *corev1.Node {
	t.Helper()
	node := &corev1.Node{}
	require.NoError(t, s.Client.Get(t.Context(), client.ObjectKey{Name: name}, node))
	return node
}

// PodsOn names the pods of a node that have not finished, as in "demo/store-1".
func (s *Sandbox) PodsOn(t testing.TB, node string) (names []string) {
	t.Helper()
	var pods corev1.PodList
	require.NoError(t, s.Client.List(t.Context(), &pods, client.MatchingFields{"spec.nodeName": node}))
	for _, pod := range pods.Items {
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			names = append(names, client.ObjectKeyFromObject(&pod).String())
		}
	}
	return names
}
