package sandbox

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// KeepNodeAlive renews the Lease of a node that has no kubelet until the test ends, so that it is not taken for dead.
func (s *Sandbox) KeepNodeAlive(t testing.TB, name string) {
	const interval = 10 * time.Second
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: name}}
	lease.Spec.RenewTime = new(metav1.NowMicro()) // The node controller, if it saw none, would take no later time for a renewal.
	leases := s.Clientset.CoordinationV1().Leases(lease.Namespace)
	_, err := leases.Create(t.Context(), lease, metav1.CreateOptions{})
	require.NoError(t, err)

	var renewing sync.WaitGroup
	t.Cleanup(renewing.Wait)
	renewing.Go(func() {
		wait.JitterUntilWithContext(t.Context(), func(ctx context.Context) {
			lease.Spec.RenewTime = new(metav1.NowMicro())
			renewal, _ := client.Merge.Data(lease)
			_, _ = leases.Patch(ctx, name, types.MergePatchType, renewal, metav1.PatchOptions{}) // The next one may get through.
		}, interval, 0.5, true)
	})
}
