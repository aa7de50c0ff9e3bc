//go:build faults

package faults

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/sandbox"
)

// blobs is the http example with three members, in a namespace of its own.
type blobs struct {
	*sandbox.Sandbox
	t               *testing.T
	namespace, name string
}

func newBlobs(t *testing.T, s *sandbox.Sandbox, edits ...sandbox.Edit) blobs {
	t.Helper()
	return blobs{Sandbox: s, t: t, name: "http", namespace: s.Example(t, "http", append(edits, sandbox.Set("StatefulSet", int64(3), "spec", "replicas"))...)}
}

func (b blobs) kubectl(args ...string) string {
	b.t.Helper()
	return b.MustRun(b.t, "kubectl", append(args, "-n", b.namespace)...)
}

func (b blobs) handover(args ...string) string {
	b.t.Helper()
	return b.MustRun(b.t, "handover", append(args, "-n", b.namespace)...)
}

// rejected runs the CLI, which must fail.
func (b blobs) rejected(args ...string) string {
	b.t.Helper()
	output, err := b.Run(b.t.Context(), "handover", append(args, "-n", b.namespace)...)
	require.Error(b.t, err, output)
	return output
}

func (b blobs) pod(name string) *corev1.Pod {
	b.t.Helper()
	pod := &corev1.Pod{}
	require.NoError(b.t, b.Client.Get(b.t.Context(), client.ObjectKey{Namespace: b.namespace, Name: name}, pod))
	return pod
}

func (b blobs) awaitServing(want ...string) {
	b.t.Helper()
	sandbox.Eventually(b.t, "the serving labels", func(ctx context.Context) error {
		var pods corev1.PodList
		require.NoError(b.t, b.Client.List(ctx, &pods, client.InNamespace(b.namespace), client.MatchingLabels{v1alpha1.ServingLabel: "true"}))
		var serving []string
		for _, pod := range pods.Items {
			serving = append(serving, pod.Name)
		}
		if !slices.Equal(serving, want) {
			return fmt.Errorf("they are on %v", serving)
		}
		return nil
	})
}

func (b blobs) awaitWaiting(id, reason string) events.Blocker {
	b.t.Helper()
	return *b.Until(b.t, b.namespace, id, sandbox.WaitingFor(reason)).Blocker
}

func (b blobs) awaitReady() {
	b.t.Helper()
	b.kubectl("wait", "--for=condition=Ready", "datacluster/"+b.name, "--timeout=3m")
}

func (b blobs) claim(pod string) *corev1.PersistentVolumeClaim {
	b.t.Helper()
	claim := &corev1.PersistentVolumeClaim{}
	require.NoError(b.t, b.Client.Get(b.t.Context(), client.ObjectKey{Namespace: b.namespace, Name: "data-" + pod}, claim))
	return claim
}

func (b blobs) zone(pod string) string {
	b.t.Helper()
	var node corev1.Node
	require.NoError(b.t, b.Client.Get(b.t.Context(), client.ObjectKey{Name: b.pod(pod).Spec.NodeName}, &node))
	return node.Labels[corev1.LabelTopologyZone]
}
