//go:build realnodes

package cluster

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/provisioner"
	"github.com/handover-dev/handover/test/internal/valkeyload"
	"github.com/handover-dev/handover/test/sandbox"
)

const valkeyKeys = 10_000

var deleteVolumes = sandbox.Set("DataCluster", "Delete", "spec", "volumes", "whenScaled")

func TestReplaceMovesAMemberWithALocalVolumeToAnotherNode(t *testing.T) {
	s := shared.Get(t)
	v := valkeyload.Start(t, s, 3, 0, deleteVolumes)
	writer := v.Load(valkeyKeys)
	const member = "valkey-1"
	nodeOf := func() string {
		return s.MustRun(t, "kubectl", "get", "pod", member, "-n", v.Namespace, "-o=jsonpath={.spec.nodeName}")
	}
	from := nodeOf()
	to := lendNodeToZoneOf(t, s, from)
	requireNoEarlyTwin := watchServing(t, s, v.Namespace, "valkey")

	writer.WatchCopies(func() {
		writer.During(func() { s.Do(t, events.Replace(v.Namespace, member), events.Succeeded) })
	})
	requireNoEarlyTwin(2)
	require.Equal(t, to, nodeOf())
	volume := s.MustRun(t, "kubectl", "get", "pvc", "data-"+member, "-n", v.Namespace, "-o=jsonpath={.spec.volumeName}")
	require.Equal(t, to, s.MustRun(t, "kubectl", "get", "pv", volume, "-o=jsonpath={.spec.nodeAffinity..values[0]}"))
	v.AwaitPrimaries(3)
	writer.Verify()
}

// lendNodeToZoneOf puts a second node in a node's zone for the rest of the test, and returns its name. Each has a zone to itself.
func lendNodeToZoneOf(t *testing.T, s *sandbox.Sandbox, node string) string {
	zoneOf := func(node string) string {
		var object corev1.Node
		require.NoError(t, s.Client.Get(t.Context(), client.ObjectKey{Name: node}, &object))
		return corev1.LabelTopologyZone + "=" + object.Labels[corev1.LabelTopologyZone]
	}
	lent := "node-1"
	if node == lent {
		lent = "node-2"
	}
	own := zoneOf(lent)
	t.Cleanup(func() {
		_, err := s.Run(context.Background(), "kubectl", "label", "node", lent, own, "--overwrite")
		require.NoError(t, err)
	})
	s.MustRun(t, "kubectl", "label", "node", lent, zoneOf(node), "--overwrite")
	return lent
}

func TestReplaceAllMovesAValkeyClusterToAnotherStorageClass(t *testing.T) {
	if testing.Short() {
		t.Skip("it is long")
	}
	s := shared.Get(t)
	v := valkeyload.Start(t, s, 3, 1, deleteVolumes)
	writer := v.Load(valkeyKeys)
	template := s.StatefulSet(t, v.Namespace, "valkey").Generation
	requireNoEarlyTwin := watchServing(t, s, v.Namespace, "valkey")

	writer.WatchCopies(func() {
		writer.During(func() {
			_, err := s.Run(t.Context(), "handover", "replace", "--all", "valkey", "-n", v.Namespace, "--storage-class", provisioner.OtherClass, "--size", "2Gi", "--timeout", "15m")
			require.NoError(t, err)
		})
	})
	requireNoEarlyTwin(2 * 6)
	var claims corev1.PersistentVolumeClaimList
	require.NoError(t, s.Client.List(t.Context(), &claims, client.InNamespace(v.Namespace)))
	require.Len(t, claims.Items, 6)
	for _, claim := range claims.Items {
		require.Equal(t, provisioner.OtherClass, *claim.Spec.StorageClassName, claim.Name)
		require.Equal(t, "2Gi", claim.Status.Capacity.Storage().String(), claim.Name)
	}
	require.Equal(t, template, s.StatefulSet(t, v.Namespace, "valkey").Generation, "the StatefulSet was edited")
	v.AwaitPrimaries(3)
	writer.Verify()
}
