package twin

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/live"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

var cluster = &v1alpha1.DataCluster{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: v1alpha1.DataClusterSpec{StatefulSet: "db"}}

// on returns a pod for slot db-2 on a node of the zone or, for "", on none.
func on(name, zone string) live.Member {
	labels := map[string]string{v1alpha1.LogicalIDKey: "db-2", v1alpha1.ClusterLabel: "db"}
	m := live.Member{Name: name, Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}}
	if zone != "" {
		m.Node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelTopologyZone: zone}}}
	}
	return m
}

// https://github.com/pingcap/tidb-operator/pull/5666
func TestATwinInAnotherZoneIsRefusedBeforeItCopies(t *testing.T) {
	require.Nil(t, match(cluster, on("db-2", "a"), on("new-0", "a")).Refusal)
	require.Equal(t, "new-0 is no twin of db-2: its fault zone is b, not a; correct its handover.dev/zone or its node or, "+
		"to move the data to members that differ, use: handover evacuate db-2", match(cluster, on("db-2", "a"), on("new-0", "b")).Refusal.String())

	unscheduled := match(cluster, on("db-2", "a"), on("new-0", ""))
	require.Nil(t, unscheduled.Refusal)
	require.Equal(t, "TwinPending", unscheduled.Wait.Reason)
}

func TestOfASourceThatIsGoneOnlyTheLogicalIDIsKnown(t *testing.T) {
	answer := match(cluster, live.Member{Name: "db-2"}, on("new-0", "b"))
	require.Nil(t, answer.Refusal)
	require.Contains(t, answer.Warnings[0], "does not exist")
	require.Contains(t, match(cluster, live.Member{Name: "db-1"}, on("new-0", "b")).Refusal.Message, "its logical id is db-2, not db-1")
}

func TestTheGateMatchesATwinThatWasMadeAgain(t *testing.T) {
	swap := &v1alpha1.SwapStatus{Source: "db-2", Twin: "new-0", Identity: v1alpha1.Identity{LogicalID: "db-2", Zone: "a"}}
	reasons := func(twin live.Member) (all []string) {
		for _, blocker := range objections(cluster, swap, twin) {
			all = append(all, blocker.Reason)
		}
		return all
	}
	require.Equal(t, []string{"TwinNotAvailable"}, reasons(on("new-0", "a")))
	require.Equal(t, []string{"TwinMismatch", "TwinNotAvailable"}, reasons(on("new-0", "b")))
	require.Equal(t, []string{"TwinDown"}, reasons(live.Member{Name: "new-0"}))
}

func TestAReplacedMemberWithNoPodIsKnownByItsTemplateAndItsVolumes(t *testing.T) {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}}
	set.Spec.Template.Annotations = map[string]string{v1alpha1.CapacityAnnotation: "DISK=100"}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "dead", Labels: map[string]string{corev1.LabelTopologyZone: "a"}}}
	j := &judge{env: service.Env{Kube: fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(cluster.DeepCopy(), set, node).Build()}}

	for q, zone := range map[wire.MatchQuestion]string{{}: "", {Node: "dead"}: "a", {Node: "removed"}: "", {Node: "removed", Zone: "b"}: "b"} {
		q.Cluster, q.Source = wire.Ref(cluster), "db-2"
		answer, err := j.match(t.Context(), q)
		require.NoError(t, err)
		require.Equal(t, v1alpha1.Identity{LogicalID: "db-2", Zone: zone, Capacity: "DISK=100"}, answer.Identity, "%+v", q)
		require.Equal(t, zone, answer.NodeZone)
		require.Equal(t, zone == "", len(answer.Warnings) > 0)
	}
}
