package datacluster

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func TestAnOperationInAPeerNamespaceIsFoundWithoutItsLock(t *testing.T) {
	const identity = "zone-a/universe"
	busy := &v1alpha1.DataCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "zone-b", Name: "db", UID: "b"}}
	busy.Status.Operation = &v1alpha1.OperationStatus{ID: "shrink", Phase: v1alpha1.PhaseRunning, Identity: identity}
	sh := &Shell{env: service.Env{Kube: fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(busy).Build()}}
	heldBy := func(namespaces ...string) string {
		s := &Situation{View: View{Cluster: &v1alpha1.DataCluster{}}, Check: &wire.CheckAnswer{Survey: wire.Survey{Namespaces: namespaces}}}
		holder, err := TakeLock{identity}.markedElsewhere(t.Context(), sh, s)
		require.NoError(t, err)
		return holder
	}
	require.Equal(t, "zone-b/shrink", heldBy("zone-a", "zone-b"))
	require.Equal(t, "zone-b/shrink", heldBy(), "an older syncer names no namespaces")
	require.Empty(t, heldBy("zone-a"), "no other namespace is read")
}
